// The agent as a library, for many conversations at once. This is what §11 is to the terminal: it starts runs, passes
// their events on, and asks for approval. It knows nothing of HTTP.

import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Agent, type Run, readBytes, runEmbeddedAgent, type ToolCall } from "../../agent-loop-mini.ts";
import { findStop, linesOf, type Stop, stopAt } from "../explain/extension.ts";

const MAIN_FILE = fileURLToPath(new URL("../../agent-loop-mini.ts", import.meta.url));
const APPROVAL_MS = 10 * 60_000;
const MAX_LISTED = 100;

type Listener = (event: object) => void;
type Approval = { id: string; session: string; call: ToolCall; answer(allow: boolean): void };
/** A conversation that has a run going, and perhaps more waiting their turn. */
type Busy = { queue: Promise<unknown>; cancel: AbortController; listener?: Listener };

export class Conversations {
  private busy = new Map<string, Busy>();
  private approvals = new Map<string, Approval>();
  private sections = new Map<string, Stop>();
  private agent: Agent;

  constructor(agent: Agent, { askFirst = true } = {}) {
    this.agent = agent;
    agent.approve = askFirst ? (call, run) => this.ask(call, run) : () => true;
    agent.hooks.push({
      onEvent: (event) => {
        const source = event.type === "text" || event.type === "reasoning" ? undefined : findStop();
        this.busy.get(event.session)?.listener?.({ ...event, source: this.cite(source) });
      },
    });
  }

  /** The session's lock gives up after ten seconds, which suits a terminal. Here a turn waits as long as it must. */
  async chat(session: string, prompt: string, listener: Listener): Promise<void> {
    const busy = this.busy.get(session) ?? { queue: Promise.resolve(), cancel: new AbortController() };
    const { signal } = busy.cancel;
    const turn = busy.queue.then(() => {
      busy.listener = listener;
      return runEmbeddedAgent(this.agent, prompt, { session, signal });
    });
    const settled = turn.catch(() => {});
    busy.queue = settled;
    this.busy.set(session, busy);
    await settled;
    if (busy.queue === settled) this.busy.delete(session);
    await turn;
  }

  /** Cancels the run and the turns that wait behind it. Says whether there was one. */
  cancel(session: string): boolean {
    const busy = this.busy.get(session);
    busy?.cancel.abort(new Error("Cancelled."));
    if (busy) busy.cancel = new AbortController();
    return Boolean(busy);
  }

  async close(): Promise<void> {
    for (const session of this.busy.keys()) this.cancel(session);
    await Promise.all([...this.busy.values()].map((busy) => busy.queue));
    await this.agent.close();
  }

  /** The question belongs to the conversation, not the connection, so a client that comes back can still answer. */
  private ask(call: ToolCall, run: Run): Promise<boolean> {
    const [id, session] = [crypto.randomUUID(), run.parent ?? run.session];
    return new Promise((resolve) => {
      const deny = (): void => answer(false);
      const timer = setTimeout(deny, APPROVAL_MS);
      const answer = (allow: boolean): void => {
        clearTimeout(timer);
        run.signal.removeEventListener("abort", deny);
        this.approvals.delete(id);
        resolve(allow);
      };
      run.signal.addEventListener("abort", deny);
      this.approvals.set(id, { id, session, call, answer });
      this.busy.get(session)?.listener?.({ type: "approval", id, call, session, time: Date.now() });
    });
  }

  answer(id: string, allow: boolean): boolean {
    const approval = this.approvals.get(id);
    approval?.answer(allow);
    return Boolean(approval);
  }

  list(): object[] {
    const found: object[] = [];
    for (const session of this.agent.sessions.list(this.agent.workspace)) {
      if (found.length === MAX_LISTED) break;
      found.push({ session, title: this.titleOf(session), running: this.busy.has(session) });
    }
    return found;
  }

  private titleOf(session: string): string {
    try {
      const first = this.agent.sessions.read(session, () => {}).find((entry) => entry.role === "user");
      return first?.text.slice(0, 80) ?? "";
    } catch {
      return "(cannot be opened)"; // reading it says why
    }
  }

  /** Only this workspace's conversations are ours to show or delete. */
  exists(session: string): boolean {
    if (this.busy.has(session)) return existsSync(this.agent.sessions.path(session));
    for (const id of this.agent.sessions.list(this.agent.workspace)) if (id === session) return true;
    return false;
  }

  private tracePath = (session: string): string => join(this.agent.home, "traces", `${session}.jsonl`);

  read(session: string): object {
    const warnings: string[] = [];
    const entries = this.agent.sessions.read(session, (warning) => warnings.push(warning));
    const trace = existsSync(this.tracePath(session)) ? readBytes(this.tracePath(session), Infinity).toString() : "";
    const events = trace.split("\n").flatMap((line) => {
      try {
        const event = JSON.parse(line);
        return [{ ...event, source: this.cite(emitterOf(event.type)) }];
      } catch {
        return []; // torn by a crash
      }
    });
    const messages = entries.filter((entry) => entry.role !== "checkpoint");
    const approvals = [...this.approvals.values()].filter((approval) => approval.session === session);
    return { session, messages, events, approvals, warnings, running: this.busy.has(session) };
  }

  /** Says whether it could: a conversation with a run going is not deleted. */
  async delete(session: string): Promise<boolean> {
    if (this.busy.has(session)) return false;
    const unlock = await this.agent.sessions.lock(session); // a terminal may have it open
    try {
      for (const path of [this.agent.sessions.path(session), this.tracePath(session)]) rmSync(path, { force: true });
    } finally {
      unlock();
    }
    return true;
  }

  /** Clients learn a section's name, never a path, so they can ask only for source that an event has cited. */
  private cite(stop?: Stop): object | undefined {
    if (stop) this.sections.set(stop.section, stop);
    return stop && { section: stop.section, line: stop.line, comment: stop.comment };
  }

  source(section: string): { firstLine: number; lines: string[] } | undefined {
    const stop = this.sections.get(section);
    if (!stop) return undefined;
    const lines = linesOf(stop.file);
    const isHeading = (text: string): boolean => text.startsWith("// ───");
    const start = Math.max(0, lines.slice(0, stop.line).findLastIndex(isHeading));
    const end = lines.findIndex((text, at) => at >= stop.line && isHeading(text));
    return { firstLine: start + 1, lines: lines.slice(start, end < 0 ? undefined : end) };
  }
}

/** A stored event has no call stack, so we look for the first line of the file that makes one of its type. */
function emitterOf(type: string): Stop | undefined {
  const at = linesOf(MAIN_FILE).findIndex((text) => new RegExp(`(emit\\(|= )\\{ type: "${type}"`).test(text));
  return at < 0 ? undefined : stopAt(MAIN_FILE, at + 1);
}
