// What the MCP tests share: an agent with some servers, an entry for the stdio one, and a strict HTTP one.

import { join } from "node:path";
import { listen, PROJECT, stage } from "../helpers.ts";

export const TOKEN = "shop-token-0123456789";
export const text = (words) => ({ content: [{ type: "text", text: words }] });
export const outcomes = (observations) => observations.map(({ ok, output }) => `${ok}: ${output}`);

export const program = (habits = "", entry = {}) => ({
  command: process.execPath,
  args: [join(PROJECT, "test/fixtures/mcp-server.ts"), habits],
  ...entry,
});

/** `call` has the model call one tool, and gives "true: OUTPUT" or "false: ERROR". */
export async function withServers(mcpServers, options = {}) {
  const scene = await stage();
  scene.write("../home/mcp.json", JSON.stringify({ mcpServers }));
  const warnings = [];
  const agent = await scene.agent({ use: ["mcp"], log: (line) => warnings.push(line), ...options });
  const call = async (name, args = { text: "é" }) => outcomes(await scene.results([[name, args]], { agent }))[0];
  const names = [...agent.tools.keys()].filter((name) => name.includes("__"));
  return { scene, agent, warnings, call, names };
}

export function sendJson(response, status, message) {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", ...message }));
}

/** Adds to an SSE stream, and leaves it open. */
export function sendEvent(response, message) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`: keep-alive\n\nevent: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
}

/**
 * An HTTP server of one era. An old one keeps sessions. Each function in `shop.script` takes over one call or GET, and
 * other calls get their arguments back. `shop.seen` has every request, and `shop.calls()` those that were calls.
 */
export async function httpShop({ era = "old", form = "JSON", tools = [{ name: "echo" }], forgotten = [404, ""] } = {}) {
  const shop = { tools, script: [], seen: [], sessions: new Set() };
  shop.calls = () => shop.seen.filter(({ method }) => method === "tools/call");

  function refusal({ verb, method, params, headers }) {
    const session = headers["mcp-session-id"];
    if (headers.authorization !== `Bearer ${TOKEN}`) return [401, `Unknown token in ${headers.authorization}`];
    if (verb === "POST" && headers.accept !== "application/json, text/event-stream") return [406, "Not acceptable"];
    if (era === "new") {
      const version = params?._meta?.["io.modelcontextprotocol/protocolVersion"];
      const isRight = version === "2026-07-28" && headers["mcp-protocol-version"] === version;
      return isRight && headers["mcp-method"] === method ? undefined : [400, "Wrong version or headers"];
    }
    if (method === "initialize") return session ? [400, "Initialized already"] : undefined;
    if (!session) return [400, "No session"];
    if (!shop.sessions.has(session)) return forgotten;
    if (headers["mcp-protocol-version"] !== "2025-06-18") return [400, "Not the agreed version"];
  }

  shop.origin = await listen(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const message = { verb: request.method, headers: request.headers, ...JSON.parse(body || "{}") };
    if (request.url === "/moved") return response.writeHead(307, { location: shop.movedTo }).end();
    shop.seen.push(message);
    const { verb, id, method, params, headers } = message;
    const [status, why] = refusal(message) ?? [];
    if (status) return sendJson(response, status, { id: null, error: { code: -32000, message: why } });
    if (verb === "GET") return shop.script.shift()(response, shop.calls().at(-1));
    if (verb === "DELETE") shop.sessions.delete(headers["mcp-session-id"]);
    if (id === undefined || !method) return response.writeHead(202).end();
    if (method === "tools/call" && shop.script.length > 0) return shop.script.shift()(response, message);
    if (method === "initialize") {
      response.setHeader("mcp-session-id", crypto.randomUUID());
      shop.sessions.add(response.getHeader("mcp-session-id"));
    }
    const result = {
      initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} } },
      "server/discover": { supportedVersions: ["2026-07-28"], capabilities: { tools: {} } },
      "tools/list": { tools: shop.tools },
      "tools/call": text(JSON.stringify(params.arguments)),
    }[method];
    if (form === "JSON") return sendJson(response, 200, { id, result });
    sendEvent(response, { method: "notifications/message", params: { data: "Looking." } });
    sendEvent(response, { id, result });
  });
  shop.entry = { url: `${shop.origin}/mcp`, headers: { Authorization: `Bearer ${TOKEN}` } };
  return shop;
}
