// A pretend model server, for the puppet and the demo. It opens no socket: it turns a request into the Response that
// fetch would have returned. What it refuses, and the bytes that it sends, are those of a real one.

import { setTimeout as sleep } from "node:timers/promises";

type WireCall = { id: string; function: { name: string; arguments: string } };
export type WireMessage = { role: string; content: string; tool_calls?: WireCall[]; tool_call_id?: string };
type WireTool = { function: { name: string } };
export type WireRequest = { model: string; messages: WireMessage[]; tools?: WireTool[]; stream?: boolean };
/** What the model says. A call's arguments are text, which need not be valid JSON. */
export type Reply = { text: string; calls: { id: string; name: string; json: string }[] };
/** How a reply can go wrong after "200 OK": halfway through, the connection closes or falls silent. */
type Mishap = "cut" | "stall";

const MESSAGE_FIELDS = ["role", "content", "tool_calls", "tool_call_id"];
const BYTES_PER_TOKEN = 4;
const PIECE_LENGTH = 9; // about two tokens
const MAX_PIECES = 200; // a long text goes in longer pieces
const FIRST_READ_BYTES = 300; // two frames, for --explain to show
const READ_BYTES = 150;
const STALL_MS = 3_600_000;

export function refuse(status: number, message: string, headers: Record<string, string> = {}): Response {
  return Response.json({ error: { message } }, { status, headers });
}

/** A server counts the whole request against the model's window: instructions, tools and every message. */
export function refuseIfOver(contextTokens: number, body: string): Response | undefined {
  const tokens = Math.ceil(Buffer.byteLength(body) / BYTES_PER_TOKEN);
  if (tokens <= contextTokens) return undefined;
  const message = `The model's window is ${contextTokens} tokens, and this request has ${tokens}.`;
  return Response.json({ error: { message, code: "context_length_exceeded" } }, { status: 400 });
}

/** Why a real server would refuse these messages, if it would. So breaking the agent has its real consequence. */
export function faultIn(messages: WireMessage[]): string | undefined {
  const unanswered = new Set<string>();
  for (const message of messages) {
    const { role, content, tool_calls = [], tool_call_id = "" } = message;
    const unknown = Object.keys(message).find((field) => !MESSAGE_FIELDS.includes(field));
    if (unknown) return `A message has the unknown field ${unknown}.`;
    if (role === "tool") {
      const wasAsked = unanswered.delete(tool_call_id);
      if (!wasAsked) return `The result for ${tool_call_id} follows no such call.`;
      continue;
    }
    if (unanswered.size > 0) break; // the results must come straight after their calls
    if (role === "assistant" && !content && tool_calls.length === 0) return "An assistant message is empty.";
    for (const call of tool_calls) unanswered.add(call.id);
  }
  const [first] = unanswered;
  return first && `Tool call ${first} has no result.`;
}

/** Sends the reply in frames, or whole if the request did not ask for a stream. */
export function respond(
  reply: Reply,
  request: WireRequest,
  trouble: { mishap?: Mishap; signal?: AbortSignal | null } = {},
): Response {
  const bytes = Buffer.from(request.stream ? asFrames(reply) : asWhole(reply));
  const sent = trouble.mishap ? bytes.subarray(0, bytes.length / 2) : bytes;
  const reads = cutUp(sent);
  const body = new ReadableStream({
    async pull(stream) {
      const read = reads.next();
      if (!read.done) return stream.enqueue(read.value);
      if (trouble.mishap === "stall") await sleep(STALL_MS, undefined, { signal: trouble.signal ?? undefined });
      stream.close();
    },
  });
  return new Response(body);
}

const finishReason = ({ calls }: Reply): string => (calls.length > 0 ? "tool_calls" : "stop");

function asWhole(reply: Reply): string {
  const calls = reply.calls.map(({ id, name, json }) => ({
    id,
    type: "function",
    function: { name, arguments: json },
  }));
  const message = { role: "assistant", content: reply.text, tool_calls: calls.length > 0 ? calls : undefined };
  return JSON.stringify({ choices: [{ message, finish_reason: finishReason(reply) }] });
}

/** A few characters to a frame, so that text and arguments arrive in fragments. */
function asFrames(reply: Reply): string {
  const deltas: object[] = piecesOf(reply.text).map((content) => ({ content }));
  for (const [index, { id, name, json }] of reply.calls.entries()) {
    deltas.push({ tool_calls: [{ index, id, function: { name } }] });
    for (const piece of piecesOf(json)) deltas.push({ tool_calls: [{ index, function: { arguments: piece } }] });
  }
  const choices = [...deltas.map((delta) => ({ delta })), { finish_reason: finishReason(reply) }];
  const frames = choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`);
  return `${frames.join("")}data: [DONE]\n\n`;
}

function piecesOf(text: string): string[] {
  const length = Math.max(PIECE_LENGTH, Math.ceil(text.length / MAX_PIECES));
  return text.match(new RegExp(`.{1,${length}}`, "gsu")) ?? [];
}

/** An unkind network: it cuts the bytes in mid-frame, and also inside every accented letter. */
function* cutUp(bytes: Buffer): Generator<Buffer> {
  const startsLongCharacter = (byte: number): boolean => byte >= 0xc0; // in UTF-8, the first of several bytes
  let start = 0;
  while (start < bytes.length) {
    const most = bytes.subarray(start, start + (start === 0 ? FIRST_READ_BYTES : READ_BYTES));
    const at = most.findIndex(startsLongCharacter);
    const read = at < 0 ? most : most.subarray(0, at + 1);
    start += read.length;
    yield read;
  }
}
