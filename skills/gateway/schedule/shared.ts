// What processes with one AGENT_HOME share: files that any of them may change, and locks. Both use the sessions' lock
// (§8), which a dead process cannot keep, under names that start with a dot, as no session's can.

import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { type Agent, describe, readText } from "../../../agent-loop-mini.ts";
import { writeWhole } from "../../companions/guards/safe-writes.ts";

const PATIENCE_MS = 200; // long enough to outlast another process that is only looking

/** `check` throws if the content is not what this version writes. */
type Format<Content> = { name: string; empty: Content; check(content: Content): void };

export class SharedFile<Content> {
  private agent: Agent;
  private format: Format<Content>;
  private path: string;

  constructor(agent: Agent, format: Format<Content>) {
    this.agent = agent;
    this.format = format;
    this.path = join(agent.home, format.name);
  }

  /** Treating a damaged file as an empty one would overwrite it at the next change, and lose all that it holds. */
  read(): Content {
    if (!existsSync(this.path)) return structuredClone(this.format.empty);
    try {
      const content = JSON.parse(readText(this.path));
      this.format.check(content);
      return content;
    } catch (error) {
      const problem = `${this.path} is damaged or from a newer version, and was left as it is.`;
      throw new Error(`${problem} Mend it, or move it away to start afresh. (${describe(error)})`);
    }
  }

  /** The lock keeps two processes from undoing each other's change, and a crash leaves the old file or the new. */
  async change<Result>(edit: (content: Content) => Result): Promise<Result> {
    const unlock = await this.agent.sessions.lock(`.${basename(this.path)}`);
    try {
      const content = this.read();
      const result = edit(content);
      writeWhole(this.path, `${JSON.stringify(content, null, 2)}\n`, 0o600);
      return result;
    } finally {
      unlock();
    }
  }
}

/** Takes a lock and returns the way to free it, or undefined if someone holds it. */
export async function tryLock(agent: Agent, name: string): Promise<(() => void) | undefined> {
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  try {
    return await agent.sessions.lock(name, patience.signal);
  } catch (error) {
    if (!patience.signal.aborted) throw error;
  } finally {
    clearTimeout(timer);
  }
}

export async function isLocked(agent: Agent, name: string): Promise<boolean> {
  const unlock = await tryLock(agent, name);
  unlock?.();
  return !unlock;
}
