// Finds a mistake before it costs a token. We do not guess what a copy of the agent would refuse: we start it, and see.

import { fileURLToPath } from "node:url";
import { describe } from "../../../../agent-loop-mini.ts";
import { effectsIn } from "../check.ts";
import { type Heard, launch, type Setup } from "../launch.ts";
import { layOut, type Place } from "../scratch.ts";
import type { Task } from "../task.ts";
import type { Variant } from "../variant.ts";

const EXTENSION = fileURLToPath(new URL(".", import.meta.url));
const PROMPT = "rehearsal";

/** Lays out every task, and starts each variant once with each set of settings that a task has. */
export async function rehearse(variants: Variant[], tasks: Task[], folder: string, setup: Setup): Promise<void> {
  const tried = new Set<string>();
  for (const task of tasks) {
    const place = layOut(folder, task);
    const settings = JSON.stringify(task.env ?? {});
    if (tried.has(settings)) continue;
    if (tried.size === 0 && setup.sandbox) trySandbox(place, setup);
    tried.add(settings);
    for (const variant of variants) {
      const heard = await launch({ variant, place, prompt: PROMPT, env: task.env, args: ["--use", EXTENSION] }, setup);
      const fault = faultIn(heard);
      const where = task.env ? ` with the settings of the task "${task.name}"` : "";
      if (fault) throw new Error(`The variant ${variant.name} cannot run${where}. ${fault}`);
    }
  }
}

function faultIn({ events, final, stderr }: Heard): string | undefined {
  if (final?.status !== "done") return final?.text || stderr || "It ended with no run.";
  // The agent takes any word that belongs to no flag as the start of its prompt.
  const [prompt] = events.flatMap((event) => (event.type === "user" ? event.text : []));
  if (!prompt.endsWith(` ${PROMPT}`)) return undefined;
  return `"${prompt.slice(0, -PROMPT.length).trim()}" belongs to no flag. Put a text of several words in quotes.`;
}

function trySandbox(place: Place, setup: Setup): void {
  try {
    // A sandbox may start and yet run nothing, which would fail every task.
    const output = effectsIn(place, "", setup).sh("echo $((6 * 7))").trim();
    if (!output.endsWith("42")) throw new Error(`The sandbox cannot run a command. ${output}`);
  } catch (error) {
    throw new Error(
      `${describe(error)}\nEvery call is approved, so with no sandbox, nothing runs without --no-sandbox.`,
    );
  }
}
