// grep: the lines that match a regular expression.
//
//   src/jar.ts-11- function openJar() {           context
//   src/jar.ts:12:   return lid.turn();           a match
//   [Not searched (binary): logo.png]

import type { Agent } from "../../../agent-loop-mini.ts";
import { attempt, decode, holdsSecrets, locate, MAX_FILE_BYTES, readBytes, stat } from "../../../agent-loop-mini.ts";
import { findFiles, type Search } from "./files.ts";
import { NO_MATCH, TIMED_OUT } from "./matcher.ts";
import { MAX_RESULTS } from "./report.ts";

const LONG_LINE = 1000;
const MAX_EXCERPT = 200;
const SHOWN_BEFORE_MATCH = 50;
const LONG_LINES_TIMED_OUT = `lines over ${LONG_LINE} characters, on which the pattern timed out`;

type GrepArgs = { pattern: string; path?: string; glob?: string; ignore_case?: boolean; context?: number };
/** `positions` has an entry for each line: where its match begins, or NO_MATCH. */
type SearchedFile = { name: string; lines: string[]; positions: number[] };

const isLong = (line: string): boolean => line.length > LONG_LINE;

export async function grep(args: GrepArgs, search: Search): Promise<string[]> {
  const { agent, match, report } = search;
  const pattern = new RegExp(args.pattern, args.ignore_case ? "i" : "");
  const files = await findFiles({ pattern: args.glob || "*", path: args.path }, search);
  if (files.length === 0) return ["There is no file to search. Check path and glob."];

  // Long lines are tried until they first cost a time-out. From then on, the search goes on without them.
  let skipsLongLines = false;
  async function matchLines(name: string, lines: string[]): Promise<number[] | undefined> {
    if (!lines.some(isLong)) return match(pattern, lines);
    const inAllLines = !skipsLongLines && (await match(pattern, lines));
    if (inAllLines) return inAllLines;
    skipsLongLines = true;
    report.skip(name, LONG_LINES_TIMED_OUT);
    const shortLines = lines.map((line) => (isLong(line) ? "" : line));
    const positions = await match(pattern, shortLines);
    return positions?.map((position, index) => (isLong(lines[index]) ? NO_MATCH : position));
  }

  const results: string[] = [];
  for (const [index, name] of files.entries()) {
    const { lines, problem } = readLines(name, agent);
    if (problem) report.skip(name, problem);
    if (!lines) continue;
    const positions = await matchLines(name, lines);
    if (!positions) {
      // A pattern that is slow on ordinary lines would be as slow on every file to come.
      for (const rest of files.slice(index)) report.skip(rest, TIMED_OUT);
      break;
    }
    for (const line of linesToShow({ name, lines, positions }, args.context ?? 0)) {
      results.push(line);
      if (results.length > MAX_RESULTS) return results;
    }
  }
  return results;
}

function readLines(name: string, agent: Agent): { lines?: string[]; problem?: string } {
  const { workspace, secrets } = agent;
  const path = attempt(() => locate(name, [workspace]));
  if (!path) return { problem: "a link out of the workspace, or to nowhere" };
  if (holdsSecrets(name, agent)) return { problem: "may hold secrets; read_file asks the user" };
  if (Number(stat(path)?.size) > MAX_FILE_BYTES) return { problem: `over ${MAX_FILE_BYTES / 2 ** 20} MB; use exec` };
  const bytes = attempt(() => readBytes(path));
  if (!bytes) return { problem: "unreadable" };
  const text = attempt(() => decode(bytes, name, true));
  if (text === undefined) return { problem: "binary" };
  // Keys are masked before the match, or a model could spell one out by asking which patterns find it.
  const lines = secrets.mask(text).split("\n");
  if (lines.at(-1) === "") lines.pop(); // the last line break starts no line
  return { lines };
}

function* linesToShow({ name, lines, positions }: SearchedFile, context: number): Generator<string> {
  let next = 0; // the first line that has not been shown, since the context of two matches may overlap
  for (const [matched, position] of positions.entries()) {
    if (position === NO_MATCH) continue;
    const last = Math.min(lines.length - 1, matched + context);
    for (next = Math.max(next, matched - context); next <= last; next++) {
      const mark = positions[next] === NO_MATCH ? "-" : ":";
      yield `${name}${mark}${next + 1}${mark} ${excerpt(lines[next], positions[next])}`;
    }
  }
}

/** The part of a long line around the match. */
function excerpt(line: string, position: number): string {
  if (line.length <= MAX_EXCERPT) return line;
  const start = Math.max(0, position - SHOWN_BEFORE_MATCH);
  const end = start + MAX_EXCERPT;
  return `${start > 0 ? "…" : ""}${line.slice(start, end)}${end < line.length ? "…" : ""}`;
}
