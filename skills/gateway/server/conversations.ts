// The one way in. The page, a chat app and the clock all start their runs here, through one queue per conversation,
// and all hear of every run through one stream of events. This is to the gateway what §11 is to the terminal.

import { type Agent, type AgentEvent, runEmbeddedAgent } from "../../../agent-loop-mini.ts";
import { APPROVAL_MS, type Approval, type ApprovalEvent, Approvals } from "./approvals.ts";
import { Archive } from "./archive.ts";
import { type Excerpt, excerptOf } from "./sources.ts";
import { type Notes, Timeline } from "./timeline.ts";

export type GatewayEvent = (AgentEvent | ApprovalEvent) & Notes;
type Listener = (event: GatewayEvent) => void;

/** A conversation that has a run going, and perhaps more waiting their turn. */
type Busy = {
  queue: Promise<unknown>;
  cancel: AbortController; // for the turns that have not been cancelled yet
  turn?: { signal: AbortSignal; listener?: Listener }; // the one that is running
};

export class Conversations {
  private agent: Agent;
  private busy = new Map<string, Busy>();
  private watchers = new Set<Listener>();
  private approvals: Approvals;
  private archive: Archive;
  private timeline = new Timeline();

  constructor(agent: Agent, { askFirst = true, approvalMs = APPROVAL_MS } = {}) {
    this.agent = agent;
    this.archive = new Archive(agent);
    this.approvals = new Approvals((event) => this.publish(this.timeline.add(event)), approvalMs);
    agent.approve = askFirst ? (call, run) => this.approvals.ask(call, run) : () => true;
    agent.hooks.push({
      onEvent: (event, run) => {
        if (!run.header.parent) this.publish(this.timeline.add(event, run));
      },
    });
  }

  /** Hears the events of every conversation. Returns the way to stop. */
  watch(listener: Listener): () => void {
    this.watchers.add(listener);
    return () => this.watchers.delete(listener);
  }

  private publish(event: GatewayEvent): void {
    this.busy.get(event.session)?.turn?.listener?.(event);
    for (const watcher of this.watchers) watcher(event);
  }

  /** A message from a person. If a run is going it steers that run, and otherwise it starts one. */
  async send(session: string, text: string): Promise<void> {
    if (!this.steer(session, text)) await this.chat(session, text);
  }

  /** Says whether a run took the message. One that is being cancelled would store it, but never answer. */
  steer(session: string, text: string): boolean {
    const turn = this.busy.get(session)?.turn;
    if (!turn || turn.signal.aborted || !this.agent.steer(session, text)) return false;
    // The run cannot hear the message while it waits for a yes, and whoever writes instead of pressing Allow means no.
    for (const { id } of this.questions(session)) this.approvals.settle(id, "steered");
    return true;
  }

  /** A run of its own. The session's lock gives up after ten seconds, but here a turn waits as long as it must. */
  async chat(session: string, prompt: string, listener?: Listener): Promise<void> {
    const earlier = this.busy.get(session);
    const busy = earlier ?? { queue: Promise.resolve(), cancel: new AbortController() };
    this.busy.set(session, busy);
    const { signal } = busy.cancel;
    const start = (): Promise<unknown> => {
      busy.turn = { signal, listener };
      return runEmbeddedAgent(this.agent, prompt, { session, signal });
    };
    const turn = earlier ? earlier.queue.then(start) : start();
    const settled = turn.catch(() => {});
    busy.queue = settled;
    await settled;
    if (busy.queue === settled) this.busy.delete(session);
    await turn;
  }

  /** Cancels the run and the turns that wait behind it. Says whether there was one. */
  cancel(session: string): boolean {
    const busy = this.busy.get(session);
    if (!busy) return false;
    busy.cancel.abort(new Error("Cancelled."));
    busy.cancel = new AbortController();
    return true;
  }

  async close(): Promise<void> {
    for (const session of this.running()) this.cancel(session);
    await Promise.all(Array.from(this.busy.values(), (busy) => busy.queue));
    await this.agent.close();
  }

  running(): string[] {
    return [...this.busy.keys()];
  }

  /** The open requests for approval, in one conversation or in all. */
  questions(session?: string): Approval[] {
    return this.approvals.list().filter((approval) => !session || approval.session === session);
  }

  answer(id: string, allow: boolean): boolean {
    return this.approvals.settle(id, allow ? "allowed" : "denied");
  }

  // The rest is what has been said so far, for a client that was not there to hear it.

  list(): object[] {
    return this.archive.list().map(({ session, title }) => {
      const asking = this.questions(session)[0]?.call.name;
      return { session, title, running: this.busy.has(session), asking };
    });
  }

  exists(session: string): boolean {
    return this.busy.has(session) || this.archive.has(session);
  }

  awaitsAnswer(session: string): boolean {
    return this.archive.awaitsAnswer(session);
  }

  read(session: string): object {
    const { messages, events, warnings } = this.archive.read(session);
    const state = { approvals: this.questions(session), running: this.busy.has(session) };
    return { session, messages, warnings, ...this.timeline.complete(session, events), ...state };
  }

  /** Says whether it could: a conversation with a run going is not deleted. */
  async delete(session: string): Promise<boolean> {
    if (this.busy.has(session)) return false;
    await this.archive.delete(session);
    this.timeline.forget(session);
    return true;
  }

  source(name: string): Excerpt | undefined {
    return excerptOf(name);
  }

  request(number: number): object | undefined {
    return this.timeline.request(number);
  }
}

/** The one question that the demo's script can answer, if this is the demo. */
export function demoPromptOf(agent: Agent): string | undefined {
  return agent.use?.includes("demo") ? "What does my shopping list come to? Remember the total." : undefined;
}
