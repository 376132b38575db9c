// The one way in. The page, a chat app and the clock all start their runs here, through one queue per conversation,
// and all hear of every run through one stream of events. This is to the gateway what §11 is to the terminal.

import type { Agent, Args, FinalEvent, Origin, Run } from "../../../agent-loop-mini.ts";
import { runEmbeddedAgent } from "../../../agent-loop-mini.ts";
import { unheard } from "../../shared/inbox.ts";
import type { Approvals } from "./approvals.ts";
import { Archive } from "./archive.ts";
import { erase } from "./erase.ts";
import type { GatewayEvent, News } from "./events.ts";
import { Timeline } from "./timeline.ts";

type Listener = (event: GatewayEvent) => void;
type Turn = {
  header?: Args; // goes into the first line of a new session
  origin?: Origin;
  note?: string; // for the model. It is added to the prompt last, so a /SKILL does not take it for the user's text
  listener?: Listener; // hears this run alone
};

/** A conversation that has a run going, and perhaps more waiting their turn. */
type Busy = {
  queue: Promise<unknown>;
  cancel: AbortController; // for the turns that have not been cancelled yet
  run?: Run; // the one that is going
  listener?: Listener;
};

export class Conversations {
  approvals: Approvals;
  archive: Archive;
  timeline = new Timeline();
  private agent: Agent;
  private busy = new Map<string, Busy>();
  private watchers = new Set<Listener>();

  constructor(agent: Agent, approvals: Approvals) {
    this.agent = agent;
    this.archive = new Archive(agent);
    this.approvals = approvals;
    approvals.announce = (event) => this.publish(this.timeline.add(event));
  }

  /** Hears the events of every conversation. Returns the way to stop. */
  watch(listener: Listener): () => void {
    this.watchers.add(listener);
    return () => this.watchers.delete(listener);
  }

  private publish(event: GatewayEvent): void {
    this.busy.get(event.session)?.listener?.(event);
    for (const watcher of this.watchers) watcher(event);
  }

  /** Those who are listening hear it now, and the trace keeps it for the others. */
  announce(session: string, news: News): void {
    const event = { ...news, session, time: Date.now() };
    this.publish({ ...event, number: ++this.timeline.count });
    if (news.type !== "deleted") this.archive.addToTrace(event);
  }

  /** A message from a person steers the run that is going, or else starts one. Resolves when that run has ended. */
  async send(session: string, text: string, turn: Turn = {}): Promise<void> {
    if (this.steer(session, text + (turn.note ?? ""), turn.origin)) await this.busy.get(session)?.queue;
    else await this.chat(session, text, turn);
  }

  /** Says whether a run took the message. One that is being cancelled would store it, but never answer. */
  private steer(session: string, text: string, origin?: Origin): boolean {
    if (this.busy.get(session)?.run?.signal.aborted || !this.agent.steer?.(session, text, origin)) return false;
    // The run cannot hear the message while it waits for a yes, and whoever writes instead of pressing Allow means no.
    for (const { id } of this.approvals.list(session)) this.approvals.settle(id, "steered");
    return true;
  }

  /** A run of its own. The session's lock gives up after ten seconds, but here a turn waits as long as it must. */
  async chat(session: string, prompt: string, { header, origin, note = "", listener }: Turn = {}): Promise<FinalEvent> {
    const earlier = this.busy.get(session);
    const busy = earlier ?? { queue: Promise.resolve(), cancel: new AbortController() };
    this.busy.set(session, busy);
    const { signal } = busy.cancel;
    const onEvent = (event: GatewayEvent, run: Run): void => {
      Object.assign(busy, { run, listener });
      this.publish(this.timeline.add(event, run));
    };
    const addNote = (run: Run): void => {
      run.prompt += note;
    };
    const options = { session, signal, header, origin, onEvent, hooks: [...this.agent.hooks, { beforeRun: addNote }] };
    const start = (): Promise<FinalEvent> => runEmbeddedAgent(this.agent, prompt, options);
    const turn = earlier ? earlier.queue.then(start) : start();
    const settled = turn.catch(() => {});
    busy.queue = settled;
    await settled;
    if (busy.queue === settled) this.busy.delete(session);
    return turn;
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

  // The rest is what has been said so far, for a client that was not there to hear it.

  list(): object[] {
    return this.archive.list().map((summary) => {
      const [approval] = this.approvals.list(summary.session);
      return { ...summary, running: this.busy.has(summary.session), asking: approval?.call.name };
    });
  }

  read(session: string): object {
    const { messages, events, warnings } = this.archive.read(session);
    const busy = this.busy.get(session);
    const state = {
      approvals: this.approvals.list(session),
      running: Boolean(busy),
      unheard: busy?.run && unheard(busy.run),
    };
    return { session, messages, warnings, ...this.timeline.complete(session, events), ...state };
  }

  async delete(session: string): Promise<void> {
    await erase(this.agent, session);
    this.timeline.forget(session);
    this.announce(session, { type: "deleted" });
  }
}
