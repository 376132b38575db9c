// Where trials happen. The system prompt holds the workspace's path, so a job uses the same one for every trial: a
// random name would change a small model's answers, and spoil the server's cache.

import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { listFolder, stat } from "../../../agent-loop-mini.ts";
import { hashOf } from "./fingerprint.ts";
import type { Task } from "./task.ts";
import { OUR_FILE, type Variant } from "./variant.ts";

export type Place = { folder: string; workspace: string; home: string };

/** The same folder for the same results, and private. */
export function makeScratch(out: string): string {
  const scratch = join(fs.realpathSync(tmpdir()), `eval-${hashOf(out).slice(0, 6)}`);
  remove(scratch);
  fs.mkdirSync(scratch, { mode: 0o700 });
  return scratch;
}

export function remove(folder: string): void {
  // A model may have made a folder read-only.
  const isFolder = fs.lstatSync(folder, { throwIfNoEntry: false })?.isDirectory();
  if (isFolder) spawnSync("chmod", ["-R", "u+rwX", folder]);
  fs.rmSync(folder, { recursive: true, force: true });
}

/** An empty home, and a workspace with the task's files. */
export function layOut(folder: string, { name, files = {} }: Task): Place {
  const place = { folder, workspace: join(folder, "work"), home: join(folder, "home") };
  remove(folder);
  // The agent looks for rules and skills as far up as a .git, so this one keeps out any that lie above.
  for (const path of [place.workspace, place.home, join(folder, ".git")]) fs.mkdirSync(path, { recursive: true });
  try {
    for (const [path, text] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(place.workspace, path)), { recursive: true });
      fs.writeFileSync(join(place.workspace, path), text);
    }
  } catch (cause) {
    throw new Error(`The files of the task "${name}" cannot be written`, { cause });
  }
  return place;
}

/** Another copy of the agent would obey the .env beside it. So it runs from a twin of its folder that has none. */
export function awayFromSettings(variant: Variant, scratch: string): Variant {
  const original = fs.realpathSync(variant.file);
  if (original === OUR_FILE || !stat(join(dirname(original), ".env"))) return variant;
  const twin = join(scratch, "copies", variant.name);
  fs.mkdirSync(twin, { recursive: true });
  for (const path of listFolder(dirname(original))) {
    const name = basename(path);
    // Through a link, the file would find its way back, and its skills would import the original.
    if (path === original || name === "skills")
      fs.cpSync(path, join(twin, name), { recursive: true, dereference: true });
    else if (name !== ".env") fs.symlinkSync(path, join(twin, name));
  }
  return { ...variant, file: join(twin, basename(original)) };
}
