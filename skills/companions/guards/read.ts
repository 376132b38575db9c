// read_file, a page at a time. A page is whole lines, and ends by saying how to get the rest.
//
//   rule 41: keep the gate closed.
//   [259 more lines: use offset 42]

import { isUtf8 } from "node:buffer";
import { readFileSync } from "node:fs";
import { type Args, describe, locate, type Run, readableFolders } from "../../../agent-loop-mini.ts";
import { hintFor } from "./names.ts";
import { pageSize } from "./pages.ts";
import { fingerprintOf, LAST_LINE, markRead } from "./seen.ts";

type Read = Args & { path: string; offset?: number; limit?: number };

const AFTER_LINE_BREAK = /(?<=\n)/;
const NOT_UTF_8 =
  "\n[This file is not UTF-8. Each \uFFFD stands for a letter that was lost, so change it only with exec.]";

export async function execute(args: Read, run: Run, plain: (args: Args) => string | Promise<string>): Promise<string> {
  const { path, offset = 1, limit = Infinity } = args;
  let rest: string;
  try {
    rest = await plain({ ...args, limit: undefined });
  } catch (error) {
    throw new Error(describe(error) + hintFor(path, run.agent.workspace));
  }
  const lines = run.agent.secrets.mask(rest).split(AFTER_LINE_BREAK);
  const size = pageSize(run.agent);
  const count = countThatFit(lines.slice(0, limit), size);
  let page = count > 0 ? lines.slice(0, count).join("") : startOfLongLine(lines[0], offset, size);

  const real = locate(path, readableFolders(run));
  const bytes = readFileSync(real);
  const to = count === lines.length ? LAST_LINE : offset + count - 1;
  markRead(run, { path: real, fingerprint: fingerprintOf(bytes), from: offset, to });

  const passed = Math.max(count, 1); // a line that was cut is passed over too
  if (passed < lines.length) {
    page += `[${lines.length - passed} more lines: use offset ${offset + passed}]`;
    // The file's tool has read all that was asked for. The model gets a page of it, and is told how to go on.
    run.emit({ type: "detail", label: "one page", data: { path, offset, lines: passed } });
  }
  return page.includes("\uFFFD") && !isUtf8(bytes) ? page + NOT_UTF_8 : page;
}

function countThatFit(lines: string[], size: number): number {
  let room = size;
  for (const [at, line] of lines.entries()) {
    room -= Buffer.byteLength(line);
    if (room < 0) return at;
  }
  return lines.length;
}

function startOfLongLine(line: string, number: number, size: number): string {
  const start = new TextDecoder().decode(Buffer.from(line).subarray(0, size), { stream: true }); // whole characters
  const advice = "For the rest, use exec with cut -c, grep -o or jq.";
  return `${start}\n[Line ${number} has ${line.length} characters, and these are the first ${start.length}. ${advice}]\n`;
}
