// The dialects of chat completions. Dozens of servers call themselves compatible, and no two stream quite alike.
// Each frame is brought into the standard shape here, and then read by the file's own code.

import type { Args, Draft, Protocol } from "../../../agent-loop-mini.ts";
import { modelId, randomId } from "../../../agent-loop-mini.ts";

// What a frame may hold, across all servers. Any of it may be missing or null.
type Part = { type?: string; text?: string; thinking?: Part[]; index?: number };
type Piece = { index?: number; id?: string; function?: { name?: string; arguments?: unknown } } & Args;
type Delta = { content?: string | Part[]; tool_calls?: Piece[]; reasoning_details?: Part[] } & Args;
type Counts = {
  prompt_tokens?: number;
  completion_tokens?: number;
  total_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number };
  prompt_cache_hit_tokens?: number; // DeepSeek
  cached_tokens?: number; // Moonshot
};
type Choice = { delta?: Delta; message?: Delta; finish_reason?: string; usage?: Counts; error?: unknown };
type Payload = { choices?: Choice[]; usage?: Counts; x_groq?: { usage?: Counts } };

/** What we know of a reply beyond its draft. */
type Notes = {
  reasoningField?: string; // the name under which reasoning came
  details: Part[];
  slots: { index?: number; signature?: unknown }[]; // one for each call, in the order of the draft's
};

const FAILED_ENDINGS = ["error", "insufficient_system_resource", "network_error"];
const CUT_ENDINGS = ["model_length", "max_tokens", "model_context_window_exceeded"]; // other words for "length"
const allNotes = new WeakMap<Draft, Notes>();

export function chat(standard: Protocol): Protocol {
  return {
    ...standard,
    read(payload: Payload, draft) {
      const notes = notesOn(draft);
      const choice = payload.choices?.[0] ?? {};
      const delta = choice.delta ?? choice.message ?? {};
      // A whole message in place of a delta comes from a server that did not stream.
      const isWhole = delta === choice.message;
      let finish_reason = choice.finish_reason || (isWhole ? "stop" : undefined);
      if (finish_reason && CUT_ENDINGS.includes(finish_reason)) finish_reason = "length";
      if (finish_reason && FAILED_ENDINGS.includes(finish_reason)) {
        draft.error = JSON.stringify({ error: choice.error ?? `The reply ended with the reason "${finish_reason}".` });
      }

      readReasoning(delta, draft, notes);
      const content = textOf(delta);
      if (content || finish_reason) standard.read({ choices: [{ delta: { content }, finish_reason }] }, draft);
      // One at a time, since the call that a piece belongs to depends on the pieces before it.
      for (const piece of delta.tool_calls ?? []) {
        standard.read({ choices: [{ delta: { tool_calls: [standardPiece(piece, draft, notes)] } }] }, draft);
      }
      readCounts(payload.usage ?? payload.x_groq?.usage ?? choice.usage, draft);
    },

    finish(draft, run) {
      completeCalls(draft);
      const { reasoningField, details, slots } = notesOn(draft);
      // Servers want reasoning back in the form in which it came. Beside a call, DeepSeek wants it even if empty.
      const fields: Args = {};
      if (reasoningField && (draft.reasoning || draft.calls.size > 0)) fields[reasoningField] = draft.reasoning;
      if (details.length > 0) fields.reasoning_details = details;
      const signatures: Args = {};
      for (const [at, call] of draft.calls) {
        if (slots[at]?.signature) signatures[call.id] = slots[at].signature;
      }
      const hasEcho = Object.keys({ ...fields, ...signatures }).length > 0;
      const echo = hasEcho ? { model: modelId(run.agent), fields, signatures } : undefined;
      return { ...standard.finish(draft, run), echo };
    },
  };
}

/** Fills in what a server may leave out of a call: an id of its own, a name, and {} for no arguments. */
export function completeCalls(draft: Draft): void {
  const calls = [...draft.calls.values()];
  const ids = new Set<string>();
  for (const call of calls) {
    if (!call.id || ids.has(call.id)) call.id = randomId();
    ids.add(call.id);
    call.name ||= "unnamed";
    // No arguments is fine, unless the length limit cut them off.
    const isCutOff = draft.finish === "length" && call === calls.at(-1);
    if (["", "null"].includes(call.json.trim()) && !isCutOff) call.json = "{}";
  }
}

function notesOn(draft: Draft): Notes {
  let notes = allNotes.get(draft);
  if (!notes) {
    notes = { details: [], slots: [] };
    allNotes.set(draft, notes);
  }
  return notes;
}

/** Mistral sends a list of parts, and a refusal comes in a field of its own. */
function textOf({ content, refusal }: Delta): unknown {
  if (Array.isArray(content)) return content.map((part) => part.text ?? "").join("");
  return content || refusal;
}

function readReasoning(delta: Delta, draft: Draft, notes: Notes): void {
  // It has two names, and some servers send both. We answer under the one that held the words.
  const field = delta.reasoning && !delta.reasoning_content ? "reasoning" : "reasoning_content";
  const words = delta[field];
  if (typeof words === "string") {
    if (words || !notes.reasoningField) notes.reasoningField = field;
    draft.reasoning += words;
  }
  if (Array.isArray(delta.content)) {
    const thoughts = delta.content.flatMap((part) => part.thinking ?? []);
    for (const thought of thoughts) draft.reasoning += thought.text ?? "";
  }
  for (const piece of delta.reasoning_details ?? []) addDetail(piece, notes.details);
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

function readCounts(counts: Counts | undefined, draft: Draft): void {
  if (typeof counts?.prompt_tokens !== "number") return;
  const input = counts.prompt_tokens;
  // Some servers leave reasoning out of the completion count, but never out of the total.
  const output = Math.max(counts.completion_tokens ?? 0, (counts.total_tokens ?? 0) - input);
  const cached = counts.prompt_tokens_details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? counts.cached_tokens;
  draft.usage = cached ? { input, output, cached } : { input, output };
}

/** `index` should say which call a piece continues, but it may be missing, or always 0. So we number the calls. */
function standardPiece(piece: Piece, draft: Draft, { slots }: Notes): Piece {
  const given = piece.index ?? undefined;
  const name = piece.function?.name;
  let index = given === undefined ? slots.length - 1 : slots.findLastIndex((slot) => slot.index === given);
  // A name starts a new call if it comes with a different id, or with nothing else to go by.
  const knownId = draft.calls.get(index)?.id;
  const isAnother = piece.id ? knownId && knownId !== piece.id : given === undefined;
  if (index < 0 || (name && isAnother)) {
    index = slots.length;
    slots.push({ index: given });
  }
  slots[index].signature ??= piece.extra_content; // Gemini's
  const args = piece.function?.arguments ?? "";
  const json = typeof args === "string" ? args : JSON.stringify(args);
  return { index, id: piece.id, function: { name, arguments: json } };
}
