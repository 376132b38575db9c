// The messages that a summary leaves word for word: the latest few, and results that the model has not read yet.

import { clip, type Message, type Run } from "../../../agent-loop-mini.ts";
import { pageSize } from "../../shared/page-size.ts";
import { sizeOf } from "./measure.ts";

// Shares of the room for messages.
const TAIL_SHARE = 0.25;
const REPLY_SHARE = 0.5; // a larger reply, such as one that wrote a whole file, is left to the summary
// Sizes in bytes.
const MIN_REPLY = 1000;
const MIN_RESULT = 200;
const PAGE_FOOTER = 500;

/** `mustShrink` is asked whether the messages before the unread results would free too little. */
export function recentMessages(run: Run, room: number, mustShrink: (before: Message[]) => boolean): Message[] {
  const { messages } = run;
  const tailRoom = room * TAIL_SHARE;
  const tailAt = tailStart(messages, tailRoom);
  const unreadAt = unreadStart(messages, room);
  if (tailAt <= unreadAt) return messages.slice(tailAt);
  const unread = messages.slice(unreadAt);
  if (mustShrink(messages.slice(0, unreadAt))) return cutToFit(unread, { each: tailRoom, all: tailRoom });
  // A page is sized to the window. A model that follows the offsets would never see a part cut from one.
  const page = pageSize(run.agent) + PAGE_FOOTER;
  return cutToFit(unread, { each: page, all: Math.max(room, page) });
}

/** Where the recent messages begin. Never between a call and its result, though a user's message may lie there. */
function tailStart(messages: Message[], room: number): number {
  let start = messages.length;
  let size = 0;
  let needsItsCall = false;
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at];
    size += sizeOf([message]);
    if (size > room) break;
    if (message.role !== "user") needsItsCall = message.role === "tool";
    if (!needsItsCall) start = at;
  }
  return start;
}

/** Where the last reply is, if it made calls. The model has not read their results, and would only ask again. */
function unreadStart(messages: Message[], room: number): number {
  const at = messages.findLastIndex((message) => message.role === "assistant");
  const reply = messages[at];
  const hasCalls = reply?.role === "assistant" && reply.calls.length > 0;
  return hasCalls && sizeOf([reply]) <= Math.max(room * REPLY_SHARE, MIN_REPLY) ? at : messages.length;
}

/** A reply and what follows it, with each result cut to its share. Whatever fits is returned as it is. */
function cutToFit(step: Message[], room: { each: number; all: number }): Message[] {
  const results = step.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  const total = Buffer.byteLength(results.map((result) => result.output).join(""));
  const share = total <= room.all ? room.each : Math.min(room.each, room.all / results.length);
  const limit = Math.max(share, MIN_RESULT);
  return step.map((message) => {
    if (message.role !== "tool") return message;
    if (message.toolResults.every(({ output }) => Buffer.byteLength(output) <= limit)) return message;
    const toolResults = message.toolResults.map((result) => ({ ...result, output: clipBytes(result.output, limit) }));
    return { ...message, toolResults };
  });
}

/** `clip` counts characters, and outside English one character is several bytes. */
function clipBytes(text: string, limit: number): string {
  const bytes = Buffer.byteLength(text);
  return bytes <= limit ? text : clip(text, Math.floor((text.length * limit) / bytes));
}
