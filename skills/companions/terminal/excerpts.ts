// The main file gives each call one line. That is too little for a call that failed, and for a change to a file that
// the user is not asked about. So those get a few lines more.
//
//   ✗ exec {"command":"npm test"} → TAP version 13 not ok 1 - t … [exit status: 1]
//     │ not ok 1 - the total has tax

import { type AgentEvent, brief, clip, type Run, type ToolCall } from "../../../agent-loop-mini.ts";
import type { Colour, Log } from "./screen.ts";

export const FILE_TOOLS = ["write_file", "edit_file"]; // the preview of each is a heading and a diff
export const DIFF_COLOURS: Record<string, Colour> = { "-": "red", "+": "green", "@": "dim" };
const FIRST_LINES = 4;
const LAST_LINES = 6;
const MAX_LINE = 200;

export function showChange({ name, preview }: ToolCall & { preview?: string }, { agent }: Run): void {
  if (!preview || !FILE_TOOLS.includes(name)) return;
  const [heading, ...diff] = agent.secrets.mask(preview).split("\n");
  const changes = diff.filter((line) => line.startsWith("-") || line.startsWith("+"));
  agent.log(heading, "dim");
  for (const line of bothEnds(changes)) (agent.log as Log)(`  │ ${line}`, DIFF_COLOURS[line[0]]);
}

export function showFailure(event: AgentEvent, { agent }: Run): void {
  if (event.type !== "observation" || event.ok || !event.ran) return;
  const wasCut = brief(event.output) !== brief(event.output, Infinity);
  const lines = event.output.split("\n").filter((line) => line.trim());
  if (wasCut) for (const line of bothEnds(lines)) agent.log(`  │ ${line}`);
}

function bothEnds(lines: string[]): string[] {
  const leftOut = lines.length - FIRST_LINES - LAST_LINES;
  const kept = leftOut > 1 ? lines.toSpliced(FIRST_LINES, leftOut, `… ${leftOut} more lines`) : lines;
  return kept.map((line) => clip(line, MAX_LINE, " … "));
}
