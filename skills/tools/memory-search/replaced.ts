// What a summary has replaced is gone from the history, but still in the session's file. We play that file from its
// start, and note what each summary stands for. Only the one that now opens the history counts: /undo brings back an
// earlier summary, or none, so nothing that was undone is found.

import type { Message, Run } from "../../../agent-loop-mini.ts";

const PIECE = /.{1,500}(?=\s|$)|.{1,500}/gm; // a long line is searched in pieces, so that a match is never cut out

const isSummary = (message?: Message): boolean => message?.role === "user" && message.origin?.kind === "summary";
const keyOf = (message?: Message): string => JSON.stringify(message);

export function replacedText({ agent, session }: Run): string {
  const standsFor = new Map<string, Message[]>();
  let history: Message[] = [];
  const replaced = () => standsFor.get(keyOf(history[0])) ?? [];
  // The run has already reported any damage.
  for (const entry of agent.sessions.read(session, () => {})) {
    if (entry.role !== "checkpoint") {
      history.push(entry);
      continue;
    }
    const [first] = entry.messages;
    if (isSummary(first) && !standsFor.has(keyOf(first))) {
      const kept = new Set(entry.messages.map(keyOf));
      const gone = history.filter((message) => !isSummary(message) && !kept.has(keyOf(message)));
      standsFor.set(keyOf(first), [...replaced(), ...gone]);
    }
    history = [...entry.messages];
  }
  const text = agent.secrets.mask(replaced().flatMap(textsOf).join("\n"));
  return text.match(PIECE)?.join("\n") ?? "";
}

function textsOf(message: Message): string[] {
  if (message.role === "tool") return message.toolResults.map(({ output }) => output);
  if (message.role === "user") return [message.text];
  return [message.text, ...message.calls.map(({ name, args }) => `${name} ${JSON.stringify(args)}`)];
}
