// A session as the user sees it: "turns", each a prompt and all that followed. /undo takes the last one back.
//
// Nothing is ever removed from a session's file. So /undo adds a checkpoint that holds the history as it was before
// that prompt. We get this by playing the file from its start, which also sees behind any summary made since.

import { type Agent, brief, type Message, type SessionEntry, stat, type Terminal } from "../../../agent-loop-mini.ts";
import { betweenRuns } from "../../shared/between-runs.ts";
import { answerIn } from "../providers/thinking.ts";

/** Before the prompt, the history was the first `length` of `messages`. */
type Turn = { prompt: string; answer: string; before: { messages: Message[]; length: number } };
/** `rewrittenAt` is the time of the last checkpoint. */
type Conversation = { turns: Turn[]; messages: Message[]; rewrittenAt: number };
/** `undo` tells our checkpoints from those of a compaction. */
type Entry = SessionEntry & { undo?: boolean };

export const titleOf = (turn?: Turn): string => brief(turn?.prompt ?? "(empty)");

export function readTurns({ sessions }: Agent, session: string): Conversation {
  const entries: Entry[] = sessions.read(session, () => {}); // the next run reports any damage
  const turns: Turn[] = [];
  let messages: Message[] = [];
  let rewrittenAt = 0;
  for (const entry of entries) {
    if (entry.role === "checkpoint") {
      if (entry.undo) turns.pop();
      messages = [...entry.messages]; // a new list, since earlier turns point into the old one
      rewrittenAt = entry.timestamp ?? 0;
      continue;
    }
    const isPrompt = entry.role === "user" && !entry.source;
    if (isPrompt) turns.push({ prompt: entry.text, answer: "", before: { messages, length: messages.length } });
    const turn = turns.at(-1);
    if (turn && entry.role === "assistant") turn.answer = spokenPart(entry) || turn.answer;
    messages.push(entry);
  }
  return { turns, messages, rewrittenAt };
}

/** A thought is no part of the answer, but a question that was put with the `wait` tool is. */
function spokenPart({ text, calls }: Extract<Message, { role: "assistant" }>): string {
  const question = calls.find((call) => call.name === "wait")?.args?.question ?? "";
  return `${answerIn(text)}\n${question}`.trim();
}

export function undo(agent: Agent, terminal: Terminal): Promise<string> | string {
  if (!stat(agent.sessions.path(terminal.session))) return "There is nothing to undo.";
  return betweenRuns(agent, terminal, (run) => {
    const last = readTurns(agent, run.session).turns.at(-1);
    if (!last) return "There is nothing to undo.";
    const { messages, length } = last.before;
    const checkpoint: Entry = { role: "checkpoint", messages: messages.slice(0, length), undo: true };
    run.save(checkpoint);
    return `Took back "${titleOf(last)}". Only the conversation is undone: changes to files are not.`;
  });
}
