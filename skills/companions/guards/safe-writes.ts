// Writing a file empties it first, so a crash or a full disk in mid-write loses both the old content and the new.
// There are two cures, and each has its place.

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, flushFile, randomId, stat } from "../../../agent-loop-mini.ts";

const besides = (path: string, ending: string): string =>
  join(dirname(path), `.${basename(path).slice(0, 50)}.${randomId()}.${ending}`);

/** For the user's files. They are written in place, which keeps their owner and hard links, with a spare copy beside. */
export async function withSpareCopy(path: string, old: Buffer, write: () => string | Promise<string>): Promise<string> {
  const spare = besides(path, "old");
  let isSpareNeeded = false;
  try {
    fs.writeFileSync(spare, old, { mode: 0o600, flush: true });
    isSpareNeeded = true;
    const result = await write();
    flushFile(path);
    isSpareNeeded = false;
    return result;
  } catch (error) {
    if (isSpareNeeded) putBack(path, old, spare);
    isSpareNeeded = false;
    throw error;
  } finally {
    if (!isSpareNeeded) fs.rmSync(spare, { force: true });
  }
}

function putBack(path: string, old: Buffer, spare: string): void {
  try {
    if (!fs.readFileSync(path).equals(old)) fs.writeFileSync(path, old);
  } catch (error) {
    throw new Error(`${path} could not be written (${describe(error)}). What it held is in ${spare}.`);
  }
}

/** For our own files, which another process may be reading. A draft takes the file's place in one step. */
export function writeWhole(target: string, content: string | Uint8Array, mode?: number): void {
  const old = stat(target);
  const path = old ? fs.realpathSync(target) : target;
  fs.mkdirSync(dirname(path), { recursive: true });
  const hasHardLinks = old && old.nlink > 1;
  const draft = besides(path, "new");
  try {
    fs.writeFileSync(draft, content, { mode: old?.mode ?? mode, flush: true });
    if (!hasHardLinks) fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  // A rename would leave its hard links with the old content. The draft has shown that there is room.
  if (hasHardLinks) fs.writeFileSync(path, content, { flush: true });
}
