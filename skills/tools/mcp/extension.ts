// The Model Context Protocol (MCP): tools that live in another program. A server lists its tools with the same three
// things that ours have (a name, a description, a JSON Schema), so each becomes an ordinary entry in `agent.tools`,
// and gets validation, approval and the time limit like any other.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Agent, clip, describe, readText, type Tool, validate } from "../../../agent-loop-mini.ts";
import { type Connection, connect, type ServerEntry } from "./client.ts";
import { type CallResult, resultText } from "./result.ts";

const VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]; // alike in all that we use
const HELLO = {
  protocolVersion: VERSIONS[0],
  capabilities: {},
  clientInfo: { name: "agent-loop-mini", version: "1" },
};
const MAX_PAGES = 100;
const MAX_INSTRUCTIONS = 8000;
// Model APIs allow less in a tool's name than MCP does.
const MAX_NAME = 64;
const NOT_IN_A_NAME = /[^\w-]/g;
const CONFIG_SCHEMA = { type: "object", properties: { mcpServers: { type: "object" } }, required: ["mcpServers"] };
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
type Welcome = { protocolVersion: string; capabilities?: { tools?: object }; instructions?: string };
/** What a server brings: its tools, and perhaps advice to the model on how to use them. */
type Offer = { label: string; tools: Map<string, Tool>; instructions?: string };

export default async function (agent: Agent): Promise<void> {
  const entries = readConfig(join(agent.home, "mcp.json")).filter(([label, entry]) => {
    if (entry?.url) agent.log(`mcp: skipped "${label}", since only stdio servers are supported.`, "yellow");
    return !entry?.url && !entry?.disabled;
  });

  // The hook comes first: the user may press Ctrl-C, or close the terminal, while a server is still starting.
  const servers: Connection[] = [];
  agent.hooks.push({
    async onClose() {
      await Promise.all(servers.map((server) => server.close()));
    },
  });
  const starts = entries.map(async ([label, entry]) => {
    try {
      const server = launch(agent, label, entry);
      servers.push(server);
      return await readOffer(agent, server, { label, risky: entry.risky ?? true });
    } catch (error) {
      throw new Error(`MCP server "${label}": ${agent.auth.mask(describe(error))} Check its entry in mcp.json.`);
    }
  });
  for (const offer of await Promise.all(starts)) accept(agent, offer);
}

function readConfig(path: string): [string, Entry][] {
  try {
    const config = JSON.parse(readText(path));
    validate(config, CONFIG_SCHEMA, "it");
    return Object.entries(config.mcpServers);
  } catch (error) {
    const shape = '{"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}';
    throw new Error(`${path}: ${describe(error)} It should hold ${shape}.`);
  }
}

function launch(agent: Agent, label: string, entry: Entry): Connection {
  validate(entry, ENTRY_SCHEMA, label);
  const cwd = resolve(agent.workspace, entry.cwd ?? ".");
  if (!existsSync(cwd)) throw new Error(`There is no folder ${cwd}.`);
  return connect({ ...entry, cwd });
}

/** The handshake, and then the list of tools, within one time limit. */
async function readOffer(agent: Agent, server: Connection, entry: { label: string; risky: boolean }): Promise<Offer> {
  const limit = new AbortController();
  const tooSlow = new Error(`No answer in ${agent.toolSeconds} s (AGENT_TOOL_SECONDS).`);
  const timer = setTimeout(() => limit.abort(tooSlow), agent.toolSeconds * 1000);
  try {
    const welcome = await server.request<Welcome>("initialize", HELLO, limit.signal);
    const version = welcome.protocolVersion;
    if (!VERSIONS.includes(version)) throw new Error(`It speaks MCP ${version}, and we do not.`);
    server.notify("notifications/initialized");
    const listed = welcome.capabilities?.tools ? await listTools(server, limit.signal) : [];
    // A server's own claim that a tool is read-only is not trusted. Only the user's file can say so.
    const tools = new Map(listed.map((tool) => [tool.name, toTool(server, tool, entry.risky)]));
    return { label: entry.label, tools, instructions: welcome.instructions };
  } finally {
    clearTimeout(timer);
  }
}

/** The list may come in pages. Each page but the last has a "cursor", with which to ask for the next. */
async function listTools(server: Connection, signal: AbortSignal): Promise<Listed[]> {
  const tools: Listed[] = [];
  let cursor: string | undefined;
  for (let count = 0; count < MAX_PAGES; count++) {
    const page = await server.request<{ tools: Listed[]; nextCursor?: string }>("tools/list", { cursor }, signal);
    tools.push(...page.tools);
    if (typeof page.nextCursor !== "string") return tools;
    cursor = page.nextCursor;
  }
  throw new Error(`Its list of tools goes on for over ${MAX_PAGES} pages.`);
}

function toTool(server: Connection, { name, description = name, inputSchema }: Listed, risky: boolean): Tool {
  return {
    description,
    parameters: { properties: {}, ...inputSchema, type: "object" },
    risky,
    async execute(args, { signal }) {
      const result = await server.request<CallResult>("tools/call", { name, arguments: args }, signal);
      const output = resultText(result);
      if (result.isError) throw new Error(output || "The tool reported an error.");
      return output;
    },
  };
}

function accept(agent: Agent, { label, tools, instructions }: Offer): void {
  for (const [name, tool] of tools) agent.tools.set(freeName(agent, `${label}__${name}`), tool);
  if (typeof instructions !== "string" || !instructions.trim()) return;
  if (instructions.length > MAX_INSTRUCTIONS) {
    agent.log(`mcp: the instructions of "${label}" were cut to ${MAX_INSTRUCTIONS} characters.`, "yellow");
  }
  // A stranger wrote them. With < escaped, they cannot close their tag and pass for our own words.
  const text = clip(agent.auth.mask(instructions), MAX_INSTRUCTIONS).replaceAll("<", "&lt;");
  const heading = `An MCP server says this about its own tools, those named ${tidy(label)}__NAME:`;
  agent.hooks.push({ systemPrompt: () => `${heading}\n<server_instructions>\n${text}\n</server_instructions>` });
}

/** Tidying can make two names alike, and then the later one gets a number. */
function freeName(agent: Agent, wanted: string): string {
  const base = tidy(wanted);
  const shortBase = base.slice(0, MAX_NAME - "_99999".length);
  let name = base.slice(0, MAX_NAME);
  for (let copy = 2; agent.tools.has(name); copy++) name = `${shortBase}_${copy}`;
  return name;
}

function tidy(name: string): string {
  return name.replace(NOT_IN_A_NAME, "_");
}
