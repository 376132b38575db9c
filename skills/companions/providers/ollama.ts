// Ollama's window is often 4,096 tokens. Sent more, it drops the oldest messages, the user's task among them, and
// answers as if nothing had happened. So we ask it for the true window, and refuse a reply to a prompt that it trimmed.

import type { Agent, Args, Exchange, Reply } from "../../../agent-loop-mini.ts";
import { asObject, deadline, ModelError, parseJson } from "../../../agent-loop-mini.ts";
import { BYTES_PER_TOKEN } from "../../shared/model.ts";
import { loginHeader } from "./address.ts";
import { type Attempt, findingsOf, messagesOf, type WireMessage } from "./attempt.ts";

type Part = { text?: string; image_url?: { url: string } };

const ABOUT = 0.05; // of the window
const HOW_TO_WIDEN = "To widen it, start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or use its app's settings.";
const NO_WINDOW = `Ollama does not tell this model's window, so it may trim a long prompt unnoticed. Set \
LLM_CONTEXT_TOKENS to the window.`;
const configuredWindows = new WeakMap<Agent, number>();
const bytesIn = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** Before the first request, so that even the system prompt is sized by it. Only a loaded model has a window. */
export async function learnWindowAhead(agent: Agent): Promise<void> {
  const signal = agent.terminal?.turn.signal ?? new AbortController().signal;
  if (await learnWindow(agent, signal)) return;
  await askOllama(agent, signal, { path: "chat", body: { messages: [] } }); // no messages means: load the model
  await learnWindow(agent, signal);
}

/** We ask after every reply, since Ollama may have been started again with another window. */
async function learnWindow(agent: Agent, signal: AbortSignal): Promise<number | undefined> {
  const findings = findingsOf(agent);
  const { models } = await askOllama(agent, signal, { path: "ps" });
  const names = [agent.model, `${agent.model}:latest`].map((name) => name.toLowerCase());
  for (const { name, context_length } of Array.isArray(models) ? models : []) {
    if (names.includes(String(name).toLowerCase()) && context_length > 0) findings.window = context_length;
  }
  if (!configuredWindows.has(agent)) {
    configuredWindows.set(agent, agent.contextTokens);
    agent.hooks.push({ beforeRun: () => useWindow(agent) }); // after /model, the last model's no longer holds
  }
  useWindow(agent);
  return findings.window;
}

function useWindow(agent: Agent): void {
  agent.contextTokens = Math.min(configuredWindows.get(agent) ?? Infinity, findingsOf(agent).window ?? Infinity);
}

export async function refuseIfTrimmed(sent: Exchange, { usage }: Reply, { run, findings }: Attempt): Promise<void> {
  const window = (await learnWindow(run.agent, run.signal)) ?? 0;
  if (window !== findings.toldWindow && window < Number(configuredWindows.get(run.agent))) {
    findings.toldWindow = window;
    const message = window ? `Ollama gives this model a window of ${window} tokens. ${HOW_TO_WIDEN}` : NO_WINDOW;
    // From here on, pages of files and summaries of the history are sized to this.
    run.emit({ type: "notice", message });
  }
  if (!window) return;
  const { tools } = sent.body;
  const messages = messagesOf(sent).map(toNative);
  const estimate = bytesIn([tools, messages.map(({ images, ...text }) => text)]) / BYTES_PER_TOKEN;
  const kept = usage?.input ?? estimate;
  if (estimate <= window && !mayBeTrimmed(messages, kept, window)) return;

  // In doubt, we put the same prompt to its own API, which can be told to refuse. One that fits is still in its cache.
  const body = { messages, tools, truncate: false, options: { num_predict: 1 } };
  const { error, prompt_eval_count } = await askOllama(run.agent, run.signal, { path: "chat", body });
  const isRefused = /context (length|size)/.test(String(error));
  const fits = typeof prompt_eval_count === "number" || (!isRefused && estimate <= window);
  if (fits && kept < window) return;
  const message = `The prompt did not fit Ollama's window of ${window} tokens, so its reply was not used.`;
  throw new ModelError({ kind: "overflow", message, advice: `Send less. ${HOW_TO_WIDEN}` });
}

/** Ollama counts only the tokens that it kept, so a low count proves nothing by itself. */
function mayBeTrimmed([, ...history]: Args[], kept: number, window: number): boolean {
  // First it drops whole messages, but only for want of room. No message has more tokens than bytes.
  const mayLackMessage = history.some((message) => kept + bytesIn(message) > window);
  // If that is not enough, it cuts the front off. From version 0.32, that leaves about half of the window.
  return mayLackMessage || Math.abs(kept / window - 0.5) < ABOUT;
}

/** Its own API wants arguments as objects, and the vision skill's pictures apart from the text. */
function toNative({ role, content, reasoning, tool_calls, tool_call_id }: WireMessage): Args {
  const parts: Part[] = Array.isArray(content) ? content : [{ text: content }];
  const text = parts.map((part) => part.text ?? "").join("");
  const images = parts.flatMap((part) => part.image_url?.url.split("base64,")[1] ?? []);
  const calls = tool_calls?.map(({ id, function: { name, arguments: json } }) => {
    return { id, function: { name, arguments: parseJson(json) } };
  });
  return { role, content: text, images, thinking: reasoning, tool_calls: calls, tool_call_id };
}

/** Its own API lies beside /v1. A failure is an empty answer: a proxy in front of it may pass on nothing else. */
async function askOllama(agent: Agent, outer: AbortSignal, { path, body }: { path: string; body?: Args }) {
  const { signal, timer } = deadline(agent.idleSeconds, outer);
  const { origin, pathname } = new URL(agent.baseUrl);
  const url = origin + pathname.replace(/(\/v1(\/.*)?|\/*)$/, `/api/${path}`);
  const key = agent.auth.next().secret;
  const headers = key ? { authorization: `Bearer ${key}` } : loginHeader(agent);
  const post = body && { method: "POST", body: JSON.stringify({ model: agent.model, stream: false, ...body }) };
  try {
    const response = await agent.fetch(url, { ...post, headers, signal });
    return asObject(await response.json());
  } catch {
    outer.throwIfAborted();
    return {};
  } finally {
    clearTimeout(timer);
  }
}
