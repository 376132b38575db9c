// The door. Anyone who can reach the routes can run commands as you, and any web page that you visit can send requests
// to 127.0.0.1. So each request must name our own host, come from our own page if from any, and carry the token.

import { timingSafeEqual } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { type Agent, describe } from "../../../agent-loop-mini.ts";
import type { Conversations } from "./conversations.ts";
import { createRoutes, refuse } from "./routes.ts";

const ASSET_PATH = /^\/(?<name>\w+\.(?<extension>css|js))?$/; // "/" alone is the page
const API_PATH = /^\/api\/(?<route>\w+\/?)(?<name>.*)$/;
const CONTENT_TYPES: Record<string, string> = { html: "text/html", css: "text/css", js: "text/javascript" };
const SAFETY_HEADERS = {
  "content-security-policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};

export function createHttpServer(agent: Agent, conversations: Conversations, token: string): Server {
  const routes = createRoutes(agent, conversations);

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    checkOrigin(request);
    const [path] = (request.url ?? "").split("?");
    if (request.method === "GET" && ASSET_PATH.test(path)) return sendAsset(path, response);
    checkToken(request, token);
    const { route, name = "" } = API_PATH.exec(path)?.groups ?? {};
    const respond = routes[`${request.method} ${route}`] ?? refuse(404, "There is no such route.");
    const result = await respond({ request, response, name: decodeURIComponent(name) });
    if (result) response.setHeader("content-type", "application/json");
    response.end(result ? JSON.stringify(result) : undefined);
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

/** A stranger's site can point its own name at 127.0.0.1, but the browser still sends that name as the host. */
function checkOrigin({ headers, socket }: IncomingMessage): void {
  const { host = "", origin = `http://${host}` } = headers;
  const ours = [`127.0.0.1:${socket.localPort}`, `localhost:${socket.localPort}`];
  if (!ours.includes(host) || origin !== `http://${host}`) refuse(403, "Other hosts and origins are refused.");
}

function checkToken({ headers }: IncomingMessage, token: string): void {
  const given = Buffer.from(headers.authorization ?? "");
  const expected = Buffer.from(`Bearer ${token}`);
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    refuse(401, "The token is missing or wrong. Open the address that the server printed.");
  }
}

function sendAsset(path: string, response: ServerResponse): void {
  const { name = "index.html", extension = "html" } = ASSET_PATH.exec(path)?.groups ?? {};
  const file = new URL(`assets/${name}`, import.meta.url);
  if (!existsSync(file)) refuse(404, "There is no such file.");
  response.setHeader("content-type", `${CONTENT_TYPES[extension]}; charset=utf-8`);
  response.end(readFileSync(file));
}
