// The file speaks chat completions, by the book, to a server that you name. This companion finds the server from the
// model's name, and speaks to any of them. Each attempt begins as the file's own exchange, and then gets layers. Every
// layer adds one thing, and hands the rest to the exchange inside it.

import type { Agent, Exchange } from "../../../agent-loop-mini.ts";
import { modelId } from "../../shared/model.ts";
import { noteProxies, tidyAddress } from "./address.ts";
import { type Attempt, findingsOf, type Layer, messagesOf } from "./attempt.ts";
import { readDialects } from "./chat.ts";
import { explainErrors } from "./errors.ts";
import { findModel } from "./find.ts";
import { mendBody, mendHistory } from "./mends.ts";
import { protocolFor, spotTextCalls } from "./switching.ts";
import { splitThinking } from "./thinking.ts";
import { watchReply } from "./watch.ts";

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
  agent.protocol = async (question, key, run): Promise<Exchange> => {
    const protocol = protocolFor(run);
    const findings = findingsOf(run.agent);
    const owner = protocol === "chat" ? modelId(run.agent) : `${modelId(run.agent)} over ${protocol}`;
    const attempt: Attempt = { question, key, run, protocol, owner, findings, echoes: [], heeded: findings.complaints };
    const { translate } = await PROTOCOLS[protocol]();
    // From the inside out. The first layers see only chat completions, and the last see what is really sent.
    const inChat = [readDialects, mendHistory, splitThinking];
    const onTheWire = [tidyAddress, explainErrors, mendBody, spotTextCalls, watchReply];
    let exchange = await standard(question, key, run);
    if (question.messages.some((message) => message.role === "assistant" && message.echo)) {
      const { addEchoes } = await import("./echoes.ts"); // most models have none
      addEchoes(messagesOf(exchange), attempt);
    }
    for (const layer of [...inChat, translate, ...onTheWire]) exchange = layer(exchange, attempt);
    return exchange;
  };
  // By then, any extension that replaces `fetch` has done so.
  agent.hooks.push({ onStart: () => noteProxies(agent) });
}
