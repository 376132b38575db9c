// What a learner wants to see of a run, and the trace leaves out: the details, the line that emitted each event, and
// each request whole. On disk that would repeat the conversation at every step, so the latest runs are kept in memory.

import type { AgentEvent, Run } from "../../../agent-loop-mini.ts";
import { findStop } from "../../learn/explain/extension.ts";
import { isJobPrompt, isNoReply } from "../schedule/jobs.ts";
import type { ApprovalEvent } from "./approvals.ts";
import type { StoredEvent } from "./archive.ts";
import { withoutThinking } from "./replies.ts";
import { type Citation, cite, emitterOf } from "./sources.ts";

const MAX_CHARACTERS = 50_000_000;

/** What the gateway adds to an event. */
export type Notes = {
  number?: number; // counts up, so that a client can tell which events a reading already held
  source?: Citation;
  window?: Window; // on a request's detail
  job?: boolean; // on a prompt that the clock sent
  noReply?: boolean; // on an answer that is NO_REPLY
  partial?: string; // on the final event of a run that was cancelled in mid-answer
};
type Noted = (AgentEvent | ApprovalEvent) & Notes;
/** What fills the model's window, in tokens, estimated as four characters each. */
type Window = { instructions: number; tools: number; history: number; fresh: number; limit: number };
type Draft = { text: string; reasoning: string };
type Kept = { session: string; events: Noted[]; requests: Map<number, string>; draft: Draft; size: number };

export class Timeline {
  private runs: Kept[] = []; // oldest first
  private count = 0;
  private size = 0;

  /** Call this from `onEvent`, where the stack still shows which line is acting. Returns the event with its notes. */
  add(bare: AgentEvent | ApprovalEvent, run?: Run): Noted {
    const event: Noted = { ...bare, ...notesOn(bare), number: ++this.count };
    const { session } = event;
    if (event.type === "user") this.runs.push({ session, events: [], requests: new Map(), draft: blank(), size: 0 });
    const kept = this.runs.findLast((kept) => kept.session === session);
    if (!kept) return event;
    if (event.type === "text" || event.type === "reasoning") {
      kept.draft[event.type] += event.delta;
      return event;
    }

    if (run) event.source = cite(findStop());
    if (run && event.type === "detail" && event.label === "request") {
      event.window = measureWindow(run);
      kept.requests.set(this.count, run.agent.secrets.mask(run.request));
    }
    if (event.type === "final" && event.status === "aborted") event.partial = kept.draft.text || undefined;
    if (["assistant", "retry", "final"].includes(event.type)) kept.draft = blank();
    kept.events.push(event);
    this.charge(kept, JSON.stringify(event).length + (kept.requests.get(this.count)?.length ?? 0));
    return event;
  }

  /** Makes room by dropping the oldest finished runs, and if that is not enough, this run's requests. */
  private charge(kept: Kept, characters: number): void {
    kept.size += characters;
    this.size += characters;
    while (this.size > MAX_CHARACTERS) {
      const oldest = this.runs.find((run) => run.events.at(-1)?.type === "final");
      if (!oldest) break;
      this.drop(oldest);
    }
    for (const [number, request] of kept.requests) {
      if (this.size <= MAX_CHARACTERS) break;
      kept.requests.delete(number);
      kept.size -= request.length;
      this.size -= request.length;
    }
  }

  private drop(kept: Kept): void {
    this.runs = this.runs.filter((other) => other !== kept);
    this.size -= kept.size;
  }

  forget(session: string): void {
    for (const kept of this.runs.filter((kept) => kept.session === session)) this.drop(kept);
  }

  /** Takes a conversation's trace, and puts in the fuller record of each run that is still in memory. */
  complete(session: string, trace: StoredEvent[]): { events: Noted[]; draft?: Draft; number: number } {
    const inMemory = this.runs.filter((kept) => kept.session === session);
    const draft = inMemory.at(-1)?.draft;
    const events: Noted[] = [];
    let isReplaced = false;
    for (const event of trace) {
      if (event.type === "user") {
        isReplaced = inMemory[0]?.events[0].time === event.time;
        if (isReplaced) events.push(...(inMemory.shift()?.events ?? []));
      }
      if (!isReplaced) events.push({ ...event, ...notesOn(event), source: cite(emitterOf(event.type)) });
    }
    events.push(...inMemory.flatMap((kept) => kept.events)); // those that the trace could not record
    return { events, draft, number: this.count };
  }

  request(number: number): object | undefined {
    const body = this.runs.find((kept) => kept.requests.has(number))?.requests.get(number);
    return body ? JSON.parse(body) : undefined;
  }
}

const blank = (): Draft => ({ text: "", reasoning: "" });

function notesOn(event: AgentEvent | ApprovalEvent): Notes {
  if (event.type === "user" && isJobPrompt(event.text)) return { job: true };
  if (event.type === "assistant" && isNoReply(withoutThinking(event.text))) return { noReply: true };
  return {};
}

/** What is "fresh" is all that the model has not been sent before: its own last reply, and what followed. */
function measureWindow({ agent, system, messages }: Run): Window {
  const tokens = (parts: unknown[]): number => Math.ceil(parts.map((part) => JSON.stringify(part)).join("").length / 4);
  const tools = Array.from(agent.tools, ([name, { description, parameters }]) => ({ name, description, parameters }));
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const firstFresh = Math.max(0, lastReply);
  return {
    instructions: tokens([system]),
    tools: tokens(tools),
    history: tokens(messages.slice(0, firstFresh)),
    fresh: tokens(messages.slice(firstFresh)),
    limit: agent.contextTokens,
  };
}
