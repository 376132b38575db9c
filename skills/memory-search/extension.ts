// search_memory. The system prompt holds only the recent notes, so the model needs a way to reach older ones. Plain
// keywords go a long way, because the model can try again with other words. To try embeddings, replace `rank`.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Agent, clip, describe, readText } from "../../agent-loop-mini.ts";

const MAX_MATCHES = 10;
const MAX_LINE = 1000;

const plain = (text: string): string => text.normalize("NFKC").toLowerCase();

/** A line scores for each word of the query that it holds, and a rare word scores more. Ties go to the later line. */
export function rank(query: string, lines: { source: string; text: string }[]): string[] {
  // Chinese, Japanese and Thai put no spaces between words, so finding them takes a dictionary.
  const segments = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(plain(query))];
  const words = new Set(segments.map((part) => part.segment).filter((word) => /[\p{L}\p{N}]/u.test(word)));
  const scored = lines.map((line) => ({ ...line, plain: plain(line.text), score: 0 })).reverse();
  for (const word of words) {
    const holders = scored.filter((line) => line.plain.includes(word));
    for (const line of holders) line.score += Math.log(1 + lines.length / holders.length);
  }
  const best = scored.filter((line) => line.score > 0).sort((a, b) => b.score - a.score);
  return best.slice(0, MAX_MATCHES).map((line) => `${line.source}: ${clip(line.text.trim(), MAX_LINE)}`);
}

export default function (agent: Agent): void {
  agent.tools.set("search_memory", {
    description: "Search notes from earlier conversations by keywords.",
    parameters: { type: "object", properties: { query: { type: "string" } }, required: ["query"] },
    execute({ query }: { query: string }, run) {
      const { folder } = run.agent.memory;
      const files = existsSync(folder) ? readdirSync(folder).filter((name) => name.endsWith(".md")) : [];
      const lines = files.sort().flatMap((source) => {
        try {
          const texts = readText(join(folder, source)).split("\n");
          return texts.map((text) => ({ source, text }));
        } catch (error) {
          run.emit({ type: "warning", message: `Not searched: ${describe(error)}` });
          return [];
        }
      });
      return rank(query, lines).join("\n") || "No matches.";
    },
  });
}
