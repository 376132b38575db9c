// The protocol `anthropic`: the Messages API. A message is a list of typed blocks, and a reply streams block by block.
//
//   assistant   [{"type":"thinking","thinking":"…","signature":"…"}, {"type":"tool_use","id":"a1",…}]
//   user        [{"type":"tool_result","tool_use_id":"a1","content":"README.md"}]

import { type Args, asObject, type Exchange, parseJson, type Reply } from "../../../agent-loop-mini.ts";
import type { Attempt, Layer, WireMessage } from "./attempt.ts";
import { asFrame, failedResults, messagesOf, settingsOf, toolsOf } from "./attempt.ts";
import { plainCalls } from "./mends.ts";

type Block = { type: string; text?: string; thinking?: string; signature?: string; id?: string; name?: string } & Args;
type Delta = { text?: string; thinking?: string; signature?: string; partial_json?: string; stop_reason?: string };
type Counts = Record<string, number | null>;
type Event = { index?: number; content_block?: Block; delta?: Delta; usage?: Counts; message?: { usage?: Counts } };
type WholeReply = { content?: Block[]; stop_reason?: string }; // from a server that did not stream

const VERSION = "2023-06-01"; // the newer one refuses `temperature`, and other servers know only this
const MAX_OUTPUT_TOKENS = 32_000; // the API demands a limit, and thinking counts towards it
const VALID_ID = /^[\w-]{1,64}$/;
/** In the words of chat completions. Any other reason is passed on as it is. */
const FINISH_REASONS: Record<string, string> = { end_turn: "stop", stop_sequence: "stop", tool_use: "tool_calls" };

export const translate: Layer = (chat, attempt) => {
  const { authorization, ...headers } = chat.headers;
  headers["anthropic-version"] = VERSION;
  if (attempt.key) headers["x-api-key"] = attempt.key;
  const url = chat.url.replace(/chat\/completions$/, "messages");
  return { ...chat, url, headers, body: requestFrom(chat, attempt), ...readerFor(chat, attempt) };
};

function requestFrom(chat: Exchange, { question, run }: Attempt): Args {
  const [system, ...history] = messagesOf(chat);
  const failed = failedResults(history, question);
  // Another server may have given ids that Claude refuses, or the same id at every step.
  const ids = history.flatMap((message) => message.tool_call_id ?? []);
  if (!ids.every((id) => VALID_ID.test(id)) || new Set(ids).size < ids.length) plainCalls(history);
  const messages: { role: string; content: Block[] }[] = [];
  for (const [at, message] of history.entries()) {
    const { role, content, tool_call_id } = message;
    const result = { type: "tool_result", tool_use_id: tool_call_id, content, is_error: failed.has(message) };
    if (role === "assistant") messages.push({ role, content: replyBlocks(message) });
    else if (role !== "tool") messages.push({ role: "user", content: textBlocks(content) });
    else if (history[at - 1]?.role !== "tool") messages.push({ role: "user", content: [result] });
    else messages.at(-1)?.content.push(result); // the results of one reply belong in one message
  }
  // Unless asked to be eager, Claude holds each argument back until it is whole, and a long one looks like a stall.
  const tools = toolsOf(chat).map(({ name, description, parameters }) => {
    return { name, description, input_schema: parameters, eager_input_streaming: true };
  });
  return {
    max_tokens: Math.min(MAX_OUTPUT_TOKENS, Math.ceil(run.agent.contextTokens / 4)),
    system: system.content,
    messages: messages.filter(({ content }) => content.length > 0),
    cache_control: { type: "ephemeral" }, // Claude caches only when asked. This marks the whole request
    ...settingsOf(chat),
    tools: tools.length > 0 ? tools : undefined,
  };
}

/** Thinking must go back unaltered and in its place, so an echo holds all the `blocks`, with a gap for each call. */
function replyBlocks({ content, tool_calls = [], blocks }: WireMessage): Block[] {
  const calls = tool_calls.map(({ id, function: { name, arguments: json } }) => {
    return { type: "tool_use", id, name, input: JSON.parse(json) };
  });
  const echoed = blocks as Block[] | undefined;
  const gaps = echoed?.filter((block) => block.type === "tool_use");
  if (!echoed || gaps?.length !== calls.length) return [...textBlocks(content), ...calls];
  return echoed.map((block) => calls[gaps.indexOf(block)] ?? block);
}

/** A blank one is refused. */
const textBlocks = (text: string): Block[] => (text.trim() ? [{ type: "text", text }] : []);

/** Each event becomes a frame of chat completions. The blocks are kept as well, for the echo. */
function readerFor(chat: Exchange, attempt: Attempt): Pick<Exchange, "read" | "finish"> {
  const blocks = new Map<number, { block: Block; json: string }>();
  const counts: Record<string, number> = {};

  function startBlock(block: Block, index: number): string {
    blocks.set(index, { block: { ...block }, json: "" });
    const hasInput = Object.keys(asObject(block.input)).length > 0;
    const call = { index, id: block.id, function: { name: block.name, arguments: hasInput ? block.input : "" } };
    // Only a tool_use is ours to run. The server runs its own tools, such as web search, under other types.
    const tool_calls = block.type === "tool_use" ? [call] : [];
    return chat.read(asFrame({ content: block.text, reasoning: block.thinking, tool_calls }));
  }

  function addToBlock(delta: Delta, index: number): string {
    const open = blocks.get(index);
    if (open) open.json += delta.partial_json ?? "";
    for (const field of ["text", "thinking", "signature"] as const) {
      if (open && delta[field]) open.block[field] = (open.block[field] ?? "") + delta[field];
    }
    const tool_calls = open?.block.type === "tool_use" ? [{ index, function: { arguments: delta.partial_json } }] : [];
    return chat.read(asFrame({ content: delta.text, reasoning: delta.thinking, tool_calls }));
  }

  /** Counts are running totals, and a later event may give null or 0 for one. The input comes in three parts. */
  function readCounts(latest: Counts): void {
    for (const [name, count] of Object.entries(latest)) {
      if (typeof count === "number" && count > 0) counts[name] = count;
    }
    const cached_tokens = counts.cache_read_input_tokens ?? 0;
    const prompt_tokens = (counts.input_tokens ?? 0) + (counts.cache_creation_input_tokens ?? 0) + cached_tokens;
    chat.read({ usage: { prompt_tokens, cached_tokens, completion_tokens: counts.output_tokens } });
  }

  function read(event: Event & WholeReply & Args): string {
    const { type, index = 0, delta = {} } = event;
    const usage = event.usage ?? event.message?.usage;
    if (usage) readCounts(usage);
    const reason = delta.stop_reason ?? event.stop_reason;
    if (reason) chat.read(asFrame({}, FINISH_REASONS[reason] ?? reason));
    if (type === "content_block_start" && event.content_block) return startBlock(event.content_block, index);
    if (type === "content_block_delta") return addToBlock(delta, index);
    if (type === "message") return (event.content ?? []).map(startBlock).join("");
    return type === "message_stop" ? chat.read({ word: "[DONE]" }) : "";
  }

  async function finish(): Promise<Reply> {
    const kept = Array.from(blocks.values()).flatMap(asEchoed);
    const isPlain = kept.every(({ type }) => type === "text" || type === "tool_use");
    return { ...(await chat.finish()), echo: isPlain ? undefined : { model: attempt.owner, fields: { blocks: kept } } };
  }
  return { read, finish };
}

/** The server takes back no block that is blank, and no thinking that lacks its signature. */
function asEchoed({ block, json }: { block: Block; json: string }): Block[] {
  if (block.type === "thinking" && !block.signature) return [];
  if (block.type === "text") return textBlocks(block.text ?? "");
  if (block.type === "tool_use") return [{ type: "tool_use" }];
  return [json ? { ...block, input: asObject(parseJson(json)) } : block];
}
