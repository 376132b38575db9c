// Compaction: a conversation only grows, and the model's window does not. Near the limit, we ask the model to
// summarise the older messages, and go on from that summary.
//
//   before   task  a t  a t  a t  a t  a t          a = a reply with calls, t = their results
//   after    summary  task             a t
//
// The change is saved as a checkpoint, so the session file still holds every message. This file decides when, and
// compact.ts decides what to keep. To try a strategy of your own, copy this folder and change that one.

import type { Agent, Run, Terminal } from "../../../agent-loop-mini.ts";
import { asObject, describe, findSkills, stat } from "../../../agent-loop-mini.ts";
import { BYTES_PER_TOKEN } from "../../shared/model.ts";
import { countHooks, hasShrunk, tokensOf } from "./measure.ts";
import { leaveOutIfRefused } from "./refused.ts";

const NOTHING_TO_DO = "There is nothing to summarise yet.";
const gaveUp = new WeakSet<Run>();

export default function (agent: Agent): void {
  // Added as a run begins, ours come after the agent's other hooks, and see the messages as those have left them.
  // We are the first to add any, so that a hook which must follow a summary can be added in the same way.
  agent.hooks.unshift({ beforeRun: (run) => run.hooks.push({ beforeRequest }, leaveOutIfRefused()) });
  agent.hooks.push(countHooks);

  const { terminal } = agent;
  if (!terminal) return;
  agent.commands.set("compact", {
    description: "Summarise the conversation so far, to make room.",
    execute: () => compactNow(agent, terminal),
  });
}

async function beforeRequest(run: Run, overflowed: boolean): Promise<void> {
  const { fixed, history, compactAt } = tokensOf(run);
  // If the instructions alone fill our share of the window, a summary at every step would not help.
  const isFull = fixed < compactAt && fixed + history > compactAt && !gaveUp.has(run);
  const needsRoom = overflowed ? !hasShrunk(run) : isFull; // another hook may have made room already
  if (!needsRoom) return;
  // No summary can make room for a prompt that is larger than the window. Whether it is, the server will say.
  const promptTokens = Buffer.byteLength(run.prompt) / BYTES_PER_TOKEN;
  if (run.steps === 1 && promptTokens > run.agent.contextTokens) return;

  const { compact } = await import("./compact.ts"); // most runs never get this far
  try {
    await compact(run, overflowed ? "overflow" : "full");
  } catch (error) {
    const isFromDisk = "syscall" in asObject(error);
    if (overflowed || isFromDisk || run.signal.aborted) throw error;
    gaveUp.add(run);
    // No summary could be had. But nobody has refused this request yet: the history stays whole, and may yet fit.
    run.warn(`Going on without a summary: ${describe(error)}`);
  }
}

async function compactNow(agent: Agent, terminal: Terminal): Promise<string> {
  if (!stat(agent.sessions.path(terminal.session))) return NOTHING_TO_DO;
  const { compact } = await import("./compact.ts");
  const { betweenRuns } = await import("../../shared/between-runs.ts");
  try {
    return await betweenRuns(agent, terminal, async (run) => {
      run.skills = findSkills(agent);
      return (await compact(run, "asked")) ?? NOTHING_TO_DO;
    });
  } catch (error) {
    if (terminal.turn.signal.aborted) return "Cancelled. The history is as it was.";
    throw error;
  }
}
