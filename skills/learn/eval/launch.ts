// Gives one prompt to one variant, in a real process, and listens to its events.

import { spawn } from "node:child_process";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import type { AgentEvent, FinalEvent } from "../../../agent-loop-mini.ts";
import { asObject, attempt, BUNDLED_SKILLS, clip, deadline, parseJson, skillsUnder } from "../../../agent-loop-mini.ts";
import type { Place } from "./scratch.ts";
import type { Variant } from "./variant.ts";

const KILL_MS = 5000; // how long an agent has to wind down
export const RUNTIME_FLAGS = process.execArgv; // tsx, for one, is a flag of node's

/** What is the same for every trial. */
export type Setup = { env: NodeJS.ProcessEnv; puppet: boolean; sandbox: boolean; seconds: number; stop: AbortSignal };
export type Launch = { variant: Variant; place: Place; prompt: string; env?: NodeJS.ProcessEnv; args: string[] };
export type Heard = { events: AgentEvent[]; final?: FinalEvent; code: number | null; stderr: string; isLate: boolean };

const bundled = (name: string, skills = BUNDLED_SKILLS): string | undefined =>
  skillsUnder([skills]).find((folder) => basename(folder) === name);
export const ours = (name: string): string => bundled(name) ?? name; // if a fork deleted it, the agent says so
export const homeAt = ({ home }: Place) => ({ HOME: home, AGENT_HOME: home });

function commandFor({ variant, place, prompt, args }: Launch, setup: Setup): string[] {
  // The puppet comes first, for a variant's extensions to wrap. The sandbox comes last, so that none can replace it.
  const first = setup.puppet ? ["--use", ours("puppet")] : [];
  const sandbox = bundled("sandbox", join(dirname(variant.file), "skills")) ?? ours("sandbox");
  const last = setup.sandbox ? ["--use", sandbox] : [];
  const always = ["--json", "--yes", "--workspace", place.workspace];
  return [variant.file, ...first, ...variant.args, ...last, ...args, ...always, "--", prompt];
}

export async function launch(what: Launch, setup: Setup): Promise<Heard> {
  setup.stop.throwIfAborted();
  const { variant, place } = what;
  const child = spawn(process.execPath, [...RUNTIME_FLAGS, ...commandFor(what, setup)], {
    cwd: place.folder, // not the workspace, where Bun would obey a bunfig.toml that a model wrote
    env: { ...setup.env, ...variant.env, ...what.env, ...homeAt(place) },
    stdio: ["ignore", "pipe", "pipe"],
    detached: true, // Ctrl-C is for us: a trial that it cut short must not be scored
  });
  const events: AgentEvent[] = [];
  let stderr = "";
  createInterface({ input: child.stdout }).on("line", (line) => {
    const event = asObject(parseJson(line));
    if (event.type && event.type !== "detail") events.push(event as AgentEvent);
  });
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr = clip(stderr + text)));

  const { signal, timer } = deadline(setup.seconds, setup.stop);
  function end(): void {
    child.kill("SIGTERM");
    setTimeout(() => attempt(() => process.kill(-Number(child.pid), "SIGKILL")), KILL_MS).unref(); // its whole group
  }
  signal.addEventListener("abort", end);
  try {
    const code = await new Promise<number | null>((resolve, reject) => child.on("close", resolve).on("error", reject));
    setup.stop.throwIfAborted();
    const final = events.findLast((event) => event.type === "final");
    return { events, final, code, stderr: stderr.trim(), isLate: signal.aborted };
  } finally {
    signal.removeEventListener("abort", end);
    clearTimeout(timer);
  }
}
