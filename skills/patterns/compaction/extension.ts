// Compaction: a conversation only grows, and the model's window does not. Near the limit, we ask the model to
// summarise the older messages, and go on from that summary.
//
//   before   task  a t  a t  a t  a t  a t          a = a reply with calls, t = their results
//   after    summary  task             a t
//
// The change is saved as a checkpoint, so the session file still holds every message. This file decides when, and
// compact.ts decides what to keep. To try a strategy of your own, copy this folder and change that one.

import type { Agent, Message, Run } from "../../../agent-loop-mini.ts";
import { asObject, callModel, describe } from "../../../agent-loop-mini.ts";
import { countHooks, measure } from "./measure.ts";

const THINKING = /^\s*<think>.*?(<\/think>\s*|$)/s; // some models think aloud before they answer

export default function (agent: Agent): void {
  const gaveUp = new WeakSet<Run>();

  async function beforeRequest(run: Run, overflowed: boolean): Promise<void> {
    const { history, room } = measure(run);
    // If the instructions alone fill our share of the window, a summary at every step would not help.
    const isFull = room > 0 && history > room && !gaveUp.has(run);
    if (!isFull && !overflowed) return;
    const { compact } = await import("./compact.ts"); // most runs never get this far

    // An overflow means that the configured window was wrong. All we know is that this history does not fit.
    if (overflowed) {
      await compact(run, Math.min(history, room), "overflow");
      return;
    }
    // Nobody has refused this request yet, so a summary that fails is no reason to fail the run.
    try {
      await compact(run, room, "full");
    } catch (error) {
      const isFromDisk = "syscall" in asObject(error);
      if (isFromDisk || run.signal.aborted) throw error;
      gaveUp.add(run);
      run.emit({ type: "warning", message: `Going on without a summary: ${describe(error)}` });
    }
  }
  agent.hooks.push({ beforeRequest }, countHooks);

  const { terminal } = agent;
  if (!terminal) return;
  agent.commands.set("compact", {
    description: "Summarise the conversation so far, to make room.",
    async execute() {
      const { compactNow } = await import("./command.ts");
      return compactNow(agent, terminal.session, terminal.turn.signal);
    },
  });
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

/** A side question, with the run's keys and retries but none of its tools, history or hooks. */
export async function askModel(run: Run, system: string, text: string): Promise<string> {
  const agent = { ...run.agent, tools: new Map() };
  const aside: Run = { ...run, agent, system, messages: [{ role: "user", text }], hooks: [] };
  const { reply } = await callModel(aside, { quiet: true });
  return reply.text.replace(THINKING, "");
}
