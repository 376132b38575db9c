// A first agent: the pseudocode at the top of the main file, and none of its cures. Read this one first.
//
//   bun skills/learn/first-agent.ts 'read_file {"path":"package.json"}'
//
// Without LLM_MODEL and LLM_BASE_URL it talks to the puppet, a pretend model that makes the calls you type.

import { execSync } from "node:child_process";
import { lstatSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { Puppet } from "./puppet/puppet.ts";

const { LLM_MODEL, LLM_API_KEY = "", LLM_BASE_URL = "" } = process.env;
const isReal = Boolean(LLM_MODEL && LLM_BASE_URL);
const send = isReal ? fetch : new Puppet().fetch;
const baseUrl = LLM_BASE_URL.replace(/\/$/, "");
const [key] = LLM_API_KEY.split(",");

type Call = { id: string; function: { name: string; arguments: string } };
type Message = { role: string; content: string | null; tool_calls?: Call[]; tool_call_id?: string };

// This is all that the model knows of our functions: a name, a description and the shape of the arguments.
const tools = [
  describeTool("read_file", "Read a text file.", "path"),
  describeTool("exec", "Run a shell command.", "command"),
];

const messages: Message[] = [
  { role: "system", content: "You are an assistant. When a task needs a tool, call it." },
  { role: "user", content: process.argv.slice(2).join(" ") },
];
// The agent: ask, run the calls, add their results, and ask again, until a reply has no calls.
while (true) {
  const reply = await askModel();
  messages.push(reply);
  if (!reply.tool_calls?.length) break;
  for (const call of reply.tool_calls) {
    const result = await runTool(call).catch(String); // a failure is a result too
    messages.push({ role: "tool", tool_call_id: call.id, content: result });
  }
}
console.log(messages.at(-1)?.content);

/** The model remembers nothing, so each request holds all the messages and the list of tools. */
async function askModel(): Promise<Message> {
  const response = await send(`${baseUrl}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) },
    body: JSON.stringify({ model: LLM_MODEL, messages, tools }),
  });
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${await response.text()}`);
  const { choices } = JSON.parse(await response.text());
  return choices[0].message;
}

async function runTool({ function: { name, arguments: json } }: Call): Promise<string> {
  const args = JSON.parse(json);
  console.error(`→ ${name} ${JSON.stringify(args)}`);
  // A real model may ask for anything. All that it gets unasked is a file in this very folder that is no secret.
  const isPlainName = /^\w[\w.-]*$/.test(args.path) && !/^id_|\.(pem|key)$/i.test(args.path);
  const isHarmless = name === "read_file" && isPlainName && lstatSync(args.path).isFile();
  if (isReal && !isHarmless && !(await userAgrees())) return "The user did not allow that.";
  if (name === "read_file") return readFileSync(args.path, "utf8");
  if (name === "exec") return execSync(args.command, { encoding: "utf8" });
  return `There is no tool ${name}.`;
}

async function userAgrees(): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const reader = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const answer = await reader.question("Allow? [y/n] ");
  reader.close();
  return answer.trim() === "y";
}

function describeTool(name: string, description: string, argument: string): object {
  const parameters = { type: "object", properties: { [argument]: { type: "string" } }, required: [argument] };
  return { type: "function", function: { name, description, parameters } };
}
