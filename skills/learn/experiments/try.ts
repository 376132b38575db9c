// bun run try           lists the experiments
// bun run try 3         applies one, and says what to run and what to look for
// bun run try undo 3    takes it out again

import { fileURLToPath } from "node:url";
import { apply, type Experiment, isApplied, readExperiments, undo } from "./experiment.ts";

const PROJECT = fileURLToPath(new URL("../../..", import.meta.url));
const USAGE = "To apply one: bun run try 3      To undo it: bun run try undo 3";

function main(words: string[]): string {
  const experiments = readExperiments();
  if (words.length === 0) return `${experiments.map(asListItem).join("\n")}\n\n${USAGE}`;
  const [chosen, ...extra] = words.filter((word) => word !== "undo");
  const experiment = experiments.find(({ number }) => number === Number(chosen));
  if (!experiment || extra.length > 0) throw new Error(`Give one number, from 1 to ${experiments.length}. ${USAGE}`);
  return words.includes("undo") ? takeOut(experiment) : putIn(experiment);
}

function asListItem(experiment: Experiment): string {
  const state = isApplied(experiment, PROJECT) ? "  (applied)" : "";
  return `${String(experiment.number).padStart(2)}  ${experiment.title}${state}`;
}

function putIn(experiment: Experiment): string {
  const wasApplied = isApplied(experiment, PROJECT);
  if (!wasApplied) apply(experiment, PROJECT);
  const state = wasApplied ? "This, or something of the same name, was there already, so nothing changed." : "Applied.";
  const next = "Run what follows the $, and look for the lines below it.";
  return `${experiment.text}\n${state} ${next}\nTo undo it: bun run try undo ${experiment.number}`;
}

function takeOut(experiment: Experiment): string {
  if (!isApplied(experiment, PROJECT)) return `Experiment ${experiment.number} is not applied, so nothing changed.`;
  undo(experiment, PROJECT);
  return `Undone: ${experiment.title}.`;
}

try {
  console.log(main(process.argv.slice(2)));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
