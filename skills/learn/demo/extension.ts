// The demo: a scripted model behind `agent.fetch`. Only the model is pretend. Its replies are real SSE bytes that go
// through the real parser, the real tools run, and its answer is built from what they returned.

import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Agent, type Args, type Hooks, MemoryStore, stat, type ToolCall } from "../../../agent-loop-mini.ts";
import { connect, PRETEND_KEYS } from "../puppet/connect.ts";
import { faultIn, type Reply, refuse, respond, type WireMessage, type WireRequest } from "../puppet/server.ts";

const PROMPT = "What does my shopping list come to? Remember the total.";
const SHOPPING = "crème fraîche 3\nbread 2\ncoffee 7\n";
const BLOCK_SIZE = 120;
const TEXT_FILE = /^\S+\.txt$/m;
const PRICE = / (\d+)$/gm;
const RATE_LIMIT =
  "Too many requests. (The demo's first key always gets this, so that you see the agent try its second.)";
const NOT_MY_PROMPT = `I am scripted, and know only one question: "${PROMPT}" To give your own orders: --use puppet`;

export default function (agent: Agent): void {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "agent-demo-")));
  agent.workspace = join(root, "workspace");
  mkdirSync(agent.workspace);
  writeFileSync(join(agent.workspace, "shopping.txt"), SHOPPING);
  agent.home = join(root, "home");
  agent.sessions.home = agent.home;
  agent.memory = new MemoryStore(agent.home);

  const scripted: Reply["calls"] = []; // each call that the script has made
  connect(agent, "scripted-demo", (_url, init) => serve(init, scripted));
  agent.chunk ||= BLOCK_SIZE;
  // The script's own calls are harmless. Any other comes from someone else, and is asked about as usual.
  const isScripted = ({ name, args }: ToolCall) =>
    scripted.some((own) => own.name === name && own.json === JSON.stringify(args));
  const { approve, terminal } = agent;
  agent.approve = (call, run) => isScripted(call) || approve(call, run);
  if (terminal?.prompt) agent.log("The demo knows only its own prompt. To give yours: --use puppet", "yellow");
  if (terminal) terminal.prompt = PROMPT;
  agent.hooks.push(commentary(agent));
}

async function serve({ body, headers }: RequestInit, scripted: Reply["calls"]): Promise<Response> {
  const request: WireRequest = JSON.parse(String(body));
  const hasFirstKey = new Headers(headers).get("authorization") === `Bearer ${PRETEND_KEYS[0]}`;
  if (hasFirstKey) return refuse(429, RATE_LIMIT, { "retry-after": "30" });
  const fault = faultIn(request.messages);
  if (fault) return refuse(400, fault);
  const reply = nextReply(request.messages);
  scripted.push(...reply.calls);
  return respond(reply, request);
}

/** The script. It chooses as a model would: by looking at the results since the last prompt. */
function nextReply(messages: WireMessage[]): Reply {
  const [prompt, ...since] = messages.slice(messages.findLastIndex((message) => message.role === "user"));
  const results = since.filter((message) => message.role === "tool");
  const [guess, names, list, saved] = results.map((result) => result.content.trim());
  const id = `call_${messages.flatMap((message) => message.tool_calls ?? []).length + 1}`;
  const call = (name: string, args: Args): Reply => ({ text: "", calls: [{ id, name, json: JSON.stringify(args) }] });

  if (guess === undefined) return call("read_file", { path: "list.txt" });
  if (names === undefined) return call("exec", { command: "ls" });
  if (list === undefined) return call("read_file", { path: TEXT_FILE.exec(names)?.[0] ?? "shopping.txt" });
  let total = 0;
  for (const [, price] of list.matchAll(PRICE)) total += Number(price);
  if (saved === undefined) return call("save_memory", { text: `The shopping costs ${total}.`, layer: "today" });

  const paragraphs = [
    `My first guess, list.txt, was wrong, so I listed the folder and got: ${names}`,
    `\`\`\`\n${list}\n\`\`\``,
    `That comes to ${total}. I made a note of it. ${saved}`,
  ];
  if (prompt.content !== PROMPT) paragraphs.unshift(NOT_MY_PROMPT);
  return { text: paragraphs.join("\n\n"), calls: [] };
}

/** What the demo tells the person who is watching. */
function commentary(agent: Agent): Hooks {
  let session = "";
  let hasShownBlock = false;
  return {
    onEvent(event) {
      if (event.type === "user") {
        session = event.session;
        agent.log("This is the demo. The model is scripted; the parser, tools, session and memory are real.", "bold");
        agent.log(`> ${event.text}`);
      }
      if (event.type === "block" && !hasShownBlock) {
        hasShownBlock = true;
        agent.log(`(Each ✂ ends a block: the answer is cut to fit chat messages of ${agent.chunk} characters.)`, "dim");
      }
    },
    onClose() {
      if (!session) return;
      agent.log(`\nSession: ${agent.sessions.path(session)}`);
      const trace = join(agent.home, "traces", `${session}.jsonl`);
      if (stat(trace)) agent.log(`Trace:   ${trace}`); // --plain keeps none
      if (!agent.use?.includes("explain")) agent.log("To follow this run through the source: --demo --explain");
      agent.log("To play the model's part yourself, with no key: --use puppet");
      agent.log("To connect a real model: --model NAME, or LLM_MODEL in .env. See .env.example.");
      agent.log("That .env goes beside agent-loop-mini.ts, or in ~/.agent-loop-mini. Any other folder's is not used.");
    },
  };
}
