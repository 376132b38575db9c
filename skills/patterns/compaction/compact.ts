// What a compaction keeps. Old messages become a summary, but three things stay word for word: what the user is
// asking for now, the most recent messages, and results that the model has not read yet.

import { clip, type Message, ModelError, type Run } from "../../../agent-loop-mini.ts";
import { pageSize } from "../../shared/page-size.ts";
import { askModel, transcript } from "./aside.ts";
import { sizeOf } from "./measure.ts";

/** The window is nearly full, or the server has refused the request, or the user has typed /compact. */
type Reason = "full" | "overflow" | "asked";

// Shares of the budget, which is the room for messages, in bytes.
const TAIL_SHARE = 0.25;
const SUMMARY_SHARE = 0.25;
const REPLY_SHARE = 0.5; // a larger reply, such as one that wrote a whole file, is left to the summary
const WORTHWHILE_SHARE = 0.1; // a summary of less would free next to nothing
// Sizes in bytes.
const MIN_SUMMARY = 1000;
const MIN_TRANSCRIPT = 1000;
const MIN_RESULT = 200;
const MIN_PAGE = 1000;
const PAGE_FOOTER = 500;

const HEADING = "[A summary of the conversation so far]";
const INSTRUCTIONS = `Summarise this conversation for the assistant that will continue it. Keep the user's goals and \
rules, decisions, file names, exact values, what is done and what remains. Write only the summary, and keep it short.`;

/** Returns what it did, or nothing if there was nothing worth summarising. */
export async function compact(run: Run, budget: number, reason: Reason): Promise<string | undefined> {
  // A summary can get the task wrong, so the user's own words are kept. Between runs there is no task.
  const task = reason === "asked" ? [] : currentTask(run.messages);
  const isNews = (message: Message): boolean => !task.includes(message) && !isSummary(message);

  const tailBudget = reason === "asked" ? 0 : budget * TAIL_SHARE;
  let recent = run.messages.slice(tailStart(run.messages, tailBudget));
  const unreadAt = unreadStart(run.messages, budget);
  if (unreadAt < run.messages.length - recent.length) {
    // After an overflow something has to go. If little comes before the unread results, it must be they.
    const before = run.messages.slice(0, unreadAt).filter(isNews);
    const mustShrink = reason === "overflow" && sizeOf(before) < tailBudget;
    const results = mustShrink ? { each: tailBudget, all: tailBudget } : roomForPages(run, budget);
    recent = cutToFit(run.messages.slice(unreadAt), results);
  }

  // A result that was cut counts as older too, so the summary gets to see all of it.
  const stays = new Set(recent);
  const older = run.messages.filter((message) => !stays.has(message));
  const news = older.filter(isNews);
  if (news.length === 0 || (reason === "full" && sizeOf(news) < budget * WORTHWHILE_SHARE)) return undefined;

  const summary = await summarise(run, transcript(older), Math.max(budget, 4 * MIN_TRANSCRIPT));
  if (!summary.trim()) throw new Error("The model returned an empty summary, so the history was left as it is.");
  const text = `${HEADING}\n${clipBytes(summary, Math.max(budget * SUMMARY_SHARE, MIN_SUMMARY))}`;
  const kept = [...task.filter((message) => !stays.has(message)), ...recent];
  run.save({ role: "checkpoint", messages: [{ role: "user", text, source: "agent" }, ...kept] });
  const message = `Summarised ${older.length} older messages and kept ${kept.length}.`;
  // The older messages are replaced by a summary in what the model is sent. On disk, they are all still there.
  run.emit({ type: "compaction", message });
  return message;
}

const isSummary = (message: Message): boolean => message.role === "user" && message.text.startsWith(HEADING);

/** The latest prompt, and the steering that followed it. */
function currentTask(messages: Message[]): Message[] {
  const promptAt = messages.findLastIndex((message) => message.role === "user" && !message.source);
  if (promptAt < 0) return [];
  return messages.slice(promptAt).filter((message) => message.role === "user" && message.source !== "agent");
}

/** Where the recent messages begin. Never between a call and its result, though a user's message may lie there. */
function tailStart(messages: Message[], budget: number): number {
  let start = messages.length;
  let size = 0;
  let needsItsCall = false;
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at];
    size += sizeOf([message]);
    if (size > budget) break;
    if (message.role !== "user") needsItsCall = message.role === "tool";
    if (!needsItsCall) start = at;
  }
  return start;
}

/** Where the last reply is, if it made calls. The model has not read their results, and would only ask again. */
function unreadStart(messages: Message[], budget: number): number {
  const at = messages.findLastIndex((message) => message.role === "assistant");
  const reply = messages[at];
  const hasCalls = reply?.role === "assistant" && reply.calls.length > 0;
  return hasCalls && sizeOf([reply]) <= Math.max(budget * REPLY_SHARE, MIN_PAGE) ? at : messages.length;
}

/** A page is sized to the window. A model that follows the offsets would never see a part cut from one. */
function roomForPages(run: Run, budget: number): { each: number; all: number } {
  const page = pageSize(run.agent) + PAGE_FOOTER;
  return { each: page, all: Math.max(budget, page) };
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

/** The request for a summary can overflow too. Then it is halved, until it fits or there is nothing left to give. */
async function summarise(run: Run, text: string, limit: number): Promise<string> {
  try {
    return await askModel(run, INSTRUCTIONS, clipBytes(text, limit));
  } catch (error) {
    const half = Math.min(limit, Buffer.byteLength(text)) / 2;
    const hasOverflowed = error instanceof ModelError && error.failure.kind === "overflow";
    if (!hasOverflowed || half < MIN_TRANSCRIPT) throw error;
    return summarise(run, text, half);
  }
}

/** `clip` counts characters, and outside English one character is several bytes. */
function clipBytes(text: string, limit: number): string {
  const bytes = Buffer.byteLength(text);
  return bytes <= limit ? text : clip(text, Math.floor((text.length * limit) / bytes));
}
