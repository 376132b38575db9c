// The API, route by route. http.ts has already checked who is asking.

import { once } from "node:events";
import { existsSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { type Agent, describe, locate, replaceFile, validate } from "../../../agent-loop-mini.ts";
import type { Conversations } from "./conversations.ts";
import { helpFor } from "./help.ts";
import { excerptOf } from "./sources.ts";

const MAX_JSON_BYTES = 1024 * 1024;
const MAX_UPLOAD_BYTES = 10 * 1024 * 1024;
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024; // several times all the events of a very long answer
const NOT_RUNNING = "That conversation is not running.";

const TEXT = { type: "string" };
const BODY = { prompt: TEXT, session: TEXT, text: TEXT, id: TEXT, allow: { type: "boolean" } };

type Body = { prompt: string; session: string; text: string; id: string; allow: boolean }; // each route takes a few
/** `name` is what follows a route that ends in a slash. What a route returns is sent as JSON. */
type Exchange = { request: IncomingMessage; response: ServerResponse; name: string };
type Routes = Record<string, (exchange: Exchange) => unknown>;

export function refuse(status: number, message: string): never {
  throw Object.assign(new Error(message), { status });
}

export function createRoutes(agent: Agent, conversations: Conversations): Routes {
  const isRunning = (session: string): boolean => conversations.running().includes(session);
  function existing(session: string): string {
    const exists = isRunning(session) || conversations.archive.sessions().includes(session);
    return exists ? session : refuse(404, "No such conversation.");
  }

  return {
    async "POST chat"({ request, response }) {
      const { prompt, session = crypto.randomUUID() } = await readJson(request, "prompt");
      if (!prompt.trim()) refuse(400, "The prompt is empty.");
      const listener = (event: object): void => sendEvent(response, event); // if the client leaves, the run goes on
      await conversations.chat(session, prompt, { listener });
    },
    async "POST steer"({ request }) {
      const { session, text } = await readJson(request, "session", "text");
      if (!text.trim()) refuse(400, "The text is empty.");
      if (!isRunning(session)) refuse(404, NOT_RUNNING);
      // A run that is just ending cannot take it, and then it becomes the next one.
      conversations.send(session, text).catch((error) => agent.log(describe(error)));
      return { steered: session };
    },
    async "POST cancel"({ request }) {
      const { session } = await readJson(request, "session");
      return conversations.cancel(session) ? { cancelled: session } : refuse(404, NOT_RUNNING);
    },
    async "POST approve"({ request }) {
      const { id, allow } = await readJson(request, "id", "allow");
      const wasOpen = conversations.approvals.settle(id, allow ? "allowed" : "denied");
      return wasOpen ? { allow } : refuse(404, "That question is no longer open.");
    },
    async "GET events"({ response }) {
      const stopWatching = conversations.watch((event) => sendEvent(response, event));
      sendEvent(response, { type: "connected" });
      await once(response, "close");
      stopWatching();
    },
    async "PUT files/"({ request, name }) {
      const bytes = await readBody(request, MAX_UPLOAD_BYTES);
      const path = locate(name, [agent.workspace]);
      if (existsSync(path)) refuse(409, `${name} exists already. Upload it under another name.`);
      replaceFile(path, bytes);
      return { path: name, bytes: bytes.length };
    },

    "GET info": () => ({ model: agent.model, workspace: agent.workspace }),
    "GET help": () => ({ text: helpFor(agent) }),
    "GET conversations": () => conversations.list(),
    "GET conversations/": ({ name }) => conversations.read(existing(name)),
    "GET source/": ({ name }) => excerptOf(name) ?? refuse(404, "No event has cited that section."),
    "GET requests/": ({ name }) => conversations.timeline.request(Number(name)) ?? refuse(404, "It is no longer kept."),
    "POST seen/"({ name }) {
      conversations.announce(existing(name), { type: "seen" });
      return { seen: name };
    },
    async "DELETE conversations/"({ name }) {
      if (isRunning(name)) refuse(409, "It is running. Cancel it first.");
      await conversations.delete(existing(name));
      return { deleted: name };
    },
  };
}

/** Server-Sent Events, as in §4, but this time we are the server. */
function sendEvent(response: ServerResponse, event: object): void {
  if (response.destroyed) return;
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  // What a client does not read piles up in our memory. One that is far behind is dropped, and can connect again.
  if (response.writableLength > MAX_BACKLOG_BYTES) response.destroy();
  else response.write(`data: ${JSON.stringify(event)}\n\n`);
}

async function readBody(request: IncomingMessage, limit: number): Promise<Buffer> {
  const reads: Buffer[] = [];
  let size = 0;
  // The socket stays open when we stop reading, or the client would never see why.
  for await (const read of request.iterator({ destroyOnReturn: false })) {
    size += read.length;
    if (size > limit) refuse(413, `The body is over the limit of ${limit / 1024 / 1024} MB.`);
    reads.push(read);
  }
  return Buffer.concat(reads);
}

async function readJson(request: IncomingMessage, ...required: (keyof Body)[]): Promise<Body> {
  const body = JSON.parse((await readBody(request, MAX_JSON_BYTES)).toString());
  validate(body, { type: "object", properties: BODY, required }, "body");
  return body;
}
