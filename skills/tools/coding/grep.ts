// grep: the lines that match a regular expression.
//
//   src/jar.ts-11- function openJar() {           context
//   src/jar.ts:12:   return lid.turn();           a match
//   [Not searched (binary): logo.png]
//
// A model takes "Nothing found." as proof that there is nothing. So whatever was not searched is named.

import { statSync } from "node:fs";
import { locate, type Run, readText } from "../../../agent-loop-mini.ts";
import { attempt, scan } from "./files.ts";
import { MATCH_SECONDS, Matcher } from "./matcher.ts";
import { Report } from "./report.ts";

const MAX_FILE_MB = 10; // as much as readText takes
const LONG_LINE = 1000;
const MAX_EXCERPT = 200;
const SHOWN_BEFORE_MATCH = 50;
const NO_MATCH = -1;
const LONG_LINES_TIMED_OUT = `lines over ${LONG_LINE} characters, on which the pattern timed out`;
const TIMED_OUT = `the pattern timed out after ${MATCH_SECONDS} s; use a simpler one`;

export type GrepArgs = { pattern: string; path?: string; glob?: string; ignore_case?: boolean; context?: number };
type Search = { run: Run; matcher: Matcher; report: Report; context: number; skipsLongLines: boolean };
/** `positions` has an entry for each line: where its match begins, or NO_MATCH. */
type SearchedFile = { name: string; lines: string[]; positions: number[] };

export async function grep(args: GrepArgs, run: Run): Promise<string> {
  const pattern = new RegExp(args.pattern, args.ignore_case ? "i" : "");
  const report = new Report();
  const { files, forbidden } = await scan(args.glob || "*", args.path ?? ".", run);
  for (const folder of forbidden) report.skip(folder, "unreadable");
  if (files.length === 0) report.add("There is no file to search. Check path and glob.");

  const matcher = new Matcher(pattern, run.signal);
  try {
    await searchFiles(files, { run, matcher, report, context: args.context ?? 0, skipsLongLines: false });
  } finally {
    matcher.stop();
  }
  return report.toString();
}

async function searchFiles(files: string[], search: Search): Promise<void> {
  const { report } = search;
  for (const [index, name] of files.entries()) {
    const content = readLines(name, search.run);
    if ("problem" in content) {
      report.skip(name, content.problem);
      continue;
    }
    const { lines } = content;
    const positions = await match(name, lines, search);
    if (!positions) {
      // A pattern that is slow on ordinary lines would be as slow on every file to come.
      for (const rest of files.slice(index)) report.skip(rest, TIMED_OUT);
      return;
    }
    showMatches({ name, lines, positions }, search);
    if (report.isFull()) return;
  }
}

function readLines(name: string, run: Run): { lines: string[] } | { problem: string } {
  const path = attempt(() => locate(name, [run.agent.workspace]));
  if (!path) return { problem: "a link out of the workspace, or to nowhere" };
  const info = attempt(() => statSync(path));
  if (!info?.isFile()) return { problem: "not a regular file" };
  if (info.size > MAX_FILE_MB * 1024 * 1024) return { problem: `over ${MAX_FILE_MB} MB; use exec` };
  try {
    const lines = readText(path, { lossy: true }).split("\n");
    if (lines.at(-1) === "") lines.pop(); // the last line break starts no line
    return { lines };
  } catch (error) {
    // The system's errors have a code, such as EACCES. readText's own refusal has none.
    const { code } = error as NodeJS.ErrnoException;
    return { problem: code ? "unreadable" : "binary" };
  }
}

/** Long lines are tried until they first cost a time-out. From then on, the search goes on without them. */
async function match(name: string, lines: string[], search: Search): Promise<number[] | undefined> {
  const isLong = (line: string): boolean => line.length > LONG_LINE;
  if (!lines.some(isLong)) return search.matcher.search(lines);
  if (!search.skipsLongLines) {
    const positions = await search.matcher.search(lines);
    if (positions) return positions;
    search.skipsLongLines = true;
  }
  search.report.skip(name, LONG_LINES_TIMED_OUT);
  const positions = await search.matcher.search(lines.map((line) => (isLong(line) ? "" : line)));
  return positions?.map((position, index) => (isLong(lines[index]) ? NO_MATCH : position));
}

function showMatches({ name, lines, positions }: SearchedFile, { run, report, context }: Search): void {
  let next = 0; // the first line that has not been shown, since the context of two matches may overlap
  for (const [matched, position] of positions.entries()) {
    if (position === NO_MATCH) continue;
    const first = Math.max(next, matched - context);
    const last = Math.min(lines.length - 1, matched + context);
    for (let index = first; index <= last; index++) {
      const mark = positions[index] === NO_MATCH ? "-" : ":";
      report.add(`${name}${mark}${index + 1}${mark} ${excerpt(lines[index], positions[index], run)}`);
      if (report.isFull()) return;
    }
    next = last + 1;
  }
}

/** The part of a long line around the match. Keys are hidden first, since half a key would not be recognised. */
function excerpt(line: string, position: number, { agent }: Run): string {
  const text = agent.secrets.mask(line);
  if (text.length <= MAX_EXCERPT) return text;
  const beforeMatch = agent.secrets.mask(line.slice(0, Math.max(0, position)));
  const start = Math.max(0, beforeMatch.length - SHOWN_BEFORE_MATCH);
  const end = start + MAX_EXCERPT;
  const opening = start > 0 ? "…" : "";
  const closing = end < text.length ? "…" : "";
  return opening + text.slice(start, end) + closing;
}
