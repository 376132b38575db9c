// save_memory only adds, so "lives in Berlin" would stand beside "lives in Lisbon" for ever. With `replaces`, one line
// is corrected where it stands, or forgotten.

import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { type Args, type Run, readBytes, readText, type Tool, writeWhole } from "../../../agent-loop-mini.ts";
import type { Guard } from "./extension.ts";
import { savedLike } from "./style.ts";

type Layer = "user" | "long_term" | "today";
type Match = { path: string; lines: string[]; at: number };

const DAILY_NOTE = /^\d{4}-\d\d-\d\d\.md$/;

export const guard: Guard = { execute };

function execute(args: Args & { text: string; layer: Layer; replaces?: string }, run: Run, plain: Tool) {
  const words = args.replaces?.trim();
  if (!words) return plain.execute(args, run);
  const matches = filesOf(args.layer, run).flatMap((path) => linesWith(words, path));
  if (matches.length === 0) {
    throw new Error(
      `Nothing changed: no line of the layer ${args.layer} has "${words}". For a new fact, omit replaces.`,
    );
  }
  if (matches.length > 1) {
    const candidates = matches.map(({ lines, at }) => lines[at]).join("\n");
    throw new Error(`Nothing changed: more than one line has "${words}". Give more of one:\n${candidates}`);
  }

  const [{ path, lines, at }] = matches;
  const fact = args.text.trim().replace(/\s+/g, " ");
  const edited = fact ? lines.with(at, `- ${fact}`) : lines.toSpliced(at, 1);
  writeWhole(path, savedLike(readBytes(path), edited.join("\n")));
  return `${fact ? "Corrected" : "Forgot"} this line of ${basename(path)}: ${lines[at]}`;
}

/** A note of any day can be corrected, since search_memory finds the old ones too. */
function filesOf(layer: Layer, { agent: { memory } }: Run): string[] {
  if (!existsSync(memory.folder)) return [];
  if (layer !== "today") return [memory.path(layer)].filter((path) => existsSync(path));
  const notes = readdirSync(memory.folder).filter((name) => DAILY_NOTE.test(name));
  return notes.map((name) => join(memory.folder, name));
}

/** A line that is exactly the words is meant before those that only hold them. */
function linesWith(words: string, path: string): Match[] {
  const lines = readText(path).split("\n");
  const bare = (line: string): string =>
    line
      .replace(/^\s*[-*] /, "")
      .trim()
      .toLowerCase();
  const holding = [...lines.keys()].filter((at) => bare(lines[at]).includes(bare(words)));
  const exact = holding.find((at) => bare(lines[at]) === bare(words));
  return (exact === undefined ? holding : [exact]).map((at) => ({ path, lines, at }));
}
