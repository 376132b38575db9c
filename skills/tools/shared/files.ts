// A tool that reads or replaces a file keeps the rules of read_file and write_file, or it would be a way around them.

import { join, parse } from "node:path";
import type { Args, Run } from "../../../agent-loop-mini.ts";
import { KEY_MASK, locate, randomId, readBytes, replaceFile, resultsByCall, stat } from "../../../agent-loop-mini.ts";
import { withRealName } from "../../shared/look-alikes.ts";

/** How a tool's earlier calls, known by their arguments, may have shown the model one file. */
export type Sight = {
  tool: string;
  textOf(bytes: Buffer): Iterable<string>; // as the tool shows it, in pieces
  isRead(args: Args): boolean; // the call showed a page of that text, from the character `offset`
  written(args: Args): Buffer | undefined; // what the call put in the file
};
export type Write = { path: string; bytes: Buffer; args: Args; sight: Sight };
type Page = { offset: number; output: string };

const MAX_NAME = 60;

/** The real place of the workspace's file that a call's `path` names. */
export function fileNamedIn(args: Args, run: Run): string {
  return locate(String(withRealName(args, run).path), [run.agent.workspace]);
}

/** What the file holds, if it exists. Throws if this call would replace something that the model does not know of. */
export function checkReplaceable({ path, args, sight }: Write, run: Run): Buffer | undefined {
  const size = stat(path)?.size;
  if (!size) return undefined;
  const old = readBytes(path, size);
  if (!isInHistory(old, sight, run)) {
    throw new Error(`Not written: you have not seen all of ${path} as it is now. Read it from start to end first.`);
  }
  if (JSON.stringify(args).includes(KEY_MASK)) throw new Error(`Not written: ${KEY_MASK} would replace a real key.`);
  return old;
}

/** All that the model knows is its history. So the file must stand there, in one write or in pages that were read. */
function isInHistory(old: Buffer, sight: Sight, { messages, agent }: Run): boolean {
  const unsent = messages.findLast((message) => message.role === "assistant")?.calls; // their results are yet to go
  const pages: Page[] = [];
  for (const [call, { name, ok, output }] of resultsByCall(messages)) {
    if (!call?.args || !ok || name !== sight.tool) continue;
    if (sight.written(call.args)?.equals(old)) return true;
    if (sight.isRead(call.args) && !unsent?.includes(call))
      pages.push({ offset: Number(call.args.offset) || 0, output });
  }
  if (pages.length === 0) return false;
  const mostSeen = Math.max(...pages.map(({ offset, output }) => offset + output.length));
  let text = "";
  for (const piece of sight.textOf(old)) {
    text += agent.secrets.mask(piece);
    if (text.slice(mostSeen).trim()) return false; // so a huge file is not unpacked to its end
  }
  return lengthShown(text, pages) >= text.trimEnd().length;
}

/** How much of the text the pages hold, from its start and with no gap. */
function lengthShown(text: string, pages: Page[]): number {
  let shown = 0;
  for (const { offset, output } of pages.toSorted((a, b) => a.offset - b.offset)) {
    if (offset > shown) break;
    let same = 0;
    while (same < output.length && output[same] === text[offset + same]) same++;
    shown = Math.max(shown, offset + same);
  }
  return shown;
}

/** Writes the file. If that replaces one, it first copies that to the folder `history`, and returns the copy's path. */
export function writeKeepingOld(write: Write, history: string, run: Run): string | undefined {
  const old = checkReplaceable(write, run);
  const { name, ext } = parse(write.path);
  const copy = join(history, `${name.slice(0, MAX_NAME)}.${Date.now()}.${randomId()}${ext}`);
  if (old) replaceFile(copy, old, 0o600);
  replaceFile(write.path, write.bytes);
  return old && copy;
}
