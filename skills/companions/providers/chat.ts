// The dialects of chat completions. Dozens of servers call themselves compatible, and no two stream quite alike.
// Each frame is brought into the standard shape here, and then read by the file's own code.

import { type Args, randomId, type Usage } from "../../../agent-loop-mini.ts";
import { type Layer, messagesOf } from "./attempt.ts";
import { addEchoes, newEcho } from "./echoes.ts";

// What a frame may hold, across all servers. Any of it may be missing or null.
type Part = { type?: string; text?: string; thinking?: Part[]; index?: number };
type Piece = { index?: number; id?: string; function?: { name?: string; arguments?: unknown } } & Args;
type Delta = { content?: string | Part[]; tool_calls?: Piece[]; reasoning_details?: Part[] } & Args;
type Counts = Record<string, number | undefined> & { prompt_tokens_details?: { cached_tokens?: number } };
type Choice = { delta?: Delta; message?: Delta; finish_reason?: string; usage?: Counts };
type Payload = { choices?: Choice[]; usage?: Counts; x_groq?: { usage?: Counts }; isDone?: boolean };
/** What is known of one call. `index` is the server's number for it, if it gave one. */
type Slot = { index?: number; id?: string; name?: string; signature?: unknown; json: string };

const CUT_ENDINGS = ["model_length", "max_tokens", "model_context_window_exceeded"]; // other words for "length"

export const readDialects: Layer = (inner, attempt) => {
  addEchoes(messagesOf(inner), attempt);
  const slots: Slot[] = [];
  const details: Part[] = [];
  let reasoning = "";
  let reasoningField: string | undefined; // the name under which it came
  let usage: Usage | undefined;
  let hasBegun = false;
  let isDone = false;

  function read(payload: Payload): string {
    const choice = payload.choices?.[0];
    const delta = choice?.delta ?? choice?.message ?? {};
    hasBegun ||= choice !== undefined;
    isDone ||= payload.isDone === true || delta === choice?.message; // a whole message needs no word that it has ended
    usage = usageFrom(payload.usage ?? payload.x_groq?.usage ?? choice?.usage) ?? usage;
    const thought = readReasoning(delta);
    const content = textOf(delta);
    const tool_calls = delta.tool_calls?.map((piece) => standardPiece(piece, slots));
    if (thought || content || tool_calls?.length) attempt.patience.timer.refresh();
    const finish_reason = CUT_ENDINGS.includes(choice?.finish_reason ?? "") ? "length" : choice?.finish_reason;
    return inner.read({ choices: [{ delta: { content, tool_calls }, finish_reason }], usage: payload.usage });
  }

  /** It has two names, and some servers send both. We answer under the one that held the words. */
  function readReasoning(delta: Delta): string {
    const field = delta.reasoning && !delta.reasoning_content ? "reasoning" : "reasoning_content";
    const words = delta[field];
    if (typeof words === "string" && (words || !reasoningField)) reasoningField = field;
    const parts = Array.isArray(delta.content) ? delta.content.flatMap((part) => part.thinking ?? []) : []; // Mistral's
    const thought = typeof words === "string" ? words : parts.map((part) => part.text).join("");
    for (const piece of delta.reasoning_details ?? []) addDetail(piece, details);
    if (thought) attempt.think(thought);
    reasoning += thought;
    return thought;
  }

  async function finish() {
    const reply = await inner.finish();
    if (isDone && hasBegun) reply.finish ??= "stop";
    const signatures: Args = {};
    for (const [at, call] of reply.calls.entries()) {
      const { id, name, json, signature } = slots[at];
      const isTaken = reply.calls.slice(0, at).some((earlier) => earlier.id === id);
      call.id = id && !isTaken ? id : randomId();
      call.name = name || "unnamed";
      // No arguments is fine, unless the length limit cut them off.
      const isCutOff = reply.finish === "length" && at === slots.length - 1;
      if (["", "null"].includes(json.trim()) && !isCutOff) call.args = {};
      if (signature) signatures[call.id] = signature;
    }
    // Servers want reasoning back in the form in which it came. Beside a call, DeepSeek wants it even if empty.
    const fields: Args = {};
    if (reasoningField && (reasoning || slots.length > 0)) fields[reasoningField] = reasoning;
    if (details.length > 0) fields.reasoning_details = details;
    const hasEcho = Object.keys({ ...fields, ...signatures }).length > 0;
    return {
      ...reply,
      reasoning,
      usage: usage ?? null,
      echo: hasEcho ? newEcho(attempt, fields, signatures) : undefined,
    };
  }

  return { ...inner, read, finish };
};

/** Mistral sends a list of parts, and a refusal comes in a field of its own. */
function textOf({ content, refusal }: Delta): unknown {
  if (Array.isArray(content)) return content.map((part) => part.text ?? "").join("");
  return content || refusal;
}

/** OpenRouter sends reasoning a second time, in pieces that end with a signature, and wants it back joined. */
function addDetail(piece: Part, details: Part[]): void {
  const last = details.at(-1);
  const continuesLast = piece.type === "reasoning.text" && last?.type === piece.type && last.index === piece.index;
  if (!continuesLast) {
    details.push(piece);
    return;
  }
  const text = (last.text ?? "") + (piece.text ?? "");
  const filledFields = Object.entries(piece).filter(([, value]) => value);
  Object.assign(last, Object.fromEntries(filledFields), { text });
}

function usageFrom(counts?: Counts): Usage | undefined {
  if (typeof counts?.prompt_tokens !== "number") return undefined;
  const input = counts.prompt_tokens;
  // Some servers leave reasoning out of the completion count, but never out of the total.
  const output = Math.max(counts.completion_tokens ?? 0, (counts.total_tokens ?? 0) - input);
  const cached = counts.prompt_tokens_details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? counts.cached_tokens;
  return cached ? { input, output, cached } : { input, output };
}

/** `index` should say which call a piece continues, but it may be missing, or always 0. So we number the calls. */
function standardPiece(piece: Piece, slots: Slot[]): Piece {
  const given = piece.index ?? undefined;
  const name = piece.function?.name;
  let index = given === undefined ? slots.length - 1 : slots.findLastIndex((slot) => slot.index === given);
  // A name starts a new call if it comes with a different id, or with nothing else to go by.
  const knownId = slots[index]?.id;
  const isAnother = piece.id ? knownId && knownId !== piece.id : given === undefined;
  if (index < 0 || (name && isAnother)) index = slots.push({ index: given, json: "" }) - 1;
  const slot = slots[index];
  slot.id ||= piece.id;
  slot.name ||= name;
  slot.signature ??= piece.extra_content; // Gemini's
  const args = piece.function?.arguments ?? "";
  const json = typeof args === "string" ? args : JSON.stringify(args);
  slot.json += json;
  return { index, id: piece.id, function: { name, arguments: json } };
}
