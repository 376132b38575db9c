// Conversations as they are on disk. A session holds what the model is told, and its trace what happened. The page is
// drawn from the trace, because only that has the user's own words, the errors, and how each run ended.

import { join } from "node:path";
import { type Agent, appendLine, asObject, readJsonLines, type SessionEntry, stat } from "../../../agent-loop-mini.ts";
import { isThisWorkspace, listSessions } from "../../shared/sessions.ts";
import { type GatewayEvent, withNotes } from "./events.ts";

const TITLE_LENGTH = 80;

/** `waiting`: the model's question (the `wait` tool) is open. `reminded`: a job has spoken, and nobody has looked. */
type Summary = { session: string; title: string; waiting?: boolean; reminded?: boolean };

export class Archive {
  private agent: Agent;
  private summaries = new Map<string, { traceSize?: number; summary: Summary }>();

  constructor(agent: Agent) {
    this.agent = agent;
  }

  /** Only this workspace's conversations are ours to show or delete. */
  sessions(): string[] {
    const begunByUser = [...listSessions(this.agent)].filter(({ header }) => !header.parent);
    return begunByUser.filter(({ header }) => isThisWorkspace(header.workspace, this.agent)).map(({ id }) => id);
  }

  /** A trace is only ever added to, so it is read again only if its size has changed. */
  list(): Summary[] {
    const known = this.summaries;
    this.summaries = new Map();
    return this.sessions().map((session) => {
      const traceSize = stat(this.tracePath(session))?.size;
      let entry = known.get(session);
      if (!entry || entry.traceSize !== traceSize) entry = { traceSize, summary: this.summarise(session) };
      this.summaries.set(session, entry);
      return entry.summary;
    });
  }

  read(session: string): { messages: SessionEntry[]; events: GatewayEvent[]; warnings: string[] } {
    const warnings: string[] = [];
    const entries = this.agent.sessions.read(session, (warning) => warnings.push(warning));
    const messages = entries.filter((entry) => entry.role !== "checkpoint");
    const events: GatewayEvent[] = [];
    for (const line of readJsonLines(this.tracePath(session))) {
      if (line.type) events.push(withNotes(line as GatewayEvent, events.at(-1)));
    }
    restorePartialAnswers(events, messages);
    return { messages, events, warnings };
  }

  addToTrace(event: GatewayEvent): void {
    appendLine(this.tracePath(event.session), JSON.stringify(event));
  }

  private summarise(session: string): Summary {
    try {
      const { messages, events } = this.read(session);
      const opening = events[0]?.type === "user" ? events[0] : messages.find((message) => message.role === "user");
      const { task = opening?.text ?? "" } = asObject(opening?.origin); // a job may be the first to speak
      const [title] = String(task).trim().slice(0, TITLE_LENGTH).split("\n");
      return { session, title, ...marksOf(events) };
    } catch {
      return { session, title: "(cannot be opened)" }; // reading it says why
    }
  }

  private tracePath(session: string): string {
    return join(this.agent.home, "traces", `${session}.jsonl`);
  }
}

/** Only the user's words answer a question. A job's prompt leaves it open. */
function marksOf(events: GatewayEvent[]): Partial<Summary> {
  let marks: Partial<Summary> = {};
  for (const event of events) {
    if ((event.type === "user" || event.type === "steer") && !event.job) marks = {};
    if (event.type === "final" && event.status === "waiting") marks.waiting = true;
    const isJobAnswer = event.job && event.type === "assistant" && event.calls.length === 0 && !event.noReply;
    if (isJobAnswer || event.type === "reminder") marks.reminded = true;
    if (event.type === "seen") marks.reminded = undefined;
  }
  return marks;
}

/** A reply that a cancel cut short has no event, but the session has it, stamped between the request and the end. */
function restorePartialAnswers(events: GatewayEvent[], messages: SessionEntry[]): void {
  const replies = messages.filter((message) => message.role === "assistant");
  let askedAt = Infinity; // when the request that has no reply yet was made
  for (const event of events) {
    if (event.type === "request") askedAt = event.time;
    if (event.type === "user" || event.type === "assistant") askedAt = Infinity;
    if (event.type !== "final" || event.status !== "aborted") continue;
    event.partial = replies.findLast(({ timestamp = 0 }) => timestamp > askedAt && timestamp <= event.time)?.text;
  }
}
