// Finding a conversation again: /sessions, /resume, where a session was, and the command that reopens it.

import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { type Agent, clip } from "../../../agent-loop-mini.ts";
import { ownSessions } from "../sessions/list.ts";
import type { Terminal } from "./extension.ts";
import { readTurns, titleOf } from "./turns.ts";

const MAX_LISTED = 20;
const MAX_RECAP = 1000;
const IS_PATH = /^\.|[\\/]/;
const NEEDS_NO_QUOTES = /^[\w./-]+$/;

export function listSessions(agent: Agent, terminal: Terminal): string {
  const ids = Array.from(ownSessions(agent), ({ id }) => id);
  if (ids.length === 0) return "This workspace has no sessions yet.";
  const listed = ids.slice(0, MAX_LISTED);
  const idColumns = Math.max(...listed.map((id) => id.length));
  const lines = listed.map((id) => {
    const mark = id === terminal.session ? "*" : " ";
    const used = statSync(agent.sessions.path(id)).mtime;
    const when = used.toLocaleString("sv", { dateStyle: "short", timeStyle: "short" }); // Swedish is 2026-03-14 09:30
    return `${mark} ${id.padEnd(idColumns)}  ${when}  ${firstPromptOf(agent, id)}`;
  });
  if (ids.length > listed.length) lines.push(`  and ${ids.length - listed.length} older ones.`);
  return [...lines, "/resume ID opens one."].join("\n");
}

function firstPromptOf(agent: Agent, id: string): string {
  try {
    const [first] = readTurns(agent, id).turns;
    return first ? titleOf(first) : "(empty)";
  } catch {
    return "(cannot be read)"; // /resume says why
  }
}

export function resume(agent: Agent, terminal: Terminal, id: string): string | undefined {
  if (!id) return listSessions(agent, terminal);
  if (!existsSync(agent.sessions.path(id))) throw new Error(`There is no session ${id}. /sessions lists them.`);
  if (id === terminal.session) return `You are in ${id} already.`;
  readTurns(agent, id); // throws if it cannot be opened, and then we stay where we are
  terminal.session = id;
}

/** Says that the session is new, since a mistyped name would be. Otherwise shows its last exchange. */
export function introduceSession(agent: Agent, { session, log }: Terminal, { onlyIfNew = false } = {}): void {
  if (!existsSync(agent.sessions.path(session))) {
    log(`This is a new session, ${session}.`, "dim");
    return;
  }
  if (onlyIfNew) return;
  const last = readTurns(agent, session).turns.at(-1);
  log(`Resuming the session ${session}.`, "dim");
  if (!last) return;
  log(`You: ${clip(last.prompt, MAX_RECAP)}`, "bold");
  log(clip(last.answer, MAX_RECAP) || "(There was no answer.)");
}

/** A command that works from any folder. It never repeats --yes: that is for the user to say again. */
export function resumeCommand(agent: Agent, { flags, session }: Terminal, firstModel: string): string {
  const [, program] = process.argv;
  const words = [process.versions.bun ? "bun" : "node", ...process.execArgv, program, "-w", agent.workspace];
  const uses = (flags.use ?? []).flatMap((list) => list.split(",")).map((name) => name.trim());
  for (const use of uses.filter(Boolean)) words.push("--use", IS_PATH.test(use) ? resolve(use) : use);
  if (flags.explain) words.push("--explain");
  // An id may begin with a dash, and would then be taken for a flag.
  const chosen = session.startsWith("-") ? [`-s${session}`] : ["-s", session];
  const command = [...words, ...chosen].map(quoteForShell).join(" ");
  return agent.model === firstModel ? command : `LLM_MODEL=${quoteForShell(agent.model)} ${command}`;
}

function quoteForShell(word: string): string {
  return NEEDS_NO_QUOTES.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
