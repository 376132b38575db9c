// Told only that a file is missing, a small model asks for it again, or gives up. Mostly it had the folder wrong.

import { readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { attempt, stat } from "../../../agent-loop-mini.ts";

const MAX_FOLDERS = 200;
const MAX_SUGGESTED = 5;

/** What to add to the error for a path that names no file. */
export function hintFor(path: string, workspace: string): string {
  const info = stat(resolve(workspace, path));
  if (info) return info.isDirectory() ? " It is a folder: list it with ls, and then read a file in it." : "";
  const found = filesNamed(basename(path), workspace).slice(0, MAX_SUGGESTED);
  return found.length > 0 ? ` Did you mean ${found.join(" or ")}?` : "";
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
