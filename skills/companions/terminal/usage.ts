// /usage. The totals come from the session's trace, so they include what earlier processes spent.
//
//   This session: 48,200 tokens in (81% cached), 1,930 out.
//   The window: 12,400 of 128,000 tokens (10%).

import { join } from "node:path";
import { type Agent, type AgentEvent, readJsonLines, type Usage } from "../../../agent-loop-mini.ts";
import { BYTES_PER_TOKEN } from "../../shared/model.ts";
import { entriesOf, historyAfter } from "./turns.ts";

const count = (tokens: number): string => tokens.toLocaleString("en");
const percent = (part: number, whole: number): string => `${Math.round((100 * part) / whole)}%`;

export function describeUsage(agent: Agent, session: string): string {
  const events = readJsonLines(join(agent.home, "traces", `${session}.jsonl`)) as AgentEvent[];
  const usages = usagesIn(events);
  const total = (kind: keyof Usage): number => usages.reduce((sum, usage) => sum + (usage[kind] ?? 0), 0);
  const share = total("cached") ? `${percent(total("cached"), total("input"))} cached` : "none reported as cached";
  const { tokens, isEstimate } = windowUse(agent, session, events);
  const used = `${isEstimate ? "about " : ""}${count(tokens)} of ${count(agent.contextTokens)} tokens`;
  const spent = `This session: ${count(total("input"))} tokens in (${share}), ${count(total("output"))} out.`;
  return `${spent}\nThe window: ${used} (${percent(tokens, agent.contextTokens)}).`;
}

/** A run's final event has its total, with subagents and summaries. A run that crashed has only its replies. */
function usagesIn(events: AgentEvent[]): Usage[] {
  const byRun: Usage[][] = [];
  for (const event of events) {
    if (event.type === "user") byRun.push([]);
    if (event.type === "assistant" && event.usage) byRun.at(-1)?.push(event.usage);
    if (event.type === "final") byRun.splice(-1, 1, [event.usage]);
  }
  return byRun.flat();
}

/** The server's count for the last reply, unless it gave none or the history has been rewritten since. */
function windowUse(agent: Agent, session: string, events: AgentEvent[]): { tokens: number; isEstimate: boolean } {
  const entries = entriesOf(agent, session);
  const rewrittenAt = entries.findLast(({ role }) => role === "checkpoint")?.timestamp ?? 0;
  const reply = events.findLast((event) => event.type === "assistant");
  const counted = reply && reply.time >= rewrittenAt && reply.usage;
  if (counted) return { tokens: counted.input + counted.output, isEstimate: false };
  const bytes = Buffer.byteLength(JSON.stringify([agent.system, [...agent.tools], historyAfter(entries)]));
  return { tokens: Math.ceil(bytes / BYTES_PER_TOKEN), isEstimate: true };
}
