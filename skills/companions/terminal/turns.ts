// A session as the user sees it: "turns", each a prompt and all that followed. /undo takes the last one back.
//
// Nothing is ever removed from a session's file. So /undo adds a checkpoint that holds the history as it was before
// that prompt. We get this by playing the file from its start, which also sees behind any summary made since.
// What the tools did is not undone, so the checkpoint ends in a note that lists the risky calls.

import type { Agent, Message, SessionEntry, Terminal } from "../../../agent-loop-mini.ts";
import { brief, clip, resultsByCall, stat } from "../../../agent-loop-mini.ts";
import { betweenRuns } from "../../shared/between-runs.ts";
import { listSessions } from "../../shared/sessions.ts";
import { answerIn } from "../providers/thinking.ts";

const MAX_LISTED_CALLS = 4000; // characters
const MAX_ARGUMENT = 200;
const UNDONE = "[The user took back a request. These calls had already run for it, and what they changed remains:";

/** When it `began`, the history was the first `length` of `messages`. */
type Turn = { prompt: string; answer: string; began: number; messages: Message[]; length: number };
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
    const began = entry.timestamp ?? 0;
    if (isPrompt) turns.push({ prompt: entry.text, answer: "", began, messages, length: messages.length });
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
    const messages = last.messages.slice(0, last.length);
    const calls = clip(riskyCallsSince(last.began, run.session, agent).join("\n"), MAX_LISTED_CALLS);
    if (calls) messages.push({ role: "user", text: `${UNDONE}\n${calls}]`, source: "agent" });
    const checkpoint: Entry = { role: "checkpoint", messages, undo: true };
    run.save(checkpoint);
    return `Took back "${titleOf(last)}". Only the conversation is undone: changes to files are not.`;
  });
}

/** A line for each. They include those of later turns that were undone before, and those of subagents. */
function riskyCallsSince(time: number, session: string, agent: Agent): string[] {
  const isSince = (entry: SessionEntry) => Number(entry.timestamp) >= time;
  const entries = agent.sessions.read(session, () => {}).filter(isSince);
  const lines: string[] = [];
  for (const [call, { risky, ok }] of resultsByCall(entries.filter((entry) => entry.role !== "checkpoint"))) {
    const args = JSON.stringify(call?.args, (_, value) =>
      typeof value === "string" ? brief(value, MAX_ARGUMENT) : value,
    );
    if (call && risky) lines.push(`${call.name} ${args}${ok ? "" : " (it failed)"}`);
  }
  const subagents = [...listSessions(agent)].filter(({ header }) => header.parent === session);
  return [...lines, ...subagents.flatMap(({ id }) => riskyCallsSince(time, id, agent))];
}
