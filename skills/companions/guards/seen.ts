// Which lines of each file a session has seen. A model writes a whole file from memory, so any line that it has not
// seen, or that has changed since, would be lost. The record is on disk, since a session outlives a process.
//
//   AGENT_HOME/seen/SESSION.jsonl     {"path":"/home/me/menu.txt","fingerprint":"9f2c…","from":1,"to":186}

import { createHash } from "node:crypto";
import { join } from "node:path";
import { appendLine, type Run, readJsonLines } from "../../../agent-loop-mini.ts";

/** The lines `from` and `to` are included. `to` is LAST_LINE if the file ends there. */
export type Sight = { path: string; fingerprint: string; from: number; to: number };
export const LAST_LINE = Number.MAX_SAFE_INTEGER;

/** For each sight in this run, as JSON, the first step that can know of it. A read's result is sent at the next one. */
const knownFrom = new WeakMap<Run, Map<string, number>>();
const recordOf = (run: Run): string => join(run.agent.home, "seen", `${run.session}.jsonl`);

export const fingerprintOf = (content: Buffer | string): string => createHash("sha256").update(content).digest("hex");

export function markRead(run: Run, sight: Sight, step = run.steps + 1): void {
  const known = knownFrom.get(run) ?? new Map<string, number>();
  knownFrom.set(run, known);
  const line = JSON.stringify(sight);
  if (known.has(line)) return;
  appendLine(recordOf(run), line);
  known.set(line, step);
}

export function markWritten(run: Run, path: string, bytes: Buffer): void {
  markRead(run, { path, fingerprint: fingerprintOf(bytes), from: 1, to: LAST_LINE }, run.steps);
}

/** Why the session cannot be said to know all of the file as it now is, if it cannot. */
export function whatIsUnseen(run: Run, path: string, bytes: Buffer): string | undefined {
  const isKnownByNow = (sight: Sight): boolean => (knownFrom.get(run)?.get(JSON.stringify(sight)) ?? 0) <= run.steps;
  const sights = (readJsonLines(recordOf(run)) as Sight[]).filter(
    (sight) => sight.path === path && isKnownByNow(sight),
  );
  if (sights.length === 0) return "it exists, and you have not read it";
  const fingerprint = fingerprintOf(bytes);
  const current = sights.filter((sight) => sight.fingerprint === fingerprint);
  if (current.length === 0) return "it has changed since you last read it";
  let seenTo = 0;
  for (const { from, to } of current.sort((a, b) => a.from - b.from)) {
    if (from <= seenTo + 1) seenTo = Math.max(seenTo, to);
  }
  return seenTo === LAST_LINE ? undefined : `you have not seen all of it, from line ${seenTo + 1} on`;
}
