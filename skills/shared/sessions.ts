// Which sessions there are, for -c, /sessions and the gateway. A session's header says whose it is.

import { closeSync, openSync, readSync, realpathSync } from "node:fs";
import { basename, join } from "node:path";
import { type Agent, type Args, asObject, attempt, listFolder, parseJson, stat } from "../../agent-loop-mini.ts";

const MAX_HEADER_BYTES = 16_384;
/** The id of a chat from version 0.1, whose header does not say that it is one. */
export const OLD_CHAT = /^telegram-\d+(\.[\da-f]{8})?$/;

/** `used` is the time of its last line. */
export type Listed = { id: string; used: number; header: Args };

/** A workspace is known by its real path as it is now: a project may have moved, and left a link behind. */
export function isThisWorkspace(stored: unknown, { workspace }: Agent): boolean {
  return stored === workspace || (typeof stored === "string" && attempt(() => realpathSync(stored)) === workspace);
}

/** Every session, the latest first. Being a generator, it reads a header only when that is asked for. */
export function* listSessions({ sessions }: Agent): Generator<Listed> {
  const paths = listFolder(join(sessions.home, "sessions"));
  const files = paths.map((path) => ({ id: basename(path, ".jsonl"), used: stat(path)?.mtimeMs ?? 0 }));
  for (const { id, used } of files.sort((a, b) => b.used - a.used)) {
    const header = attempt(() => headerOf(sessions.path(id))); // a stray file has none
    if (header) yield { id, used, header };
  }
}

/** Those that the user began in this workspace. A chat app's belongs to that chat, and may be another person's. */
export function* ownSessions(agent: Agent): Generator<Listed> {
  for (const session of listSessions(agent)) {
    const { workspace, parent, channel } = session.header;
    if (isThisWorkspace(workspace, agent) && !parent && !channel && !OLD_CHAT.test(session.id)) yield session;
  }
}

export function headerOf(path: string): Args {
  const start = Buffer.alloc(MAX_HEADER_BYTES);
  const file = openSync(path, "r");
  try {
    const [firstLine] = start.toString("utf8", 0, readSync(file, start)).split("\n");
    return asObject(parseJson(firstLine.trim()));
  } finally {
    closeSync(file);
  }
}
