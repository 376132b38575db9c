// Which trials are still to do, and in what order.

import { join } from "node:path";
import { brief } from "../../../agent-loop-mini.ts";
import { hashFiles } from "./fingerprint.ts";
import type { Setup } from "./launch.ts";
import { addResult, isScored, keyOf, type Result } from "./results.ts";
import type { Task } from "./task.ts";
import { type Plan, runTrial } from "./trial.ts";
import type { Variant } from "./variant.ts";

export const MAX_ERRORS_IN_A_ROW = 3;

/** Variants take turns, and every task has its first trial before any has a second. So a stopped run is still fair. */
export function missingTrials(variants: Variant[], tasks: Task[], trials: number, earlier: Result[]): Plan[] {
  const done = new Set(earlier.filter(isScored).map(keyOf));
  const plans: Plan[] = [];
  for (let trial = 1; trial <= trials; trial++) {
    for (const task of tasks) {
      for (const variant of variants) {
        if (!done.has(keyOf({ variant: variant.name, task: task.name, trial }))) plans.push({ variant, task, trial });
      }
    }
  }
  return plans;
}

type Where = { scratch: string; out: string; jobs: number };
/** Stores each result as it comes. True if every trial was scored. */
export async function runTrials(plans: Plan[], { scratch, out, jobs }: Where, setup: Setup): Promise<boolean> {
  let started = 0;
  let ended = 0;
  let scored = 0;
  let errorsInARow = 0;
  let isGivenUp = false;

  async function work(job: number): Promise<void> {
    while (started < plans.length && !isGivenUp) {
      const plan = plans[started++];
      refuseIfEdited(plan.variant);
      const { words, ...result } = await runTrial(plan, join(scratch, String(job)), out, setup);
      addResult(out, result);
      console.error(`[${++ended}/${plans.length}] ${progress(result, words)}`);
      if (isScored(result)) scored++;
      errorsInARow = isScored(result) ? 0 : errorsInARow + 1;
      if (errorsInARow >= MAX_ERRORS_IN_A_ROW) isGivenUp = true;
    }
  }

  function giveUp(error: unknown): never {
    isGivenUp = true;
    throw error;
  }
  // If one job breaks, as on a full disk, the others still finish the trials that they have begun.
  const workers = Array.from({ length: Math.min(jobs, plans.length) }, (_, at) => work(at + 1).catch(giveUp));
  for (const worker of await Promise.allSettled(workers)) {
    if (worker.status === "rejected" && !setup.stop.aborted) throw worker.reason;
  }
  if (isGivenUp && !setup.stop.aborted) console.error(`Stopped after ${MAX_ERRORS_IN_A_ROW} errors in a row.`);
  return scored === plans.length;
}

/** A run takes hours, and each trial loads the code anew. */
function refuseIfEdited({ name, sources, code }: Variant): void {
  if (hashFiles(sources) === code) return;
  throw new Error(`The code of the variant ${name} has changed during the run. Undo that, and carry on with --out.`);
}

function progress({ variant, task, trial, outcome, reason, seconds }: Result, words?: string): string {
  const line = `${variant}, ${task}, trial ${trial}: ${outcome}${reason ? ` (${reason})` : ""}, ${seconds.toFixed(1)} s`;
  // A model may have written the words, so they are quoted in a way that no terminal obeys.
  return words ? `${line} ${JSON.stringify(brief(words, 300))}` : line;
}
