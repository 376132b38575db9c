// The protocol `responses`: OpenAI's Responses API, which its newer models need in order to reason and call tools.
// The history is one flat list of items. The server could keep it for us; we ask it not to, and send all of it.
//
//   {"type":"reasoning","id":"rs_1","encrypted_content":"…"}
//   {"type":"function_call","call_id":"a1","name":"exec","arguments":"{\"command\":\"ls\"}"}
//   {"type":"function_call_output","call_id":"a1","output":"README.md"}

import { type Args, asObject, type Exchange, type Reply } from "../../../agent-loop-mini.ts";
import { type Attempt, asFrame, type Layer, messagesOf, settingsOf, toolsOf, type WireMessage } from "./attempt.ts";

type Part = { text?: string; refusal?: string };
type Item = { type?: string; id?: string; call_id?: string; name?: string; arguments?: string } & Args;
type Counts = { input_tokens?: number; output_tokens?: number; input_tokens_details?: { cached_tokens?: number } };
type Outcome = { status?: string; output?: Item[]; usage?: Counts; incomplete_details?: { reason?: string } };
type Event = { type?: string; object?: string; delta?: string; item?: Item; response?: Outcome } & Outcome;

export const translate: Layer = (chat, attempt) => {
  const url = chat.url.replace(/chat\/completions$/, "responses");
  return { ...chat, url, body: requestFrom(chat), ...readerFor(chat, attempt) };
};

function requestFrom(chat: Exchange): Args {
  const [system, ...history] = messagesOf(chat);
  // A strict schema would make every optional argument a required one.
  const tools = toolsOf(chat).map((tool) => ({ type: "function", ...tool, strict: false }));
  return {
    instructions: system.content,
    input: history.flatMap(itemsOf),
    store: false,
    include: ["reasoning.encrypted_content"],
    ...settingsOf(chat),
    reasoning: { summary: "auto", ...asObject(chat.body.reasoning) }, // or the user sees nothing of it
    tools: tools.length > 0 ? tools : undefined,
  };
}

/** Reasoning is refused without the very items that followed it, so an echo holds all `items`, with gaps for calls. */
function itemsOf({ role, content, tool_calls = [], tool_call_id, items }: WireMessage): Item[] {
  if (role === "tool") return [{ type: "function_call_output", call_id: tool_call_id, output: content }];
  const said = content || role === "user" ? [{ role, content }] : [];
  const calls = tool_calls.map((call) => ({ type: "function_call", call_id: call.id, ...call.function }));
  const echoed = items as Item[] | undefined;
  const gaps = echoed?.filter((item) => item.type === "function_call");
  if (!echoed || gaps?.length !== calls.length) return [...said, ...calls];
  const filled = echoed.map((item) => ({ ...item, ...calls[gaps.indexOf(item)] }));
  // A message that was cut short may never have become an item.
  return echoed.some((item) => item.type === "message") ? filled : [...said, ...filled];
}

/** Each event becomes a frame of chat completions. Every item comes twice: in pieces, to show, and whole, to keep. */
function readerFor(chat: Exchange, attempt: Attempt): Pick<Exchange, "read" | "finish"> {
  const items: Item[] = [];
  let hasStreamedText = false;

  function read(event: Event): string {
    if (event.delta) attempt.onNews?.(); // also for the pieces of a call, which are not shown
    switch (event.type ?? event.object) {
      case "response.output_text.delta":
        hasStreamedText = true;
        return chat.read(asFrame({ content: event.delta }));
      case "response.refusal.delta":
        hasStreamedText = true;
        return chat.read(asFrame({ refusal: event.delta }));
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        return chat.read(asFrame({ reasoning: event.delta }));
      case "response.output_item.done":
        return addItem(event.item ?? {});
      case "response.completed":
        return readOutcome({ status: "completed", ...event.response });
      case "response.incomplete":
        return readOutcome({ ...event.response, status: "incomplete" });
      case "response": // from a server that did not stream
        return readOutcome(event);
    }
    return "";
  }

  function addItem(item: Item): string {
    items.push(item);
    const call = { index: items.length, id: item.call_id, function: { name: item.name, arguments: item.arguments } };
    if (item.type === "function_call") return chat.read(asFrame({ tool_calls: [call] }));
    const parts = (item.type === "message" && !hasStreamedText ? (item.content ?? []) : []) as Part[];
    return parts.map(({ text, refusal }) => chat.read(asFrame({ content: text, refusal }))).join("");
  }

  function readOutcome({ output = [], usage, status, incomplete_details }: Outcome): string {
    // The last event lists every item again, and some servers list one nowhere else. Their ids may differ each time.
    const isNew = (item: Item) => !items.some(({ type, call_id }) => type === item.type && call_id === item.call_id);
    const words = output.filter(isNew).map(addItem);
    const whole = items.some((item) => item.type === "function_call") ? "tool_calls" : "stop";
    const reason = incomplete_details?.reason ?? (status === "completed" ? whole : status);
    const { input_tokens, output_tokens, input_tokens_details } = usage ?? {};
    const counts = { prompt_tokens: input_tokens, completion_tokens: output_tokens, ...input_tokens_details };
    chat.read({ ...asFrame({}, reason), usage: counts });
    return words.join("");
  }

  async function finish(): Promise<Reply> {
    // Reasoning that nothing followed, as when a reply is cut, would be refused.
    const end = items.findLastIndex((item) => item.type !== "reasoning") + 1;
    const kept = items.slice(0, end).map(asEchoed);
    // `phase` tells a remark from the final answer, and the model does worse without it.
    const isPlain = !kept.some((item) => item.type === "reasoning" || item.phase);
    return { ...(await chat.finish()), echo: isPlain ? undefined : { model: attempt.owner, fields: { items: kept } } };
  }
  return { read, finish };
}

const asEchoed = (item: Item): Item => (item.type === "function_call" ? { type: item.type, id: item.id } : item);
