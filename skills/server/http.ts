// The routes. Anyone who can reach them can run commands as you, and any web page that you visit can send requests to
// 127.0.0.1. So each request must name our own host, come from our own page if from any, and carry the token.

import { timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { type Agent, describe, locate, validate, writeWhole } from "../../agent-loop-mini.ts";
import type { Conversations } from "./conversations.ts";

const MAX_JSON_BYTES = 1024 * 1024;
const MAX_UPLOAD_BYTES = 10 * 1024 * 1024;
const PAGE = new Map([
  ["/", ["index.html", "text/html"]],
  ["/page.js", ["page.js", "text/javascript"]],
  ["/page.css", ["page.css", "text/css"]],
]);
const SAFETY_HEADERS = {
  "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

type Exchange = { request: IncomingMessage; response: ServerResponse; name: string };
type Route = (exchange: Exchange) => object | undefined | Promise<object | undefined>;

function refuse(status: number, message: string): never {
  throw Object.assign(new Error(message), { status });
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

function routes(agent: Agent, conversations: Conversations): Record<string, Route> {
  const demoPrompt = agent.use.includes("demo") ? agent.defaultPrompt : undefined;
  const existing = (name: string): string => (conversations.exists(name) ? name : refuse(404, "No such conversation."));
  return {
    "GET info": () => ({ model: agent.model, workspace: agent.workspace, demoPrompt }),
    "GET source/": ({ name }) => conversations.source(name) ?? refuse(404, "No event has cited that section."),
    "GET conversations": () => conversations.list(),
    "GET conversations/": ({ name }) => conversations.read(existing(name)),
    "DELETE conversations/": async ({ name }) =>
      (await conversations.delete(existing(name))) ? { deleted: name } : refuse(409, "It is running. Cancel it first."),

    async "POST chat"({ request, response }) {
      type Body = { prompt: string; session?: string };
      const body = await readJson<Body>(request, { prompt: "string", session: "string" }, "session");
      if (!body.prompt.trim()) refuse(400, "The prompt is empty.");
      // A script must not seem to answer the user's own question. If the client leaves, the run goes on.
      await conversations.chat(body.session ?? crypto.randomUUID(), demoPrompt ?? body.prompt, (event) => {
        if (response.destroyed) return;
        if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
        response.write(`data: ${JSON.stringify(event)}\n\n`);
      });
      return undefined;
    },
    async "POST cancel"({ request }) {
      const { session } = await readJson<{ session: string }>(request, { session: "string" });
      return conversations.cancel(session) ? { cancelled: session } : refuse(404, "That conversation is not running.");
    },
    async "POST approve"({ request }) {
      const { id, allow } = await readJson<{ id: string; allow: boolean }>(request, { id: "string", allow: "boolean" });
      return conversations.answer(id, allow) ? { allow } : refuse(404, "That question is no longer open.");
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

export function createHttpServer(agent: Agent, conversations: Conversations, token: string): Server {
  const table = routes(agent, conversations);
  const expected = Buffer.from(`Bearer ${token}`);

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { host = "", origin = `http://${host}`, authorization = "" } = request.headers;
    // A stranger's site can point its own name at 127.0.0.1, but the browser still sends that name as the host.
    const ours = ["127.0.0.1", "localhost"].map((name) => `${name}:${request.socket.localPort}`);
    if (!ours.includes(host) || origin !== `http://${host}`) refuse(403, "Other hosts and origins are refused.");
    const [path] = (request.url ?? "").split("?");
    const [file, type] = (request.method === "GET" && PAGE.get(path)) || [];
    if (file) {
      response.setHeader("content-type", `${type}; charset=utf-8`);
      return void response.end(readFileSync(new URL(`assets/${file}`, import.meta.url)));
    }
    const given = Buffer.from(authorization);
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
      refuse(401, "The token is missing or wrong. Open the address that the server printed.");
    }
    const [, route, name = ""] = /^\/api\/(\w+\/?)(.*)$/.exec(path) ?? [];
    const respond = table[`${request.method} ${route}`] ?? refuse(404, "There is no such route.");
    const result = await respond({ request, response, name: decodeURIComponent(name) });
    if (result) response.setHeader("content-type", "application/json");
    response.end(result && JSON.stringify(result));
  }

  return createServer((request, response) => {
    for (const [name, value] of Object.entries(SAFETY_HEADERS)) response.setHeader(name, value);
    handle(request, response).catch((error) => {
      // An error from the system is our trouble. Any other is about what was asked.
      const status = error.status ?? (error.syscall ? 500 : 400);
      if (!response.headersSent) response.writeHead(status, { "content-type": "application/json" });
      request.resume();
      response.end(JSON.stringify({ error: describe(error) }));
    });
  });
}
