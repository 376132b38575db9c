// A side question to the model, such as for a summary or a verdict.

import { callModel, type Message, type Run, WHOLE_ENDING } from "../../../agent-loop-mini.ts";

/** It has the run's keys and retries, but not its tools or history. Half an answer would mislead, so that throws. */
export async function askModel(run: Run, system: string, text: string): Promise<string> {
  const reply = await callModel(run, { system, messages: [{ role: "user", text }], tools: new Map(), isAside: true });
  if (reply.finish === "length") throw new Error("The model's answer to a side question was cut by the length limit.");
  const isWhole = WHOLE_ENDING.test(reply.finish ?? "");
  if (!isWhole) throw new Error(`The server ended its answer to a side question with "${reply.finish}".`);
  if (reply.fault) throw new Error(reply.fault);
  return reply.answer ?? reply.text;
}

/** Messages as plain text, because some servers refuse a history with calls in it when no tools are offered. */
export function transcript(messages: Message[]): string {
  return messages.flatMap(linesOf).join("\n");
}

function linesOf(message: Message): string[] {
  if (message.role === "user") return [`User: ${message.text}`];
  if (message.role === "tool") {
    return message.toolResults.map(({ ok, output }) => `${ok ? "Result" : "Failed"}: ${output}`);
  }
  const calls = message.calls.map(({ name, args }) => `Call: ${name} ${JSON.stringify(args)}`);
  return message.text ? [`Assistant: ${message.text}`, ...calls] : calls;
}
