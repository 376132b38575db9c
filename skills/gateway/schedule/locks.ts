// How one process tells that another is at work: by the sessions' lock (§8), which a dead process cannot keep.

import { createHash } from "node:crypto";
import type { Agent } from "../../../agent-loop-mini.ts";

const PATIENCE_MS = 200; // long enough to outlast another process that is only looking

/** A server holds this lock while it runs, which is how the tool knows that a workspace has one. */
export function serverLock(workspace: string): string {
  return `.server-${createHash("sha256").update(workspace).digest("hex").slice(0, 16)}`;
}

/** Takes a lock and returns the way to free it, or undefined if someone holds it. */
export async function tryLock(agent: Agent, name: string): Promise<(() => void) | undefined> {
  const patience = AbortSignal.timeout(PATIENCE_MS);
  try {
    return await agent.sessions.lock(name, patience);
  } catch (error) {
    if (!patience.aborted) throw error;
  }
}

export async function isLocked(agent: Agent, name: string): Promise<boolean> {
  const unlock = await tryLock(agent, name);
  unlock?.();
  return !unlock;
}
