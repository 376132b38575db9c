// The Model Context Protocol (MCP): tools that live in another program. A server lists its tools with the same three
// things that ours have (a name, a description, a JSON Schema), so each becomes an ordinary entry in `agent.tools`,
// and gets validation, approval and the time limit like any other.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Agent, describe, readText, type Tool, validate } from "../../agent-loop-mini.ts";
import { type Connection, connect, type ServerEntry } from "./client.ts";

const VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]; // alike in all that we use
const MAX_PAGES = 100;
const ENTRY_SCHEMA = {
  type: "object",
  properties: {
    command: { type: "string" },
    args: { type: "array", items: { type: "string" } },
    env: { type: "object" },
    cwd: { type: "string" },
    risky: { type: "boolean" },
  },
  required: ["command"],
};

type Entry = ServerEntry & { risky?: boolean; disabled?: boolean; url?: string };
type Listed = { name: string; description?: string; inputSchema?: Tool["parameters"] };
type Content = { type: string; text?: string; uri?: string; resource?: { text?: string; uri?: string } };
type CallResult = { content?: Content[]; structuredContent?: unknown; isError?: boolean };

function readConfig(path: string): [string, Entry][] {
  try {
    const config = JSON.parse(readText(path));
    validate(
      config,
      { type: "object", properties: { mcpServers: { type: "object" } }, required: ["mcpServers"] },
      "it",
    );
    return Object.entries(config.mcpServers);
  } catch (error) {
    const shape = '{"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}';
    throw new Error(`${path}: ${describe(error)} It should hold ${shape}.`);
  }
}

/** The handshake, then the list of tools, which may come in pages. */
async function listTools(server: Connection, signal: AbortSignal): Promise<Listed[]> {
  const hello = {
    protocolVersion: VERSIONS[0],
    capabilities: {},
    clientInfo: { name: "agent-loop-mini", version: "1" },
  };
  type Welcome = { protocolVersion: string; capabilities?: { tools?: object } };
  const { protocolVersion, capabilities } = await server.request<Welcome>("initialize", hello, signal);
  if (!VERSIONS.includes(protocolVersion)) throw new Error(`It speaks MCP ${protocolVersion}, and we do not.`);
  server.notify("notifications/initialized");
  const tools: Listed[] = [];
  let cursor: string | undefined;
  for (let page = 0; capabilities?.tools && (page === 0 || cursor != null); page++) {
    if (page === MAX_PAGES) throw new Error(`Its list of tools goes on for over ${MAX_PAGES} pages.`);
    const reply = await server.request<{ tools: Listed[]; nextCursor?: string }>("tools/list", { cursor }, signal);
    tools.push(...reply.tools);
    cursor = reply.nextCursor;
  }
  return tools;
}

function toTool(server: Connection, { name, description = name, inputSchema }: Listed, risky: boolean): Tool {
  return {
    description,
    parameters: { properties: {}, ...inputSchema, type: "object" },
    risky,
    async execute(args, { signal }) {
      const result = await server.request<CallResult>("tools/call", { name, arguments: args }, signal);
      const parts = (result.content ?? []).map(({ type, text, uri, resource }) => {
        return text ?? resource?.text ?? uri ?? `[${type} content, which is not shown]`;
      });
      const output = parts.join("\n") || JSON.stringify(result.structuredContent) || "";
      if (result.isError) throw new Error(output || "The tool reported an error.");
      return output;
    },
  };
}

async function startServer(agent: Agent, label: string, entry: Entry): Promise<[string, Tool][]> {
  const limit = new AbortController();
  const tooSlow = new Error(`No answer in ${agent.toolSeconds} s (AGENT_TOOL_SECONDS).`);
  const timer = setTimeout(() => limit.abort(tooSlow), agent.toolSeconds * 1000);
  try {
    validate(entry, ENTRY_SCHEMA, label);
    const cwd = resolve(agent.workspace, entry.cwd ?? ".");
    if (!existsSync(cwd)) throw new Error(`There is no folder ${cwd}.`);
    const server = connect({ ...entry, cwd });
    agent.hooks.push({ onClose: server.close });
    const tools = await listTools(server, limit.signal);
    // A server's own claim that a tool is read-only is not trusted. Only the user's file can say so.
    return tools.map((tool) => [`${label}__${tool.name}`, toTool(server, tool, entry.risky ?? true)]);
  } catch (error) {
    throw new Error(`MCP server "${label}": ${agent.auth.mask(describe(error))} Check its entry in mcp.json.`);
  } finally {
    clearTimeout(timer);
  }
}

export default async function (agent: Agent): Promise<void> {
  const entries = readConfig(join(agent.home, "mcp.json")).filter(([label, entry]) => {
    if (entry?.url) agent.log(`mcp: skipped "${label}", since only stdio servers are supported.`, "yellow");
    return !entry?.url && !entry?.disabled;
  });
  const lists = await Promise.all(entries.map(([label, entry]) => startServer(agent, label, entry)));
  for (const [wanted, tool] of lists.flat()) {
    // Model APIs allow fewer characters in a name than MCP does, and tidying can make two names alike.
    const base = wanted.replace(/[^\w-]/g, "_");
    let name = base.slice(0, 64);
    for (let copy = 2; agent.tools.has(name); copy++) name = `${base.slice(0, 58)}_${copy}`;
    agent.tools.set(name, tool);
  }
}
