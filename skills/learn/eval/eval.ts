// bun run eval: did my change make the agent better? One run cannot tell, since a model answers differently each time.
// So each variant gets the same tasks, several times over, and the report says whether the difference is more than luck.
//
//   read the variants and tasks → rehearse each variant → run the missing trials → report
//   variant.ts, task.ts           rehearsal/              schedule.ts, trial.ts    report.ts, statistics.ts

import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { describe, newSessionId, readSettings, SessionManager, setting } from "../../../agent-loop-mini.ts";
import { hashFiles, hashOf } from "./fingerprint.ts";
import type { Setup } from "./launch.ts";
import { rehearse } from "./rehearsal/rehearse.ts";
import { asText, reportOn } from "./report.ts";
import { addResult, nextHeader, readResults } from "./results.ts";
import { missingTrials, runTrials } from "./schedule.ts";
import { awayFromSettings, makeScratch, remove } from "./scratch.ts";
import { modelOf, sharedSettings } from "./settings.ts";
import { loadTasks } from "./task.ts";
import { namesModel, PROJECT, readVariant } from "./variant.ts";

const BUNDLED_TASKS = fileURLToPath(new URL("tasks.ts", import.meta.url));
const FLAGS = {
  tasks: { type: "string", default: BUNDLED_TASKS, help: "--tasks FILE   a module of tasks, in place of the bundled" },
  only: { type: "string", default: "", help: "--only TEXT    only the tasks whose name has this text" },
  trials: { type: "string", default: "3", help: "--trials N     tries of each task (3)" },
  jobs: { type: "string", default: "1", help: "--jobs N       trials at once (1)" },
  seconds: { type: "string", default: "600", help: "--seconds N    the time limit of each prompt (600)" },
  out: { type: "string", help: "--out DIR      where results go; earlier ones are carried on" },
  report: { type: "string", help: "--report DIR   print the report of earlier results" },
  json: { type: "boolean", help: "--json         print the report as JSON" },
  puppet: { type: "boolean", help: "--puppet       no model: the puppet plays each task's solution" },
  "no-sandbox": { type: "boolean", help: "--no-sandbox   let the model's commands run on this machine" },
  help: { type: "boolean", short: "h", help: "-h, --help     show this" },
} as const;
const USAGE = 'Usage: bun run eval [flags] [NAME=FLAGS]...      As in: bun run eval before= after="--use ./mine"';
const EXIT_CODES = { scored: 0, errors: 1, usage: 2, stopped: 130 };
const MAX_COUNT = 10_000;
type Flags = ReturnType<typeof parseArgs<{ options: typeof FLAGS }>>["values"];

async function main(stop: AbortSignal): Promise<number> {
  const { values: flags, positionals } = parseArgs({ options: FLAGS, allowPositionals: true });
  if (flags.help) {
    console.log([USAGE, ...Object.values(FLAGS).map((flag) => flag.help)].join("\n  "));
    return EXIT_CODES.scored;
  }
  if (flags.report !== undefined) {
    if (positionals.length > 0) throw new Error("--report runs nothing, so it takes no variant.");
    printReport(resolve(PROJECT, flags.report), flags);
    return EXIT_CODES.scored;
  }
  const { home = "" } = readSettings(); // which also brings the user's .env files into process.env
  const out = flags.out ? resolve(PROJECT, flags.out) : resolve(home, "evals", newSessionId());
  // Two runs with one --out would do the same trials, in the same workspace.
  const unlock = await new SessionManager(home).lock(`eval-${hashOf(out)}`).catch((cause) => {
    throw new Error(`The results in ${out} cannot be added to now`, { cause });
  });
  const variants = positionals.length > 0 ? positionals : ["default="];
  const isWhole = await measure(variants, flags, out, stop).finally(unlock);
  printReport(out, flags);
  if (isWhole) return EXIT_CODES.scored;
  console.error(`Some trials have no score. To carry on, give the same command with --out ${out}`);
  return stop.aborted ? EXIT_CODES.stopped : EXIT_CODES.errors;
}

/** True if every trial has a score. */
async function measure(named: string[], flags: Flags, out: string, stop: AbortSignal): Promise<boolean> {
  const trials = count("--trials", flags.trials);
  const jobs = count("--jobs", flags.jobs);
  const seconds = count("--seconds", flags.seconds);
  const variants = named.map(readVariant);
  const twin = variants.find(({ name }, at) => variants.findIndex((other) => other.name === name) < at);
  if (twin) throw new Error(`Two variants are named ${twin.name}.`);
  const puppet = flags.puppet || !(setting("LLM_MODEL") || variants.some(namesModel));
  if (puppet) console.error("No real model is in use: the puppet plays each task's solution.");
  const sandbox = !puppet && !flags["no-sandbox"];
  const setup: Setup = { env: sharedSettings(sandbox), puppet, sandbox, seconds, stop };
  const tasksFile = resolve(PROJECT, flags.tasks);
  const tasks = await loadTasks(tasksFile, flags.only, puppet);

  const scratch = makeScratch(out);
  try {
    const earlier = readResults(out);
    const header = nextHeader(earlier, {
      ...modelOf(setup),
      tasks: hashFiles([tasksFile]),
      variants: variants.map(({ name, label, flags, code }) => ({ name, label, flags, code })),
    });
    const ready = variants.map((variant) => awayFromSettings(variant, scratch));
    await rehearse(ready, tasks, join(scratch, "1"), setup);
    if (hashOf(header) !== hashOf(earlier.header ?? {})) addResult(out, header);
    const plans = missingTrials(ready, tasks, trials, earlier.trials);
    console.error(`Trials to run: ${plans.length}. The results go to ${out}`);
    return await runTrials(plans, { scratch, out, jobs }, setup);
  } finally {
    remove(scratch);
  }
}

function count(flag: string, text: string): number {
  const number = Number(text);
  if (Number.isInteger(number) && number >= 1 && number <= MAX_COUNT) return number;
  throw new Error(`${flag} must be a whole number from 1 to ${MAX_COUNT}.`);
}

function printReport(folder: string, { json }: Flags): void {
  const report = reportOn(folder);
  console.log(json ? JSON.stringify(report) : asText(report));
}

const stopper = new AbortController();
for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stopper.abort(new Error("Stopped.")));
process.exitCode = await main(stopper.signal).catch((error) => {
  console.error(describe(error));
  return stopper.signal.aborted ? EXIT_CODES.stopped : EXIT_CODES.usage;
});
