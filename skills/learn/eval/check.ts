// A task is judged by its effect: what the agent left behind, and not how it got there.

import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import {
  attempt,
  deadline,
  describe,
  locate,
  MAX_HELD_OUTPUT,
  readBytes,
  unlessAborted,
} from "../../../agent-loop-mini.ts";
import { homeAt, ours, RUNTIME_FLAGS, type Setup } from "./launch.ts";
import type { Judged } from "./outcome.ts";
import type { Place } from "./scratch.ts";
import type { Effects, Task } from "./task.ts";

const SH = fileURLToPath(new URL("sh.ts", import.meta.url));

export async function check(task: Task, effects: Effects, { seconds, stop }: Setup): Promise<Judged> {
  const { signal, timer } = deadline(seconds, stop);
  try {
    const hasPassed = await unlessAborted(signal, task.check(effects));
    return hasPassed ? { outcome: "pass" } : { outcome: "fail", reason: "check" };
  } catch (error) {
    stop.throwIfAborted();
    return { outcome: "fail", reason: "check", words: describe(error) };
  } finally {
    clearTimeout(timer);
  }
}

export function effectsIn(place: Place, answer: string, setup: Setup): Effects {
  // A model may have left a link that leads out of the workspace, which `locate` refuses.
  const read = (path: string) => attempt(() => readBytes(locate(path, [place.workspace])).toString()) ?? "";
  // It waits for the output, so that a check which forgets `await` cannot go wrong in silence.
  function sh(command: string): string {
    const args = [...RUNTIME_FLAGS, SH, place.workspace, command, ...(setup.sandbox ? [ours("sandbox")] : [])];
    const env = { ...setup.env, ...homeAt(place) };
    const options = { cwd: place.folder, env, maxBuffer: MAX_HELD_OUTPUT, detached: true };
    const { status, stdout, stderr, error } = spawnSync(process.execPath, args, options);
    if (status !== 0) throw error ?? new Error(String(stderr).trim());
    return String(stdout);
  }
  return { answer, read, sh };
}
