// Some servers refuse a request that the rest accept, and say why. We keep no list of who wants what: we read the
// complaint, mend the request, send it again at once, and go on mending for as long as this agent lives.

import { type Args, asObject } from "../../../agent-loop-mini.ts";
import { type Layer, messagesOf, type WireMessage } from "./attempt.ts";

/** A mend changes the history while it is still a chat request, or the body as it will be sent. */
type Mend = { complaint: RegExp; history?(wire: WireMessage[]): WireMessage[]; body?(body: Args): void };

const MENDS: Mend[] = [
  { complaint: /roles must alternate|unexpected role|successive user/i, history: takeTurns },
  { complaint: /call.?id.{0,120}(length|too long)|tool_calls\[\d+\]\.id.{0,40}too long/i, history: numberCalls },
  { complaint: /duplicate.{0,30}call.?id/i, history: numberCalls },
  { complaint: /(messages|input)\W\d.{0,40}\.name.{0,40}match pattern/i, history: plainNames },
  {
    complaint: /reasoning_content.{0,60}(passed back|missing)|missing.{0,10}reasoning_content/i,
    history: addReasoning,
  },
  // Fields that we can do without.
  { complaint: /stream_options/, body: (body) => delete body.stream_options },
  { complaint: /cache_control/, body: (body) => delete body.cache_control },
  { complaint: /"param":\s*"include"/, body: (body) => delete body.include },
  { complaint: /eager_input_streaming/, body: dropEagerStreaming },
  { complaint: /reasoning.summar|"param":\s*"reasoning"|'reasoning'|support thinking/i, body: dropSummary },
];

export class Mends {
  private inUse = new Set<Mend>();

  ofHistory: Layer = (inner) => {
    for (const mend of this.inUse) inner.body.messages = mend.history?.(messagesOf(inner)) ?? messagesOf(inner);
    return inner;
  };

  ofRequest: Layer = (inner, { run, protocol }) => {
    const { body } = inner;
    // Claude caches only when asked, also behind OpenRouter.
    const isOpenRouter = new URL(inner.url).host === "openrouter.ai";
    if (isOpenRouter && protocol !== "responses" && /claude/.test(run.agent.model))
      body.cache_control ??= { type: "ephemeral" };
    if (!body.tools) {
      // A request for a summary has no tools, and servers refuse options about tools without any.
      delete body.tool_choice;
      delete body.parallel_tool_calls;
    }
    const applied = new Set(this.inUse);
    for (const mend of applied) mend.body?.(body);
    return {
      ...inner,
      failure: (refusal) => {
        const failure = inner.failure(refusal);
        // A chat template that objects is reported as a 500, so the server's failures are read too.
        if (failure.mended || !["request", "server"].includes(failure.kind)) return failure;
        const mend = MENDS.find(({ complaint }) => complaint.test(refusal.body));
        if (!mend) return failure;
        this.inUse.add(mend);
        return { ...failure, kind: "request", mended: !applied.has(mend) };
      },
    };
  };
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
    if (message.role === "user" && last?.role === "tool")
      turns.push({ role: "assistant", content: "I have the results." });
    if (message.role === "user" && last?.role === "user") last.content += `\n\n${message.content}`;
    else turns.push(message);
  }
  return turns;
}

/** Mistral takes only ids of nine letters and digits. Others refuse a long id, or one that an earlier step used. */
export function numberCalls(wire: WireMessage[]): WireMessage[] {
  const idOf = (at: number): string => `call${String(at).padStart(5, "0")}`;
  for (const [at, call] of wire.flatMap((message) => message.tool_calls ?? []).entries()) call.id = idOf(at);
  // Each call has exactly one result, and they come in the same order.
  for (const [at, result] of wire.filter(({ role }) => role === "tool").entries()) result.tool_call_id = idOf(at);
  return wire;
}

/** A model may invent a tool such as "files.read". The call fails, but its name stays in the history, to be refused. */
function plainNames(wire: WireMessage[]): WireMessage[] {
  const calls = wire.flatMap((message) => message.tool_calls ?? []);
  for (const call of calls) call.function.name = call.function.name.replace(/[^\w-]/g, "_");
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
