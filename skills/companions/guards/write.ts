// write_file replaces a whole file with what the model remembers of it. That memory may be old, and it never held the
// real keys, the letters that could not be decoded, or the line endings.

import { isUtf8 } from "node:buffer";
import { accessSync, constants, existsSync } from "node:fs";
import { type Args, locate, type Run, readBytes, readText, type Tool } from "../../../agent-loop-mini.ts";
import { diff } from "./diff.ts";
import type { Guard } from "./extension.ts";
import { fingerprintOf, hasChangedSinceSeen, markSeen } from "./seen.ts";
import { savedLike } from "./style.ts";

type Write = { path: string; content: string };

export const KEY_MASK = "[key hidden]";
const MAX_OVERWRITTEN_BYTES = 500 * 1024 * 1024;
/** For each call, the state of the file that the user was shown. */
const previewed = new WeakMap<Args, string>();

export const guard: Guard = { preview, execute };

function preview(args: Write, run: Run): string {
  const { real, old } = check(args, run);
  previewed.set(args, fingerprintOf(old));
  if (!old) return `Creates ${args.path}\n${diff("", args.content)}`;
  const oldText = textOf(real);
  const changes = oldText === undefined ? "(it is binary, or too large to compare)" : diff(oldText, args.content);
  return `Overwrites ${args.path}\n${changes}`;
}

async function execute(args: Write, run: Run, plain: Tool): Promise<string> {
  const { real, old } = check(args, run);
  if (previewed.has(args) && previewed.get(args) !== fingerprintOf(old)) {
    throw new Error(`Not written: ${args.path} changed while the user was being asked. Read it again.`);
  }
  const content = old && textOf(real) !== undefined ? savedLike(old, args.content) : args.content;
  const result = await plain.execute({ ...args, content }, run);
  markSeen(run, real, contentOf(real));
  return result;
}

/** Throws if the write cannot work, or would lose something that the model does not know of. */
function check({ path, content }: Write, run: Run): { real: string; old?: Buffer } {
  const real = locate(path, [run.agent.workspace]);
  const old = contentOf(real);
  if (!old) return { real };
  accessSync(real, constants.W_OK);
  if (hasChangedSinceSeen(run, real, old)) {
    throw new Error(`Not written: ${path} has changed since you last read it. Read it again.`);
  }
  const oldText = textOf(real) ?? "";
  const holdsKey = run.agent.auth.mask(oldText) !== oldText;
  if (holdsKey && content.includes(KEY_MASK)) {
    throw new Error(`Not written: ${KEY_MASK} would replace a real key in ${path}. Use edit_file on the other lines.`);
  }
  if (oldText.includes("\uFFFD") && content.includes("\uFFFD") && !isUtf8(old)) {
    throw new Error(`Not written: ${path} is not UTF-8, and \uFFFD would replace its real letters. Use exec.`);
  }
  return { real, old };
}

function contentOf(path: string): Buffer | undefined {
  return existsSync(path) ? readBytes(path, MAX_OVERWRITTEN_BYTES) : undefined;
}

/** The file as read_file shows it, if it can. */
function textOf(path: string): string | undefined {
  try {
    return readText(path, { lossy: true });
  } catch {
    return undefined;
  }
}
