// Writing a file empties it first, so a crash or a full disk in mid-write loses both the old content and the new.
// There are two cures, and each has its place.

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { attempt, describe, flushFile, type Run, randomId, stat } from "../../../agent-loop-mini.ts";

/** The file at the path `real` holds the bytes `old`. */
export type Existing = { real: string; old: Buffer };

/** For the user's files. They are written in place, which keeps their owner and hard links, so a spare is kept. */
export async function withSpareCopy<T>(file: Existing, { agent }: Run, write: () => T): Promise<Awaited<T>> {
  const spare = join(agent.home, "spare", `${randomId()}.${basename(file.real).slice(-50)}`);
  writeWhole(spare, file.old, 0o600);
  // That took a moment, in which another program may have saved the file.
  if (!attempt(() => fs.readFileSync(file.real).equals(file.old))) {
    fs.rmSync(spare);
    throw new Error(`${file.real} was not written: it has just changed. Read it again.`);
  }
  try {
    const result = await write();
    flushFile(file.real);
    fs.rmSync(spare);
    return result;
  } catch (error) {
    putBack(file, spare);
    throw new Error(`${describe(error)}. The file is as it was.`);
  }
}

function putBack({ real, old }: Existing, spare: string): void {
  try {
    if (!fs.readFileSync(real).equals(old)) fs.writeFileSync(real, old, { flush: true });
  } catch (error) {
    throw new Error(`${real} could not be written (${describe(error)}). What it held is in ${spare}.`);
  }
  fs.rmSync(spare, { force: true });
}

/** For files that another process may be reading. A draft takes the file's place in one step. */
export function writeWhole(target: string, content: string | Uint8Array, modeIfNew?: number): void {
  const old = stat(target);
  const path = old ? fs.realpathSync(target) : target;
  if (old && !old.isFile()) throw new Error(`${path} is not a regular file.`);
  if (old) fs.accessSync(path, fs.constants.W_OK); // a rename would not ask
  const isPrivate = modeIfNew === 0o600;
  fs.mkdirSync(dirname(path), { recursive: true, mode: isPrivate ? 0o700 : 0o777 });
  const hasHardLinks = old && old.nlink > 1;
  const draft = join(dirname(path), `.${randomId()}.tmp`);
  try {
    fs.writeFileSync(draft, content, { mode: old?.mode ?? modeIfNew, flush: true });
    if (old) attempt(() => fs.chownSync(draft, old.uid, old.gid));
    if (old) attempt(() => fs.chmodSync(draft, old.mode)); // the umask may have taken some of it away
    if (!hasHardLinks) fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  // A rename would leave its hard links with the old content. The draft has shown that there is room.
  if (hasHardLinks) fs.writeFileSync(path, content, { flush: true });
}
