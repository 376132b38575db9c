// search_memory. The system prompt holds only the recent notes, so the model needs a way to reach older ones. Plain
// keywords go a long way, because the model can try again with other words. To try embeddings, replace `rank`.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Agent, clip, describe, fields, MemoryStore, type Run, readText } from "../../../agent-loop-mini.ts";

const MAX_MATCHES = 10;
const MAX_LINE = 1000;
const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

type Line = { source: string; text: string };

/** A line scores for each word of the query that it holds, and a rare word scores more. */
export function rank(query: string, lines: Line[]): string[] {
  const scored = lines.map((line) => ({ ...line, plain: plain(line.text), score: 0 }));
  for (const word of wordsOf(query)) {
    const holders = scored.filter((line) => line.plain.includes(word));
    const rarity = Math.log(1 + lines.length / holders.length);
    for (const line of holders) line.score += rarity;
  }
  const matches = scored.filter((line) => line.score > 0);
  matches.reverse(); // so that a tie goes to the later line
  matches.sort((a, b) => b.score - a.score);
  const best = matches.slice(0, MAX_MATCHES);
  return best.map((line) => `${line.source}: ${clip(line.text.trim(), MAX_LINE)}`);
}

/** Chinese, Japanese and Thai put no spaces between words, so finding them takes the segmenter's dictionary. */
function wordsOf(query: string): Set<string> {
  const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
  const words = new Set<string>();
  for (const { segment } of segmenter.segment(plain(query))) {
    if (LETTER_OR_DIGIT.test(segment)) words.add(segment);
  }
  return words;
}

function plain(text: string): string {
  return text.normalize("NFKC").toLowerCase();
}

function memoryLines(run: Run): Line[] {
  const { memory } = run.agent;
  if (!(memory instanceof MemoryStore)) throw new Error("This memory is not kept in files, so it cannot be searched.");
  const { folder } = memory;
  if (!existsSync(folder)) return [];
  const files = readdirSync(folder).filter((name) => name.endsWith(".md"));
  const lines: Line[] = [];
  for (const source of files.sort()) {
    try {
      const content = run.agent.secrets.mask(readText(join(folder, source)));
      for (const text of content.split("\n")) lines.push({ source, text });
    } catch (error) {
      run.emit({ type: "warning", message: `Not searched: ${describe(error)}` });
    }
  }
  return lines;
}

export default function (agent: Agent): void {
  agent.tools.set("search_memory", {
    description: "Search notes from earlier conversations by keywords.",
    parameters: fields({ query: { type: "string" } }),
    execute({ query }: { query: string }, run) {
      return rank(query, memoryLines(run)).join("\n") || "No matches.";
    },
  });
}
