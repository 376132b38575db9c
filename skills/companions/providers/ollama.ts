// Ollama's window is often 4,096 tokens. Sent more, it drops the oldest messages, the user's task among them, and
// answers as if nothing had happened. So we ask it for the true window, and refuse a reply to a prompt that it trimmed.

import type { Agent, Args, Exchange, Reply } from "../../../agent-loop-mini.ts";
import { asObject, deadline, ModelError, parseJson } from "../../../agent-loop-mini.ts";
import { type Attempt, type Layer, messagesOf } from "./attempt.ts";
import { modelId } from "./echoes.ts";

const FINGERPRINT = "fp_ollama"; // in each frame that it sends
const BYTES_PER_TOKEN = 4;
const HOW_TO_WIDEN = "To widen it, start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or use its app's settings.";

/** `configured` is the window that the user gave, and `byModel` the true ones. */
type Windows = { configured: number; byModel: Map<string, number>; told: Set<number> };
const allWindows = new WeakMap<Agent, Windows>();

function windowsOf(agent: Agent): Windows {
  const windows = allWindows.get(agent) ?? { configured: agent.contextTokens, byModel: new Map(), told: new Set() };
  allWindows.set(agent, windows);
  return windows;
}

/** Before the first request, so that even the system prompt is sized by it. Only a loaded model has a window. */
export async function learnWindowAhead(agent: Agent): Promise<void> {
  const signal = agent.terminal?.turn.signal ?? new AbortController().signal;
  if (await learnWindow(agent, signal)) return;
  await askOllama(agent, { path: "chat", body: { messages: [] }, signal }); // no messages means: load it
  await learnWindow(agent, signal);
}

async function learnWindow(agent: Agent, signal: AbortSignal): Promise<number | undefined> {
  const { configured, byModel } = windowsOf(agent);
  if (!byModel.has(modelId(agent))) {
    const { models } = await askOllama(agent, { path: "ps", signal });
    const names = [agent.model, `${agent.model}:latest`].map((name) => name.toLowerCase());
    const loaded = (Array.isArray(models) ? models : []).find(({ name }) => names.includes(String(name).toLowerCase()));
    if (loaded?.context_length > 0) byModel.set(modelId(agent), loaded.context_length);
  }
  const window = byModel.get(modelId(agent));
  agent.contextTokens = Math.min(configured, window ?? Infinity);
  return window;
}

export const watchWindow: Layer = (inner, attempt) => {
  const { agent, signal } = attempt.run;
  let isOllama = allWindows.get(agent)?.byModel.has(modelId(agent));
  // After /model, the last model's window no longer holds.
  if (!isOllama) agent.contextTokens = allWindows.get(agent)?.configured ?? agent.contextTokens;
  return {
    ...inner,
    read(payload) {
      isOllama ||= payload.system_fingerprint === FINGERPRINT;
      return inner.read(payload);
    },
    async finish() {
      const reply = await inner.finish();
      const window = isOllama && (await learnWindow(agent, signal));
      if (!window) return reply;
      tellOnce(window, attempt);
      if (!(await wasTrimmed(inner, reply, { window, attempt }))) return reply;
      const message = `The prompt did not fit Ollama's window of ${window} tokens, so its reply was not used.`;
      throw new ModelError({ kind: "overflow", message, advice: `Send less. ${HOW_TO_WIDEN}` });
    },
  };
};

function tellOnce(window: number, { run }: Attempt): void {
  const { configured, told } = windowsOf(run.agent);
  if (window >= configured || told.has(window)) return;
  told.add(window);
  // From here on, pages of files and summaries of the history are sized to this.
  run.emit({ type: "notice", message: `Ollama gives this model a window of ${window} tokens. ${HOW_TO_WIDEN}` });
}

/** Ollama's count is of what it kept, so a low one proves nothing by itself. */
async function wasTrimmed(sent: Exchange, { usage }: Reply, { window, attempt }: { window: number; attempt: Attempt }) {
  const messages = messagesOf(sent);
  const { tools } = sent.body;
  const estimate = JSON.stringify([tools, messages]).length / BYTES_PER_TOKEN;
  const kept = usage?.input ?? estimate;
  // It drops a message only for want of room, and no message has more tokens than bytes.
  const sizes = messages.slice(1).map((message) => Buffer.byteLength(JSON.stringify(message)));
  if (estimate <= window && sizes.every((size) => kept + size <= window)) return false;

  // In doubt, we put the same prompt to its own API, which can be told to refuse. One that fits is still in its cache.
  const native = JSON.parse(JSON.stringify(messages), (name, value) =>
    name === "arguments" ? parseJson(value) : value,
  );
  const body = { messages: native, tools, truncate: false, options: { num_predict: 1 } };
  const { error, prompt_eval_count } = await askOllama(attempt.run.agent, {
    path: "chat",
    body,
    signal: attempt.run.signal,
  });
  if (/context (length|size)/.test(String(error))) return true;
  const refusedNothing = typeof prompt_eval_count === "number";
  return kept >= window || (!refusedNothing && estimate > window);
}

/** Its own API lies beside /v1. A failure is an empty answer: a proxy in front of it may pass on nothing else. */
async function askOllama(agent: Agent, { path, body, signal }: { path: string; body?: Args; signal: AbortSignal }) {
  const limit = deadline(agent.idleSeconds, signal);
  const url = agent.baseUrl.replace(/(\/v1\b.*|\/*)$/, `/api/${path}`);
  const headers: Record<string, string> = agent.keys[0] ? { authorization: `Bearer ${agent.keys[0]}` } : {};
  const post = body && { method: "POST", body: JSON.stringify({ model: agent.model, stream: false, ...body }) };
  try {
    const response = await agent.fetch(url, { ...post, headers, signal: limit.signal });
    return asObject(await response.json());
  } catch {
    return {};
  } finally {
    clearTimeout(limit.timer);
  }
}
