// The file speaks chat completions, by the book, to a server that you name. This companion finds the server from the
// model's name, and speaks to any of them. Each attempt begins as the file's own exchange, and then gets layers. Every
// layer adds one thing, and hands the rest to the exchange inside it:
//
//   the file → dialects → thinking → Ollama's window → another protocol, if one is needed → errors → switching

import type { Agent, Exchange } from "../../../agent-loop-mini.ts";
import { tidyAddress, wrapFetch } from "./address.ts";
import { type Layer, newAttempt, watchReply } from "./attempt.ts";
import { readDialects } from "./chat.ts";
import { explainErrors } from "./errors.ts";
import { findModel } from "./find.ts";
import { Mends } from "./mends.ts";
import { watchWindow } from "./ollama.ts";
import { protocolFor, switchIfNeeded } from "./switching.ts";
import { splitThinking } from "./thinking.ts";

/** Each turns a chat request into its own, and its replies back. Most runs need none, so each is loaded on demand. */
const PROTOCOLS: Record<string, () => Promise<{ translate: Layer }>> = {
  chat: async () => ({ translate: (exchange) => exchange }),
  responses: () => import("./responses.ts"),
  anthropic: () => import("./anthropic.ts"),
  text: () => import("./text.ts"),
};

export default function (agent: Agent): void {
  const names = Object.keys(PROTOCOLS);
  if (agent.protocolName && !names.includes(agent.protocolName)) {
    throw new Error(`LLM_PROTOCOL is "${agent.protocolName}", but must be one of: ${names.join(", ")}.`);
  }
  findModel(agent);
  const standard = agent.protocol;
  const mends = new Mends();

  agent.protocol = async (question, key, run): Promise<Exchange> => {
    const attempt = newAttempt({ question, key, run, protocol: protocolFor(run) });
    const { translate } = await PROTOCOLS[attempt.protocol]();
    const inChat = [readDialects, mends.ofHistory, splitThinking, watchWindow];
    const onTheWire = [tidyAddress, explainErrors, mends.ofRequest, watchReply, switchIfNeeded];
    let exchange = await standard(question, key, run);
    for (const layer of [...inChat, translate, ...onTheWire]) exchange = layer(exchange, attempt);
    return exchange;
  };
  // By then, any extension that replaces `fetch` has done so.
  agent.hooks.push({ onStart: () => wrapFetch(agent) });
}
