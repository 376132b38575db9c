// exec: output loses its colour codes, a time-out says how to get longer, and output that must be cut is first
// kept where the model can read it.

import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Args, Hooks, Run } from "../../../agent-loop-mini.ts";
import {
  clip,
  describe,
  listFolder,
  MAX_FILE_BYTES,
  MAX_HELD_OUTPUT,
  replaceFile,
  stat,
} from "../../../agent-loop-mini.ts";
import { fingerprintOf } from "../../shared/fingerprint.ts";
import { keptOutputFolder, pageSize } from "../../shared/page-size.ts";
import { tidy } from "../../shared/tidy.ts";

type Plain = (args: Args) => Promise<string>;

const KEPT_OF_FLOOD = 1_000_000; // of more than the file holds, the middle is lost anyway, and tidying all is costly
const KEPT_FILES = 20;
const NAME_LENGTH = 16;
const SPACE = 32;

/** Nobody is asked to approve a call that cannot work. */
export function preview({ command, argv }: Args): undefined {
  if (Boolean(command) === Boolean(argv)) throw new Error('Give only a command, as in {"command":"ls -l"}.');
}

export async function execute(args: Args, run: Run, plain: Plain, signal: AbortSignal): Promise<string> {
  // Our hook goes last, so that what another hook hides from the model is not kept on disk either.
  if (!run.hooks.includes(KEEP_LONG_OUTPUT)) run.hooks.push(KEEP_LONG_OUTPUT);
  try {
    return shown(await plain(args), run);
  } catch (error) {
    const output = shown(describe(error), run);
    const hasTimedOut = signal.aborted && !run.signal.aborted;
    throw new Error(hasTimedOut ? `${output}\nIf it needs longer, give timeout, in seconds.` : output);
  }
}

function shown(whole: string, run: Run): string {
  const printed = whole.length > MAX_HELD_OUTPUT ? clip(run.agent.secrets.mask(whole), KEPT_OF_FLOOD) : whole;
  const output = tidy(printed);
  const dropped = printed.length - output.length;
  // The command printed colour codes, or line ends of two characters. The model gets plain text.
  if (dropped > 0) run.emit({ type: "detail", label: "tidied output", data: { dropped } });
  return output;
}

const KEEP_LONG_OUTPUT: Hooks = {
  afterTool(call, result, run) {
    const size = pageSize(run.agent);
    if (call.name !== "exec" || result.output.length <= size) return undefined;
    const output = run.agent.secrets.mask(result.output);
    return clip(output, size, `\n[… the middle is cut. ${keep(output, run)} …]\n`);
  },
};

/** Saves the output, clears away the oldest, and says where to find it. */
function keep(output: string, run: Run): string {
  let text = output;
  while (Buffer.byteLength(text) > MAX_FILE_BYTES) text = clip(text, text.length / 2);
  const bytes = Buffer.from(text);
  // With a NUL in it, read_file would take it for a binary file.
  for (let at = 0; at < bytes.length; at++) bytes[at] ||= SPACE;
  const folder = keptOutputFolder(run.agent);
  // Named by its content, so that the same output gives the same result, and a repeat can be told.
  const path = join(folder, `${run.session}@${fingerprintOf(bytes).slice(0, NAME_LENGTH)}.txt`);
  try {
    replaceFile(path, bytes, 0o600);
  } catch (error) {
    return `It could not be kept: ${describe(error)}`; // the command has run, so its two ends are still worth having
  }
  const savedAt = (file: string): number => stat(file)?.mtimeMs ?? 0;
  const oldestFirst = listFolder(folder).sort((a, b) => savedAt(a) - savedAt(b));
  for (const old of oldestFirst.slice(0, -KEPT_FILES)) rmSync(old, { force: true });
  // The output is too long to send whole, so it is kept in a file that the model can read a page at a time.
  run.emit({ type: "detail", label: "kept output", data: path });
  return `To see it, use read_file on ${path}`;
}
