// Compaction: a conversation only grows, and the model's window does not. Near the limit, we ask the model to
// summarise the older messages, and go on from that summary.
//
//   before   task  a t  a t  a t  a t  a t          a = a reply with calls, t = their results
//   after    summary  task             a t
//
// The change is saved as a checkpoint, so the session file still holds every message. This file decides when, and
// compact.ts decides what to keep. To try a strategy of your own, copy this folder and change that one.

import { type Agent, asObject, describe, type Run, stat, type Terminal } from "../../../agent-loop-mini.ts";
import { countHooks, measure } from "./measure.ts";

const NOTHING_TO_DO = "There is nothing to summarise yet.";

export default function (agent: Agent): void {
  const gaveUp = new WeakSet<Run>();

  async function beforeRequest(run: Run, overflowed: boolean): Promise<void> {
    const { history, room } = measure(run);
    // If the instructions alone fill our share of the window, a summary at every step would not help.
    const isFull = room > 0 && history > room && !gaveUp.has(run);
    if (!isFull && !overflowed) return;
    const { compact } = await import("./compact.ts"); // most runs never get this far

    // An overflow means that the configured window was wrong. All we know is that this history does not fit.
    if (overflowed) {
      await compact(run, Math.min(history, room), "overflow");
      return;
    }
    // Nobody has refused this request yet, so a summary that fails is no reason to fail the run.
    try {
      await compact(run, room, "full");
    } catch (error) {
      const isFromDisk = "syscall" in asObject(error);
      if (isFromDisk || run.signal.aborted) throw error;
      gaveUp.add(run);
      // No summary could be had. The history stays whole, and may yet fit.
      run.warn(`Going on without a summary: ${describe(error)}`);
    }
  }
  agent.hooks.push({ beforeRequest }, countHooks);

  const { terminal } = agent;
  if (!terminal) return;
  agent.commands.set("compact", {
    description: "Summarise the conversation so far, to make room.",
    execute: () => compactNow(agent, terminal),
  });
}

async function compactNow(agent: Agent, terminal: Terminal): Promise<string> {
  if (!stat(agent.sessions.path(terminal.session))) return NOTHING_TO_DO;
  const { compact } = await import("./compact.ts");
  const { betweenRuns } = await import("../../shared/between-runs.ts");
  try {
    return (await betweenRuns(agent, terminal, (run) => compact(run, measure(run).room, "asked"))) ?? NOTHING_TO_DO;
  } catch (error) {
    if (terminal.turn.signal.aborted) return "Cancelled. The history is as it was.";
    throw error;
  }
}
