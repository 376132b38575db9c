// What a compaction keeps. Old messages become a summary, but what the user is asking for now stays word for word, and
// so do the most recent messages.

import { resolve } from "node:path";
import type { Message, Run, Skill } from "../../../agent-loop-mini.ts";
import { sizeOf, tokensOf } from "./measure.ts";
import { recentMessages } from "./recent.ts";
import { summarise } from "./summarise.ts";

/** The window is nearly full, or the server has refused the request, or the user has typed /compact. */
type Reason = "full" | "overflow" | "asked";

// Shares of the room for messages.
const WORTHWHILE_SHARE = 0.1; // a summary of less would free next to nothing
const LARGE_SHARE = 0.25;
const HEADING = "[A summary of the conversation so far]";

/** Returns what it did, or nothing if there was nothing worth summarising. */
export async function compact(run: Run, reason: Reason): Promise<string | undefined> {
  if (run.messages.length === 0) return undefined;
  const { fixed, history, compactAt } = tokensOf(run);
  const bytesPerToken = sizeOf(run.messages) / history;
  let room = Math.max(compactAt - fixed, 0) * bytesPerToken;
  // An overflow means that the configured window was wrong. All we know is that this history does not fit.
  if (reason === "overflow") room = Math.min(room, sizeOf(run.messages));

  // A summary can get the task wrong, so the user's own words are kept. Between runs there is no task.
  const task = reason === "asked" ? [] : currentTask(run.messages);
  const newsIn = (messages: Message[]) => sizeOf(messages.filter((one) => !task.includes(one) && !isSummary(one)));
  const mustShrink = (before: Message[]) => reason === "overflow" && newsIn(before) < room * LARGE_SHARE;
  const recent = reason === "asked" ? [] : recentMessages(run, room, mustShrink);
  // A result that was cut to fit is a new message. So the whole one counts as older, and the summary sees all of it.
  const older = run.messages.filter((message) => !recent.includes(message));
  const hasNews = newsIn(older) > (reason === "full" ? room * WORTHWHILE_SHARE : 0);
  const isSummaryTooLong = reason === "overflow" && sizeOf(older.filter(isSummary)) > room * LARGE_SHARE;
  if (!hasNews && !isSummaryTooLong) return undefined;

  const gist = await summarise(run, older, compactAt * bytesPerToken);
  const skills = run.skills.filter((skill) => older.some((message) => usesSkill(message, skill, run)));
  const pointers = skills.map(({ name, location }) => `[The skill ${name} is in use. Its steps are in ${location}]`);
  const text = [HEADING, gist, ...pointers].join("\n");
  const summary = { role: "user", text, source: "agent", origin: { kind: "summary" }, timestamp: Date.now() } as const;
  const kept = [...task.filter((message) => !recent.includes(message)), ...recent];
  run.save({ role: "checkpoint", messages: [summary, ...kept] });
  const message = `Summarised ${older.length} older messages and kept ${kept.length}.`;
  // The older messages are replaced by a summary in what the model is sent. On disk, they are all still there.
  run.emit({ type: "compaction", message });
  return message;
}

const isSummary = (message: Message): boolean => message.role === "user" && message.origin?.kind === "summary";

/** The latest prompt, and the steering that followed it. */
function currentTask(messages: Message[]): Message[] {
  const promptAt = messages.findLastIndex((message) => message.role === "user" && !message.source);
  if (promptAt < 0) return [];
  return messages.slice(promptAt).filter((message) => message.role === "user" && message.source !== "agent");
}

/** The model read it. Or the user sent it as /name, or an earlier summary points to it: both give its folder. */
function usesSkill(message: Message, { folder, location }: Skill, { agent }: Run): boolean {
  if (message.role === "tool") return false;
  if (message.role === "assistant") {
    const reads = message.calls.filter(({ name }) => name === "read_file");
    return reads.some(({ args }) => resolve(agent.workspace, String(args?.path)) === location);
  }
  const [, ...afterFolder] = message.text.split(folder);
  return afterFolder.some((rest) => !/^[\w-]/.test(rest)); // or it is another folder, with a longer name
}
