// A scripted model that speaks all four protocols, each as strictly as its real server. A turn says what the model
// does, in no protocol's words:
//
//   { thought: "Hm.", seal: "s1", text: "Looking.", calls: [["read_file", { path: "a" }]], isCut: false }

import { expect } from "bun:test";
import { faultIn, frame, listen, refuses, setEnv, sse, stage } from "../helpers.ts";

export const PROTOCOLS = ["chat", "responses", "anthropic", "text"];
export const DONE = "data: [DONE]\n\n";
export const READ_NOTE = ["read_file", { path: "note" }];

export const data = (payload) => `data: ${JSON.stringify(payload)}\n\n`;
export const streams = (events) => sse(events.map((event) => `event: ${event.type}\n${data(event)}`).join(""));
export const complains = (message, status = 400) => refuses(status, { error: { message } });
export const callAsJson = (name, args) => JSON.stringify({ name, arguments: args });
export const tagged = (name, args) => `<tool_call>\n${callAsJson(name, args)}\n</tool_call>`;
/** The deltas of a run's events of one type, joined. */
export const joined = (events) => events.map((event) => event.delta).join("");

/** A chat reply that arrives one character at a time, so that every tag in it is cut at every place. */
export function trickles(text) {
  const frames = [...text].map((content) => frame({ content }));
  return sse(frames.join("") + frame({}, "stop"));
}

export const KEYS = {
  OPENAI_API_KEY: "sk-proj-openai-0123456789",
  ANTHROPIC_API_KEY: "sk-ant-api03-0123456789",
  DEEPSEEK_API_KEY: "sk-deepseek-0123456789",
  GEMINI_API_KEY: "AIza-gemini-0123456789",
  OPENROUTER_API_KEY: "sk-or-v1-0123456789",
};

// ─── Replies ───

let idCount = 0;
const newId = (prefix) => `${prefix}_${idCount++}`;
const halves = (text) => [text.slice(0, text.length / 2), text.slice(text.length / 2)];

function chatReply({ thought, seal, text, calls = [], isCut }) {
  const tool_calls = calls.map(([name, args], index) => {
    return { index, id: newId("call"), function: { name, arguments: JSON.stringify(args) } };
  });
  const reasoning_details = seal && [{ type: "reasoning.encrypted", data: seal }];
  const delta = { reasoning_content: thought, reasoning_details, content: text, tool_calls };
  const usage = { prompt_tokens: 100, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 60 } };
  return sse(frame(delta, isCut ? "length" : "stop") + data({ usage }) + DONE);
}

function textReply({ text, calls = [], ...rest }) {
  const written = calls.map(([name, args]) => tagged(name, args));
  return chatReply({ ...rest, text: [text, ...written].filter(Boolean).join("\n") });
}

export function responsesEvents({ thought, seal, text, calls = [], isCut }) {
  const events = [{ type: "response.created", response: { status: "in_progress", error: null } }];
  const output = [];
  function add(item, deltaType, words) {
    events.push({ type: "response.output_item.added", item: { type: item.type, id: item.id } });
    for (const delta of halves(words)) events.push({ type: `response.${deltaType}.delta`, delta });
    events.push({ type: "response.output_item.done", item });
    output.push(item);
  }
  if (thought) {
    const summary = [{ type: "summary_text", text: thought }];
    add({ type: "reasoning", id: newId("rs"), summary, encrypted_content: seal }, "reasoning_summary_text", thought);
  }
  if (text) {
    const content = [{ type: "output_text", text }];
    add({ type: "message", id: newId("msg"), role: "assistant", content }, "output_text", text);
  }
  for (const [name, args] of calls) {
    const item = { type: "function_call", id: newId("fc"), call_id: newId("call"), name };
    add({ ...item, arguments: JSON.stringify(args) }, "function_call_arguments", JSON.stringify(args));
  }
  const status = isCut ? "incomplete" : "completed";
  const incomplete_details = isCut ? { reason: "max_output_tokens" } : null;
  const usage = { input_tokens: 100, output_tokens: 7, input_tokens_details: { cached_tokens: 60 } };
  return [...events, { type: `response.${status}`, response: { status, output, usage, incomplete_details } }];
}

export function anthropicEvents({ thought, seal, text, calls = [], isCut }) {
  const usage = { input_tokens: 10, cache_creation_input_tokens: 30, cache_read_input_tokens: 60, output_tokens: 1 };
  const events = [{ type: "message_start", message: { usage } }, { type: "ping" }];
  let index = 0;
  function add(content_block, deltas) {
    events.push({ type: "content_block_start", index, content_block });
    for (const delta of deltas) events.push({ type: "content_block_delta", index, delta });
    events.push({ type: "content_block_stop", index });
    index++;
  }
  const deltasOf = (type, field, words) => halves(words).map((half) => ({ type, [field]: half }));
  if (thought) {
    const signature = { type: "signature_delta", signature: seal };
    add({ type: "thinking", thinking: "" }, [...deltasOf("thinking_delta", "thinking", thought), signature]);
  }
  if (text) add({ type: "text", text: "" }, deltasOf("text_delta", "text", text));
  for (const [name, args] of calls) {
    const block = { type: "tool_use", id: newId("toolu"), name, input: {} };
    add(block, deltasOf("input_json_delta", "partial_json", args ? JSON.stringify(args) : ""));
  }
  const usualReason = calls.length > 0 ? "tool_use" : "end_turn";
  const delta = { stop_reason: isCut ? "max_tokens" : usualReason };
  const lastCounts = { input_tokens: null, output_tokens: 7 };
  return [...events, { type: "message_delta", delta, usage: lastCounts }, { type: "message_stop" }];
}

// ─── Why a server would refuse a request, if it would ───

function textFault({ tools, messages }) {
  if (tools || messages.some((message) => message.tool_calls)) return "tools";
  const isInTurn = messages.slice(1).every(({ role }, at) => role === (at % 2 === 0 ? "user" : "assistant"));
  return isInTurn ? faultIn(messages) : "roles that do not alternate";
}

function responsesFault({ input }) {
  const owed = [];
  for (const [at, item] of input.entries()) {
    if (item.type === "function_call") owed.push(item.call_id);
    if (item.type === "function_call_output" && owed.shift() !== item.call_id) return "a result without its call";
    if (item.role === "user" && owed.length > 0) return "a call without a result";
    if (item.type === "reasoning" && !input[at + 1]?.id) return "reasoning without the item that followed it";
  }
  return owed.length > 0 ? "a call without a result" : undefined;
}

function anthropicFault({ messages }) {
  const usedIds = new Set();
  const owed = [];
  for (const block of messages.flatMap((message) => message.content)) {
    if (block.type === "text" && !block.text.trim()) return "a blank text block";
    if (block.type === "thinking" && !block.signature) return "thinking without a signature";
    if (block.type === "tool_result" && owed.shift() !== block.tool_use_id) return "a result without its call";
    if (block.type !== "tool_use") continue;
    if (!/^[\w-]{1,64}$/.test(block.id) || usedIds.has(block.id)) return "a bad id";
    usedIds.add(block.id);
    owed.push(block.id);
  }
  if (messages.at(-1).role !== "user") return "no last word from the user";
  return owed.length > 0 ? "a call without a result" : undefined;
}

const SERVERS = {
  chat: { reply: chatReply, fault: (body) => faultIn(body.messages) },
  responses: { reply: (turn) => streams(responsesEvents(turn)), fault: responsesFault },
  anthropic: { reply: (turn) => streams(anthropicEvents(turn)), fault: anthropicFault },
  text: { reply: textReply, fault: textFault },
};

export function protocolOf(path, body) {
  if (path.endsWith("/responses")) return "responses";
  if (path.endsWith("/messages")) return "anthropic";
  return body.tools ? "chat" : "text";
}

/**
 * Like `stage`. Each of `turns` is a turn, or a reply such as `refuses(…)`. A test may change `scene.protocol`. If that
 * is empty, the agent chooses, and is answered in the protocol that it chose.
 */
export async function stageOn(protocol, ...turns) {
  const plain = await stage();
  plain.write("note", "plums");
  const requests = [];
  const faults = [];
  const origin = await listen(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()));
    requests.push({ path: request.url, headers: request.headers, body });
    const server = SERVERS[scene.protocol || protocolOf(request.url, body)];
    const fault = server.fault(body);
    if (fault) faults.push(fault);
    const turn = turns.shift() ?? { text: "ok" };
    const reply = typeof turn === "function" ? turn : server.reply(turn);
    reply(response);
  });
  const baseUrl = `${origin}/v1`;

  async function checked(running) {
    const outcome = await running;
    expect(faults).toEqual([]);
    return outcome;
  }
  const scene = {
    ...plain,
    ...{ protocol, baseUrl, requests, turns },
    body: () => requests.at(-1).body,
    sent: () => JSON.stringify(scene.body()),
    protocols: () => requests.map(({ path, body }) => protocolOf(path, body)),
    agent: (options) => plain.agent({ baseUrl, protocol: scene.protocol, ...options }),
    run: (options) => checked(plain.run({ baseUrl, protocol: scene.protocol, ...options })),
    cli(args, env) {
      return checked(plain.cli(args, { env: { LLM_BASE_URL: baseUrl, LLM_PROTOCOL: scene.protocol, ...env } }));
    },
  };
  return scene;
}

/**
 * For agents that find their own server. An extension replaces `agent.fetch` before any request is made, and turns each
 * to the scripted model. `scene.meant()` lists the address, the model and the key of each, as it would have gone.
 */
export async function stageOffline(...turns) {
  setEnv(KEYS);
  const scene = await stageOn("", ...turns);
  scene.write(
    "../offline/extension.ts",
    `export default (agent) => {
      agent.fetch = async (url, init) => {
        if (url.includes(":11434/api/")) return Response.json({});
        const headers = { ...init.headers, "x-meant-for": url };
        return fetch(new URL(new URL(url).pathname, "${scene.baseUrl}"), { ...init, headers });
      };
    };`,
  );
  const { agent } = scene;
  scene.agent = (options) => agent({ baseUrl: undefined, keys: undefined, ...options, use: [`${scene.root}/offline`] });
  scene.meant = () =>
    scene.requests.map(({ headers, body }) => {
      return [headers["x-meant-for"], body.model, headers["x-api-key"] ?? headers.authorization?.split(" ")[1]];
    });
  return scene;
}

/** The `assistant` event for one reply, which gets no second try. */
export async function firstReply(protocol, turn) {
  const scene = await stageOn(protocol, turn);
  const { of } = await scene.run({ retries: 0 });
  return of("assistant")[0];
}
