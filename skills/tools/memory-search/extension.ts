// search_memory. The system prompt holds only the recent notes, so the model needs a way to reach older ones, and
// what a summary has replaced. Plain keywords go a long way, because the model can try again with other words. To try
// embeddings, replace `rank`.

import { basename } from "node:path";
import type { Agent, Run } from "../../../agent-loop-mini.ts";
import { clip, describe, fields, holdsSecrets, listFolder, MemoryStore, readText } from "../../../agent-loop-mini.ts";

const MAX_MATCHES = 10;
const MAX_LINE = 1000;
const NO_MATCHES = "No matches.";
const LETTER_OR_DIGIT = /[\p{L}\p{N}]/u;

export type Note = { name: string; path: string; text: string };

/** A line scores for each word of the query that it holds, and a rare word scores more. */
export function rank(query: string, notes: Omit<Note, "path">[]): string {
  const lines = notes.flatMap(({ name, text }) => {
    return text.split("\n").map((line) => ({ name, text: line, plain: plain(line), score: 0 }));
  });
  for (const word of wordsOf(query)) {
    const holders = lines.filter((line) => line.plain.includes(word));
    const rarity = Math.log(1 + lines.length / holders.length);
    for (const line of holders) line.score += rarity;
  }
  const matches = lines.filter((line) => line.score > 0);
  matches.reverse(); // so that a tie goes to the later line
  matches.sort((a, b) => b.score - a.score);
  const best = matches.slice(0, MAX_MATCHES);
  return best.map((line) => `${line.name}: ${clip(line.text.trim(), MAX_LINE)}`).join("\n") || NO_MATCHES;
}

/** Chinese, Japanese and Thai put no spaces between words, so finding them takes the segmenter's dictionary. */
function wordsOf(query: string): Set<string> {
  const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
  const segments = Array.from(segmenter.segment(plain(query)), ({ segment }) => segment);
  return new Set(segments.filter((segment) => LETTER_OR_DIGIT.test(segment)));
}

function plain(text: string): string {
  return text.normalize("NFKC").toLowerCase();
}

/** A folder's Markdown files, with keys masked. One that cannot be read costs a warning, and counts as empty. */
export function notesIn(folder: string, run: Run): Note[] {
  const paths = listFolder(folder).filter((path) => path.endsWith(".md"));
  return paths.map((path) => {
    const note = { name: basename(path), path, text: "" };
    try {
      if (holdsSecrets(path, run.agent)) throw new Error(`${path} leads to a file of secrets.`);
      note.text = run.agent.secrets.mask(readText(path));
    } catch (error) {
      run.warn(`Skipped: ${describe(error)}`);
    }
    return note;
  });
}

export default function (agent: Agent): void {
  agent.tools.set("search_memory", {
    description: "Search notes from earlier conversations, and what a summary left out of this one, by keywords.",
    parameters: fields({ query: { type: "string" } }),
    async execute({ query }: { query: string }, run) {
      const { memory } = run.agent;
      const { replacedText } = await import("./replaced.ts");
      const text = replacedText(run);
      const isInFiles = memory instanceof MemoryStore;
      if (!isInFiles && !text) throw new Error("This memory is not kept in files, so it cannot be searched.");
      // The two are ranked apart, or a long conversation would crowd out the notes.
      const inNotes = isInFiles ? rank(query, notesIn(memory.folder, run)) : NO_MATCHES;
      const inConversation = rank(query, [{ name: "Earlier in this conversation", text }]);
      return [inNotes, inConversation].filter((found) => found !== NO_MATCHES).join("\n") || NO_MATCHES;
    },
  });
}
