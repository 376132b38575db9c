// How full is the window? We can count only bytes, and the window is in tokens. English has about four bytes to a
// token, but a table of numbers has little more than one, and a picture is not in the history at all. So we start from
// the server's count for the last request, and estimate only what has been added since.

import { join } from "node:path";
import type { Hooks, Message, Run } from "../../../agent-loop-mini.ts";
import { appendLine, readJsonLines } from "../../../agent-loop-mini.ts";
import { BYTES_PER_TOKEN, modelId } from "../../shared/model.ts";

const COMPACT_AT = 0.75; // of the window; the rest is for the reply, and for the error in our estimate
const MAX_BYTES_PER_TOKEN = 8; // any more, and the server has counted a request that it had already trimmed

/** A request's size by our measure, and by the server's. */
type Count = { model: string; bytes: number; tokens: number };
/** In bytes: the list of tools, and the whole of the latest request. */
type Gauge = { tools: number; sent: number; count?: Count };

const gauges = new WeakMap<Run, Gauge>();
const sizes = new WeakMap<Message, number>(); // a saved message never changes, so each is measured once

/** The next request, in tokens. `fixed` is the system prompt and the tools. Past `compactAt`, a summary is due. */
export function tokensOf(run: Run): { fixed: number; history: number; compactAt: number } {
  const fixedBytes = fixedSize(run);
  const historyBytes = sizeOf(run.messages);
  const fixed = fixedBytes / BYTES_PER_TOKEN;
  const all = estimate(fixedBytes + historyBytes, gaugeOf(run).count);
  const history = Math.max(all - fixed, historyBytes / MAX_BYTES_PER_TOKEN);
  return { fixed, history, compactAt: run.agent.contextTokens * COMPACT_AT };
}

/** In bytes. */
export function sizeOf(messages: Message[]): number {
  let total = 0;
  for (const message of messages) {
    let size = sizes.get(message);
    if (size === undefined) {
      size = Buffer.byteLength(JSON.stringify(message));
      sizes.set(message, size);
    }
    total += size;
  }
  return total;
}

const fixedSize = (run: Run): number => Buffer.byteLength(run.system) + gaugeOf(run).tools;
const requestSize = (run: Run): number => fixedSize(run) + sizeOf(run.messages);
/** Since the latest request. */
export const hasShrunk = (run: Run): boolean => requestSize(run) < gaugeOf(run).sent;

function estimate(bytes: number, count?: Count): number {
  if (!count) return bytes / BYTES_PER_TOKEN;
  const bytesPerToken = count.bytes / count.tokens;
  const added = bytes - count.bytes;
  if (added < 0) return bytes / bytesPerToken; // after a summary, or an /undo
  // What is new is taken to be like what came before, within what text can be.
  return count.tokens + added / Math.min(Math.max(bytesPerToken, 1), BYTES_PER_TOKEN);
}

function gaugeOf(run: Run): Gauge {
  let gauge = gauges.get(run);
  if (!gauge) {
    gauge = { tools: Buffer.byteLength(JSON.stringify([...run.tools])), sent: 0, count: savedCount(run) };
    gauges.set(run, gauge);
  }
  return gauge;
}

// The next prompt may come to another process, so each run leaves its last count on disk.
const countsFile = (run: Run): string => join(run.agent.home, "counts", `${run.session}.jsonl`);

function savedCount(run: Run): Count | undefined {
  const count = readJsonLines(countsFile(run)).at(-1) as Count | undefined;
  // Another model cuts text into other tokens.
  return count?.model === modelId(run.agent) && count.bytes > 0 && count.tokens > 0 ? count : undefined;
}

export const countHooks: Hooks = {
  onEvent(event, run) {
    if (event.type === "request") gaugeOf(run).sent = requestSize(run);
    if (event.type === "assistant" && event.usage) {
      const count = { model: modelId(run.agent), bytes: gaugeOf(run).sent, tokens: event.usage.input };
      if (count.bytes / count.tokens <= MAX_BYTES_PER_TOKEN) gaugeOf(run).count = count;
    }
    const last = event.type === "final" && gauges.get(run)?.count;
    if (last) appendLine(countsFile(run), JSON.stringify(last));
  },
};
