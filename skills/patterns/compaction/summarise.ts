// Asking for a summary. What does not fit in one request is read in parts, each after the summary of those before it,
// so that no message is dropped unread.

import { type Message, ModelError, type Run } from "../../../agent-loop-mini.ts";
import { askModel, transcript } from "./aside.ts";

const MIN_PART = 1000; // characters
const INSTRUCTIONS = `Summarise this conversation for the assistant that will continue it. Keep the user's goals and \
rules, decisions, file names, exact values, what is done and what remains. Write only the summary, and keep it short.`;

/** `maxBytes` is how much one request should hold. */
export async function summarise(run: Run, messages: Message[], maxBytes: number): Promise<string> {
  let unread = transcript(messages);
  let limit = (maxBytes * unread.length) / Buffer.byteLength(unread); // outside English, a character is several bytes
  let summary = "";
  while (unread) {
    const soFar = summary && `Summary of what came before, all of which must be kept:\n${summary}\n\n`;
    const part = firstPart(unread, Math.max(limit - soFar.length, MIN_PART));
    try {
      summary = await askModel(run, INSTRUCTIONS, soFar + part);
    } catch (error) {
      const hasOverflowed = error instanceof ModelError && error.failure.kind === "overflow";
      if (!hasOverflowed || part.length <= MIN_PART) throw error;
      limit = soFar.length + part.length / 2; // the window is smaller than we thought
      continue;
    }
    if (!summary.trim()) throw new Error("The model returned an empty summary, so the history was left as it is.");
    unread = unread.slice(part.length);
  }
  return summary;
}

/** It ends with a line, or else with a word, unless that would leave it half empty. */
function firstPart(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const most = text.slice(0, limit);
  const end = [most.lastIndexOf("\n"), most.lastIndexOf(" ")].find((at) => at > limit / 2);
  return most.slice(0, end);
}
