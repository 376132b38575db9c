// Told only "no", a small model asks for the same again, or gives up. These hints go after the file's own error, and
// say where to look. Before you add one, use `bun run eval` to see whether a model ever follows it.

import { readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { attempt, describe, isWithin, KEY_MASK, type Run, stat } from "../../../agent-loop-mini.ts";

const MAX_FOLDERS = 200;
const MAX_SUGGESTED = 5;
const MAX_LISTED_LINES = 20;

export function withHint(error: unknown, hint: string, run: Run): Error {
  // The error is the file's own. What follows it is a hint, so that the model's next try is not another guess.
  if (hint) run.emit({ type: "detail", label: "hint", data: hint });
  return new Error(`${describe(error)} ${hint}`.trimEnd());
}

/** For a path that names no file. Mostly the model had the folder wrong. */
export function pathHint(path: string, workspace: string): string {
  const place = resolve(workspace, path);
  if (isWithin(place, workspace) && stat(place)) return "";
  const found = filesNamed(basename(path), workspace).slice(0, MAX_SUGGESTED);
  return found.length > 0 ? `Did you mean ${found.join(" or ")}?` : "";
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

/** For an edit whose `old` is in `view` more than once, or is there only because a key was masked. */
export function editHint(view: string, old: string): string {
  if (old.includes(KEY_MASK)) return `${KEY_MASK} stands for a key that you cannot see: leave it out of both texts.`;
  return old && view.includes(old) ? `It is at lines ${matchingLines(view, old).join(", ")}.` : "";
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
