// Told only that a file is missing, a small model asks for it again, or gives up. Mostly it had the folder wrong.

import { type Dirent, readdirSync } from "node:fs";
import { basename, join } from "node:path";

const MAX_FOLDERS = 200;
const MAX_SUGGESTED = 5;

/** The message for a file that does not exist. It names those in the workspace that have the same name. */
export function noSuchFile(path: string, workspace: string): string {
  const found = filesNamed(basename(path), workspace).slice(0, MAX_SUGGESTED);
  const advice = found.length > 0 ? ` Did you mean ${found.join(" or ")}?` : "";
  return `There is no file ${path}.${advice}`;
}

/** The nearest first. Links, hidden folders and installed packages are passed over. */
function filesNamed(name: string, workspace: string): string[] {
  const found: string[] = [];
  const folders = ["."];
  for (let at = 0; at < folders.length && at < MAX_FOLDERS; at++) {
    for (const entry of entriesOf(join(workspace, folders[at]))) {
      const path = join(folders[at], entry.name);
      const isPassedOver = entry.name.startsWith(".") || entry.name === "node_modules";
      if (entry.isDirectory() && !isPassedOver) folders.push(path);
      if (entry.isFile() && entry.name.toLowerCase() === name.toLowerCase()) found.push(path);
    }
  }
  return found;
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return []; // a folder that we may not read
  }
}
