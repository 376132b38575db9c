// The dialects of chat completions. Dozens of servers call themselves compatible, and no two stream quite alike.
// Each frame is changed into the standard shape here, and then read by the file's own code.

import type { Args, Reply } from "../../../agent-loop-mini.ts";
import type { Layer } from "./attempt.ts";

// What a frame may hold, across all servers. Any of it may be missing or null.
type Part = { type?: string; text?: string; thinking?: Part[]; index?: number };
type Piece = { index?: number; id?: string; function?: { name?: string; arguments?: unknown } } & Args;
type Delta = { content?: string | Part[]; tool_calls?: Piece[]; reasoning_details?: Part[]; refusal?: string } & Args;
type Counts = Record<string, number | undefined> & { prompt_tokens_details?: { cached_tokens?: number } };
type Choice = { delta?: Delta; message?: Delta; finish_reason?: string; usage?: Counts };
type Payload = { choices?: Choice[]; usage?: Counts; x_groq?: { usage?: Counts } } & Args;
/** What is known of one call. `index` is the server's number for it, if it gave one. */
type Slot = { index?: number; id?: string; name?: string; signature?: unknown; json: string };

const CUT_ENDING = /^(length|model_length|max_tokens|max_output_tokens|model_context_window_exceeded)$/i;

export const readDialects: Layer = (inner, attempt) => {
  const slots: Slot[] = [];
  const details: Part[] = [];
  let reasoning = "";
  let reasoningField: string | undefined; // the name under which it came
  let cached: number | undefined;
  let hasRefused = false;
  let isOllama = attempt.findings.window !== undefined;

  function read(payload: Payload): string {
    const choice = payload.choices?.[0];
    const counts = payload.usage ?? payload.x_groq?.usage ?? choice?.usage;
    if (counts) payload.usage = readCounts(counts);
    if (payload.system_fingerprint === "fp_ollama") isOllama = true;
    if (!choice) return inner.read(payload);
    if (CUT_ENDING.test(choice.finish_reason ?? "")) choice.finish_reason = "length";
    choice.delta ??= choice.message ?? {};
    const { delta } = choice;
    const thought = readReasoning(delta);
    if (delta.refusal) hasRefused = true;
    delta.content = Array.isArray(delta.content) ? textIn(delta.content) : delta.content || delta.refusal;
    for (const piece of delta.tool_calls ?? []) standardise(piece, slots);
    if (thought || delta.content || delta.tool_calls?.length) attempt.onNews?.();
    return inner.read(payload);
  }

  function readCounts(counts: Counts): Counts | undefined {
    if (typeof counts.prompt_tokens !== "number") return undefined;
    cached = counts.prompt_tokens_details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? counts.cached_tokens;
    // Some servers leave reasoning out of the completion count, but never out of the total.
    const restOfTotal = (counts.total_tokens ?? 0) - counts.prompt_tokens;
    counts.completion_tokens = Math.max(counts.completion_tokens ?? 0, restOfTotal);
    return counts;
  }

  /** It has two names, and some servers send both. We answer under the one that held the words. */
  function readReasoning(delta: Delta): string {
    const field = delta.reasoning && !delta.reasoning_content ? "reasoning" : "reasoning_content";
    const words = delta[field];
    if (typeof words === "string" && (words || !reasoningField)) reasoningField = field;
    let thought = typeof words === "string" ? words : "";
    if (Array.isArray(delta.content)) thought ||= textIn(delta.content.flatMap((part) => part.thinking ?? []));
    for (const piece of delta.reasoning_details ?? []) addDetail(piece, details);
    if (thought) attempt.onThought?.(thought);
    reasoning += thought;
    return thought;
  }

  async function finish(): Promise<Reply> {
    const reply = await inner.finish();
    if (reply.finish && hasRefused && reply.calls.length > 0) reply.finish = "refusal";
    const ollama = isOllama && reply.finish ? await import("./ollama.ts") : undefined; // no other server needs it
    await ollama?.refuseIfTrimmed(inner, reply, attempt);
    if (reply.usage && cached) reply.usage.cached = cached;
    reply.reasoning ||= reasoning;
    const signatures = completeCalls(reply, slots);
    // Servers want reasoning back in the form in which it came. Beside a call, DeepSeek wants it even if empty.
    const fields: Args = {};
    if (reasoningField && (reasoning || reply.calls.length > 0)) fields[reasoningField] = reasoning;
    if (details.length > 0) fields.reasoning_details = details;
    if (Object.keys({ ...fields, ...signatures }).length > 0) reply.echo = { model: attempt.owner, fields, signatures };
    attempt.written = reply;
    return reply;
  }

  return { ...inner, read, finish };
};

// Mistral sends its content as a list of parts, and its reasoning as a list inside one of them.
const textIn = (parts: Part[]): string => parts.map((part) => part.text ?? "").join("");

/** OpenRouter sends reasoning a second time, in pieces that end with a signature, and wants it back joined. */
function addDetail(piece: Part, details: Part[]): void {
  const last = details.at(-1);
  const continuesLast = piece.type === "reasoning.text" && last?.type === piece.type && last.index === piece.index;
  const filledFields = Object.fromEntries(Object.entries(piece).filter(([, value]) => value));
  if (continuesLast) Object.assign(last, filledFields, { text: (last.text ?? "") + (piece.text ?? "") });
  else details.push(piece);
}

/** `index` should say which call a piece continues, but it may be missing, or always 0. So we number the calls. */
function standardise(piece: Piece, slots: Slot[]): void {
  const given = piece.index ?? undefined;
  const { name, arguments: args } = piece.function ?? {};
  let index = given === undefined ? slots.length - 1 : slots.findLastIndex((slot) => slot.index === given);
  // A name starts a new call if it comes with a different id, or with nothing else to go by.
  const knownId = slots[index]?.id;
  const isAnother = piece.id ? knownId && knownId !== piece.id : given === undefined;
  if (index < 0 || (name && isAnother)) index = slots.push({ index: given, json: "" }) - 1;
  const json = args && typeof args === "object" ? JSON.stringify(args) : String(args ?? "");
  const slot = slots[index];
  slot.id ||= piece.id;
  slot.name ||= name;
  slot.signature ??= piece.extra_content; // Gemini's
  slot.json += json;
  piece.index = index;
  piece.function = { name, arguments: json };
}

/** Gives each call what the file could not read. Returns the signatures, by id. */
function completeCalls({ calls, finish }: Reply, slots: Slot[]): Args {
  const signatures: Args = {};
  for (const [at, call] of calls.entries()) {
    const { name, json, signature } = slots[at];
    call.name ||= name || "unnamed";
    // No arguments is fine, unless the length limit cut them off.
    const isCutOff = finish === "length" && call === calls.at(-1);
    if (!call.args && !isCutOff && ["", "null"].includes(json.trim())) call.args = {};
    if (signature) signatures[call.id] = signature;
  }
  return signatures;
}
