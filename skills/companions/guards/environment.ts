// A command should see what it would see in the user's own shell. Our environment has more: our keys, and all of the
// current folder's .env, which Bun loads by itself. A project's tests would take that DATABASE_URL for an order, and an
// edit to .env would have no effect.

import { existsSync, readFileSync } from "node:fs";
import { parseEnv } from "node:util";
import { type Agent, asObject, readText } from "../../../agent-loop-mini.ts";

const STAGES = ["", ".development", ".production", ".test"];
const ENV_FILES = STAGES.flatMap((stage) => [`.env${stage}`, `.env${stage}.local`]);
const AT_START = "/proc/self/environ"; // Linux keeps what a process was started with
const OUR_SECRETS = ["LLM_API_KEY", "TELEGRAM_BOT_TOKEN"];
// Nobody is there to page through output or close an editor. `true` is an editor that accepts what it is shown.
const UNATTENDED = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  EDITOR: "true",
  VISUAL: "true",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
};

export function guardEnvironment(agent: Agent): void {
  agent.auth.hide(process.env.TELEGRAM_BOT_TOKEN?.trim() ?? "");
  const asInShell = undoEnvFiles(); // now, since those files may be edited later
  const { runCommand } = agent;
  agent.runCommand = (argv, run, extraEnv) => {
    const changes: NodeJS.ProcessEnv = { ...asInShell, ...UNATTENDED };
    for (const name of neededBySkills(run.agent)) delete changes[name];
    for (const [name, value = ""] of Object.entries(process.env)) {
      const holdsKey = run.agent.auth.mask(value) !== value;
      if (holdsKey || OUR_SECRETS.includes(name)) changes[name] = undefined;
    }
    return runCommand(argv, run, { ...changes, ...extraEnv });
  };
}

/** For each name in the current folder's .env files, the value that the shell had: mostly none. */
function undoEnvFiles(): NodeJS.ProcessEnv {
  const fromFiles = ENV_FILES.filter((file) => existsSync(file)).flatMap(variablesIn);
  if (fromFiles.length === 0) return {};
  const shell = existsSync(AT_START) ? variablesAtStart() : undefined;
  const changes: NodeJS.ProcessEnv = {};
  for (const [name, value] of fromFiles) {
    if (shell) changes[name] = shell.get(name);
    else if (process.env[name] === value) changes[name] = undefined; // the shell would have won, so it is the file's
  }
  return changes;
}

function variablesIn(file: string): [string, unknown][] {
  try {
    return Object.entries(parseEnv(readText(file, { lossy: true })));
  } catch {
    return []; // a folder of that name, such as a Python environment
  }
}

function variablesAtStart(): Map<string, string> {
  const variables = new Map<string, string>();
  for (const entry of readFileSync(AT_START, "utf8").split("\0")) {
    const equals = entry.indexOf("=");
    variables.set(entry.slice(0, equals), entry.slice(equals + 1));
  }
  return variables;
}

/** A skill whose gate names a variable has scripts that read it. */
function neededBySkills({ skills }: Agent): string[] {
  const active = skills.filter((skill) => !skill.off);
  return active.flatMap((skill) => asObject(skill.gates?.requires).env ?? []).map(String);
}
