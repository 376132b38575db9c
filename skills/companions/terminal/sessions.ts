// Finding a conversation again: /sessions, /resume, and where a session was.

import { type Agent, attempt, clip, stat, type Terminal } from "../../../agent-loop-mini.ts";
import { ownSessions } from "../../shared/sessions.ts";
import { entriesOf, titleOf, turnsIn } from "./turns.ts";

const MAX_LISTED = 20;
const MAX_RECAP = 1000;

export function listSessions(agent: Agent, terminal: Terminal): string {
  const all = [...ownSessions(agent)];
  if (all.length === 0) return "This workspace has no sessions yet.";
  const listed = all.slice(0, MAX_LISTED);
  const idColumns = Math.max(...listed.map(({ id }) => id.length));
  const lines = listed.map(({ id, used }) => {
    const mark = id === terminal.session ? "*" : " ";
    const when = new Date(used).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" }); // 2026-03-14 09:30
    const title = attempt(() => titleOf(turnsIn(entriesOf(agent, id))[0])) ?? "(cannot be read)"; // /resume says why
    return `${mark} ${id.padEnd(idColumns)}  ${when}  ${title}`;
  });
  if (all.length > listed.length) lines.push(`  and ${all.length - listed.length} older ones.`);
  return [...lines, "/resume ID opens one."].join("\n");
}

export function resume(agent: Agent, terminal: Terminal, id: string): string | undefined {
  if (!id) return listSessions(agent, terminal);
  if (!stat(agent.sessions.path(id))) throw new Error(`There is no session ${id}. /sessions lists them.`);
  if (id === terminal.session) return `You are in ${id} already.`;
  entriesOf(agent, id); // throws if it cannot be opened, and then we stay where we are
  terminal.session = id;
}

/** A mistyped name opens a new session, and the user should know that at once. */
export function sayIfNew(agent: Agent, { session, log }: Terminal): void {
  if (!stat(agent.sessions.path(session))) log(`This is a new session, ${session}.`, "dim");
}

/** Shows the last exchange. */
export function recap(agent: Agent, terminal: Terminal): void {
  sayIfNew(agent, terminal);
  const last = turnsIn(entriesOf(agent, terminal.session)).at(-1);
  if (!last) return;
  terminal.log(`Resuming the session ${terminal.session}.`, "dim");
  terminal.log(`You: ${clip(last.prompt, MAX_RECAP)}`, "bold");
  terminal.log(clip(last.answer, MAX_RECAP) || "(There was no answer.)");
}
