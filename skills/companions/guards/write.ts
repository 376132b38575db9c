// write_file replaces a whole file with what the model remembers of it. That memory may be old or partial, and it never
// held the real keys, the letters that could not be decoded, or the line endings.

import { isUtf8 } from "node:buffer";
import { accessSync, constants, readFileSync } from "node:fs";
import { type Args, attempt, decode, KEY_MASK, locate, type Run, readBytes, stat } from "../../../agent-loop-mini.ts";
import { diff } from "./diff.ts";
import { withSpareCopy } from "./safe-writes.ts";
import { markWritten, whatIsUnseen } from "./seen.ts";
import { savedLike } from "./style.ts";

type Write = Args & { path: string; content: string };

export function preview(write: Write, run: Run): string {
  const { old, oldText } = check(write, run);
  return `${old ? "Overwrites" : "Creates"} ${write.path}\n${diff(oldText, write.content)}`;
}

/** It checks again, since the file may have changed while the user was being asked. */
export async function execute(
  write: Write,
  run: Run,
  plain: (args: Args) => string | Promise<string>,
): Promise<string> {
  const { real, old } = check(write, run);
  const overwrite = (bytes: Buffer) =>
    withSpareCopy(real, bytes, () => plain({ ...write, content: savedLike(bytes, write.content) }));
  const result = await (old ? overwrite(old) : plain(write));
  markWritten(run, real, readFileSync(real));
  return result;
}

/** Throws if the write cannot work, or would lose something that the model does not know of. */
function check({ path, content }: Write, run: Run): { real: string; old?: Buffer; oldText: string } {
  const real = locate(path, [run.agent.workspace]);
  if (!stat(real)) return { real, oldText: "" };
  const old = readBytes(real);
  accessSync(real, constants.W_OK);
  const unseen = old.length > 0 && whatIsUnseen(run, real, old);
  if (unseen) throw new Error(`${path} was not written: ${unseen}. Read it first, or change a part with edit_file.`);
  const oldText = attempt(() => decode(old, path, true)) ?? "";
  const holdsKey = run.agent.secrets.mask(oldText) !== oldText;
  if (holdsKey && content.includes(KEY_MASK)) {
    throw new Error(`Not written: ${KEY_MASK} would replace a real key in ${path}. Use edit_file on the other lines.`);
  }
  if (oldText.includes("\uFFFD") && content.includes("\uFFFD") && !isUtf8(old)) {
    throw new Error(`Not written: ${path} is not UTF-8, and \uFFFD would replace its real letters. Use exec.`);
  }
  return { real, old, oldText };
}
