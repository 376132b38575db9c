// Told only "no", a small model asks for the same again, or gives up. These hints go after the file's own error, and
// say where to look.

import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Edit, Run } from "../../../agent-loop-mini.ts";
import { attempt, clip, describe, isWithin, KEY_MASK, locate, stat } from "../../../agent-loop-mini.ts";

const MAX_FOLDERS = 200;
const MAX_SUGGESTED = 5;
const MAX_LISTED_NAMES = 20;
const MAX_LISTED_LINES = 20;
const MAX_SEARCHED_LENGTH = 1_000_000;
const MAX_NEAREST_LINES = 12;
const MAX_NEAREST_CHARACTERS = 1500;
const MAX_SHOWN_WHOLE = 600; // characters of a file
const MAX_CHECKED_WORDS = 5;
const CANNOT_RENAME = 'This tool cannot rename a file. For that, call exec: {"command":"mv dir/old dir/new"}';
const EDIT_AGAIN =
  "[Nothing was changed. Find the one line to change. Call edit_file again with that line as `old`, and the changed " +
  "line as `new`.]";
const READ_IT = "Call read_file on it first.";
const FILE_NOT_FOUND = /No such file|cannot open|can't open|ENOENT/;
const LOOKS_LIKE_FILE = /^[\w./-]+\.\w+$/;

export function withHint(error: unknown, hint: string, run: Run): Error {
  // The error is the file's own. What follows it is a hint, so that the model's next try is not another guess.
  if (hint) run.emit({ type: "detail", label: "hint", data: hint });
  return new Error(`${describe(error)} ${hint}`.trimEnd());
}

/** For a path that names no file. Mostly the model had the folder wrong, or else the spelling. */
export function pathHint(path: string, workspace: string): string {
  const place = resolve(workspace, path);
  const info = isWithin(place, workspace) && stat(place);
  if (info) return info.isDirectory() ? "It is a folder: list it with ls, and then read a file in it." : "";
  const found = filesNamed(basename(path), workspace).slice(0, MAX_SUGGESTED);
  if (found.length > 0) return `Did you mean ${found.join(" or ")}?`;
  const beside = attempt(() => readdirSync(locate(dirname(path), [workspace]))) ?? [];
  const shown = beside.filter((name) => !name.startsWith(".")).sort();
  return shown.length > 0 && shown.length <= MAX_LISTED_NAMES ? `That folder has: ${shown.join(", ")}` : "";
}

/** For an edit of a file that is not there. If `old` names one that is, the model meant to rename that. */
export function editPathHint({ path, old }: Edit, workspace: string): string {
  const namesAFile = attempt(() => stat(locate(old, [workspace]))?.isFile());
  return namesAFile ? CANNOT_RENAME : pathHint(path, workspace);
}

/** For a command that failed. Each of its `words` may be a path with the wrong folder. */
export function commandHint(output: string, words: string[], workspace: string): string {
  if (!FILE_NOT_FOUND.test(output)) return "";
  const missing = words.filter((word) => LOOKS_LIKE_FILE.test(word) && !stat(resolve(workspace, word)));
  for (const path of missing.slice(0, MAX_CHECKED_WORDS)) {
    const [nearest] = filesNamed(basename(path), workspace);
    if (nearest) return `If you meant ${nearest}, call exec again with that path in the command.`;
  }
  return "";
}

/** The nearest first. Links, hidden folders and installed packages are passed over. */
function filesNamed(name: string, workspace: string): string[] {
  const found: string[] = [];
  const folders = ["."];
  for (let at = 0; at < folders.length && at < MAX_FOLDERS; at++) {
    for (const entry of attempt(() => readdirSync(join(workspace, folders[at]), { withFileTypes: true })) ?? []) {
      const path = join(folders[at], entry.name);
      const isPassedOver = entry.name.startsWith(".") || entry.name === "node_modules";
      if (entry.isDirectory() && !isPassedOver) folders.push(path);
      if (entry.isFile() && entry.name.toLowerCase() === name.toLowerCase()) found.push(path);
    }
  }
  return found;
}

/** For an edit that found no match in `view`, or several. */
export function editHint(view: string, { path, old, new: fresh }: Edit): string {
  if (old === "") return `You gave none: give some text that is in the file, or use write_file. ${CANNOT_RENAME}`;
  if (old.includes(KEY_MASK)) return `${KEY_MASK} stands for a key that you cannot see: leave it out of both texts.`;
  const whole = view.length <= MAX_SHOWN_WHOLE ? `The file has this:\n${view.trimEnd()}\n${EDIT_AGAIN}` : "";
  if (view.includes(old)) return `It is at lines ${matchingLines(view, old).join(", ")}. ${whole}`;
  const isAboutName = basename(path).endsWith(basename(old)) || basename(path) === basename(fresh);
  if (isAboutName) return CANNOT_RENAME;
  if (view.length > MAX_SEARCHED_LENGTH) return READ_IT;
  return whole || nearestLines(view, old);
}

function matchingLines(view: string, old: string): number[] {
  const lines: number[] = [];
  let at = view.indexOf(old);
  for (let start = 0, number = 1; at >= 0 && lines.length < MAX_LISTED_LINES; number++) {
    start = view.indexOf("\n", start) + 1 || view.length; // of the next line
    if (at >= start) continue;
    lines.push(number);
    at = view.indexOf(old, start);
  }
  return lines;
}

/** Shown the lines that share most words with `old`, a model copies them. */
function nearestLines(view: string, old: string): string {
  const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const wanted = new Set(wordsOf(old));
  const lines = view.split("\n");
  const scores = lines.map((line) => new Set(wordsOf(line).filter((word) => wanted.has(word))).size);
  const height = Math.min(old.trim().split("\n").length, MAX_NEAREST_LINES);
  let best = { at: 0, score: 0 };
  for (const at of lines.keys()) {
    const score = scores.slice(at, at + height).reduce((sum, one) => sum + one, 0);
    if (score > best.score) best = { at, score };
  }
  if (best.score === 0) return READ_IT;
  const from = Math.max(0, best.at - 1); // and a line on each side
  const shown = lines.slice(from, best.at + height + 1).join("\n");
  return `The file has this, from line ${from + 1}:\n${clip(shown, MAX_NEAREST_CHARACTERS)}\n${EDIT_AGAIN}`;
}
