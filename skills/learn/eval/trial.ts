// One trial: lay out a task, give its prompts to a variant, check the effects, and keep the record.

import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { appendLine, stat } from "../../../agent-loop-mini.ts";
import { check, effectsIn } from "./check.ts";
import { hashOf } from "./fingerprint.ts";
import { type Heard, launch, type Setup } from "./launch.ts";
import { type Judged, troubleWith } from "./outcome.ts";
import type { Result } from "./results.ts";
import { layOut, type Place, remove } from "./scratch.ts";
import { sum } from "./statistics.ts";
import { asList, type Task } from "./task.ts";
import type { Variant } from "./variant.ts";

export type Plan = { variant: Variant; task: Task; trial: number };

export async function runTrial(plan: Plan, folder: string, out: string, setup: Setup): Promise<Result & Judged> {
  const { variant, task, trial } = plan;
  const place = layOut(folder, task);
  const began = Date.now();
  const runs: Heard[] = [];
  let judged: Judged | undefined;
  for (const [at, prompt] of asList(task.prompt).entries()) {
    const env = { ...task.env, PUPPET_ORDERS: setup.puppet ? asList(task.solution)[at] : undefined };
    const session = `prompt-${at + 1}`;
    const heard = await launch({ variant, place, prompt, env, args: ["--session", session] }, setup);
    runs.push(heard);
    ensureTrace(join(place.home, "traces", `${session}.jsonl`), heard);
    const trouble = troubleWith(heard, at === 0);
    if (!trouble) continue;
    judged = { ...trouble, words: heard.final?.text ?? heard.stderr };
    break;
  }
  const seconds = (Date.now() - began) / 1000;
  const finals = runs.flatMap(({ final }) => final ?? []);
  judged ??= await check(task, effectsIn(place, finals.at(-1)?.text ?? "", setup), setup);
  const steps = sum(finals.map((final) => final.steps));
  const input = sum(finals.map(({ usage }) => usage.input));
  const output = sum(finals.map(({ usage }) => usage.output));
  const kept = keepRecord(plan, place, out);
  return { variant: variant.name, task: task.name, trial, ...judged, steps, usage: { input, output }, seconds, kept };
}

/** A companion writes the trace. For a variant that has none, as with --plain, we write down the events that we heard. */
function ensureTrace(path: string, { events }: Heard): void {
  if (stat(path)) return;
  for (const event of events) if (!("delta" in event)) appendLine(path, JSON.stringify(event));
}

/** Copies the sessions and traces to the results, and says where. */
function keepRecord({ variant, task, trial }: Plan, { home }: Place, out: string): string {
  const plainName = task.name.replace(/[^\w-]+/g, "_").slice(0, 60);
  const name = plainName === task.name ? plainName : `${plainName}.${hashOf(task.name).slice(0, 6)}`;
  const kept = join("trials", variant.name, name, String(trial));
  remove(join(out, kept)); // what an error left
  mkdirSync(join(out, kept), { recursive: true, mode: 0o700 });
  for (const kind of ["sessions", "traces"]) {
    if (stat(join(home, kind))) cpSync(join(home, kind), join(out, kept, kind), { recursive: true });
  }
  return kept;
}
