// save_memory only adds, so a fact could stand there twice, or "lives in Berlin" beside "lives in Lisbon" for ever.
// Here a fact that is known is not added again. With `replaces`, one line is corrected where it stands, or forgotten.

import { existsSync } from "node:fs";
import { basename } from "node:path";
import type { Args, Layer, Run } from "../../../agent-loop-mini.ts";
import {
  encodingOf,
  KEY_MASK,
  listFolder,
  MemoryStore,
  readBytes,
  readText,
  replaceFile,
} from "../../../agent-loop-mini.ts";
import { savedLike } from "./style.ts";

type Note = { text: string; layer: Layer; replaces?: string };
type Match = { path: string; lines: string[]; at: number };

const DAILY_NOTE = /\/\d{4}-\d\d-\d\d\.md$/;

export async function execute(note: Note, run: Run, plain: (args: Args) => Promise<string>): Promise<string> {
  const { memory } = run.agent;
  const words = note.replaces?.trim();
  if (!(memory instanceof MemoryStore)) {
    if (words) throw new Error("This memory cannot correct a line. Omit replaces.");
    return plain(note);
  }
  if (words) return correct(note, onlyMatch(words, filesOf(note.layer, memory), run), run);
  const path = memory.path(note.layer);
  if (!note.text.trim() || !existsSync(path)) return plain(note);
  const known = readText(path, { lossy: true });
  if (hasFact(known.split("\n"), note.text)) {
    // The file's tool would add this line a second time, and each later request would pay for both.
    run.emit({ type: "detail", label: "known fact", data: note.text });
    return `That is in ${basename(path)} already.`;
  }
  if (encodingOf(readBytes(path)) !== "utf-8") replaceFile(path, known); // the new line will be in UTF-8
  return plain(note);
}

function correct({ text }: Note, { path, lines, at }: Match, run: Run): string {
  const fact = text.trim().replace(/\s+/g, " ");
  const old = run.agent.secrets.mask(lines[at]);
  if (fact.includes(KEY_MASK) && old !== lines[at])
    throw new Error(`Nothing changed: ${KEY_MASK} is not the real key.`);
  const others = lines.toSpliced(at, 1);
  const edited = fact && !hasFact(others, fact) ? lines.with(at, `- ${fact}`) : others;
  replaceFile(path, savedLike(readBytes(path), edited.join("\n")));
  // The file's tool can only add a line. This one was changed where it stood, or taken out.
  run.emit({ type: "detail", label: "corrected fact", data: { old, fact } });
  return `${fact ? "Corrected" : "Forgot"} this line of ${basename(path)}: ${old}`;
}

function onlyMatch(words: string, paths: string[], run: Run): Match {
  const matches = paths.flatMap((path) => linesWith(bare(words), path, run));
  if (matches.length === 1) return matches[0];
  const candidates = matches.map(({ lines, at }) => lines[at]).join("\n");
  if (candidates) throw new Error(`Nothing changed: several lines have "${words}". Give more of one:\n${candidates}`);
  throw new Error(`Nothing changed: no line of that layer has "${words}". For a new fact, omit replaces.`);
}

/** A note of any day can be corrected, since search_memory finds the old ones too. */
function filesOf(layer: Layer, memory: MemoryStore): string[] {
  const isOfLayer = (path: string): boolean =>
    layer === "today" ? DAILY_NOTE.test(path) : path === memory.path(layer);
  return listFolder(memory.folder).filter(isOfLayer);
}

/** A line that is exactly the words is meant before those that only hold them. */
function linesWith(words: string, path: string, { agent }: Run): Match[] {
  const lines = readText(path).split("\n");
  const facts = lines.map((line) => bare(agent.secrets.mask(line))); // as the model saw them
  const holding = [...facts.keys()].filter(
    (at) => words !== "" && facts[at].toLowerCase().includes(words.toLowerCase()),
  );
  const exact = holding.find((at) => facts[at] === words);
  return (exact === undefined ? holding : [exact]).map((at) => ({ path, lines, at }));
}

const hasFact = (lines: string[], fact: string): boolean => lines.map(bare).includes(bare(fact));

/** A line's words, without its bullet, its first capital or its full stop. Other capitals count: -v is not -V. */
function bare(line: string): string {
  const words = line.normalize().replace(/\s+/g, " ").trim();
  return words.replace(/^[-*] |\.$/g, "").replace(/^./, (first) => first.toLowerCase());
}
