// Conversations as they are on disk. A session holds what the model is told, and its trace what happened. The page is
// drawn from the trace, because only that has the user's own words, the errors, and how each run ended.

import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Agent, AgentEvent, Message } from "../../../agent-loop-mini.ts";
import { listSessions } from "../../companions/sessions/list.ts";
import { scheduleFile } from "../schedule/jobs.ts";

const MAX_LISTED = 100;
const TITLE_LENGTH = 80;

/** `partial` is what the model had said when the run was cancelled. */
export type StoredEvent = AgentEvent & { partial?: string };

export class Archive {
  private agent: Agent;
  private titles = new Map<string, string>();

  constructor(agent: Agent) {
    this.agent = agent;
  }

  list(): { session: string; title: string }[] {
    const found = [];
    for (const { id: session, header } of listSessions(this.agent)) {
      if (header.workspace !== this.agent.workspace || header.parent) continue;
      if (found.length === MAX_LISTED) break;
      found.push({ session, title: this.titleOf(session) });
    }
    return found;
  }

  /** Only this workspace's conversations are ours to show or delete. */
  has(session: string): boolean {
    for (const { id, header } of listSessions(this.agent)) {
      if (id === session) return header.workspace === this.agent.workspace && !header.parent;
    }
    return false;
  }

  read(session: string): { messages: Message[]; events: StoredEvent[]; warnings: string[] } {
    const warnings: string[] = [];
    const messages = this.messagesOf(session, (warning) => warnings.push(warning));
    const events = this.traceOf(session);
    restorePartialAnswers(events, messages);
    return { messages, events, warnings };
  }

  /** Whether its last run ended with a question (the `wait` tool) that nobody has answered yet. */
  awaitsAnswer(session: string): boolean {
    try {
      const messages = this.messagesOf(session);
      const sinceUser = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
      const results = sinceUser.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
      return results.some(({ name, ok }) => name === "wait" && ok);
    } catch {
      return false; // a run there will say why it cannot be opened
    }
  }

  /** Its jobs go too, or the next of them would bring it back. */
  async delete(session: string): Promise<void> {
    const unlock = await this.agent.sessions.lock(session); // a terminal may have it open
    try {
      const file = scheduleFile(this.agent);
      if (file.read().jobs.some((job) => job.session === session)) {
        await file.change((schedule) => {
          schedule.jobs = schedule.jobs.filter((job) => job.session !== session);
        });
      }
      rmSync(this.agent.sessions.path(session), { force: true });
      rmSync(this.tracePath(session), { force: true });
      this.titles.delete(session);
    } finally {
      unlock();
    }
  }

  private titleOf(session: string): string {
    try {
      const title = this.titles.get(session) || this.firstWordsOf(session).slice(0, TITLE_LENGTH);
      this.titles.set(session, title);
      return title;
    } catch {
      return "(cannot be opened)"; // reading it says why
    }
  }

  private firstWordsOf(session: string): string {
    const saved = this.messagesOf(session).find((message) => message.role === "user");
    const [first] = this.traceOf(session);
    return first?.type === "user" ? first.text : (saved?.text ?? "");
  }

  private messagesOf(session: string, warn = (_warning: string): unknown => undefined): Message[] {
    if (!existsSync(this.agent.sessions.path(session))) return [];
    return this.agent.sessions.read(session, warn).filter((entry) => entry.role !== "checkpoint");
  }

  private tracePath(session: string): string {
    return join(this.agent.home, "traces", `${session}.jsonl`);
  }

  private traceOf(session: string): StoredEvent[] {
    const path = this.tracePath(session);
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
    return lines.flatMap((line) => {
      try {
        const event = JSON.parse(line);
        return event.type ? [event] : [];
      } catch {
        return []; // torn by a crash
      }
    });
  }
}

/** A reply that a cancel cut short has no event, but the session has it, stamped between the request and the end. */
function restorePartialAnswers(events: StoredEvent[], messages: (Message & { timestamp?: number })[]): void {
  let unanswered: StoredEvent | undefined;
  for (const event of events) {
    if (event.type === "request") unanswered = event;
    if (event.type === "user" || event.type === "assistant") unanswered = undefined;
    if (event.type !== "final" || event.status !== "aborted" || !unanswered) continue;
    const since = unanswered.time;
    const replies = messages.filter((message) => message.role === "assistant");
    event.partial = replies.findLast(({ timestamp = 0 }) => timestamp > since && timestamp <= event.time)?.text;
  }
}
