// /usage. The totals come from the session's trace, so they include what earlier processes spent.
//
//   This session: 48,200 tokens in (81% cached), 1,930 out.
//   The window: 12,400 of 128,000 tokens (10%).

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, type AgentEvent, type FinalEvent, isObject, parseJson } from "../../../agent-loop-mini.ts";
import { readTurns } from "./turns.ts";

type Usage = FinalEvent["usage"];

const BYTES_PER_TOKEN = 4;
const count = (tokens: number): string => tokens.toLocaleString("en");
const percent = (part: number, whole: number): string => `${Math.round((100 * part) / whole)}%`;

export function describeUsage(agent: Agent, session: string): string {
  const events = readTrace(join(agent.home, "traces", `${session}.jsonl`));
  const { input, output, cached } = totalOf(events);
  const share = cached ? `${percent(cached, input)} cached` : "none reported as cached";
  const { tokens, isEstimate } = windowUse(agent, session, events);
  const used = `${isEstimate ? "about " : ""}${count(tokens)} of ${count(agent.contextTokens)} tokens`;
  return [
    `This session: ${count(input)} tokens in (${share}), ${count(output)} out.`,
    `The window: ${used} (${percent(tokens, agent.contextTokens)}).`,
  ].join("\n");
}

function readTrace(path: string): AgentEvent[] {
  if (!existsSync(path)) return [];
  return readFileSync(path, "utf8").split("\n").map(parseJson).filter(isObject) as AgentEvent[];
}

/** A run's final event has its total, with subagents and summaries. A run that crashed has only its replies. */
function totalOf(events: AgentEvent[]): Usage {
  const settled: Usage[] = [];
  let replies: Usage[] = [];
  for (const event of events) {
    if (event.type === "assistant" && event.usage) replies.push(event.usage);
    if (event.type === "user") settled.push(...replies);
    if (event.type === "final") settled.push({ cached: sum(replies).cached, ...event.usage });
    if (event.type === "user" || event.type === "final") replies = [];
  }
  return sum([...settled, ...replies]);
}

function sum(usages: Usage[]): Usage {
  const total = { input: 0, output: 0, cached: 0 };
  for (const { input, output, cached = 0 } of usages) {
    total.input += input;
    total.output += output;
    total.cached += cached;
  }
  return total;
}

/** The server's count for the last reply, unless it gave none or the history has been rewritten since. */
function windowUse(agent: Agent, session: string, events: AgentEvent[]): { tokens: number; isEstimate: boolean } {
  const { messages, rewrittenAt } = readTurns(agent, session);
  const reply = events.findLast((event) => event.type === "assistant");
  if (reply?.type === "assistant" && reply.usage && reply.time >= rewrittenAt) {
    return { tokens: reply.usage.input + reply.usage.output, isEstimate: false };
  }
  const bytes = Buffer.byteLength(JSON.stringify([[...agent.tools], messages]));
  return { tokens: Math.ceil(bytes / BYTES_PER_TOKEN), isEstimate: true };
}
