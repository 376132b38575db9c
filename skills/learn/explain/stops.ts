// Where in the source an event came from. There is no table of line numbers and no second copy of the prose. Hooks are
// called directly by the code that emits an event, so the call stack says which line is acting, and the comment above
// that line is the explanation. Edit the file, and the tour follows.

import { readFileSync } from "node:fs";
import { basename, dirname, isAbsolute } from "node:path";
import { fileURLToPath } from "node:url";

const COMMENT_REACH = 6; // how many lines above the acting one its comment may end
const STACK_FRAME = /^\s+at /;
const EMIT_FRAME = /\bat (\w+\.)?emit /;
const HELPER_FRAME = /\bat (\w+\.)?(warn|end) /; // these emit for their caller
// "at name (PLACE:12:5)" or "at PLACE:12:5". The place is a path or a file: URL, to which tsx may add a query.
const PLACE_IN_FRAME = /at (?:[^(/]* \()?(?<place>.+?)(?:\?[^/]*)?:(?<line>\d+):\d+\)?$/;
const COMMENT_LINE = /^\s*(\/\/|\/\*\*)/;
const COMMENT_MARKS = /^\s*(\/\/|\/\*\*) ?| \*\/$/g;
const SECTION_HEADING = /^\/\/\W*§\d+ /u;
const SECTION_TITLE = /§[^─]*/;

export type Stop = { file: string; line: number; section: string; comment: string };
const sources = new Map<string, string[]>();

export function linesOf(file: string): string[] {
  const lines = sources.get(file) ?? readFileSync(file, "utf8").split(/\r?\n/);
  sources.set(file, lines);
  return lines;
}

/** Call this inside `onEvent`. The stack then reads: this function, the hook, `emit`, and the line that emitted. */
export function findStop(): Stop | undefined {
  const stack = new Error().stack ?? "";
  const frames = stack.split("\n").filter((frame) => STACK_FRAME.test(frame));
  const emitAt = frames.findIndex((frame) => EMIT_FRAME.test(frame));
  const caller = frames.slice(emitAt + 1).find((frame) => !HELPER_FRAME.test(frame)) ?? "";
  const { place, line } = PLACE_IN_FRAME.exec(caller)?.groups ?? {};
  if (!place) return undefined;
  const file = place.startsWith("file:") ? fileURLToPath(place) : place;
  return isAbsolute(file) ? stopAt(file, Number(line)) : undefined;
}

export function stopAt(file: string, line: number): Stop {
  const above = linesOf(file).slice(0, line - 1);
  const heading = above.findLast((text) => SECTION_HEADING.test(text));
  const title = heading?.match(SECTION_TITLE)?.[0].trim();
  return { file, line, comment: lastComment(above), section: title ?? ownerOf(file) };
}

function ownerOf(file: string): string {
  const folder = dirname(file);
  return `the ${basename(dirname(folder)) === "companions" ? "companion" : "extension"} ${basename(folder)}`;
}

/** The last run of comment lines, unless it is too far from the end to be about what follows, or explains another stop. */
function lastComment(lines: string[]): string {
  const end = lines.findLastIndex((text) => COMMENT_LINE.test(text)) + 1;
  const codeBetween = lines.slice(end);
  if (codeBetween.length >= COMMENT_REACH || codeBetween.some((text) => text.includes(".emit("))) return "";
  const start = lines.slice(0, end).findLastIndex((text) => !COMMENT_LINE.test(text)) + 1;
  const prose = lines.slice(start, end).map((text) => text.replace(COMMENT_MARKS, ""));
  return prose.join("\n");
}
