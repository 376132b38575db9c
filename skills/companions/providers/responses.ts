// LLM_PROTOCOL=responses: OpenAI's Responses API, which its newer models need in order to reason and call tools.
// The history is one flat list of items. The server could keep it for us; we ask it not to, and send all of it.
//
//   {"type":"reasoning","id":"rs_1","encrypted_content":"…"}
//   {"type":"function_call","call_id":"a1","name":"exec","arguments":"{\"command\":\"ls\"}"}
//   {"type":"function_call_output","call_id":"a1","output":"README.md"}

import type { Args, Draft, Protocol, Run, ToolCall, ToolResult } from "../../../agent-loop-mini.ts";
import { completeCalls } from "./chat.ts";
import { dropEchoes, echoOf, newEcho, type Reply } from "./echoes.ts";
import { withResultsInPlace } from "./roles.ts";

type Part = { text?: string; refusal?: string };
type Item = { type?: string; id?: string; call_id?: string; name?: string; arguments?: string } & Args;
type Outcome = {
  status?: string;
  output?: Item[];
  usage?: { input_tokens: number; output_tokens: number; input_tokens_details?: { cached_tokens?: number } };
  incomplete_details?: { reason?: string };
  error?: unknown;
};
type Event = { type?: string; object?: string; delta?: string; item?: Item; response?: Outcome } & Outcome;
/** The items that are whole, and whether any of the answer came in pieces before them. */
type Notes = { items: Item[]; hasStreamedText: boolean };

const ARRIVING = -1; // no finished call has this index
const BLAMES_A_SEAL = /encrypted.content|'reasoning'|\brs_\w/i;

export function responses(standard: Protocol): Protocol {
  const allNotes = new WeakMap<Draft, Notes>();
  return {
    request,
    read(event: Event, draft) {
      const notes = allNotes.get(draft) ?? { items: [], hasStreamedText: false };
      allNotes.set(draft, notes);
      readEvent(event, draft, notes);
    },
    finish(draft, run) {
      draft.calls.delete(ARRIVING);
      completeCalls(draft);
      const items = itemsToKeep(allNotes.get(draft)?.items ?? []);
      // `phase` tells a remark from the final answer, and the model does worse without it.
      const isPlain = !items.some((item) => item.type === "reasoning" || item.phase);
      return { ...standard.finish(draft, run), echo: isPlain ? undefined : newEcho({ items }, run) };
    },
    failure(refusal, run) {
      const failure = standard.failure(refusal, run);
      return failure.kind === "request" && BLAMES_A_SEAL.test(refusal.body) ? dropEchoes(failure, run) : failure;
    },
  };
}

// ─── The request ───

function request(run: Run, key?: string): ReturnType<Protocol["request"]> {
  const { agent } = run;
  const input = withResultsInPlace(run.messages).flatMap((message): Item[] => {
    if (message.role === "assistant") return replyItems(message, run);
    if (message.role === "tool") return message.toolResults.map(resultItem);
    return [{ role: "user", content: message.text.toWellFormed() }];
  });
  const body: Args = {
    model: agent.model,
    instructions: run.system.toWellFormed(),
    input,
    stream: true,
    store: false,
    include: ["reasoning.encrypted_content"],
    ...agent.extraBody,
  };
  const tools = Array.from(agent.tools, ([name, { description, parameters }]) => {
    return { type: "function", name, description, parameters, strict: false }; // or every argument becomes required
  });
  if (tools.length > 0) body.tools = tools;
  return { url: `${agent.baseUrl}/responses`, headers: key ? { authorization: `Bearer ${key}` } : {}, body };
}

/** Reasoning is refused without the very items that followed it. So an echo holds them all, with gaps for calls. */
function replyItems(reply: Reply, run: Run): Item[] {
  const calls = reply.calls.map(callItem);
  const said = reply.text ? [{ role: "assistant", content: reply.text.toWellFormed() }] : [];
  const echoed = echoOf(reply, run)?.items as Item[] | undefined;
  const gaps = echoed?.filter((item) => item.type === "function_call");
  if (!echoed || gaps?.length !== calls.length) return [...said, ...calls];
  const items = echoed.map((item) => ({ ...item, ...calls[gaps.indexOf(item)] }));
  // A message that was cut short may never have become an item.
  return echoed.some((item) => item.type === "message") ? items : [...said, ...items];
}

function callItem({ id, name, args }: ToolCall): Item {
  return { type: "function_call", call_id: id, name, arguments: JSON.stringify(args ?? {}) };
}

function resultItem({ id, output }: ToolResult): Item {
  return { type: "function_call_output", call_id: id, output: output.toWellFormed() };
}

// ─── The reply ───

/** Every item comes twice: in pieces, which we show, and then whole, which we keep. */
function readEvent(event: Event, draft: Draft, notes: Notes): void {
  const { delta = "" } = event;
  switch (event.type ?? event.object) {
    case "response.output_text.delta":
    case "response.refusal.delta":
      draft.text += delta;
      notes.hasStreamedText = true;
      break;
    case "response.reasoning_summary_text.delta":
    case "response.reasoning_text.delta":
      draft.reasoning += delta;
      break;
    case "response.function_call_arguments.delta": {
      // Kept only so that the file can see that the reply is growing.
      const json = (draft.calls.get(ARRIVING)?.json ?? "") + delta;
      draft.calls.set(ARRIVING, { id: "", name: "", json });
      break;
    }
    case "response.output_item.done":
      if (event.item) addItem(event.item, draft, notes);
      break;
    case "response.completed":
    case "response.incomplete":
    case "response": // from a server that did not stream
      readOutcome(event.response ?? event, draft, notes);
      break;
    case "response.failed":
    case "error":
      draft.error = JSON.stringify({ error: event.response?.error ?? event });
  }
}

function addItem(item: Item, draft: Draft, notes: Notes): void {
  notes.items.push(item);
  if (item.type === "function_call") {
    draft.calls.delete(ARRIVING);
    draft.calls.set(notes.items.length, { id: item.call_id ?? "", name: item.name ?? "", json: item.arguments ?? "" });
  }
  if (item.type === "message" && !notes.hasStreamedText) {
    for (const part of (item.content ?? []) as Part[]) draft.text += part.text ?? part.refusal ?? "";
  }
}

function readOutcome({ output, usage, status, incomplete_details }: Outcome, draft: Draft, notes: Notes): void {
  // The last event lists every item again, and some servers list one nowhere else.
  const isNew = (item: Item): boolean => !notes.items.some((known) => isSameItem(known, item));
  for (const item of output?.filter(isNew) ?? []) addItem(item, draft, notes);
  draft.done = true;
  draft.finish = draft.calls.size > 0 ? "tool_calls" : "stop";
  if (incomplete_details || status === "incomplete") {
    draft.finish = incomplete_details?.reason === "content_filter" ? "content_filter" : "length";
  }
  if (!usage) return;
  draft.usage = { input: usage.input_tokens, output: usage.output_tokens };
  const cached = usage.input_tokens_details?.cached_tokens;
  if (cached) draft.usage.cached = cached;
}

/** Not by `id`: some servers make up a new one each time that they mention an item. */
function isSameItem(a: Item, b: Item): boolean {
  return a.type === b.type && a.call_id === b.call_id;
}

/** Reasoning that nothing followed, as when a reply is cut, would be refused. */
function itemsToKeep(items: Item[]): Item[] {
  const end = items.findLastIndex((item) => item.type !== "reasoning") + 1;
  return items.slice(0, end).map((item) => (item.type === "function_call" ? { type: item.type, id: item.id } : item));
}
