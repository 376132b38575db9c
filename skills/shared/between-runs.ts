// A command such as /undo or /compact changes a session while no run is going.

import { type Agent, flushFile, Run, type Terminal } from "../../agent-loop-mini.ts";

/** `work` is handed a run that has the history, and no prompt or hooks. */
export async function betweenRuns<T>(
  agent: Agent,
  { session, turn }: Terminal,
  work: (run: Run) => T,
): Promise<Awaited<T>> {
  const run = new Run(agent, { session, signal: turn.signal, hooks: [] });
  const unlock = await agent.sessions.lock(session, turn.signal);
  try {
    run.messages = agent.sessions.load(run);
    const outcome = await work(run);
    flushFile(agent.sessions.path(session));
    return outcome;
  } finally {
    unlock();
  }
}
