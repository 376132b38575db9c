// The Streamable HTTP transport: each message is one POST. The response comes as JSON, or as an SSE stream in which
// other messages may go first. An old server may also give us a session id, which we repeat from then on.

import { setTimeout as sleep } from "node:timers/promises";
import { asObject, describe, parseJson } from "../../../agent-loop-mini.ts";
import { NEW_VERSION } from "./client.ts";
import { type Bookmark, bodyOf, isStream, messagesIn, pauseFor } from "./reply.ts";
import { encode, type Message, PROGRESS, Refusal, responseTo, type Sending, type Transport } from "./rpc.ts";

const POST_HEADERS = { accept: "application/json, text/event-stream", "content-type": "application/json" };
// Bun would keep a time limit of its own, and can be set to print each request with its headers.
const FETCH_OPTIONS = { redirect: "manual", timeout: false, verbose: false } as const;
const REDIRECTS_THAT_KEEP_A_POST = [307, 308];
const MAX_REDIRECTS = 5;
const GOODBYE_MS = 1000;
const TOKEN_ADVICE = "Check the token in its headers; OAuth is not supported.";
const ADDRESS_ADVICE = "Check its url; the HTTP+SSE transport of 2024 is not supported.";
const ADVICE: Record<number, string> = { 401: TOKEN_ADVICE, 404: ADDRESS_ADVICE, 405: ADDRESS_ADVICE };

export type Endpoint = { url: string; headers: Record<string, string> };
export class ForgottenSession extends Error {}

export class HttpTransport implements Transport {
  readonly kind = "http";
  isGone = false;
  private endpoint: Endpoint;
  private session = "";
  private version = ""; // the protocol's, as last sent in the session

  constructor(endpoint: Endpoint) {
    this.endpoint = endpoint;
  }

  async request(message: Message, sending: Sending): Promise<Message> {
    const response = await this.post(message, sending);
    if (message.method === "initialize") this.session = response.headers.get("mcp-session-id") ?? "";
    for await (const received of this.follow(response, sending)) {
      const isResponse = !received.method && (received.id === message.id || received.error);
      // Leaving the loop closes the stream, which a server need not do.
      if (isResponse) return received;
      if (received.method === PROGRESS && received.params?.progressToken === message.id) sending.onProgress?.();
      const isQuestion = received.method && received.id !== undefined;
      // Our own request is running by now, so a refusal of this answer must not pass for a refusal of that.
      if (isQuestion) await this.notify(responseTo(received), sending).catch(() => {});
    }
    throw new Error("The server's reply ended with no MCP response in it.");
  }

  /** The messages of a reply, through as many streams as an old server cuts it into. A new one resumes none. */
  private async *follow(response: Response, { signal, headers }: Sending): AsyncGenerator<Message> {
    const bookmark: Bookmark = {};
    yield* messagesIn(response, bookmark);
    while (bookmark.id && this.version !== NEW_VERSION) {
      await sleep(pauseFor(bookmark), undefined, { signal });
      const resuming = { ...headers, accept: "text/event-stream", "last-event-id": bookmark.id };
      const rest = await this.send("GET", { signal, headers: resuming });
      if (!rest.ok || !isStream(rest)) {
        await rest.body?.cancel();
        // The call has begun, so this is neither a Refusal nor a ForgottenSession, after which it could be repeated.
        throw new Error(`The server closed its reply, and would not resume it (HTTP ${rest.status}).`);
      }
      yield* messagesIn(rest, bookmark);
    }
  }

  async notify(message: Message, sending: Sending): Promise<void> {
    const response = await this.post(message, sending);
    await response.body?.cancel();
  }

  /** Ending the session is a courtesy, and the server need not allow it. */
  async close(): Promise<void> {
    const hasSession = this.session && !this.isGone;
    this.isGone = true;
    if (!hasSession) return;
    const sending = { signal: AbortSignal.timeout(GOODBYE_MS), headers: { "mcp-protocol-version": this.version } };
    const response = await this.send("DELETE", sending).catch(() => {});
    await response?.body?.cancel();
  }

  private async post(message: Message, { signal, headers }: Sending): Promise<Response> {
    this.version = headers?.["mcp-protocol-version"] ?? "";
    const response = await this.send("POST", { signal, headers: { ...POST_HEADERS, ...headers } }, encode(message));
    if (response.ok) return response;
    const { status } = response;
    const body = await bodyOf(response);
    const fault = asObject(asObject(parseJson(body)).error);
    const words = `HTTP ${status}: ${fault.message ?? body}`.trim();
    // The specification says 404, but many servers say 400.
    const isForgotten = status === 404 || (status === 400 && /session/i.test(words));
    if (this.session && isForgotten) {
      this.isGone = true;
      throw new ForgottenSession(words);
    }
    const advice = fault.code && status === 404 ? "" : (ADVICE[status] ?? "");
    throw new Refusal({ ...fault, message: `${words} ${advice}`.trim() });
  }

  /** Follows redirects by hand, since fetch would take the user's headers, and our message, to any other host. */
  private async send(method: string, sending: Sending, body?: string): Promise<Response> {
    const headers = new Headers(this.endpoint.headers);
    for (const [name, value] of Object.entries(sending.headers ?? {})) headers.set(name, value);
    if (this.session) headers.set("mcp-session-id", this.session);
    const options = { ...FETCH_OPTIONS, method, headers, body, signal: sending.signal };
    let url = new URL(this.endpoint.url);
    const { origin } = url; // all that an error may show, since a path or a query can hold a secret
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await fetch(url, options).catch((error) => {
        throw new Error(`No reply from ${origin}: ${describe(error).replaceAll(url.href, origin)}`);
      });
      const location = response.headers.get("location");
      if (!location || response.ok) return response;
      await response.body?.cancel();
      url = new URL(location, url);
      const mayFollow = url.origin === origin && REDIRECTS_THAT_KEEP_A_POST.includes(response.status);
      if (!mayFollow) throw new Error(`HTTP ${response.status}: a redirect to ${url.origin}, which is not followed.`);
    }
    throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
  }
}
