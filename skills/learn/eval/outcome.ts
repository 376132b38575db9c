// A run did not end well. Whose fault was that? A failure counts against the variant. An error says nothing about it,
// and is tried again: a dead server must never look like a bad idea.

import type { AgentEvent } from "../../../agent-loop-mini.ts";
import type { Heard } from "./launch.ts";
import type { Outcome } from "./results.ts";

const SERVERS_FAULT = ["auth", "billing", "rate_limit", "server", "timeout"];
const BAD_SETTINGS = 2; // the agent's exit code
// A model that has said this much when its time is up was not kept waiting. It goes on and on.
export const MANY_REPLIES = 8;
export const MANY_CHARACTERS = 4000;

/** `words` say what went wrong. They may hold a path, so they are shown and not stored. */
export type Judged = Outcome & { words?: string };

/** Undefined if the run is `done`, and so can be checked. */
export function troubleWith({ events, final, code, isLate }: Heard, isFirstPrompt: boolean): Outcome | undefined {
  if (final?.status === "done") return undefined;
  if (isLate) return wasKeptWaiting(events) ? error("slow server") : fail("time limit");
  if (!final) return code === BAD_SETTINGS ? error("did not start") : fail("crashed");
  if (final.status === "aborted") return error("aborted"); // by someone else's signal
  const kind = events.flatMap((event) => (event.type === "error" ? event.kind : [])).at(-1);
  if (final.status !== "failed" || !kind) return fail(final.status);
  const isFirstRequest = isFirstPrompt && !events.some(({ type }) => type === "assistant");
  return SERVERS_FAULT.includes(kind) || isFirstRequest ? error(kind) : fail(kind);
}

const fail = (reason: string): Outcome => ({ outcome: "fail", reason });
const error = (reason: string): Outcome => ({ outcome: "error", reason });

/** The time ran out while the server had the turn, and little had come from it. */
function wasKeptWaiting(events: AgentEvent[]): boolean {
  const latest = events.findLast(({ type }) => type === "request" || type === "assistant");
  const replies = events.filter(({ type }) => type === "assistant");
  const said = events.map((event) => ("delta" in event ? event.delta : "")).join("");
  return latest?.type === "request" && replies.length < MANY_REPLIES && said.length < MANY_CHARACTERS;
}
