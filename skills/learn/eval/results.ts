// results.jsonl. Like a session, it is only ever added to, so a finished trial is never lost.
//
//   {"version":1,"model":"gemma4","settings":"9f…","tasks":"c2…","variants":[{"name":"old",…}]}     a header
//   {"variant":"old","task":"rename","trial":1,"outcome":"pass","steps":2,"usage":{…},"seconds":4.1,…}
//
// A run that names other variants adds a header. The last header counts, and so does the last line for each trial.

import { join } from "node:path";
import { appendLine, flushFile, readJsonLines, type Usage } from "../../../agent-loop-mini.ts";

const VERSION = 1;

export type Header = {
  model: string;
  settings: string; // this, `tasks`, `flags` and `code` are hashes
  tasks: string;
  variants: { name: string; label: string; flags: string; code: string }[];
};
export type Trial = { variant: string; task: string; trial: number };
export type Outcome = { outcome: "pass" | "fail" | "error"; reason?: string };
/** `kept` is the folder, within that of the results, which has the trial's sessions and traces. */
export type Result = Trial & Outcome & { steps: number; usage: Usage; seconds: number; kept?: string };
export type Results = { header?: Header; trials: Result[] };

export const keyOf = ({ variant, task, trial }: Trial): string => JSON.stringify([variant, task, trial]);
export const isScored = ({ outcome }: Outcome): boolean => outcome !== "error";
const fileIn = (folder: string) => join(folder, "results.jsonl");

export function readResults(folder: string): Results {
  const file = fileIn(folder);
  const lines = readJsonLines(file, (number) =>
    console.error(`Line ${number} of ${file} is damaged, and was skipped.`),
  );
  const header = lines.findLast((line) => line.version);
  if (Number(header?.version) > VERSION) throw new Error(`${file} is from a newer version: upgrade to open it.`);
  if (lines.length > 0 && !Array.isArray(header?.variants)) throw new Error(`${file} holds no results of eval.`);
  const trials = lines.filter((line) => line.outcome) as Result[];
  const latest = new Map(trials.map((trial) => [keyOf(trial), trial]));
  return { header: header as Header | undefined, trials: [...latest.values()] };
}

export function addResult(folder: string, line: object): void {
  appendLine(fileIn(folder), JSON.stringify(line));
  flushFile(fileIn(folder));
}

/** The header for a run that adds to these results. It throws if that would mix the scores of two different things. */
export function nextHeader({ header: earlier, trials }: Results, now: Header): Header & { version: number } {
  const scored = new Set(trials.filter(isScored).map((trial) => trial.variant));
  const settled = earlier?.variants.filter(({ name }) => scored.has(name)) ?? [];
  const changed = (what: string) => new Error(`${what} has changed since these results began. Use another --out.`);
  if (earlier && settled.length > 0) {
    if (earlier.settings !== now.settings) throw changed(`The model (${earlier.model}), its server or a setting`);
    if (earlier.tasks !== now.tasks) throw changed("The file of tasks");
  }
  const variants = [...now.variants];
  for (const old of settled) {
    const named = now.variants.find(({ name }) => name === old.name);
    if (!named) variants.push(old);
    else if (named.flags !== old.flags) throw changed(`The variant ${old.name}`);
    else if (named.code !== old.code) throw changed(`The code of the variant ${old.name}`);
  }
  return { version: VERSION, ...now, variants };
}
