// read_file, a page at a time. A page is whole lines, and ends by saying how to get the rest.
//
//   rule 41: keep the gate closed.
//   [259 more lines: use offset 42]

import { isUtf8 } from "node:buffer";
import type { Args, Run } from "../../../agent-loop-mini.ts";
import { locate, readableFolders, readBytes } from "../../../agent-loop-mini.ts";
import { pageSize } from "../../shared/page-size.ts";
import { pathHint, withHint } from "./hints.ts";

type Read = { path: string; offset?: number; limit?: number };

const AFTER_LINE_BREAK = /(?<=\n)/;
const NOT_UTF_8 =
  "\n[This file is not UTF-8. Each \uFFFD stands for a letter that was lost, so change it only with exec.]";

/** Only a file of secrets needs approval. If it is not there, nobody need be asked. */
export function preview({ path }: Read, run: Run): undefined {
  readBytes(locate(path, readableFolders(run)));
}

export async function execute(read: Read, run: Run, plain: (args: Args) => Promise<string>): Promise<string> {
  const { path, offset = 1, limit = Infinity } = read;
  const text = await plain({ path }).catch((error) => {
    throw withHint(error, pathHint(path, run.agent.workspace), run);
  });
  const allLines = run.agent.secrets.mask(text).split(AFTER_LINE_BREAK);
  if (offset > allLines.length)
    throw new Error(`offset ${offset} is past the end of ${path}, line ${allLines.length}.`);
  const lines = allLines.slice(offset - 1);
  const size = pageSize(run.agent);
  const count = countThatFit(lines.slice(0, limit), size);
  const page = count > 0 ? lines.slice(0, count).join("") : startOfLongLine(lines[0], offset, size);

  // The file's tool has read to the end. The model gets one page of that, and is told how to go on.
  if (count < lines.length) run.emit({ type: "detail", label: "one page", data: { path, offset, lines: count } });
  const passed = Math.max(count, 1); // a line that was cut is passed over too
  const more = passed < lines.length ? `[${lines.length - passed} more lines: use offset ${offset + passed}]` : "";
  const isLossy = page.includes("\uFFFD") && !isUtf8(readBytes(locate(path, readableFolders(run))));
  return page + more + (isLossy ? NOT_UTF_8 : "");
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
  const note = `Line ${number} has ${line.length} characters, and these are the first ${start.length}.`;
  return `${start}\n[${note} For the rest, use exec with cut -c, grep -o or jq.]\n`;
}
