// read_file, a page at a time. A page is whole lines, and ends by saying how to get the rest.
//
//   rule 41: keep the gate closed.
//   [259 more lines: use offset 42]

import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { sep } from "node:path";
import { type Args, locate, type Run, type Tool } from "../../../agent-loop-mini.ts";
import type { Guard } from "./extension.ts";
import { noSuchFile } from "./namesakes.ts";
import { isKeptOutput, keptOutputFolder, pageSize } from "./pages.ts";
import { markSeen } from "./seen.ts";

const AFTER_LINE_BREAK = /(?<=\n)/;
const NOT_UTF_8 =
  "\n[This file is not UTF-8. Each \uFFFD stands for a letter that was lost, so change it only with exec.]";

export const guard: Guard = { execute };

async function execute(args: Args, run: Run, plain: Tool): Promise<string> {
  const { path, offset = 1, limit = Infinity } = args as { path: string; offset?: number; limit?: number };
  const real = locate(path, [run.agent.workspace, sep]); // whether it may be read is for the plain tool to say
  const info = statSync(real, { throwIfNoEntry: false });
  if (info?.isDirectory()) throw new Error(`${path} is a folder. List it with ls, and then read a file in it.`);
  if (!info && real.startsWith(run.agent.workspace + sep)) throw new Error(noSuchFile(path, run.agent.workspace));
  const workspace = isKeptOutput(real, run) ? keptOutputFolder(run) : run.agent.workspace;
  const rest = await plain.execute({ ...args, limit: undefined }, { ...run, agent: { ...run.agent, workspace } });
  const page = firstPage(rest.split(AFTER_LINE_BREAK), { offset, limit, size: pageSize(run) });

  const bytes = readFileSync(real);
  markSeen(run, real, bytes);
  return page.includes("\uFFFD") && !isUtf8(bytes) ? page + NOT_UTF_8 : page;
}

function firstPage(lines: string[], { offset, limit, size }: { offset: number; limit: number; size: number }): string {
  let page = "";
  let count = 0;
  let room = size;
  for (const line of lines.slice(0, limit)) {
    room -= Buffer.byteLength(line);
    if (room < 0) break;
    page += line;
    count++;
  }
  if (count === 0) {
    page = startOfLongLine(lines[0], offset, size);
    count = 1;
  }
  const remaining = lines.length - count;
  return remaining > 0 ? `${page}[${remaining} more lines: use offset ${offset + count}]` : page;
}

function startOfLongLine(line: string, number: number, size: number): string {
  const start = new TextDecoder().decode(Buffer.from(line).subarray(0, size), { stream: true }); // whole characters
  const advice = "For the rest, use exec with cut -c, grep -o or jq.";
  return `${start}\n[Line ${number} has ${line.length} characters, and these are the first ${start.length}. ${advice}]\n`;
}
