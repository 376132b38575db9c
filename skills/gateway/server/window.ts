// What fills the model's window in one request. The figures are compaction's own, so that the page's bar reaches its
// mark when a summary is really due.

import { basename } from "node:path";
import type { Message, Run } from "../../../agent-loop-mini.ts";
import { sizeOf, tokensOf } from "../../patterns/compaction/measure.ts";
import { BYTES_PER_TOKEN } from "../../shared/model.ts";

/** All in tokens. What is `fresh` is the model's last reply, and all that followed. */
type Parts = { instructions: number; tools: number; summary: number; history: number; fresh: number };
/** `compactAt` is missing where no summary would be made. */
export type Window = Parts & { limit: number; compactAt?: number };

export function measureWindow(run: Run): Window {
  const { fixed, history: all, compactAt } = tokensOf(run);
  const { messages, agent } = run;
  const lastReply = messages.findLastIndex(({ role }) => role === "assistant");
  const isSummary = (message: Message): boolean => message.role === "user" && message.origin?.kind === "summary";
  const summary = sizeOf(messages.filter(isSummary));
  const fresh = sizeOf(messages.filter((message, at) => at >= lastReply && !isSummary(message)));

  // Compaction knows two totals. Each is shared out among its parts by their bytes.
  const systemBytes = Buffer.byteLength(run.system);
  const toolBytes = Buffer.byteLength(JSON.stringify([...run.tools]));
  const instructions = Math.round((fixed * systemBytes) / (systemBytes + toolBytes));
  const share = (bytes: number): number => Math.round((all * bytes) / sizeOf(messages));
  const canCompact = [...agent.extensions].some((folder) => basename(folder) === "compaction");
  return {
    instructions,
    tools: Math.round(fixed) - instructions,
    summary: share(summary),
    history: share(sizeOf(messages) - summary - fresh),
    fresh: share(fresh),
    limit: agent.contextTokens,
    compactAt: canCompact ? Math.round(compactAt) : undefined,
  };
}

/** A side question, as for a summary, has no tools and no history. All of it is new. */
export function measureAside({ request, agent }: Run): Window {
  const fresh = Math.round(Buffer.byteLength(request) / BYTES_PER_TOKEN);
  return { instructions: 0, tools: 0, summary: 0, history: 0, fresh, limit: agent.contextTokens };
}
