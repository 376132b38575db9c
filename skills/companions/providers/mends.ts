// Some servers refuse a request that the rest accept, and say why. We keep no list of who wants what: we read the
// complaint, mend the request, send it again at once, and go on mending that model's requests.

import { type Args, asObject, type Failure } from "../../../agent-loop-mini.ts";
import { type Attempt, type Layer, messagesOf, type WireMessage } from "./attempt.ts";

/** These change the history, while it is still a chat request. */
const HISTORY_MENDS = new Map<RegExp, (wire: WireMessage[]) => WireMessage[]>([
  [/roles must alternate|unexpected role|successive user/i, takeTurns],
  [/call.?id.{0,120}(length|too long)|tool_calls\[\d+\]\.id.{0,40}too long|duplicate.{0,30}call.?id/i, plainCalls],
  [/(messages|input)\W\d.{0,40}\.name.{0,40}match pattern/i, plainCalls],
  [/reasoning_content.{0,60}(passed back|missing)|missing.{0,10}reasoning_content/i, addReasoning],
]);
/** These drop a field that we can do without, from the body as it will be sent. */
const BODY_MENDS = new Map<RegExp, (body: Args) => void>([
  [/stream_options/, (body) => delete body.stream_options],
  [/cache_control/, (body) => delete body.cache_control],
  [/"param":\s*"include"/, (body) => delete body.include],
  [/eager_input_streaming/, dropEagerStreaming],
  [/reasoning.summar|"param":\s*"reasoning"|'reasoning'|support thinking/i, dropSummary],
]);
const BLAMES_A_SEAL = /different conversation|signature|thinking\W* blocks?|encrypted.content|'reasoning'|\brs_\w/i;

export const mendHistory: Layer = (inner, { heeded }) => {
  for (const [complaint, mend] of HISTORY_MENDS)
    if (heeded.has(complaint)) inner.body.messages = mend(messagesOf(inner));
  return inner;
};

export const mendBody: Layer = (inner, { protocol, heeded }) => {
  const { body, url } = inner;
  // Claude caches only when asked, also behind OpenRouter.
  const isClaudeOnOpenRouter = url.startsWith("https://openrouter.ai/") && String(body.model).includes("claude");
  if (isClaudeOnOpenRouter && protocol !== "responses") body.cache_control ??= { type: "ephemeral" };
  // A request for a summary has no tools, and servers refuse options about tools without any.
  if (!body.tools) for (const option of ["tool_choice", "parallel_tool_calls"]) delete body[option];
  for (const complaint of heeded) BODY_MENDS.get(complaint)?.(body);
  return inner;
};

export function heedComplaint(failure: Failure, body: string, { findings, heeded, echoes }: Attempt): Failure {
  if (failure.kind === "request" && echoes.length > 0 && BLAMES_A_SEAL.test(body)) {
    for (const echo of echoes) findings.staleEchoes.add(echo);
    return { ...failure, mended: true };
  }
  const made = [...HISTORY_MENDS.keys(), ...BODY_MENDS.keys()].filter((complaint) => complaint.test(body));
  if (made.length === 0) return failure;
  findings.complaints = new Set([...findings.complaints, ...made]); // a new set, as other attempts hold the old one
  return { ...failure, kind: "request", mended: made.some((complaint) => !heeded.has(complaint)) };
}

// A summary, steering, a cancel or the answer to a `wait` leaves the user speaking twice in a row, or straight after a
// result. A strict chat template then refuses the session for good.
//
//   stored   user  user  call  result          user
//   sent     user+user   call  result  filler  user
export function takeTurns(wire: WireMessage[]): WireMessage[] {
  const turns: WireMessage[] = [];
  for (const message of wire) {
    const last = turns.at(-1);
    const isUser = message.role === "user";
    if (isUser && last?.role === "tool") turns.push({ role: "assistant", content: "I have the results." });
    if (isUser && last?.role === "user") last.content += `\n\n${message.content}`;
    else turns.push(message);
  }
  return turns;
}

/** Mistral takes only ids of nine letters and digits. Others refuse a long or reused id, or a name such as "fs.read". */
export function plainCalls(wire: WireMessage[]): WireMessage[] {
  const idOf = (at: number): string => `call${String(at).padStart(5, "0")}`;
  for (const [at, call] of wire.flatMap((message) => message.tool_calls ?? []).entries()) {
    call.id = idOf(at);
    call.function.name = call.function.name.replace(/[^\w-]/g, "_");
  }
  // Each call has exactly one result, and they come in the same order.
  for (const [at, result] of wire.filter(({ role }) => role === "tool").entries()) result.tool_call_id = idOf(at);
  return wire;
}

/** DeepSeek and Kimi want reasoning beside every call, even one that another model made. An empty one will do. */
function addReasoning(wire: WireMessage[]): WireMessage[] {
  return wire.map((message) => (message.role === "assistant" ? { reasoning_content: "", ...message } : message));
}

function dropEagerStreaming({ tools = [] }: Args): void {
  for (const tool of tools as Args[]) delete tool.eager_input_streaming;
}

function dropSummary(body: Args): void {
  const { summary: _, ...rest } = asObject(body.reasoning);
  body.reasoning = Object.keys(rest).length > 0 ? rest : undefined;
}
