// Sessions in daily use. The file refuses a session that is in use, and this waits for it. It also catches two rarer
// mishaps, a reused process id and a line of the wrong shape, finds the session that -c means, and tells the user if
// it was last on another model.

import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Agent, Message, Run, SessionEntry } from "../../../agent-loop-mini.ts";
import { asObject, attempt, SessionManager } from "../../../agent-loop-mini.ts";

const LOCK_WAIT_MS = 10_000;

export default async function (agent: Agent): Promise<void> {
  agent.sessions = new PatientSessions(agent.home);
  const { terminal } = agent;
  if (!terminal?.flags.continue || terminal.flags.session) return;
  const { ownSessions } = await import("../../shared/sessions.ts");
  agent.hooks.push({
    onStart() {
      const [latest] = ownSessions(agent);
      terminal.session = latest?.id ?? terminal.session;
    },
  });
}

class PatientSessions extends SessionManager {
  constructor(home: string) {
    super(home);
    // A dead holder's process id may have gone to another process. So we also sign with the time when ours began.
    this.owner += `@${startTimeOf(String(process.pid))}`;
    const exists = this.isAlive;
    this.isAlive = (owner) => {
      const [pid, startTime, random] = owner.split("@"); // the file by itself signs with no time
      const actual = startTimeOf(pid);
      return actual !== undefined && (!random || actual === startTime) ? exists(owner) : undefined;
    };
  }

  override async lock(id: string, signal?: AbortSignal): Promise<() => void> {
    const giveUpAt = Date.now() + LOCK_WAIT_MS;
    while (true) {
      try {
        return await super.lock(id, signal);
      } catch (error) {
        if (asObject(error).syscall || signal?.aborted || Date.now() > giveUpAt) throw error;
        await sleep(10 + Math.random() * 50, undefined, { signal }); // at random, so that two do not keep meeting
      }
    }
  }

  // Later runs share these messages. Frozen, one that a hook alters in place is an error, and not a silent change.
  override load(run: Run): Message[] {
    const messages = super.load(run);
    messages.forEach(freeze);
    const { model } = run.agent;
    const { model: lastModel = model } = asObject(messages.findLast(({ role }) => role === "assistant"));
    const message = `This session was last on ${lastModel}, and goes on with ${model}.`;
    if (lastModel !== model) run.emit({ type: "notice", message });
    return messages;
  }

  override append(run: Run, entry: SessionEntry): void {
    const signed = entry.role === "assistant" ? { ...entry, model: run.agent.model } : entry;
    super.append(run, signed);
    run.messages.slice(-1).forEach(freeze);
  }

  override read(id: string, onDamage: (message: string) => void): SessionEntry[] {
    const lines = super.read(id, onDamage);
    const entries = lines.filter(isEntry);
    if (entries.length < lines.length) onDamage(`${this.path(id)} has a line of the wrong shape, which was skipped.`);
    return entries;
  }
}

function freeze(message: Message): void {
  Object.freeze(message);
  if (message.role === "tool") message.toolResults.forEach(Object.freeze);
}

/** Only Linux tells, so elsewhere this is "". Undefined is for a process that has exited, but is still listed. */
function startTimeOf(pid: string): string | undefined {
  const record = attempt(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (!record) return "";
  const columns = record.slice(record.lastIndexOf(") ") + 2).split(" ");
  return columns[0] === "Z" ? undefined : columns[19]; // its state, and its start time
}

/** Damage can leave valid JSON of the wrong shape, so parsing is not enough. */
function isEntry(entry: unknown): boolean {
  const { role, text, calls, toolResults, messages } = asObject(entry);
  const allHave = (list: unknown, field: string): boolean =>
    Array.isArray(list) && list.every((item) => typeof item?.[field] === "string");
  if (role === "checkpoint") return Array.isArray(messages) && messages.every(isEntry);
  if (role === "tool") return allHave(toolResults, "id") && allHave(toolResults, "output");
  if (role === "assistant") return typeof text === "string" && allHave(calls, "id") && allHave(calls, "name");
  return role === "user" && typeof text === "string";
}
