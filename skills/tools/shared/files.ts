// A tool that reads or replaces a file keeps the rules of read_file and write_file, or it would be a way around them.

import { join, parse } from "node:path";
import {
  type Args,
  KEY_MASK,
  locate,
  type Run,
  randomId,
  readBytes,
  replaceFile,
  stat,
} from "../../../agent-loop-mini.ts";
import { fingerprintOf } from "../../shared/fingerprint.ts";
import { withRealName } from "../../shared/look-alikes.ts";
import { LAST_LINE, markRead, markWritten, whatIsSeen } from "./seen.ts";

export type Source = { path: string; bytes: Buffer };
type Page = { text: string; offset: number; next?: number };
type Write = Source & { args: Args; history: string };

const MAX_NAME = 60;
// write_file keeps a record of the lines that were seen. Ours counts characters of text, so it goes by another name.
const recordName = (path: string): string => `text of ${path}`;

/** The real place of the workspace's file that a call's `path` names. */
export function fileNamedIn(args: Args, run: Run): string {
  return locate(String(withRealName(args, run).path), [run.agent.workspace]);
}

/** Notes that the model was shown a page. The last page has no `next`. */
export function markShown({ path, bytes }: Source, page: Page, run: Run): void {
  const range = { from: page.offset + 1, to: page.next ?? LAST_LINE };
  markRead(run, { path: recordName(path), fingerprint: fingerprintOf(bytes), ...range }, page.text);
}

/** What the file holds, if it exists. Throws if this call would replace something that the model does not know of. */
export function checkReplaceable(path: string, args: Args, run: Run): Buffer | undefined {
  const size = stat(path)?.size;
  if (!size) return undefined;
  const old = readBytes(path, size);
  if (whatIsSeen(run, recordName(path), old).lack) {
    throw new Error(`Not written: you have not seen all of ${path} as it is now. Read it from start to end first.`);
  }
  if (JSON.stringify(args).includes(KEY_MASK)) throw new Error(`Not written: ${KEY_MASK} would replace a real key.`);
  return old;
}

/** Writes the file. If that replaces one, it first copies that to the folder `history`, and returns the copy's path. */
export function writeKeepingOld({ path, bytes, args, history }: Write, run: Run): string | undefined {
  const old = checkReplaceable(path, args, run);
  const { name, ext } = parse(path);
  const copy = join(history, `${name.slice(0, MAX_NAME)}.${Date.now()}.${randomId()}${ext}`);
  if (old) replaceFile(copy, old, 0o600);
  replaceFile(path, bytes);
  markWritten(run, recordName(path), bytes);
  return old && copy;
}
