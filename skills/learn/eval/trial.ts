// One trial: lay out a task, give its prompts to a variant, check the effects, and keep the record.

import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt, describe, locate, MAX_HELD_OUTPUT, readBytes, stat } from "../../../agent-loop-mini.ts";
import { hashOf } from "./fingerprint.ts";
import { type Heard, homeAt, launch, ours, RUNTIME_FLAGS, type Setup } from "./launch.ts";
import { troubleWith } from "./outcome.ts";
import type { Outcome, Result } from "./results.ts";
import { layOut, type Place, remove } from "./scratch.ts";
import { sum } from "./statistics.ts";
import { asList, type Effects, type Task } from "./task.ts";
import type { Variant } from "./variant.ts";

const SH = fileURLToPath(new URL("sh.ts", import.meta.url));
const REHEARSAL = fileURLToPath(new URL("rehearsal", import.meta.url));

export type Plan = { variant: Variant; task: Task; trial: number };
/** `words` say what went wrong. They may hold a path, so they are shown and not stored. */
type Judged = Outcome & { words?: string };

export async function runTrial(plan: Plan, folder: string, out: string, setup: Setup): Promise<Result & Judged> {
  const { variant, task, trial } = plan;
  const place = layOut(folder, task);
  const began = Date.now();
  const runs: Heard[] = [];
  let judged: Judged | undefined;
  for (const [at, prompt] of asList(task.prompt).entries()) {
    const env = { ...task.env, PUPPET_ORDERS: setup.puppet ? asList(task.solution)[at] : undefined };
    const heard = await launch({ variant, place, prompt, env }, setup);
    runs.push(heard);
    const trouble = troubleWith(heard, at === 0);
    if (!trouble) continue;
    judged = { ...trouble, words: heard.final?.text ?? heard.stderr };
    break;
  }
  const seconds = (Date.now() - began) / 1000;
  const finals = runs.flatMap(({ final }) => final ?? []);
  judged ??= await check(task, effectsIn(place, finals.at(-1)?.text ?? "", setup));
  const steps = sum(finals.map((final) => final.steps));
  const input = sum(finals.map(({ usage }) => usage.input));
  const output = sum(finals.map(({ usage }) => usage.output));
  const kept = keepRecord(plan, place, out);
  return { variant: variant.name, task: task.name, trial, ...judged, steps, usage: { input, output }, seconds, kept };
}

async function check(task: Task, effects: Effects): Promise<Judged> {
  try {
    return (await task.check(effects)) ? { outcome: "pass" } : { outcome: "fail", reason: "check" };
  } catch (error) {
    return { outcome: "fail", reason: "check threw", words: describe(error) };
  }
}

function effectsIn(place: Place, answer: string, setup: Setup): Effects {
  const read = (path: string) => attempt(() => readBytes(locate(path, [place.workspace])).toString()) ?? "";
  function sh(command: string): string {
    const args = [...RUNTIME_FLAGS, SH, place.workspace, command, ...(setup.sandbox ? [ours("sandbox")] : [])];
    const env = { ...setup.env, ...homeAt(place) };
    const options = { cwd: place.folder, env, maxBuffer: MAX_HELD_OUTPUT, detached: true };
    const { status, stdout, stderr } = spawnSync(process.execPath, args, options);
    if (status !== 0) throw new Error(`The command could not be run to its end. ${stderr}`);
    return String(stdout);
  }
  return { answer, read, sh };
}

/** Moves the sessions and traces to the results, and says where. */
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

/** Starts each variant with each task's settings, up to its first request. The agent itself finds what is wrong. */
export async function rehearse(variants: Variant[], tasks: Task[], folder: string, setup: Setup): Promise<void> {
  const prompt = "rehearsal";
  const tried = new Set<string>();
  for (const task of tasks) {
    const place = layOut(folder, task);
    const settings = JSON.stringify(task.env);
    if (tried.has(settings)) continue;
    tried.add(settings);
    for (const variant of variants) {
      const who = `The variant ${variant.name}${task.env ? `, with the settings of the task "${task.name}",` : ""}`;
      const { events, final, stderr } = await launch(
        { variant, place, prompt, env: task.env, use: [REHEARSAL] },
        setup,
      );
      if (final?.status !== "done") throw new Error(`${who} cannot run. ${final?.text ?? stderr}`);
      // The agent takes any word that belongs to no flag as the start of its prompt.
      const heard = events.flatMap((event) => (event.type === "user" ? event.text : []))[0];
      const stray = heard.endsWith(` ${prompt}`) && heard.slice(0, -prompt.length).trim();
      if (stray) throw new Error(`${who} has words that belong to no flag: "${stray}". Put a text in quotes.`);
    }
  }
}

/** Throws unless a command can run in the sandbox. */
export function trySandbox(folder: string, task: Task, setup: Setup): void {
  const place = layOut(folder, { ...task, files: {} });
  try {
    effectsIn(place, "", setup).sh("true");
  } catch (error) {
    throw new Error(`${describe(error)}\nEvery call is approved, so nothing runs without a sandbox, or --no-sandbox.`);
  }
}
