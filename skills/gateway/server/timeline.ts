// What a learner wants to see of a run, and the trace leaves out: the details, the line that emitted each event, and
// each request whole. On disk that would repeat the conversation at every step, so the latest runs are kept in memory.

import { asObject, type Run } from "../../../agent-loop-mini.ts";
import { findStop } from "../../learn/explain/extension.ts";
import { type GatewayEvent, withNotes } from "./events.ts";
import { cite, emitterOf } from "./sources.ts";
import { measureAside, measureWindow } from "./window.ts";

const MAX_CHARACTERS = 50_000_000;

type Draft = { text?: string; reasoning?: string };
type Kept = { session: string; events: GatewayEvent[]; requests: Map<number, string>; draft: Draft; size: number };

export class Timeline {
  count = 0;
  private runs = new Set<Kept>(); // oldest first
  private going = new Map<string, Kept>(); // by session
  private size = 0;

  /** Numbers an event, and cites its line if only one emits its type. */
  stamp(event: GatewayEvent): GatewayEvent & { number: number } {
    return { ...event, number: ++this.count, source: cite(emitterOf(event.type)) };
  }

  /** Call this from `onEvent`, where the stack still shows which line is acting. Returns the event with its notes. */
  add(bare: GatewayEvent, run?: Run): GatewayEvent {
    const { session } = bare;
    const kept: Kept = this.going.get(session) ?? { session, events: [], requests: new Map(), draft: {}, size: 0 };
    const event = this.stamp(withNotes(bare, kept.events.at(-1)));
    if (event.type === "text" || event.type === "reasoning") {
      if (!event.job) kept.draft[event.type] = (kept.draft[event.type] ?? "") + event.delta;
      return event;
    }
    if (event.type === "user") this.going.set(session, kept);
    if (event.type === "final") this.going.delete(session);
    if (run) event.source = cite(findStop());
    if (run && event.type === "detail" && event.topic === "request") {
      event.window = asObject(event.data).isAside ? measureAside(run) : measureWindow(run);
      kept.requests.set(event.number, run.agent.secrets.mask(run.request)); // for a client that asks for it
    }
    if (event.type === "final" && event.status === "aborted") event.partial = kept.draft.text;
    if (["assistant", "retry", "final"].includes(event.type)) kept.draft = {};
    kept.events.push(event);
    this.runs.add(kept);
    this.charge(kept, JSON.stringify(event).length + (kept.requests.get(event.number)?.length ?? 0));
    this.makeRoom();
    return event;
  }

  private charge(kept: Kept, characters: number): void {
    kept.size += characters;
    this.size += characters;
  }

  /** The oldest go first: a run's requests, one by one, and then the run itself if it has ended. */
  private makeRoom(): void {
    for (const kept of this.runs) {
      for (const [number, request] of kept.requests) {
        if (this.size <= MAX_CHARACTERS) return;
        kept.requests.delete(number);
        this.charge(kept, -request.length);
      }
      if (this.size <= MAX_CHARACTERS) return;
      if (this.going.get(kept.session) !== kept) this.drop(kept);
    }
  }

  private drop(kept: Kept): void {
    this.runs.delete(kept);
    this.size -= kept.size;
  }

  forget(session: string): void {
    for (const kept of this.runs) if (kept.session === session) this.drop(kept);
  }

  /** Takes a conversation's trace, and puts in the fuller record of each run that is still in memory. */
  complete(session: string, trace: GatewayEvent[]): { events: GatewayEvent[]; draft?: Draft; number: number } {
    const inMemory = [...this.runs].filter((kept) => kept.session === session);
    const events: GatewayEvent[] = [];
    let fuller: Kept | undefined;
    for (const event of trace) {
      if (event.type === "user") {
        // Memory may also hold earlier runs that the trace could not record, as on a full disk.
        const upToHere = inMemory.splice(0, inMemory.findLastIndex(({ events }) => events[0].time <= event.time) + 1);
        events.push(...upToHere.flatMap((kept) => kept.events));
        fuller = upToHere.find(({ events }) => events[0].time === event.time);
      }
      if (!fuller || event.type === "reminder") events.push({ ...event, source: cite(emitterOf(event.type)) });
    }
    events.push(...inMemory.flatMap((kept) => kept.events));
    return { events, draft: this.going.get(session)?.draft, number: this.count };
  }

  request(number: number): object | undefined {
    const body = [...this.runs].find((kept) => kept.requests.has(number))?.requests.get(number);
    return body && JSON.parse(body);
  }
}
