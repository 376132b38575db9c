// /compact: a compaction between runs. A run would add a prompt to the session, so this builds just enough of one.

import { existsSync } from "node:fs";
import type { Agent, Run } from "../../../agent-loop-mini.ts";
import { compact } from "./compact.ts";
import { measure } from "./measure.ts";

const NOTHING_TO_DO = "There is nothing to summarise yet.";

export async function compactNow(agent: Agent, session: string, signal: AbortSignal): Promise<string> {
  if (!existsSync(agent.sessions.path(session))) return NOTHING_TO_DO;
  const run = runWithNoPrompt(agent, session, signal);
  const unlock = await agent.sessions.lock(session, signal);
  try {
    run.messages = agent.sessions.load(run);
    const outcome = await compact(run, measure(run).room, "asked");
    agent.sessions.close(run);
    return outcome ?? NOTHING_TO_DO;
  } catch (error) {
    if (signal.aborted) return "Cancelled. The history is as it was.";
    throw error;
  } finally {
    unlock();
  }
}

function runWithNoPrompt(agent: Agent, session: string, signal: AbortSignal): Run {
  const run: Run = {
    agent,
    session,
    signal,
    hooks: [],
    prompt: "",
    system: "",
    messages: [],
    inbox: [],
    partial: "",
    steps: 0,
    usage: { input: 0, output: 0 },
    emit(event) {
      if (event.type === "retry" || event.type === "warning") agent.log(`${event.type}: ${event.message}`, "yellow");
    },
    save: (entry) => agent.sessions.append(run, entry),
    end() {},
  };
  return run;
}
