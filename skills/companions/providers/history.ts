// The file translates the whole history for every request, so a long run gets slower and slower. A history mostly just
// grows, and saved messages never change. So past a certain length, the file's toWire is handed only the new ones.

import type { Agent, Args, Message } from "../../../agent-loop-mini.ts";

type Translated = { model: string; messages: Message[]; wire: Args[] };

const LONG_HISTORY = 40;

export function translateOnlyNew(toWire: Agent["toWire"]): Agent["toWire"] {
  const byFirstMessage = new WeakMap<Message, Translated>();
  return (messages, model) => {
    const lastReply = messages.findLastIndex((message) => message.role === "assistant");
    if (lastReply < LONG_HISTORY) return toWire(messages, model);
    let known = byFirstMessage.get(messages[0]);
    if (!known || !stillHolds(known, messages, model)) known = { model, messages: [], wire: [] };
    byFirstMessage.set(messages[0], known);

    // The last step is never kept: its results may still be coming, and extensions like to add to a request's end.
    const settled = messages.slice(known.messages.length, lastReply);
    known.messages = known.messages.concat(settled);
    known.wire = known.wire.concat(toWire(settled, model));
    return known.wire.concat(toWire(messages.slice(lastReply), model));
  };
}

function stillHolds(known: Translated, messages: Message[], model: string): boolean {
  const endsAtReply = messages[known.messages.length]?.role === "assistant";
  return endsAtReply && known.model === model && known.messages.every((message, at) => message === messages[at]);
}
