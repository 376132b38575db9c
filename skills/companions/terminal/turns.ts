// A session as the user sees it: "turns", each a prompt and all that followed. /undo takes the last one back.
//
// Nothing is ever removed from a session's file. So /undo adds a checkpoint that holds the history as it was before
// that prompt. That comes from the lines above the prompt, so it also sees behind any summary made since.
// What the tools did is not undone, so the checkpoint ends in a note that lists the risky calls.

import type { Agent, Message, Run, SessionEntry, Terminal } from "../../../agent-loop-mini.ts";
import { brief, clip, resultsByCall, stat } from "../../../agent-loop-mini.ts";
import { betweenRuns } from "../../shared/between-runs.ts";
import { listSessions } from "../../shared/sessions.ts";
import { answerIn } from "../providers/thinking.ts";

const MAX_LISTED_CALLS = 4000; // characters
const MAX_ARGUMENT = 200;
const UNDONE = "[The user took back a request. These calls had already run for it, and what they changed remains:";

/** `at` is its prompt's place among the session's entries. */
type Turn = { prompt: string; answer: string; at: number };
/** `undo` tells our checkpoints from those of a compaction. */
type Entry = SessionEntry & { undo?: boolean };

export const titleOf = (turn?: Turn): string => brief(turn?.prompt ?? "(empty)");
export const entriesOf = ({ sessions }: Agent, id: string): Entry[] => sessions.read(id, () => {}); // runs report damage

export function turnsIn(entries: Entry[]): Turn[] {
  const turns: Turn[] = [];
  for (const [at, entry] of entries.entries()) {
    if (entry.undo) turns.pop();
    if (entry.role === "user" && !entry.source) turns.push({ prompt: entry.text, answer: "", at });
    const turn = turns.at(-1);
    if (turn && entry.role === "assistant") turn.answer = spokenPart(entry) || turn.answer;
  }
  return turns;
}

export function historyAfter(entries: Entry[]): Message[] {
  const lastCheckpoint = entries.findLastIndex(({ role }) => role === "checkpoint");
  return entries.slice(Math.max(lastCheckpoint, 0)).flatMap((entry) => ("messages" in entry ? entry.messages : entry));
}

/** A thought is no part of the answer, but a question that was put with the `wait` tool is. */
function spokenPart({ text, calls }: Extract<Message, { role: "assistant" }>): string {
  const question = calls.find((call) => call.name === "wait")?.args?.question ?? "";
  return `${answerIn(text)}\n${question}`.trim();
}

export function undo(agent: Agent, terminal: Terminal): Promise<string> | string {
  if (!stat(agent.sessions.path(terminal.session))) return "There is nothing to undo.";
  return betweenRuns(agent, terminal, (run) => {
    const entries = entriesOf(agent, run.session);
    const last = turnsIn(entries).at(-1);
    if (!last) return "There is nothing to undo.";
    const messages = historyAfter(entries.slice(0, last.at));
    const calls = riskyCallsSince(entries[last.at], run);
    if (calls) messages.push({ role: "user", text: `${UNDONE}${calls}]`, source: "agent" });
    const checkpoint: Entry = { role: "checkpoint", messages, undo: true };
    run.save(checkpoint);
    return `Took back "${titleOf(last)}". Only the conversation is undone: changes to files are not.`;
  });
}

/** A line for each. They include those of later turns that were undone before, and those of subagents. */
function riskyCallsSince({ timestamp = 0 }: Entry, { agent, session }: Run): string {
  const subagents = [...listSessions(agent)].filter(({ header }) => header.parent === session);
  const entries = [session, ...subagents.map(({ id }) => id)].flatMap((id) => entriesOf(agent, id));
  const since = entries.filter((entry) => Number(entry.timestamp) >= timestamp);
  const shorten = (_name: string, value: unknown) => (typeof value === "string" ? brief(value, MAX_ARGUMENT) : value);
  let lines = "";
  for (const [call, { risky, ok }] of resultsByCall(since.filter((entry) => entry.role !== "checkpoint"))) {
    if (call && risky) lines += `\n${call.name} ${JSON.stringify(call.args, shorten)}${ok ? "" : " (it failed)"}`;
  }
  return clip(lines, MAX_LISTED_CALLS);
}
