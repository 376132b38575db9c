// Which lines of each file the model knows. It writes a whole file from memory, so a line that it has not seen, or that
// has changed since, would be lost. And its memory is only the history: a page that /undo took back, or that a
// compaction cut, is as good as unread. So each sight names the results that it rests on, and lasts as long as they do.
//
//   AGENT_HOME/seen/SESSION.jsonl     {"path":"/me/menu.txt","fingerprint":"9f2c…","from":1,"to":186,"results":[…]}

import { join } from "node:path";
import { appendLine, type Hooks, type Run, readJsonLines, type SessionEntry } from "../../../agent-loop-mini.ts";
import { fingerprintOf } from "../../shared/fingerprint.ts";

/** The lines `from` and `to` are included. `to` is LAST_LINE if the file ends there. */
type Sight = { path: string; fingerprint: string; from: number; to: number; results?: string[] };
export const LAST_LINE = Number.MAX_SAFE_INTEGER;

/** The sight that the call in progress gives, if its result comes to hold the text `shown`. */
const expected = new WeakMap<Run, { sight: Sight; shown: string }>();
const recordOf = (run: Run): string => join(run.agent.home, "seen", `${run.session}.jsonl`);

export function markRead(run: Run, sight: Sight, shown: string): void {
  expected.set(run, { sight, shown });
  if (!run.hooks.includes(RECORD_SIGHT)) run.hooks.push(RECORD_SIGHT);
}

/** After an edit, the model knows the rest of the file only through the `earlier` results. */
export function markWritten(run: Run, path: string, content: Buffer | string, earlier: string[] = []): void {
  // A history loses messages only at its ends, so the edits in the middle need not be named.
  const results = earlier.filter((name) => !name.startsWith("edit_file"));
  markRead(run, { path, fingerprint: fingerprintOf(content), from: 1, to: LAST_LINE, results }, "");
}

// We wait until the result is saved, since a hook may yet hide a part of it.
const RECORD_SIGHT: Hooks = {
  onEvent(event, run) {
    const next = expected.get(run);
    if (event.type !== "observation" || !next) return;
    expected.delete(run);
    if (!event.output.includes(next.shown)) return;
    const results = [...(next.sight.results ?? []), ...run.messages.slice(-1).flatMap(resultNames)];
    appendLine(recordOf(run), JSON.stringify({ ...next.sight, results }));
  },
};

/** A result that has been cut has another length, and so another name. */
function resultNames(entry: SessionEntry): string[] {
  if (entry.role !== "tool") return [];
  return entry.toolResults.map(({ name, id, output }) => `${name} ${id} ${entry.timestamp} ${output.length}`);
}

/** The results that the model had when it made its latest calls, and those of its writes since. */
function resultsInMind({ messages }: Run): Set<string> {
  const replyAt = messages.findLastIndex(({ role }) => role === "assistant");
  const sent = messages.slice(0, replyAt).flatMap(resultNames);
  const unsent = messages.slice(replyAt).flatMap(resultNames);
  return new Set([...sent, ...unsent.filter((name) => !name.startsWith("read_file"))]);
}

/** Either why the model does not know all of the file as it now is, or the results through which it does. */
export function whatIsSeen(run: Run, path: string, bytes: Buffer): { lack?: string; results?: string[] } {
  const inMind = resultsInMind(run);
  const record = readJsonLines(recordOf(run)) as Sight[];
  const sights = record.filter((sight) => sight.path === path && sight.results?.every((name) => inMind.has(name)));
  if (sights.length === 0) return { lack: "it exists already, and what is in it would be lost" };
  const fingerprint = fingerprintOf(bytes);
  const current = sights.filter((sight) => sight.fingerprint === fingerprint);
  if (current.length === 0) return { lack: "it has changed since you last read it" };

  const results: string[] = [];
  let seenTo = 0;
  for (const sight of current.reverse().sort((a, b) => a.from - b.from)) {
    const goesFurther = sight.from <= seenTo + 1 && sight.to > seenTo;
    if (!goesFurther) continue;
    seenTo = sight.to;
    results.push(...(sight.results ?? []));
  }
  return seenTo === LAST_LINE ? { results } : { lack: `you have not seen all of it, from line ${seenTo + 1} on` };
}
