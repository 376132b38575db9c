// What the sandbox asks of the machine that it runs on.

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, sep } from "node:path";
import type { Agent } from "../../../agent-loop-mini.ts";
import { onPath } from "../../companions/front-matter/extension.ts";

const PROBE_MS = 20_000;
/** The guards companion sets these so that no command waits in a pager or an editor. That must hold inside too. */
export const PAGERS_AND_EDITORS = ["PAGER", "GIT_PAGER", "EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"];

/** Tries a command and returns what it printed. If it does not work, this throws its last words. */
export function probe(program: string, args: string[]): string {
  if (!onPath(program)) throw new Error(`${program} is not installed`);
  const { status, stdout, stderr } = spawnSync(program, args, { encoding: "utf8", timeout: PROBE_MS });
  if (status === 0) return stdout;
  const lastWords = stderr?.trim().split("\n").at(-1);
  throw new Error(`${program}: ${lastWords || "no answer"}`);
}

/** The folders that no command may see: the user's home and the agent's. */
export function privateFolders(agent: Agent): string[] {
  const folders = [homedir(), agent.home];
  return folders.map((folder) => (existsSync(folder) ? realpathSync(folder) : folder));
}

export function isWithin(path: string, folder: string): boolean {
  return (path + sep).startsWith(join(folder, sep));
}
