// MCP's messages are JSON-RPC. A request has an id, which its response repeats. A notification has none, and gets no
// response. A "transport" carries messages: stdio.ts to a program that we start, and http.ts to an address.
//
//   → {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2}}}
//   ← {"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"3"}]}}

import type { Args } from "../../../agent-loop-mini.ts";

export const MAX_MESSAGE = 32 * 1024 * 1024;
export const WAITS = {
  discoveryMs: 2000, // after this much silence, a server may be an old one
  exitMs: 1000, // a program gets this long to end, each time that it is asked
};
export const PROGRESS = "notifications/progress";
const UNKNOWN_METHOD = { code: -32601, message: "Method not found" };

type Fault = { code?: number; message?: string; data?: unknown };
export type Message = { id?: number | string | null; method?: string; params?: Args; result?: unknown; error?: Fault };
export type Sending = {
  signal: AbortSignal;
  headers?: Record<string, string>; // only HTTP has headers
  onProgress?(): void; // hears each report that the server is still at work on this request
};

export type Transport = {
  kind: "stdio" | "http";
  isGone: boolean; // the program has ended, or the server has forgotten us
  request(message: Message, sending: Sending): Promise<Message>;
  notify(message: Message, sending: Sending): Promise<void>;
  close(): Promise<void>;
};

/** The server answered, and said no. After any other error, we cannot know what it did. */
export class Refusal extends Error {
  code?: number;
  data: unknown;
  constructor({ code, message, data }: Fault) {
    super(message ?? "The server refused, and gave no reason.");
    this.code = code;
    this.data = data;
  }
}

export const encode = (message: Message): string => JSON.stringify({ jsonrpc: "2.0", ...message });

/** An old server may ask us things too. We offered no features, so only a ping gets a yes. */
export function responseTo({ id, method }: Message): Message {
  return method === "ping" ? { id, result: {} } : { id, error: UNKNOWN_METHOD };
}
