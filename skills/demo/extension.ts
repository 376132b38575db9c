// The demo: a scripted model behind `agent.fetch`. Only the model is pretend. Its replies are real SSE bytes that go
// through the real parser, the real tools run, and its answer is built from what they returned.

import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Agent, type Args, AuthFailover, MemoryStore, SessionManager } from "../../agent-loop-mini.ts";

const MODEL = "scripted-demo";
const LIMITED_KEY = "demo-key-that-is-rate-limited";
const SHOPPING = "crème fraîche 3\nbread 2\ncoffee 7\n";
const BYTES_PER_READ = 150;

type WireMessage = { role: string; content: string; tool_calls?: { id: string }[]; tool_call_id?: string };
type Turn = { text?: string; call?: [name: string, args: Args] };

/** The next reply, chosen as a model would choose it: by looking at the results since the last prompt. */
function script(messages: WireMessage[]): Turn {
  const recent = messages.slice(messages.findLastIndex((message) => message.role === "user"));
  const [first, names, list, saved] = recent.filter((it) => it.role === "tool").map((it) => it.content);
  if (first === undefined) return { call: ["read_file", { path: "list.txt" }] };
  if (names === undefined) return { call: ["exec", { command: "ls" }] };
  if (list === undefined) return { call: ["read_file", { path: /^\S+\.txt$/m.exec(names)?.[0] ?? "shopping.txt" }] };
  const total = [...list.matchAll(/ (\d+)$/gm)].reduce((sum, [, price]) => sum + Number(price), 0);
  if (saved === undefined) return { call: ["save_memory", { text: `The shopping costs ${total}.`, layer: "today" }] };
  const story = `My first guess, list.txt, was wrong, so I listed the folder and got: ${names.trim()}`;
  return {
    text: `${story}\n\n\`\`\`\n${list.trim()}\n\`\`\`\n\nThat comes to ${total}. I made a note of it. ${saved}`,
  };
}

/** One reply as a server would send it: a few characters to a frame, so that arguments arrive in fragments. */
function toSSE({ text = "", call }: Turn, id: string): string {
  const pieces = (whole: string): string[] => whole.match(/.{1,9}/gsu) ?? [];
  const deltas: Args[] = pieces(text).map((content) => ({ content }));
  if (call) deltas.push({ tool_calls: [{ index: 0, id, function: { name: call[0] } }] });
  for (const piece of call ? pieces(JSON.stringify(call[1])) : []) {
    deltas.push({ tool_calls: [{ index: 0, function: { arguments: piece } }] });
  }
  const choices = [...deltas.map((delta) => ({ delta })), { finish_reason: call ? "tool_calls" : "stop" }];
  return `${choices.map((choice) => `data: ${JSON.stringify({ choices: [choice] })}\n\n`).join("")}data: [DONE]\n\n`;
}

/** An unkind network: it cuts the bytes in mid-frame, and also inside every accented letter. */
function cutUp(text: string): ReadableStream<Uint8Array> {
  const bytes = Buffer.from(text);
  let start = 0;
  return new ReadableStream({
    pull(stream) {
      const read = bytes.subarray(start, start + (start === 0 ? 2 : 1) * BYTES_PER_READ);
      const length = read.findIndex((byte) => byte >= 0xc0) + 1 || read.length;
      start += length;
      if (length) stream.enqueue(read.subarray(0, length));
      else stream.close();
    },
  });
}

/** As strict as a real server, so that breaking the agent has the real consequence. */
function serve({ model, messages }: { model: string; messages: WireMessage[] }, headers: Headers): Response {
  const refuse = (status: number, message: string): Response =>
    Response.json({ error: { message } }, { status, headers: { "retry-after": "30" } });
  if (model === MODEL && headers.get("authorization")?.endsWith(LIMITED_KEY)) {
    return refuse(429, "Too many requests for this model on this key.");
  }
  const calls = messages.flatMap((message) => message.tool_calls ?? []);
  const unanswered = calls.find(({ id }) => !messages.some((message) => message.tool_call_id === id));
  if (unanswered) return refuse(400, `Tool call ${unanswered.id} has no result.`);
  return new Response(cutUp(toSSE(script(messages), `call_${calls.length + 1}`)));
}

export default function (agent: Agent): void {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "agent-demo-")));
  const [home, workspace] = [join(root, "home"), join(root, "workspace")];
  mkdirSync(workspace);
  writeFileSync(join(workspace, "shopping.txt"), SHOPPING);

  agent.home = home;
  agent.workspace = workspace;
  agent.sessions = new SessionManager(home);
  agent.memory = new MemoryStore(home);
  agent.auth = new AuthFailover([LIMITED_KEY, "demo-key-that-works"]);
  agent.model = MODEL;
  agent.baseUrl = "http://scripted.invalid";
  agent.chunk ||= 120;
  agent.approve = () => true; // the script's only command is `ls`, in the temporary folder
  agent.defaultPrompt = "What does my shopping list come to? Remember the total.";
  agent.fetch = async (_url, init) => serve(JSON.parse(String(init.body)), new Headers(init.headers));

  let session = "";
  agent.hooks.push({
    onEvent(event) {
      if (event.type !== "user") return;
      session = event.session;
      agent.log("This is the demo. The model is scripted; the parser, tools, session and memory are real.", "bold");
      agent.log(`> ${event.text}`);
    },
    onClose() {
      if (!session) return;
      agent.log(`\nSession: ${agent.sessions.path(session)}\nTrace:   ${join(home, "traces", `${session}.jsonl`)}`);
      if (!agent.use.includes("explain")) agent.log("To follow this run through the source: --demo --explain");
      agent.log("To connect a real model: copy .env.example to .env, and uncomment one recipe.");
    },
  });
}
