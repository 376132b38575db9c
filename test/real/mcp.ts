// Our MCP client against servers made with the official SDKs, on both transports and in both eras.

import { afterAll, beforeAll, expect, onTestFinished, setDefaultTimeout, test } from "bun:test";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SLOW } from "../helpers.ts";
import { withServers } from "../tools/mcp-helpers.ts";
import { install, run } from "./outside.ts";

setDefaultTimeout(3 * SLOW);

// Each server has the tools `greet` and `die`, and is told by its argument how to serve. On HTTP it prints its port.
const TYPESCRIPT_2 = `
import { createMcpHandler, fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio, StdioServerTransport } from "@modelcontextprotocol/server/stdio";
function make({ era }) {
  const server = new McpServer({ name: "shop", version: "1" });
  const name = { type: "string", "x-mcp-header": "Name" };
  const inputSchema = fromJsonSchema({ type: "object", properties: { name }, required: ["name"] });
  server.registerTool("greet", { inputSchema }, ({ name }) => ({ content: [{ type: "text", text: era + " " + name }] }));
  server.registerTool("die", {}, () => process.exit(3));
  return server;
}
const listen = (options) => {
  const { fetch } = createMcpHandler(make, options);
  console.log(Bun.serve({ hostname: "127.0.0.1", port: process.argv[3], fetch: (request) => fetch(request) }).port);
};
await {
  "stdio, old only": () => make({ era: "legacy" }).connect(new StdioServerTransport()),
  "stdio, new only": () => serveStdio(make, { legacy: "reject" }),
  "stdio, both eras": () => serveStdio(make),
  "HTTP, new only, in JSON": () => listen({ legacy: "reject", responseMode: "json" }),
  "HTTP, both eras, in SSE": () => listen({ responseMode: "sse" }),
}[process.argv[2]]();`;

const TYPESCRIPT_1 = `
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { WebStandardStreamableHTTPServerTransport as Http } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { z } from "zod";
function make() {
  const server = new McpServer({ name: "shop", version: "1" });
  const inputSchema = { name: z.string() };
  server.registerTool("greet", { inputSchema }, ({ name }) => ({ content: [{ type: "text", text: "legacy " + name }] }));
  server.registerTool("die", {}, () => process.exit(3));
  return server;
}
const sessions = new Map();
async function fetch(request) {
  const id = request.headers.get("mcp-session-id");
  if (id) return sessions.get(id)?.handleRequest(request) ?? new Response("Session not found", { status: 404 });
  const transport = new Http({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, transport),
    enableJsonResponse: process.argv[2].endsWith("JSON"),
  });
  await make().connect(transport);
  return transport.handleRequest(request);
}
if (process.argv[2].startsWith("stdio")) await make().connect(new StdioServerTransport());
else console.log(Bun.serve({ hostname: "127.0.0.1", port: process.argv[3], fetch }).port);`;

const PYTHON = `
import os, socket, sys, uvicorn
from mcp.server.mcpserver import Context, MCPServer
server = MCPServer("shop")
@server.tool()
def greet(name: str, context: Context) -> str:
    return ("modern " if context.protocol_version == "2026-07-28" else "legacy ") + name
@server.tool()
def die() -> str:
    os._exit(3)
if sys.argv[1].startswith("stdio"):
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), access_log=False)).run([listener])`;

const commands = {};
const cleanUps = [];
const later = (cleanUp) => cleanUps.push(cleanUp);

function script(folder, name, source) {
  writeFileSync(join(folder, name), source);
  return join(folder, name);
}

beforeAll(() => {
  const two = install("@modelcontextprotocol/server", "2.6.0", later);
  commands["TypeScript 2"] = [process.execPath, script(join(two, "../../.."), "shop.mjs", TYPESCRIPT_2)];
  const one = install("@modelcontextprotocol/sdk", "1.32.3", later);
  commands["TypeScript 1"] = [process.execPath, script(join(one, "../../.."), "shop.mjs", TYPESCRIPT_1)];
  const folder = mkdtempSync(join(tmpdir(), "outside-"));
  later(() => rmSync(folder, { recursive: true, force: true }));
  run(["python3", "-m", "venv", folder]);
  run([join(folder, "bin/pip"), "install", "--disable-pip-version-check", "mcp==2.4.1"]);
  commands.Python = [join(folder, "bin/python"), script(folder, "shop.py", PYTHON)];
});

afterAll(() => {
  for (const cleanUp of cleanUps) cleanUp();
});

/** Port 0 means any that is free. */
async function serve([command, ...args], port) {
  const child = spawn(command, [...args, String(port)], { stdio: ["ignore", "pipe", "ignore"] });
  onTestFinished(() => child.kill("SIGKILL"));
  const exited = once(child, "exit");
  const [printed] = await once(child.stdout, "data");
  return { port: Number.parseInt(printed, 10), exited };
}

test.each([
  ["TypeScript 1", "stdio", "legacy"],
  ["TypeScript 2", "stdio, old only", "legacy"],
  ["TypeScript 2", "stdio, new only", "modern"],
  ["TypeScript 2", "stdio, both eras", "modern"],
  ["Python", "stdio, both eras", "modern|legacy"], // it may be slow enough to start that it gets the handshake
])("the %s SDK on %s answers, and is started again after it dies", async (sdk, mode, era) => {
  const [command, ...args] = commands[sdk];
  const { call, warnings } = await withServers({ shop: { command, args: [...args, mode] } });
  const greeting = new RegExp(`^true: (${era}) Zoë$`);
  expect(warnings).toEqual([]);
  expect(await call("shop__greet", { name: "Zoë" })).toMatch(greeting);
  expect(await call("shop__die", {})).toStartWith("false: The server exited (3).");
  expect(await call("shop__greet", { name: "Zoë" })).toMatch(greeting);
});

test.each([
  ["TypeScript 1", "HTTP, in JSON", "legacy"],
  ["TypeScript 1", "HTTP, in SSE", "legacy"],
  ["TypeScript 2", "HTTP, new only, in JSON", "modern"],
  ["TypeScript 2", "HTTP, both eras, in SSE", "modern"],
  ["Python", "HTTP, both eras", "modern"],
])("the %s SDK on %s answers, and again once it is back from a crash", async (sdk, mode, era) => {
  const { port, exited } = await serve([...commands[sdk], mode], 0);
  const { call, warnings } = await withServers({ shop: { url: `http://127.0.0.1:${port}/mcp` } });
  expect(warnings).toEqual([]);
  expect(await call("shop__greet", { name: "Zoë" })).toBe(`true: ${era} Zoë`);
  expect(await call("shop__die", {})).toStartWith("false");
  await exited;
  await serve([...commands[sdk], mode], port);
  expect(await call("shop__greet", { name: "Ann" })).toBe(`true: ${era} Ann`);
});

test("the reference filesystem server writes, reads, and reports its own refusals", async () => {
  const server = join(install("@modelcontextprotocol/server-filesystem", "2026.8.31"), "dist/index.js");
  const { scene, call } = await withServers({
    files: { command: Bun.which("node") ?? process.execPath, args: [server, "."] },
  });
  expect(await call("files__write_file", { path: "note.txt", content: "héllo\n世界" })).toStartWith("true");
  expect(await call("files__read_text_file", { path: "note.txt" })).toBe("true: héllo\n世界");
  const path = scene.write("../outside.txt", "private");
  expect(await call("files__read_text_file", { path })).toMatch(/^false.*outside allowed directories/);
  expect(scene.read("note.txt")).toBe("héllo\n世界");
});
