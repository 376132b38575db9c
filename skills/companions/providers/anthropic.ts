// LLM_PROTOCOL=anthropic: the Messages API. A message is a list of typed blocks, and a reply streams block by block.
//
//   assistant   [{"type":"thinking","thinking":"…","signature":"…"}, {"type":"tool_use","id":"a1","name":"exec",…}]
//   user        [{"type":"tool_result","tool_use_id":"a1","content":"README.md"}]

import type { Args, Draft, Protocol, Run, ToolCall, ToolResult } from "../../../agent-loop-mini.ts";
import { asObject, parseJson } from "../../../agent-loop-mini.ts";
import { completeCalls } from "./chat.ts";
import { dropEchoes, echoOf, newEcho, type Reply } from "./echoes.ts";
import { numberCalls, withResultsInPlace } from "./roles.ts";

type Block = { type: string; text?: string; thinking?: string; signature?: string; id?: string; name?: string } & Args;
type Delta = { text?: string; thinking?: string; signature?: string; partial_json?: string; stop_reason?: string };
type Counts = Record<string, number | null>;
type Event = {
  type?: string;
  index?: number;
  content_block?: Block;
  delta?: Delta;
  usage?: Counts;
  message?: { usage?: Counts };
  content?: Block[]; // this and stop_reason come from a server that did not stream
  stop_reason?: string;
};
/** A reply's blocks so far, each with the JSON of its input, and the latest of each count. */
type Notes = { blocks: Map<number, { block: Block; json: string }>; counts: Record<string, number> };

const VERSION = "2023-06-01"; // the newer one refuses `temperature`, and other servers know only this
const DEFAULT_BASE_URL = "https://api.openai.com/v1";
const OWN_BASE_URL = "https://api.anthropic.com/v1";
const MAX_OUTPUT_TOKENS = 32_000; // the API demands a limit, and thinking counts towards it
const VALID_ID = /^[\w-]{1,64}$/;
const BLAMES_A_SEAL = /bound to a different conversation|signature|thinking\W* blocks?/i;
/** In the words of chat completions, which are the ones that the file knows. */
const FINISH_REASONS: Record<string, string> = {
  end_turn: "stop",
  stop_sequence: "stop",
  tool_use: "tool_calls",
  max_tokens: "length",
  model_context_window_exceeded: "length",
  refusal: "content_filter",
};

export function anthropic(standard: Protocol): Protocol {
  const allNotes = new WeakMap<Draft, Notes>();
  return {
    request,
    read(event: Event, draft) {
      const notes = allNotes.get(draft) ?? { blocks: new Map(), counts: {} };
      allNotes.set(draft, notes);
      readEvent(event, draft, notes);
    },
    finish(draft, run) {
      completeCalls(draft);
      const blocks = blocksToKeep(allNotes.get(draft));
      const isPlain = blocks.every(({ type }) => type === "text" || type === "tool_use");
      return { ...standard.finish(draft, run), echo: isPlain ? undefined : newEcho({ blocks }, run) };
    },
    failure(refusal, run) {
      const failure = standard.failure(refusal, run);
      return refusal.status === 400 && BLAMES_A_SEAL.test(refusal.body) ? dropEchoes(failure, run) : failure;
    },
  };
}

// ─── The request ───

function request(run: Run, key?: string): ReturnType<Protocol["request"]> {
  const { agent } = run;
  const body: Args = {
    model: agent.model,
    max_tokens: Math.min(MAX_OUTPUT_TOKENS, Math.ceil(agent.contextTokens / 4)),
    system: run.system.toWellFormed(),
    messages: toMessages(run),
    stream: true,
    cache_control: { type: "ephemeral" }, // Claude caches only when asked. This marks the whole request
    ...agent.extraBody,
  };
  const tools = Array.from(agent.tools, ([name, tool]) => ({
    name,
    description: tool.description,
    input_schema: tool.parameters,
  }));
  if (tools.length > 0) body.tools = tools;
  const headers: Record<string, string> = { "anthropic-version": VERSION };
  if (key) headers["x-api-key"] = key;
  // OpenAI has no such endpoint, and must not be sent a key that is Anthropic's.
  const baseUrl = agent.baseUrl === DEFAULT_BASE_URL ? OWN_BASE_URL : agent.baseUrl;
  return { url: `${baseUrl}/messages`, headers, body };
}

function toMessages(run: Run): Args[] {
  // Another server may have given ids that Claude refuses, or the same id at every step.
  const ids = run.messages.flatMap((message) => (message.role === "assistant" ? message.calls : [])).map((it) => it.id);
  const areIdsValid = ids.every((id) => VALID_ID.test(id)) && new Set(ids).size === ids.length;
  const history = areIdsValid ? withResultsInPlace(run.messages) : numberCalls(run.messages);

  const messages = history.map((message) => {
    if (message.role === "assistant") return { role: "assistant", content: replyBlocks(message, run) };
    const content = message.role === "tool" ? message.toolResults.map(resultBlock) : textBlocks(message.text);
    return { role: "user", content }; // the server joins neighbours of one role
  });
  return messages.filter(({ content }) => content.length > 0);
}

/** Thinking must go back unaltered and in its place, so an echo holds the whole reply, with a gap for each call. */
function replyBlocks(reply: Reply, run: Run): Block[] {
  const calls = reply.calls.map(callBlock);
  const echoed = echoOf(reply, run)?.blocks as Block[] | undefined;
  const gaps = echoed?.filter((block) => block.type === "tool_use");
  if (!echoed || gaps?.length !== calls.length) return [...textBlocks(reply.text), ...calls];
  return echoed.map((block) => calls[gaps.indexOf(block)] ?? block);
}

/** A blank one is refused. */
function textBlocks(text: string): Block[] {
  return text.trim() ? [{ type: "text", text: text.toWellFormed() }] : [];
}

function callBlock({ id, name, args }: ToolCall): Block {
  return { type: "tool_use", id, name, input: args ?? {} };
}

function resultBlock({ id, ok, output }: ToolResult): Block {
  return { type: "tool_result", tool_use_id: id, content: output.toWellFormed(), is_error: !ok };
}

// ─── The reply ───

function readEvent(event: Event, draft: Draft, notes: Notes): void {
  const { type, index = 0, delta = {} } = event;
  if (type === "content_block_start" && event.content_block) startBlock(index, event.content_block, draft, notes);
  if (type === "content_block_delta") addToBlock(index, delta, draft, notes);
  if (type === "message") event.content?.forEach((block, at) => void startBlock(at, block, draft, notes));
  if (type === "message_stop") draft.done = true;

  const reason = delta.stop_reason ?? event.stop_reason;
  if (reason) draft.finish = FINISH_REASONS[reason] ?? reason;
  const counts = event.usage ?? event.message?.usage;
  if (counts) readCounts(counts, draft, notes);
}

function startBlock(index: number, block: Block, draft: Draft, notes: Notes): void {
  notes.blocks.set(index, { block, json: "" });
  draft.text += block.text ?? "";
  draft.reasoning += block.thinking ?? "";
  // Only a tool_use is ours to run. The server runs its own tools, such as web search, under other types.
  if (block.type !== "tool_use") return;
  const hasInput = Object.keys(asObject(block.input)).length > 0;
  const json = hasInput ? JSON.stringify(block.input) : "";
  draft.calls.set(index, { id: block.id ?? "", name: block.name ?? "", json });
}

function addToBlock(index: number, delta: Delta, draft: Draft, notes: Notes): void {
  draft.text += delta.text ?? "";
  draft.reasoning += delta.thinking ?? "";
  const open = notes.blocks.get(index);
  if (!open) return;
  for (const field of ["text", "thinking", "signature"] as const) {
    if (delta[field]) open.block[field] = (open.block[field] ?? "") + delta[field];
  }
  open.json += delta.partial_json ?? "";
  const call = draft.calls.get(index);
  if (call && open.json) call.json = open.json;
}

/** Counts are running totals, and a later event may give null or 0 for one it omits. The input comes in three parts. */
function readCounts(latest: Counts, draft: Draft, { counts }: Notes): void {
  for (const [name, count] of Object.entries(latest)) {
    if (typeof count === "number" && count > 0) counts[name] = count;
  }
  const cached = counts.cache_read_input_tokens ?? 0;
  const input = (counts.input_tokens ?? 0) + (counts.cache_creation_input_tokens ?? 0) + cached;
  const output = counts.output_tokens ?? 0;
  draft.usage = cached ? { input, output, cached } : { input, output };
}

/** The blocks that the server will take back: none that is blank, and no thinking that lacks its signature. */
function blocksToKeep(notes?: Notes): Block[] {
  const kept: Block[] = [];
  for (const { block, json } of notes?.blocks.values() ?? []) {
    if (block.type === "thinking" && !block.signature) continue;
    if (block.type === "text") kept.push(...textBlocks(block.text ?? ""));
    else if (block.type === "tool_use") kept.push({ type: "tool_use" });
    else kept.push(json ? { ...block, input: asObject(parseJson(json)) } : block);
  }
  return kept;
}
