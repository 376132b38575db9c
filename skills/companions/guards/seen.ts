// What each file held when a session last saw it. A model writes a whole file from memory, so if the file has changed
// since, the write would undo that change. The record is on disk, since a session outlives a process.
//
//   AGENT_HOME/seen/SESSION.jsonl     {"path":"/home/me/menu.txt","fingerprint":"9f2c…"}

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { appendLine, asObject, parseJson, type Run } from "../../../agent-loop-mini.ts";

/** Spares a line for each page of a long file. A tool gets a copy of its run, so we key by a part that is shared. */
const markedInRun = new WeakMap<Run["hooks"], Map<string, string>>();
const recordOf = (run: Run): string => join(run.agent.home, "seen", `${run.session}.jsonl`);

/** A file that does not exist has the empty fingerprint. */
export function fingerprintOf(bytes: Buffer | undefined): string {
  return bytes ? createHash("sha256").update(bytes).digest("hex") : "";
}

export function markSeen(run: Run, path: string, bytes: Buffer | undefined): void {
  const fingerprint = fingerprintOf(bytes);
  const marked = markedInRun.get(run.hooks) ?? new Map<string, string>();
  markedInRun.set(run.hooks, marked);
  if (marked.get(path) === fingerprint) return;
  appendLine(recordOf(run), JSON.stringify({ path, fingerprint }));
  marked.set(path, fingerprint);
}

/** False for a file that this session has never seen, since there is then no old memory to write over it. */
export function hasChangedSinceSeen(run: Run, path: string, bytes: Buffer | undefined): boolean {
  if (!bytes || !existsSync(recordOf(run))) return false;
  const lines = readFileSync(recordOf(run), "utf8").split("\n");
  const last = lines.map((line) => asObject(parseJson(line))).findLast((entry) => entry.path === path);
  return last !== undefined && last.fingerprint !== fingerprintOf(bytes);
}
