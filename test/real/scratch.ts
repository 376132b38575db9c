// Where a real model works, and what every contender is given. Paths are the same in every run, since they are in the
// prompt: a random folder name changes a small model's answers, and spoils the server's cache. So run one at a time.

import { onTestFinished } from "bun:test";
import { spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { readSettings } from "../../agent-loop-mini.ts";

export const settings = readSettings();
if (!settings.model) throw new Error("These tests need a model. See .env.example.");

export const MAX_STEPS = 6;
export const TASK_MILLISECONDS = 30 * 60_000;
export const HAS_BUBBLEWRAP = Boolean(Bun.which("bwrap"));
export const ROOT = join(tmpdir(), "real");
export const WORKSPACE = join(ROOT, "work");
export const HOME = join(ROOT, "home");
const SYSTEM_FOLDERS = ["/usr", "/bin", "/lib", "/lib64", "/etc"];
const LOGGED_CHARACTERS = 400;

export function empty(folder) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
}

export function put(path, text) {
  const file = resolve(WORKSPACE, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

export const skill = (name, description, steps) => `---\nname: ${name}\ndescription: ${description}\n---\n${steps}\n`;
export const has = (path) => existsSync(join(WORKSPACE, path));
export const read = (path) => (has(path) ? readFileSync(join(WORKSPACE, path), "utf8") : "");
export const log = (label, value) => console.log(`    ${label} ${JSON.stringify(value).slice(0, LOGGED_CHARACTERS)}`);

/** Where bubblewrap exists, makes a command see only the system's programs and the scratch folder. */
export function confined(command, flags = []) {
  if (!HAS_BUBBLEWRAP) return command;
  const readable = [...SYSTEM_FOLDERS, process.execPath].flatMap((path) => ["--ro-bind-try", path, path]);
  const basics = ["--unshare-all", "--die-with-parent", "--dev", "/dev", "--proc", "/proc"];
  return ["bwrap", ...basics, ...readable, "--bind", ROOT, ROOT, "--remount-ro", "/", ...flags, ...command];
}

/** What a command prints. It may run what a model wrote. */
export function output(command) {
  const [program, ...args] = confined(["sh", "-c", command]);
  return spawnSync(program, args, { cwd: WORKSPACE, encoding: "utf8", timeout: 60_000 }).stdout;
}

/** Starts an agent in the workspace, and yields the JSON lines that it prints. Leaving the loop ends it. */
export async function* eventsOf([program, ...args], env) {
  const child = spawn(program, args, {
    cwd: WORKSPACE,
    env: { PATH: process.env.PATH, HOME, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => child.kill());
  try {
    for await (const line of createInterface({ input: child.stdout })) yield JSON.parse(line);
  } finally {
    child.kill();
  }
}
