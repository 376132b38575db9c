// The Model Context Protocol (MCP): tools that live in another program. A server lists its tools with the same three
// things that ours have (a name, a description, a JSON Schema), so each becomes an ordinary entry in `agent.tools`,
// and gets validation, approval and the time limit like any other.
//
//   config.ts    reads mcp.json                  server.ts    lists and calls tools, and starts a dead server again
//   schema.ts    makes a schema fit for models   client.ts    speaks the old era of the protocol, or the new
//   result.ts    makes a result into text        stdio.ts and http.ts carry the messages, and reply.ts reads HTTP's

import { join } from "node:path";
import { type Agent, clip, describe, type Tool } from "../../../agent-loop-mini.ts";
import { checkEntry, isDisabled, readConfig, toTarget } from "./config.ts";
import { HttpTransport } from "./http.ts";
import { freeName, tidy } from "./names.ts";
import { resultText } from "./result.ts";
import { reshape } from "./schema.ts";
import { secretsIn } from "./secrets.ts";
import { CLOSED, type Listed, Server } from "./server.ts";
import { StdioTransport } from "./stdio.ts";

export const MAX_CALL_SECONDS = 3600; // however much progress a call reports
export const MAX_INSTRUCTIONS = 8000;
const MAX_WARNING = 2000; // a server's error may be a whole web page

type Offer = { label: string; tools?: Map<string, Tool>; instructions?: unknown };

export default async function (agent: Agent): Promise<void> {
  const entries = readConfig(join(agent.home, "mcp.json"));
  // Servers start side by side, but are added in the file's order, so that every request lists the tools alike.
  const offers = await Promise.all(entries.map(([label, entry]) => start(agent, label, entry)));
  for (const { label, tools = [], instructions } of offers) {
    for (const [name, tool] of tools) agent.tools.set(freeName(`${label}__${name}`, agent.tools), tool);
    if (typeof instructions === "string" && instructions.trim()) addInstructions(agent, label, instructions);
  }
}

/** Never throws: a server that cannot start costs a warning, and its own tools. */
async function start(agent: Agent, label: string, entry: unknown): Promise<Offer> {
  const mask = (text: string): string => agent.secrets.mask(text);
  try {
    if (isDisabled(entry)) return { label };
    checkEntry(entry);
    const target = toTarget(entry, agent.workspace);
    for (const secret of secretsIn(entry)) agent.secrets.hide(secret);
    const server = new Server({
      openTransport: () => ("url" in target ? new HttpTransport(target) : new StdioTransport(target, mask)),
      seconds: () => agent.toolSeconds,
      warn: (message) => warn(agent, label, message),
    });
    // The hook comes first: the user may press Ctrl-C, or close the terminal, while the server is still starting.
    agent.hooks.push({ onClose: () => server.close() });
    const { tools: listed, instructions } = await server.start();
    // A server's own claim that a tool is read-only is not trusted. Only the user's file can say so.
    const risky = entry.risky ?? true;
    const seconds = (): number => Math.max(MAX_CALL_SECONDS, agent.toolSeconds); // server.ts keeps the usual limit
    const tools = new Map(listed.map((tool) => [tool.name, { ...toTool(server, tool, mask), risky, seconds }]));
    return { label, tools, instructions };
  } catch (error) {
    if (error !== CLOSED) warn(agent, label, `It cannot start, so its tools are left out. ${describe(error)}`);
    return { label };
  }
}

function toTool(server: Server, listed: Listed, mask: (text: string) => string): Tool {
  // A description, or an argument's default, may quote the server's own settings.
  const json = JSON.stringify(listed, (_, value) => (typeof value === "string" ? mask(value) : value));
  const { name, description, inputSchema }: Listed = JSON.parse(json);
  const { parameters, restore } = reshape(inputSchema);
  return {
    description: typeof description === "string" ? description : name,
    parameters,
    async execute(args, _run, signal) {
      const result = await server.call(listed.name, restore(args), signal);
      const output = resultText(result);
      if (result.isError) throw new Error(output || "The tool reported an error.");
      return output;
    },
  };
}

function addInstructions(agent: Agent, label: string, instructions: string): void {
  if (instructions.length > MAX_INSTRUCTIONS) {
    warn(agent, label, `Its instructions were cut to ${MAX_INSTRUCTIONS} characters.`);
  }
  // A stranger wrote them. With < escaped, they cannot close their tag and pass for our own words.
  const text = clip(agent.secrets.mask(instructions), MAX_INSTRUCTIONS).replaceAll("<", "&lt;");
  const heading = `An MCP server says this about its own tools, those named ${tidy(label)}__NAME:`;
  agent.hooks.push({ systemPrompt: () => `${heading}\n<server_instructions>\n${text}\n</server_instructions>` });
}

function warn(agent: Agent, label: string, message: string): void {
  agent.log(`MCP server "${label}": ${clip(agent.secrets.mask(message), MAX_WARNING)}`, "yellow");
}
