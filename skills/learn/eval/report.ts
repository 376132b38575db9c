// From trials to a report: a table, the tasks on which the variants differ, and where to look at what failed.

import { join } from "node:path";
import { listFolder } from "../../../agent-loop-mini.ts";
import { isScored, type Result, readResults } from "./results.ts";
import { interval, mean, verdictOn } from "./statistics.ts";

const SHOWN_FAILURES = 5;
const UNCLEAR =
  '"unclear" does not mean equal: luck could explain the difference. No verdict is possible until six tasks differ.\n' +
  "24 tasks, tried 3 times, show a gain of about 22 points, and 10 tasks one of 40.";

type Score = { passed: number; trials: number };
type Scores = Map<string, Score>; // by task
type Report = ReturnType<typeof reportOn>;
type Failure = ReturnType<typeof locate>;

export function reportOn(folder: string) {
  const { header, trials } = readResults(folder);
  if (!header) throw new Error(`There are no results in ${folder}.`);
  const trialsOf = header.variants.map(({ name }) => trials.filter((trial) => trial.variant === name));
  const scores = trialsOf.map(scoresByTask);
  const variants = header.variants.map(({ name, label }, at) => {
    const verdict = at === 0 ? null : verdictOn(gains(scores[0], scores[at]));
    const rates = [...scores[at].values()].map(rateOf);
    return { name, flags: label, ...totals(trialsOf[at]), ...interval(rates), verdict };
  });
  const tasks = [...new Set(trials.map((trial) => trial.task))];
  const rows = tasks.map((task) => ({ task, scores: scores.map((byTask) => byTask.get(task) ?? null) }));
  const differing = rows.filter((row) => new Set(row.scores.filter((score) => score !== null).map(rateOf)).size > 1);
  // A failure tells most where another variant did better or worse, so those come first.
  const telling = new Set(differing.map(({ task }) => task));
  const failed = trials.filter(({ outcome }) => outcome !== "pass");
  failed.sort((a, b) => Number(telling.has(b.task)) - Number(telling.has(a.task)));
  const failures = failed.map((trial) => locate(trial, folder));
  return { model: header.model, folder, variants, differing, failures };
}

const rateOf = ({ passed, trials }: Score) => passed / trials;

function scoresByTask(results: Result[]): Scores {
  const scores: Scores = new Map();
  for (const { task, outcome } of results.filter(isScored)) {
    const { passed, trials } = scores.get(task) ?? { passed: 0, trials: 0 };
    scores.set(task, { passed: outcome === "pass" ? passed + 1 : passed, trials: trials + 1 });
  }
  return scores;
}

/** Only a task that both have tried can tell them apart. */
function gains(before: Scores, after: Scores): number[] {
  return [...after].flatMap(([task, score]) => {
    const baseline = before.get(task);
    return baseline ? [rateOf(score) - rateOf(baseline)] : [];
  });
}

function totals(results: Result[]) {
  const scored = results.filter(isScored);
  return {
    passed: scored.filter(({ outcome }) => outcome === "pass").length,
    trials: scored.length,
    errors: results.length - scored.length,
    steps: mean(scored.map(({ steps }) => steps)),
    tokens: mean(scored.map(({ usage }) => usage.input + usage.output)),
    seconds: mean(scored.map(({ seconds }) => seconds)),
  };
}

function locate({ variant, task, trial, outcome, reason, kept }: Result, folder: string) {
  const files = kept ? ["sessions", "traces"].flatMap((kind) => listFolder(join(folder, kept, kind))) : [];
  return { variant, task, trial, outcome, reason, files };
}

export function asText({ model, folder, variants, differing, failures }: Report): string {
  const head = [
    "variant",
    "passed",
    "rate",
    "95% interval",
    "errors",
    "steps",
    "tokens",
    "seconds",
    "verdict",
    "flags",
  ];
  const parts = [`Model: ${model}`, table([head, ...variants.map(asRow)])];
  if (variants.some(({ verdict }) => verdict === "unclear")) parts.push(UNCLEAR);
  if (differing.length > 0) {
    const rows = differing.map(({ task, scores }) => [task, ...scores.map(asFraction)]);
    parts.push(table([["tasks that differ", ...variants.map(({ name }) => name)], ...rows]));
  }
  const traced = onePerTask(failures.filter(({ files }) => files.length > 0));
  if (traced.length > 0) {
    const rest = `Every trial's session and trace are in ${join(folder, "trials")}, by variant, task and trial.`;
    parts.push(["Where to begin reading:", ...traced.slice(0, SHOWN_FAILURES).flatMap(asLines), rest].join("\n"));
  }
  return [...parts, `The results are in ${folder}`].join("\n\n");
}

/** A variant tends to fail a task in the same way each time, so the other trials would add little. */
function onePerTask(failures: Failure[]): Failure[] {
  return [...new Map(failures.map((failure) => [`${failure.variant} ${failure.task}`, failure])).values()];
}

function asLines({ variant, task, trial, outcome, reason, files }: Failure): string[] {
  return [`${variant}, ${task}, trial ${trial}: ${outcome} (${reason})`, ...files.map((file) => `  ${file}`)];
}

const asFraction = (score: Score | null) => (score ? `${score.passed}/${score.trials}` : "-");
const percent = (rate: number) => `${Math.round(rate * 100)}%`;

function asRow(variant: Report["variants"][number]): string[] {
  const { name, trials, low, high, errors, steps, tokens, seconds, verdict, flags } = variant;
  const score = [asFraction(variant), trials ? percent(rateOf(variant)) : "-", `${percent(low)} to ${percent(high)}`];
  const costs = [steps.toFixed(1), tokens.toFixed(0), seconds.toFixed(1)];
  return [name, ...score, String(errors), ...costs, verdict ?? "-", flags];
}

function table(rows: string[][]): string {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column])).join("  "));
  return lines.map((line) => line.trimEnd()).join("\n");
}
