// The file speaks chat completions, by the book. This puts four protocols in its place, and picks one for each request.
// What they have in common is added in layers, each a protocol that wraps another:
//
//   mends.ts → address.ts → errors.ts → the protocol, which for chat and text ends in the file's own

import type { Agent, Protocol, Run } from "../../../agent-loop-mini.ts";
import { tidyAddress, withProxyNote } from "./address.ts";
import { chat } from "./chat.ts";
import { explainErrors } from "./errors.ts";
import { remindAfterSkill, toolHints } from "./hints.ts";
import { translateOnlyNew } from "./history.ts";
import { mendRequests } from "./mends.ts";
import { answerIn, hideThinking } from "./thinking.ts";

/** Each is handed the file's own protocol. Most runs speak chat, so the others are loaded only when they are named. */
const OTHERS: Record<string, (standard: Protocol) => Promise<Protocol>> = {
  responses: async (standard) => hideThinking((await import("./responses.ts")).responses(standard)),
  anthropic: async (standard) => hideThinking((await import("./anthropic.ts")).anthropic(standard)),
  text: async (standard) => (await import("./text.ts")).text(hideThinking(chat(standard))),
};
const NAMES = ["chat", ...Object.keys(OTHERS)];

const CALL_MARKUP = /(<\|?tool_call\|?>|\[TOOL_CALLS\])\s*[{[<]|\[TOOL_CALLS\]\w|<function=[\w-]+>/;
const CALL_AS_JSON = /\{\s*"name"\s*:\s*"(?<name>[\w-]+)"\s*,\s*"(arguments|parameters)"/;
const NAME_THEN_JSON = /^\s*(?<name>[\w-]+)[ (]\{.*\}\)?\s*$/s; // and nothing else in the answer

export default async function (agent: Agent): Promise<void> {
  if (!NAMES.includes(agent.protocolName)) {
    throw new Error(`LLM_PROTOCOL is "${agent.protocolName}", but must be one of: ${NAMES.join(", ")}.`);
  }
  const standard = agent.protocol;
  const loaded = new Map([["chat", hideThinking(chat(standard))]]);
  async function load(name: string): Promise<void> {
    if (!loaded.has(name) && NAMES.includes(name)) loaded.set(name, await OTHERS[name](standard));
  }
  await load(agent.protocolName);

  agent.protocol = mendRequests(tidyAddress(explainErrors(chooseAmong(loaded, agent))));
  agent.toWire = translateOnlyNew(agent.toWire);
  agent.fetch = withProxyNote(agent.fetch);
  agent.hooks.push({
    systemPrompt: toolHints,
    afterTool: remindAfterSkill,
    // Another extension may have changed the name since we started, as replay does.
    beforeRequest: (run) => load(run.agent.protocolName),
    beforeFinish: warnIfNoAnswer,
    onEvent(event, run) {
      if (event.type !== "user") return;
      // The run's last word goes down pipes and to other agents, and they want the answer without the thinking.
      const { end } = run;
      run.end = (status, text) => end(status, status === "done" ? answerIn(text) : text);
    },
  });
}

/** One protocol that hands each job to whichever the run's agent names. */
function chooseAmong(loaded: Map<string, Protocol>, agent: Agent): Protocol {
  function named({ protocolName }: Agent): Protocol {
    const protocol = loaded.get(protocolName);
    if (protocol) return protocol;
    throw new Error(`The protocol "${protocolName}" is not loaded. Give createAgent one of: ${NAMES.join(", ")}.`);
  }
  let asking = agent; // `read` is not told its run, so it goes by the latest request
  return {
    request(run, key) {
      asking = run.agent;
      return named(asking).request(run, key);
    },
    read: (payload, draft) => named(asking).read(payload, draft),
    finish(draft, run) {
      // The file adds up the input and the output. It has not heard of caches.
      const cached = draft.usage?.cached;
      if (cached) run.usage.cached = (run.usage.cached ?? 0) + cached;
      return named(run.agent).finish(draft, run);
    },
    failure: (refusal, run) => named(run.agent).failure(refusal, run),
  };
}

/** A reply with no calls ends the run as done. Two kinds of it look like an answer, and are not. */
function warnIfNoAnswer(text: string, run: Run): undefined {
  const { tools, protocolName } = run.agent;
  const answer = answerIn(text);
  if (text.trim() && !answer.trim()) run.emit({ type: "warning", message: "The model thought, but gave no answer." });

  const written = CALL_AS_JSON.exec(answer) ?? NAME_THEN_JSON.exec(answer);
  const name = written?.groups?.name ?? "";
  if (!CALL_MARKUP.test(answer) && !tools.has(name)) return;
  const advice =
    protocolName === "text"
      ? "It is a quotation, or not in the form that LLM_PROTOCOL=text asks for."
      : "If this server cannot read the model's calls, set LLM_PROTOCOL=text.";
  run.emit({ type: "warning", message: `The answer holds a tool call written as text, which was not run. ${advice}` });
}
