// How much of a long text the model is shown at once, and where the rest of a command's output is kept.

import { existsSync, readdirSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { clip, type Run, writeWhole } from "../../../agent-loop-mini.ts";
import { fingerprintOf } from "./seen.ts";

const MAX_PAGE = 15_500; // under the main file's cap on a result, with room for a note
const MIN_PAGE = 1000;
const MAX_KEPT_BYTES = 10 * 1024 * 1024; // what read_file can open
const KEPT_FILES = 20;
const NAME_LENGTH = 16;

/** In bytes. At about four bytes to a token, that is an eighth of the window. */
export function pageSize(run: Run): number {
  const share = Math.floor(run.agent.contextTokens / 2);
  return Math.min(MAX_PAGE, Math.max(MIN_PAGE, share));
}

export const keptOutputFolder = (run: Run): string => join(run.agent.home, "output");

export function isKeptOutput(path: string, run: Run): boolean {
  const folder = keptOutputFolder(run);
  return existsSync(folder) && dirname(path) === realpathSync(folder);
}

/** Saves the output, clears away the oldest, and returns the file's path. */
export function keepOutput(output: string, run: Run): string {
  let text = output.replaceAll("\0", "\uFFFD"); // or read_file would take it for a binary file
  while (Buffer.byteLength(text) > MAX_KEPT_BYTES) text = clip(text, text.length / 2);
  const folder = keptOutputFolder(run);
  // Named by its content, so that the same output gives the same result, and the loop can tell a repeat.
  const name = fingerprintOf(Buffer.from(text)).slice(0, NAME_LENGTH);
  const path = join(folder, `${name}.txt`);
  writeWhole(path, text, 0o600);
  const kept = readdirSync(folder).map((name) => join(folder, name));
  const oldestFirst = kept.sort((a, b) => savedAt(a) - savedAt(b));
  for (const old of oldestFirst.slice(0, -KEPT_FILES)) rmSync(old, { force: true });
  return path;
}

const savedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
