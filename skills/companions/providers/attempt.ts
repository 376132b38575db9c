// What every layer knows of the attempt in hand, and the watch that is kept on any reply, whatever its protocol.

import type { Args, Exchange, Question, Reply, Run } from "../../../agent-loop-mini.ts";
import { deadline } from "../../../agent-loop-mini.ts";

/** Takes an exchange, and returns one that does a little more. */
export type Layer = (inner: Exchange, attempt: Attempt) => Exchange;
type Given = { question: Question; key: string; run: Run; protocol: string };
export type Attempt = Given & {
  patience: ReturnType<typeof deadline>; // a layer restarts its timer whenever real content arrives
  think(delta: string): void; // shows a piece of the model's reasoning
};

/** A message of a chat request, as the file's toWire makes it. An echo (echoes.ts) adds further fields. */
export type WireMessage = { role: string; content: string; tool_calls?: WireCall[]; tool_call_id?: string } & Args;
export type WireCall = { id: string; function: { name: string; arguments: string } } & Args;
type WireTool = { function: { name: string; description: string; parameters: Args } };
export const messagesOf = ({ body }: Exchange): WireMessage[] => body.messages as WireMessage[];
export const toolsOf = ({ body }: Exchange) => ((body.tools ?? []) as WireTool[]).map((tool) => tool.function);

/** A frame of chat completions, for a layer that translates another protocol's. */
export const asFrame = (delta: Args, finish_reason?: string): Args => ({ choices: [{ delta, finish_reason }] });

const PING_PATIENCE = 5; // the file takes any bytes as a sign of life, but a server may send pings for ever
const SHOWN_FRAMES = 3;
const BYTES_PER_TOKEN = 4;

export function newAttempt(given: Given): Attempt {
  const { question, run } = given;
  const patience = deadline(run.agent.idleSeconds * PING_PATIENCE, run.signal);
  patience.timer.unref(); // nothing clears it after a connection that broke
  const mask = run.agent.secrets.masker();
  function think(words: string): void {
    const delta = mask(words);
    if (delta && !question.isAside) run.emit({ type: "reasoning", delta });
  }
  return { ...given, patience, think };
}

export const watchReply: Layer = (inner, { run, patience }) => {
  const firstFrames: Args[] = [];
  return {
    ...inner,
    signal: patience.signal,
    read(payload) {
      if (firstFrames.length < SHOWN_FRAMES) firstFrames.push(payload);
      return inner.read(payload);
    },
    async finish() {
      clearTimeout(patience.timer);
      const reply = await inner.finish();
      const json = JSON.stringify(reply);
      const holdsKey = run.agent.secrets.mask(json) !== json; // then its frames hold pieces, which no mask would find
      // The reply came as frames like these. The file's parser found them, and its reader glued their pieces together.
      if (!holdsKey) run.emit({ type: "detail", label: "raw reply", data: firstFrames });
      addToUsage(reply, json.length, run);
      return reply;
    },
  };
};

/** The file adds up the input and the output. It has not heard of caches, or of servers that give no counts. */
function addToUsage({ usage }: Reply, replyLength: number, run: Run): void {
  if (usage?.cached) run.usage.cached = (run.usage.cached ?? 0) + usage.cached;
  if (usage) return;
  run.usage.input += Math.ceil(run.request.length / BYTES_PER_TOKEN);
  run.usage.output += Math.ceil(replyLength / BYTES_PER_TOKEN);
}

/** A chat request does not say which calls failed. Other protocols can, and tell them by their output. */
export function failedOutputs({ question }: Attempt): Set<string> {
  const results = question.messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  return new Set(results.filter((result) => !result.ok).map((result) => result.output));
}
