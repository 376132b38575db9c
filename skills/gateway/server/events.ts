// The gateway's events: the agent's own, a few more, and notes that help a page or a chat to show them.

import type { AgentEvent } from "../../../agent-loop-mini.ts";
import { SILENT_WORD } from "../schedule/silence.ts";
import type { ApprovalEvent } from "./approvals.ts";
import type { Citation } from "./sources.ts";
import type { Window } from "./window.ts";

const SILENT_LINE = new RegExp(`^ *${SILENT_WORD.source} *$`, "gm");

/** What happens to a conversation outside any run. A `reminder` is a job's own words, when its run gave no answer. */
export type News = { type: "reminder"; text: string } | { type: "seen" } | { type: "deleted" };
type Notes = {
  number?: number; // counts up, so that a client can tell which events a reading already held
  source?: Citation;
  window?: Window; // on a request's detail
  job?: boolean; // on each event of a run that the clock began, until the user joins in
  thought?: string; // on an answer whose text begins with one
  noReply?: boolean; // on an answer that was nothing but NO_REPLY
  partial?: string; // on the final event of a run that was cancelled in mid-answer
};
export type GatewayEvent = (AgentEvent | ApprovalEvent | (News & { session: string; time: number })) & Notes;

/** Marks a job's events, and takes NO_REPLY out of an answer. `prior` is the event before it in its run. */
export function withNotes(bare: GatewayEvent, prior?: GatewayEvent): GatewayEvent {
  const event = { ...bare };
  const isJob = event.type === "user" ? event.origin?.kind === "job" : prior?.job && event.type !== "steer";
  if (isJob) event.job = true;
  if (event.type !== "assistant") return event;
  const { text, answer = text } = event;
  if (answer !== text && text.endsWith(answer)) event.thought = text.slice(0, text.length - answer.length);
  if (!answer.match(SILENT_WORD)) return event;
  // A user may well ask about the word, so in their own runs it goes only where it stands alone.
  event.answer = answer.replace(isJob ? SILENT_WORD : SILENT_LINE, "").trim();
  event.noReply = event.answer === "";
  return event;
}
