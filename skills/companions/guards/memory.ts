// save_memory only adds, so a fact could stand there twice, or "lives in Berlin" beside "lives in Lisbon" for ever.
// Here a fact that is known is not added again. With `replaces`, one line is corrected where it stands, or forgotten.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { Args, Layer, Run } from "../../../agent-loop-mini.ts";
import { encodingOf, listFolder, MemoryStore, readBytes, readText } from "../../../agent-loop-mini.ts";
import { writeWhole } from "./safe-writes.ts";
import { savedLike } from "./style.ts";

type Note = Args & { text: string; layer: Layer; replaces?: string };
type Match = { path: string; lines: string[]; at: number };

const DAILY_NOTE = /\/\d{4}-\d\d-\d\d\.md$/;

export function execute(note: Note, run: Run, plain: (args: Args) => string | Promise<string>) {
  const { memory } = run.agent;
  const words = note.replaces?.trim();
  if (!(memory instanceof MemoryStore)) {
    if (words) throw new Error("This memory cannot correct a line. Omit replaces.");
    return plain(note);
  }
  if (words) return correct(note, words, memory);
  const path = memory.path(note.layer);
  if (!note.text.trim() || !existsSync(path)) return plain(note);
  const known = readText(path, { lossy: true });
  if (known.split("\n").map(bare).includes(bare(note.text))) return `That is in ${basename(path)} already.`;
  if (encodingOf(readBytes(path)) !== "utf-8") writeWhole(path, known); // the new line will be in UTF-8
  return plain(note);
}

function correct(args: Note, words: string, memory: MemoryStore): string {
  const matches = filesOf(args.layer, memory).flatMap((path) => linesWith(words, path));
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
function filesOf(layer: Layer, memory: MemoryStore): string[] {
  const isOfLayer = (path: string): boolean =>
    layer === "today" ? DAILY_NOTE.test(path) : path === memory.path(layer);
  return listFolder(memory.folder).filter(isOfLayer);
}

/** A line that is exactly the words is meant before those that only hold them. */
function linesWith(words: string, path: string): Match[] {
  const lines = readText(path).split("\n");
  const holding = [...lines.keys()].filter((at) => bare(lines[at]).includes(bare(words)));
  const exact = holding.find((at) => bare(lines[at]) === bare(words));
  return (exact === undefined ? holding : [exact]).map((at) => ({ path, lines, at }));
}

/** A line's words, without its bullet, its capitals or its full stop. */
function bare(line: string): string {
  const words = line.replace(/\s+/g, " ").trim();
  return words.replace(/^[-*] |\.$/g, "").toLowerCase();
}
