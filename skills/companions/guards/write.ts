// write_file replaces a whole file with what the model remembers of it. That memory may be old or partial, and it never
// held the real keys, the letters that could not be decoded, or the line endings.

import { isUtf8 } from "node:buffer";
import { accessSync, constants, rmSync } from "node:fs";
import { type Args, attempt, decode, KEY_MASK, locate, type Run, readBytes, stat } from "../../../agent-loop-mini.ts";
import { diff } from "./diff.ts";
import { withSpareCopy } from "./safe-writes.ts";
import { markWritten, whatIsSeen } from "./seen.ts";
import { savedLike } from "./style.ts";

type Write = { path: string; content: string };

export function preview(write: Write, run: Run): string {
  const { old, oldText } = check(write, run);
  return `${old ? "Overwrites" : "Creates"} ${write.path}\n${diff(oldText, write.content)}`;
}

/** It checks again, since the file may have changed while the user was being asked. */
export async function execute(write: Write, run: Run, plain: (args: Args) => Promise<string>): Promise<string> {
  const { real, old } = check(write, run);
  const content = old ? savedLike(old, write.content) : write.content;
  // The model wrote plain text. It is saved with the BOM, the encoding and the line endings that the file had.
  if (content !== write.content) run.emit({ type: "detail", label: "file's own form", data: write.path });
  try {
    const save = () => plain({ ...write, content });
    const result = await (old ? withSpareCopy({ real, old }, run, save) : save());
    markWritten(run, real, content);
    return result;
  } catch (error) {
    if (!old) attempt(() => rmSync(real)); // half a new file would pass for a whole one
    throw error;
  }
}

/** Throws if the write cannot work, or would lose something that the model does not know of. */
function check({ path, content }: Write, run: Run): { real: string; old?: Buffer; oldText: string } {
  const real = locate(path, [run.agent.workspace]);
  if (!stat(real)) return { real, oldText: "" };
  const old = readBytes(real);
  accessSync(real, constants.W_OK);
  const oldText = attempt(() => decode(old, path, true)) ?? "";
  const loss = old.length > 0 && lossIn({ real, old, oldText }, content, run);
  if (!loss) return { real, old, oldText };
  // The file's tool would overwrite this without a word. Something would be lost, so the call never reaches it.
  run.emit({ type: "detail", label: "refused write", data: loss });
  throw new Error(`${path} was not written: ${loss}`);
}

function lossIn(file: { real: string; old: Buffer; oldText: string }, content: string, run: Run): string | undefined {
  const { real, old, oldText } = file;
  const { lack } = whatIsSeen(run, real, old);
  if (lack) return `${lack}. Call read_file on it now. Then write all of it, or change a part with edit_file.`;
  const losesKey = content.includes(KEY_MASK) && run.agent.secrets.mask(oldText) !== oldText;
  if (losesKey) return `${KEY_MASK} would replace a real key. Use edit_file on the other lines.`;
  const losesLetters = content.includes("\uFFFD") && oldText.includes("\uFFFD") && !isUtf8(old);
  if (losesLetters) return "it is not UTF-8, and \uFFFD would replace its real letters. Use exec.";
}
