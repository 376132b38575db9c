// Deleting a conversation: all that was stored for it and for its subagents, and nothing that another one needs.

import { readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { type Agent, listFolder } from "../../../agent-loop-mini.ts";
import { listSessions } from "../../shared/sessions.ts";
import { scheduleFile } from "../schedule/jobs.ts";

const OWN_FOLDERS = ["traces", "seen", "counts", "sessions"]; // the session goes last, so a failure can be tried again
const SHARED_FOLDERS = ["images", "output"]; // a file there is named by its content, and results refer to it by name

export async function erase(agent: Agent, session: string): Promise<void> {
  const { home, sessions } = agent;
  const unlock = await sessions.lock(session); // a terminal may have it open
  try {
    await cancelJobs(agent, session);
    const all = [...listSessions(agent)];
    const family = new Set([session]); // a loop over a Set also visits what is added on the way
    for (const parent of family) {
      for (const { id, header } of all) if (header.parent === parent) family.add(id);
    }

    const files = SHARED_FOLDERS.flatMap((folder) => listFolder(join(home, folder)));
    const own = files.filter((file) => family.has(basename(file).split("@")[0]));
    const ours = [...family].map((id) => sessions.path(id));
    const others = all.filter(({ id }) => !family.has(id)).map(({ id }) => sessions.path(id));
    const named = namedIn(ours, files);
    const needed = namedIn(others, named);
    for (const file of [...own, ...named.filter((file) => !needed.includes(file))]) rmSync(file, { force: true });
    for (const id of [...family].reverse()) {
      for (const folder of OWN_FOLDERS) rmSync(join(home, folder, `${id}.jsonl`), { force: true });
    }
  } finally {
    unlock();
  }
}

/** Or the next of them would bring the conversation back. */
async function cancelJobs(agent: Agent, session: string): Promise<void> {
  const file = scheduleFile(agent);
  const { jobs, started = [] } = file.read();
  if (![...jobs, ...started].some((job) => job.session === session)) return; // a full disk must not stop a deletion
  await file.change((schedule) => {
    schedule.jobs = schedule.jobs.filter((job) => job.session !== session);
    schedule.started = schedule.started?.filter((job) => job.session !== session);
  });
}

/** Those of the files whose names occur in any of these sessions. */
function namedIn(sessionPaths: string[], files: string[]): string[] {
  if (files.length === 0) return [];
  return sessionPaths.flatMap((path) => {
    const saved = readFileSync(path);
    return files.filter((file) => saved.includes(basename(file)));
  });
}
