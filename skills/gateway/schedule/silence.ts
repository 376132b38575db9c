// A heartbeat mostly finds nothing, and says so with a word that is not delivered. If those runs stayed in the history,
// each would be paid for again in every later request. So they are left out of what is sent, and stay on disk.
//
//   on disk   user: Watch the build   a   job: Check it   a t   a: NO_REPLY   job: Check it   a t   a: It is red.
//   sent      user: Watch the build   a                                       job: Check it   a t   a: It is red.

import type { Message, ToolCall } from "../../../agent-loop-mini.ts";
import { answerIn } from "../../companions/providers/thinking.ts";

// HEARTBEAT_OK is OpenClaw's older word, which people's checklists still ask for. Models like to dress either one up.
export const SILENT_WORD = /[*`"']{0,3}\b(NO_REPLY|HEARTBEAT_OK)\b[*`"'.]{0,4}/g;

export function withoutSilentRuns(messages: Message[]): Message[] {
  const runs: Message[][] = [[]];
  for (const message of messages) {
    if (message.role === "user" && !message.source) runs.push([]);
    runs[runs.length - 1].push(message);
  }
  const current = runs.at(-1);
  return runs.filter((run) => run === current || !isSilentJob(run)).flat();
}

function isSilentJob([prompt, ...rest]: Message[]): boolean {
  if (prompt?.role !== "user" || prompt.origin?.kind !== "job") return false;
  const last = rest.at(-1);
  const hasEndedInAnswer = last?.role === "assistant" && last.calls.length === 0;
  return hasEndedInAnswer && !rest.some(isHeard) && !wroteFile(rest);
}

/** Whether words passed between the user and the model. A job's remarks beside its calls are not delivered. */
function isHeard(message: Message): boolean {
  if (message.role === "user") return message.source === "steer";
  const isAnswer = message.role === "assistant" && message.calls.length === 0;
  return isAnswer && answerIn(message.text).replace(SILENT_WORD, "").trim() !== "";
}

/** The model knows what it has written only from its history. */
function wroteFile(run: Message[]): boolean {
  const calls = run.flatMap((message) => (message.role === "assistant" ? message.calls : []));
  const results = run.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  return calls.filter(isWrite).some((call) => results.some(({ id, ok }) => ok && id === call.id));
}

function isWrite({ name, args }: ToolCall): boolean {
  if (name === "wiki") return args?.action === "write";
  if (name === "office_artifact") return args?.action === "create";
  return name === "write_file" || name === "edit_file";
}
