// How full is the window? We can count only bytes, and the window is in tokens. English has about four bytes to a
// token, but a table of numbers has little more than one, and a picture is not in the history at all. So we start from
// the server's count for the last request, and estimate only what has been added since.

import { join } from "node:path";
import type { Hooks, Message, Run } from "../../../agent-loop-mini.ts";
import { appendLine, readJsonLines } from "../../../agent-loop-mini.ts";
import { modelId } from "../../shared/model.ts";

const COMPACT_AT = 0.75; // of the window; the rest is for the reply, and for the error in our estimate
const BYTES_PER_TOKEN = 4;
const MAX_BYTES_PER_TOKEN = 8; // any more, and the server has counted a request that it had already trimmed

/** A request's size by our measure, and by the server's. */
type Count = { model: string; bytes: number; tokens: number };
/** All in bytes. `fixed` is the system prompt and the tools, and `latest` is the whole of the latest request. */
type Gauge = { fixed: number; latest: number; count?: Count };

const gauges = new WeakMap<Run, Gauge>();
const sizes = new WeakMap<Message, number>(); // a saved message never changes, so each is measured once

/** The size of the history, and the size at which it should be compacted. Both are in bytes. */
export function measure(run: Run): { history: number; room: number } {
  const gauge = gauges.get(run) ?? newGauge(run);
  gauges.set(run, gauge);
  const history = sizeOf(run.messages);
  gauge.latest = gauge.fixed + history;

  const fixedTokens = gauge.fixed / BYTES_PER_TOKEN;
  const historyTokens = Math.max(tokensIn(gauge) - fixedTokens, history / MAX_BYTES_PER_TOKEN, 1);
  const roomTokens = Math.max(run.agent.contextTokens * COMPACT_AT - fixedTokens, 0);
  return { history, room: (roomTokens * history) / historyTokens };
}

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

function tokensIn({ latest, count }: Gauge): number {
  if (!count) return latest / BYTES_PER_TOKEN;
  const bytesPerToken = count.bytes / count.tokens;
  const added = latest - count.bytes;
  if (added < 0) return latest / bytesPerToken; // after a summary, or an /undo
  // What is new is taken to be like what came before, within what text can be.
  return count.tokens + added / Math.min(Math.max(bytesPerToken, 1), BYTES_PER_TOKEN);
}

function newGauge(run: Run): Gauge {
  const fixed = Buffer.byteLength(run.system + JSON.stringify([...run.tools]));
  return { fixed, latest: fixed, count: savedCount(run) };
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
    if (event.type !== "assistant" && event.type !== "final") return;
    const gauge = gauges.get(run);
    if (!gauge) return;
    if (event.type === "assistant" && event.usage) {
      const count = { model: modelId(run.agent), bytes: gauge.latest, tokens: event.usage.input };
      if (count.bytes / count.tokens <= MAX_BYTES_PER_TOKEN) gauge.count = count;
    }
    if (event.type === "final" && gauge.count) appendLine(countsFile(run), JSON.stringify(gauge.count));
  },
};
