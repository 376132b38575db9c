// What the sandbox asks of the machine that it runs on.

import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { type Agent, asObject, attempt, BUNDLED_SKILLS, isWithin, type Run } from "../../../agent-loop-mini.ts";

const PROBE_MS = 20_000;

/** Tries a command and returns what it printed. If it does not work, this throws its last words. */
export function probe(program: string, args: string[]): string {
  const { status, stdout, stderr, error } = spawnSync(program, args, { encoding: "utf8", timeout: PROBE_MS });
  if (asObject(error).code === "ENOENT") throw new Error(`${program} is not installed`);
  if (status === 0) return stdout;
  const lastWords = stderr?.trim().split("\n").at(-1);
  throw new Error(`${program}: ${lastWords || "no answer"}`);
}

/** The folders that no command may see: the user's home and the agent's. */
export function privateFolders(agent: Agent): string[] {
  return [homedir(), agent.home].map((folder) => attempt(() => realpathSync(folder)) ?? folder);
}

/** The .env beside the main file holds the keys. If the workspace includes it, it is covered with an empty file. */
export function settingsToCover({ workspace }: Agent): string | undefined {
  const settings = attempt(() => realpathSync(join(BUNDLED_SKILLS, "..", ".env")));
  return settings && isWithin(settings, workspace) ? settings : undefined;
}

/** Skills may bring scripts, so the folders of those that are on can be read. */
export function skillFolders({ agent, skills }: Run): string[] {
  return skills.filter(({ off, folder }) => !off && !isWithin(folder, agent.workspace)).map(({ folder }) => folder);
}
