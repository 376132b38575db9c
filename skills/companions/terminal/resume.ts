// The command that opens this conversation again, from any folder, with the same model on the same server.
//
//   agent-loop-mini -w /home/me/shop --use plan --model ollama/qwen3 -s 2026-03-14-5f3a9c1d2

import { realpathSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { type Agent, attempt, setting, splitList, type Terminal } from "../../../agent-loop-mini.ts";
import { PROVIDERS, providerOf } from "../providers/find.ts";

const INSTALLED = "agent-loop-mini";
const REPEATED_FLAGS = ["system", "tools", "max-steps"] as const;
const IS_PATH = /^\.|\//;
const MAY_HOLD_A_PASSWORD = /[?@]/;
const FROM_THE_SHELL = `"\${LLM_BASE_URL:?}"`; // the shell fills this in, or says that it cannot
const quote = (word: string): string => (/^[\w./:=-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** It never repeats --yes: that is for the user to say. */
export function resumeCommand(agent: Agent, { flags, session }: Terminal): string {
  const words = [...program(), "-w", agent.workspace];
  for (const use of splitList(flags.use?.join())) words.push("--use", IS_PATH.test(use) ? resolve(use) : use);
  for (const name of REPEATED_FLAGS) if (flags[name] !== undefined) words.push(`--${name}=${flags[name]}`);
  if (flags.explain) words.push("--explain");
  // The agent keeps only NAME of PROVIDER/NAME. On any other server than these, an extension has brought the model.
  const provider = Object.keys(PROVIDERS).find((name) => PROVIDERS[name] === providerOf(agent));
  if (provider) words.push("--model", `${provider}/${agent.model}`);
  else if (agent.baseUrl === setting("LLM_BASE_URL")) words.push("--model", agent.model);
  // An id may begin with a dash, and would then be taken for a flag.
  words.push(...(session.startsWith("-") ? [`-s${session}`] : ["-s", session]));
  return [...settings(agent), ...words.map(quote)].join(" ");
}

/** The installed command, if that is this very copy. Unlike `bun FILE`, it obeys no folder's bunfig.toml. */
function program(): string[] {
  const file = realpathSync(process.argv[1]);
  if (onPath(INSTALLED) === file) return [INSTALLED];
  const runtime = basename(process.execPath);
  return [onPath(runtime) === process.execPath ? runtime : process.execPath, ...process.execArgv, file];
}

/** What the shell would run by this name. A node_modules folder is on the PATH only while npx or a script runs. */
function onPath(name: string): string | undefined {
  const folders = (setting("PATH") ?? "").split(delimiter).filter((folder) => !folder.includes("node_modules"));
  return folders.map((folder) => attempt(() => realpathSync(join(folder, name)))).find(Boolean);
}

/** Our .env files will be read again, but what the shell set may have been for this one command. */
function settings({ commandEnv, keys }: Agent): string[] {
  const { LLM_BASE_URL: server, LLM_PROTOCOL: protocol } = commandEnv;
  const words: string[] = [];
  if (server) words.push(`LLM_BASE_URL=${MAY_HOLD_A_PASSWORD.test(server) ? FROM_THE_SHELL : quote(server)}`);
  if (protocol) words.push(`LLM_PROTOCOL=${quote(protocol)}`);
  // After /model has gone to another provider, the first one's key must not follow. A lone comma is a list of no keys.
  const firstKeys = setting("LLM_API_KEY");
  if (firstKeys && !splitList(firstKeys).includes(keys[0])) words.push("LLM_API_KEY=,");
  return words;
}
