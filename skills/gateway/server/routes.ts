// The API, route by route. http.ts has already checked who is asking.

import { once } from "node:events";
import { existsSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { type Agent, describe, locate, validate } from "../../../agent-loop-mini.ts";
import { writeWhole } from "../../companions/guards/safe-writes.ts";
import { type Conversations, demoPromptOf } from "./conversations.ts";

const MAX_JSON_BYTES = 1024 * 1024;
const MAX_UPLOAD_BYTES = 10 * 1024 * 1024;
const KEYLESS_MODELS = ["demo", "puppet"];
const NOT_RUNNING = "That conversation is not running.";

/** `name` is what follows a route that ends in a slash. What a route returns is sent as JSON. */
type Exchange = { request: IncomingMessage; response: ServerResponse; name: string };
type Routes = Record<string, (exchange: Exchange) => unknown>;
export type ChooseModel = (name: string) => void;

export function refuse(status: number, message: string): never {
  throw Object.assign(new Error(message), { status });
}

export function createRoutes(agent: Agent, conversations: Conversations, chooseModel?: ChooseModel): Routes {
  return {
    ...runRoutes(agent, conversations),
    ...readingRoutes(conversations),

    "GET info"() {
      const keyless = KEYLESS_MODELS.find((name) => agent.use?.includes(name));
      const choices = chooseModel && KEYLESS_MODELS;
      return { model: agent.model, workspace: agent.workspace, demoPrompt: demoPromptOf(agent), keyless, choices };
    },
    async "POST model"({ request, response }) {
      const { name } = await readJson<{ name: string }>(request, { name: "string" });
      if (!chooseModel) refuse(409, "The model was chosen when the server was started.");
      if (!KEYLESS_MODELS.includes(name)) refuse(400, `Choose ${KEYLESS_MODELS.join(" or ")}.`);
      response.on("finish", () => chooseModel(name));
      return { name };
    },
    async "PUT files/"({ request, name }) {
      const bytes = await readBody(request, MAX_UPLOAD_BYTES);
      const path = locate(name, [agent.workspace]);
      if (existsSync(path)) refuse(409, `${name} exists already. Upload it under another name.`);
      writeWhole(path, bytes);
      return { path: name, bytes: bytes.length };
    },
  };
}

function runRoutes(agent: Agent, conversations: Conversations): Routes {
  return {
    async "POST chat"({ request, response }) {
      type Body = { prompt: string; session?: string };
      const body = await readJson<Body>(request, { prompt: "string", session: "string" }, "session");
      if (!body.prompt.trim()) refuse(400, "The prompt is empty.");
      const session = body.session ?? crypto.randomUUID();
      // A script must not seem to answer the user's own question. If the client leaves, the run goes on.
      await conversations.chat(session, demoPromptOf(agent) ?? body.prompt, (event) => sendEvent(response, event));
    },
    async "POST steer"({ request }) {
      type Body = { session: string; text: string };
      const { session, text } = await readJson<Body>(request, { session: "string", text: "string" });
      if (!text.trim()) refuse(400, "The text is empty.");
      if (!conversations.running().includes(session)) refuse(404, NOT_RUNNING);
      // A run that is just ending cannot take it, and then it becomes the next one.
      conversations.send(session, text).catch((error) => agent.log(describe(error)));
      return { steered: session };
    },
    async "POST cancel"({ request }) {
      const { session } = await readJson<{ session: string }>(request, { session: "string" });
      return conversations.cancel(session) ? { cancelled: session } : refuse(404, NOT_RUNNING);
    },
    async "POST approve"({ request }) {
      const { id, allow } = await readJson<{ id: string; allow: boolean }>(request, { id: "string", allow: "boolean" });
      return conversations.answer(id, allow) ? { allow } : refuse(404, "That question is no longer open.");
    },
    async "GET events"({ response }) {
      const stopWatching = conversations.watch((event) => sendEvent(response, event));
      sendEvent(response, { type: "connected" });
      await once(response, "close");
      stopWatching();
    },
  };
}

function readingRoutes(conversations: Conversations): Routes {
  const existing = (name: string): string => (conversations.exists(name) ? name : refuse(404, "No such conversation."));
  return {
    "GET conversations": () => conversations.list(),
    "GET conversations/": ({ name }) => conversations.read(existing(name)),
    "GET source/": ({ name }) => conversations.source(name) ?? refuse(404, "No event has cited that section."),
    "GET requests/": ({ name }) =>
      conversations.request(Number(name)) ?? refuse(404, "That request is no longer kept."),
    async "DELETE conversations/"({ name }) {
      const isDeleted = await conversations.delete(existing(name));
      return isDeleted ? { deleted: name } : refuse(409, "It is running. Cancel it first.");
    },
  };
}

/** Server-Sent Events, as in §4, but this time we are the server. */
function sendEvent(response: ServerResponse, event: object): void {
  if (response.destroyed) return;
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: ${JSON.stringify(event)}\n\n`);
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

async function readJson<Body>(request: IncomingMessage, types: Record<string, string>, optional = ""): Promise<Body> {
  const body = JSON.parse((await readBody(request, MAX_JSON_BYTES)).toString());
  const properties = Object.fromEntries(Object.entries(types).map(([name, type]) => [name, { type }]));
  const required = Object.keys(types).filter((name) => name !== optional);
  validate(body, { type: "object", properties, required }, "body");
  return body;
}
