#!/usr/bin/env bun
// agent-loop-mini: a complete LLM agent in one file, written to be read from top to bottom.
//
// A model only turns text into text, and remembers nothing. An agent is the program around it. It tells the model
// which functions ("tools") exist, runs the ones the model asks for ("calls"), and shows it what happened:
//
//   messages = everything said so far + the user's prompt
//   loop:
//     reply = ask the model, sending all the messages and the list of tools
//     add the reply to the messages
//     if the reply has no calls:
//       return its text
//     for each call:
//       result = run the tool           (a failure is a result too)
//       add the result to the messages
//
// Once round that loop is a "step", one prompt worked through is a "run", and a conversation of runs is a "session".
// The rest of this file keeps those lines true when networks fail, processes die and models make mistakes.
//
//   main                                §11 Terminal      reads settings and prompts, shows what happens
//   └─ runEmbeddedAgent                 §3  Orchestrator  prepares one run, and cleans up after it
//      ├─ SessionManager                §8  Sessions      keeps the conversation on disk
//      ├─ MemoryStore                   §9  Memory        keeps notes from one conversation to the next
//      ├─ skillCatalog                  §7  Skills        offers instructions that the model may read
//      ├─ runAgentLoop                  §2  Inner loop    the pseudocode above
//      │  ├─ callModel, AuthFailover    §5  Failover      tries again, or tries another API key
//      │  │  └─ streamFromAPI           §4  Wire          makes one HTTP request and reads the reply
//      │  └─ runTool                    §6  Tools         checks a call, asks the user, runs it
//      └─ BlockChunker                  §10 Chunker       cuts the answer into chat-sized pieces
//
// A few tiny helpers are at the very end: fail throws, attempt turns an error into undefined, stat looks at a file.
// To watch a run move through these lines, with no API key:  bun run agent-loop-mini.ts --demo --explain

import * as fs from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve, sep } from "node:path";
import { isatty } from "node:tty";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

const THIS_FILE = fs.realpathSync(fileURLToPath(import.meta.url));
const SKILL_ROOTS = [join(homedir(), ".agents", "skills"), join(dirname(THIS_FILE), "skills")];

// ─── §1 Messages, events, the extension seam ─────────────────────────────────────────────────────────────────────────
//
// If each feature had its own branch in the loop, the loop would soon be unreadable. So it knows two kinds of data:
// messages are what the model is told, and events are what everyone else is told. Features attach from outside.
//
//   message   {"role":"assistant","text":"","calls":[{"id":"a1","name":"exec","args":{"command":"ls"}}]}
//   event     {"type":"observation","id":"a1","name":"exec","ok":true,"output":"README.md","session":"s","time":…}
//
// Try it: --demo --json prints every event of a run.

export type Args = Record<string, unknown>;
/** `args` is null when the model wrote something other than a JSON object. */
export type ToolCall = { id: string; name: string; args: Args | null };
export type ToolResult = { id: string; name: string; ok: boolean; output: string };
export type Message = { timestamp?: number } & (
  | { role: "user"; text: string }
  | { role: "assistant"; text: string; calls: ToolCall[]; echo?: Echo } // §4 explains the echo
  | { role: "tool"; toolResults: ToolResult[] }
);

/** Counted in tokens, the word pieces that models read and bill by: about four bytes each. */
type Usage = { input: number; output: number };
type Ending = { status: "done" | "waiting" | "stopped" | "failed" | "aborted"; text: string };
type EventBody =
  | { type: "user" | "block"; text: string }
  | { type: "request"; step: number; model: string; key: number }
  | { type: "text" | "reasoning"; delta: string } // the next piece of the answer, or of the model's thinking aloud
  | { type: "retry"; kind: FailureKind; message: string; waitMs: number }
  | ({ type: "assistant" } & Reply)
  | ({ type: "tool_call" } & ToolCall)
  | ({ type: "observation" } & ToolResult) // a call's result
  | { type: "detail"; data: unknown } // something for --explain to show
  | { type: "compaction" | "notice" | "warning" | "error"; message: string; kind?: FailureKind }
  | ({ type: "final"; steps: number; usage: Usage } & Ending);
export type AgentEvent = EventBody & { session: string; time: number };
export type FinalEvent = Extract<AgentEvent, { type: "final" }>;

/** A JSON Schema describes what a value must look like, as in {"type":"object","required":["path"]}. */
type Schema = { type?: string | string[]; properties?: Record<string, Schema>; required?: string[] } & Args;
/** The model sees only the description and the parameters. A risky tool needs the user's approval to run. */
export type Tool = {
  description: string;
  parameters: Schema;
  risky?: boolean | ((args: Args) => boolean);
  execute(args: Args, run: Run): string | Promise<string>;
};

// A hook is a function that the agent calls at a fixed moment. Returning a string has the effect noted here.
// `overflowed` means that the last request was refused for being longer than the model can read.
type Advice = string | undefined | Promise<string | undefined>;
export type Hooks = {
  onEvent?(event: AgentEvent, run: Run): void;
  systemPrompt?(run: Run): Advice; // is added to the model's standing instructions
  beforeRequest?(run: Run, overflowed: boolean): void | Promise<void>; // may shorten run.messages ("compaction")
  beforeTool?(call: ToolCall, run: Run): Advice; // denies the call
  afterStep?(run: Run): Advice; // stops the run
  beforeFinish?(text: string, run: Run): Advice; // sends the model back to work
  onClose?(): void | Promise<void>;
};

/** What lasts from run to run. An extension is a function that is handed this and changes it: that is the "seam". */
export type Agent = Options & {
  tools: Map<string, Tool>;
  hooks: Hooks[];
  fetch(url: string, init: RequestInit): Promise<Response>; // how the model is reached
  runCommand(argv: string[], run: Run, env?: Record<string, string>): Promise<string>; // how programs are run
  skills: Skill[];
  auth: AuthFailover;
  sessions: SessionManager;
  memory: MemoryStore;
  defaultPrompt?: string; // for an extension that brings its own task, as the demo does
  close(): Promise<void>;
};

export type Run = {
  agent: Agent;
  session: string;
  parent?: string; // the session that started this one, if an agent did
  signal: AbortSignal; // fires when the run is cancelled
  hooks: Hooks[];
  prompt: string;
  system: string;
  messages: Message[];
  steps: number;
  usage: Usage;
  ending?: Ending;
  emit(event: EventBody): void;
  save(entry: SessionEntry): void; // to disk first, then to `messages`
  end(status: Ending["status"], text: string): void; // the first ending stands
};

// ─── §2 Inner loop ───────────────────────────────────────────────────────────────────────────────────────────────────
//
// A model can ask for the same thing forever, and a process can die halfway through a command. So this loop is the
// opening pseudocode plus two rules: every run has an end, and nothing acts before it is on disk.
//
//   step 1   assistant: read_file {"path":"list.txt"}      tool: ENOENT: no such file
//   step 2   assistant: exec {"command":"ls"}              tool: shopping.txt
//   step 3   assistant: "There is only shopping.txt."      no calls, so the run is done
//
// Try it: --demo --max-steps 2

const MAX_REPEATS = 3;

export async function runAgentLoop(run: Run): Promise<Ending> {
  let [lastStep, repeats] = ["", 0];
  while (!run.ending) {
    if (run.steps >= run.agent.maxSteps) return { status: "stopped", text: "Stopped at the --max-steps limit." };
    run.steps++;
    const { reply, echo } = await callModel(run);
    const { text, calls } = reply;
    // The reply is saved before any of its calls runs, so after a crash we know what may have happened.
    // An empty one is left out, because some servers refuse a conversation that holds one.
    if (text.trim() || calls.length) run.save({ role: "assistant", text, calls, echo });
    run.emit({ type: "assistant", ...reply });
    if (reply.finish === "length") run.emit({ type: "warning", message: "The reply was cut by the length limit." });
    else if (!text.trim() && !calls.length) run.emit({ type: "warning", message: "The model's answer was empty." });

    // Gemini reports "stop" even when it asks for tools, so the calls decide, not the finish reason.
    if (calls.length === 0) {
      const objection = await askHooks(run, (hooks) => hooks.beforeFinish?.(text, run));
      if (objection) run.save({ role: "user", text: objection });
      else run.end("done", text);
      continue;
    }

    let thisStep = "";
    for (const call of calls) {
      // The model cannot do anything itself; it can only ask. Calls run in order, as one may need the one before.
      run.emit({ type: "tool_call", ...call });
      const result = await runTool(call, run);
      // Every call gets exactly one result. A failure is a result too: the model reads it and tries another way.
      run.save({ role: "tool", toolResults: [result] });
      run.emit({ type: "observation", ...result });
      thisStep += JSON.stringify([call.name, call.args, result.output]);
    }
    run.signal.throwIfAborted();

    // The same calls with the same results mean a stuck model. With new results, it is only polling.
    repeats = thisStep === lastStep ? repeats + 1 : 1;
    lastStep = thisStep;
    if (repeats >= MAX_REPEATS) run.end("stopped", `Stopped: ${repeats} steps in a row repeated calls and results.`);
    const reason = await askHooks(run, (hooks) => hooks.afterStep?.(run));
    if (reason) run.end("stopped", reason);
  }
  return run.ending;
}

/** Puts one question to each set of hooks in turn. The first answer wins. */
async function askHooks(run: Run, question: (hooks: Hooks) => unknown): Promise<string | undefined> {
  for (const hooks of run.hooks) {
    const answer = await unlessAborted(run.signal, question(hooks));
    if (answer && typeof answer === "string") return answer;
  }
}

// ─── §3 Outer orchestrator ───────────────────────────────────────────────────────────────────────────────────────────
//
// The loop trusts that its session is loaded and locked, and it throws when it cannot go on. The orchestrator earns
// that trust, and turns every way of stopping into one `final` event, so that no caller is left guessing.
//
//   lock → load → save the prompt → build the system prompt → loop → close the file → final → unlock
//
// Try it: put "Answer in French." in a file named AGENTS.md, then ask anything.

const DEFAULTS = {
  baseUrl: "https://api.openai.com/v1",
  model: "",
  keys: [] as string[],
  extraBody: {} as Args,
  contextTokens: 128_000, // the "window": how much the model can read at once
  idleSeconds: 120,
  retries: 4,
  toolSeconds: 120,
  maxSteps: 50,
  chunk: 0, // 0 leaves the answer whole
  home: join(homedir(), ".agent-loop-mini"),
  workspace: ".", // the folder that tools work in
  use: ["compaction", "calculator", "weather-report", "memory-search"].filter(findExtension), // extensions to load
  approve: (_call: ToolCall, _run: Run): boolean | Promise<boolean> => false,
  log: (_line: string, _style?: Style): void => {}, // how an extension addresses the user outside any run
};
export type Options = typeof DEFAULTS;
type RunOptions = { session?: string; signal?: AbortSignal; parent?: string };

export async function createAgent(given: Partial<Options> = {}): Promise<Agent> {
  const options = { ...DEFAULTS, ...filterValues(given, (value) => value !== undefined) };
  if (!stat(options.workspace)?.isDirectory()) throw new Error(`The workspace ${options.workspace} is not a folder.`);
  const agent: Agent = {
    ...options,
    workspace: fs.realpathSync(options.workspace),
    tools: new Map(Object.entries(BUILT_IN_TOOLS).map(([name, tool]) => [name, { ...tool }])),
    hooks: [],
    fetch: (url, init) => fetch(url, { ...init, timeout: false }), // off with Bun's time limit: §4 keeps its own
    runCommand,
    skills: [],
    auth: new AuthFailover(options.keys),
    sessions: new SessionManager(options.home),
    memory: new MemoryStore(options.home),
    close: async () => void (await Promise.allSettled(agent.hooks.map(async (hooks) => hooks.onClose?.()))),
  };
  await loadSkills(agent);
  return agent;
}

/** Rejects only for a bad session id or an unknown /skill. Whatever goes wrong later is in the final event. */
export async function runEmbeddedAgent(agent: Agent, prompt: string, options: RunOptions = {}): Promise<FinalEvent> {
  const run = createRun(agent, prompt, options);
  let unlock: (() => void) | undefined;
  let ending: Ending;
  try {
    // A run begins. The model remembers nothing, so the session's earlier messages are loaded, to be sent again.
    run.emit({ type: "user", text: agent.auth.mask(prompt) });
    unlock = await agent.sessions.lock(run.session, run.signal);
    run.messages = agent.sessions.load(run);
    run.save({ role: "user", text: run.prompt });
    run.system = await buildSystemPrompt(run);
    ending = await runAgentLoop(run);
    agent.sessions.close(run);
  } catch (error) {
    attempt(() => agent.sessions.close(run));
    const advice = Object(error).syscall ? `. Check that AGENT_HOME (${agent.home}) is writable, with room.` : "";
    const message = agent.auth.mask(describe(error) + advice);
    ending = run.signal.aborted ? { status: "aborted", text: "Cancelled." } : { status: "failed", text: message };
    // Nothing more can be tried. The session is still whole, so the next prompt carries on from here.
    if (!run.signal.aborted) run.emit({ type: "error", message, kind: (error as ModelError)?.kind });
  }
  // However the run ended, it ends here, with exactly one final event and a status that a program can act on.
  const final = { type: "final" as const, ...ending, steps: run.steps, usage: run.usage };
  run.emit(final);
  unlock?.();
  return { ...final, session: run.session, time: Date.now() };
}

function createRun(agent: Agent, prompt: string, options: RunOptions): Run {
  const { session = newSessionId(), signal = new AbortController().signal, parent } = options;
  agent.sessions.path(session); // throws for a bad id
  // Trace, chunker and approval are hooks too. Approval is last, so nobody is asked about a call that a hook denies.
  const hooks = [...agent.hooks, traceHooks(agent.home), agent.chunk ? chunkHooks(agent.chunk) : {}, APPROVAL];
  const watchers = new Set(hooks.filter((hooks) => hooks.onEvent));
  const emit = (body: EventBody): void => {
    const event = { ...body, session, time: Date.now() };
    for (const watcher of watchers) {
      try {
        watcher.onEvent?.(event, run);
      } catch (error) {
        // Watching must not break the run: a hook that throws is reported, and sees no more events.
        watchers.delete(watcher);
        if (body.type !== "final") emit({ type: "warning", message: `An event hook failed: ${describe(error)}` });
      }
    }
  };
  const save: Run["save"] = (entry) => agent.sessions.append(run, entry);
  const end: Run["end"] = (status, text) => (run.ending ??= { status, text });
  const state = { system: "", messages: [], steps: 0, usage: { input: 0, output: 0 } };
  const task = agent.auth.mask(expandSkillCommand(prompt, agent.skills));
  const run: Run = { agent, session, parent, signal, hooks, prompt: task, ...state, emit, save, end };
  return run;
}

const IDENTITY = `You are a capable assistant with tools. When a task needs a tool, call it: do not describe the call \
or guess its result. If a call fails, read the error and try another way. Then tell the user what you found or did.`;

async function buildSystemPrompt(run: Run): Promise<string> {
  const { workspace, memory, auth } = run.agent;
  const facts = `OS: ${process.platform}. Date: ${localDate()}. The user's files are in the workspace, ${workspace}`;
  const parts = [IDENTITY, skillCatalog(run), facts, quoteFile(run, "AGENTS.md", workspace), memory.recall(run)];
  for (const hooks of run.hooks) parts.push((await unlessAborted(run.signal, hooks.systemPrompt?.(run))) ?? "");
  // The system prompt is the model's standing instructions, sent first in every request. It has no clock time and
  // stays fixed for the run: servers charge less for a request that begins exactly like the one before.
  const system = auth.mask(parts.filter(Boolean).join("\n\n"));
  run.emit({ type: "detail", data: { characters: system.length, system } });
  return system;
}

/** The trace is the log that you read afterwards: every event but the tiny ones. */
function traceHooks(home: string): Hooks {
  let file: number | undefined;
  const onEvent = (event: AgentEvent): void => {
    if (event.type === "text" || event.type === "reasoning" || event.type === "detail") return;
    file ??= openLog(join(home, "traces", `${event.session}.jsonl`));
    fs.appendFileSync(file, `${JSON.stringify(event)}\n`);
    if (event.type === "final") fs.closeSync(file);
  };
  return { onEvent };
}

// ─── §4 SSE parser and wire format ───────────────────────────────────────────────────────────────────────────────────
//
// A reply takes seconds, so servers send it in pieces, as Server-Sent Events (SSE): "frames" of text, each ended by a
// blank line. The network cuts those bytes anywhere, even inside a character, and no two servers fill them alike.
//
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a1","function":{"name":"exec"}}]}}]}
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"comm"}}]}}]}
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"and\":\"ls\"}"}}]}}]}
//   data: [DONE]
//
// Try it: --demo --explain shows the raw frames of each reply.

const MAX_REPLY_BYTES = 32 * 1024 * 1024;
const PING_PATIENCE = 5;
const UNKNOWN_OUTCOME = "The outcome of this call is unknown: the run was interrupted. Check before you repeat it.";
/** Some models want their reasoning, and seals on it ("signatures"), sent back. Other models would refuse them. */
type Echo = { model: string; fields: Args; signatures: Args };
type Frame = { event: string; data: string };
type Reply = { text: string; reasoning: string; calls: ToolCall[]; finish: string | null; usage: Usage | null };
export type StreamEvent = { type: "text" | "reasoning"; delta: string } | { type: "reply"; reply: Reply; echo?: Echo };

// Why two formats? Ours holds what we need (times, whether a call worked) and must open years from now. The "wire"
// format is the server's, and it refuses any field it does not know. So we store ours, and translate on the way out.
export function toWire(messages: Message[], model: string): Args[] {
  return messages.flatMap((message, at): Args[] => {
    if (message.role === "tool") return []; // results go out with the calls that they answer, below
    const content = message.text.toWellFormed(); // half an emoji is enough for a strict server to refuse
    if (message.role === "user") return [{ role: "user", content }];
    const echo = message.echo?.model === model ? message.echo : undefined;
    const calls = message.calls.map(({ id, name, args }) => {
      const request = { name, arguments: JSON.stringify(args ?? {}) };
      return { id, type: "function", function: request, extra_content: echo?.signatures?.[id] };
    });
    // One call without a result, or the reverse, and a server refuses this session for good. Writing one result
    // per call, whatever we hold, covers a crash, a damaged line and a careless hook alike.
    const held: ToolResult[] = [];
    for (let next = messages[++at]; next?.role === "tool"; next = messages[++at]) held.push(...next.toolResults);
    const results = message.calls.map(({ id }) => {
      const output = held.find((result) => result.id === id)?.output ?? UNKNOWN_OUTCOME;
      return { role: "tool", tool_call_id: id, content: output.toWellFormed() };
    });
    return [{ role: "assistant", content, tool_calls: calls.length ? calls : undefined, ...echo?.fields }, ...results];
  });
}

const modelId = ({ model, baseUrl }: Agent): string => `${model}@${new URL(baseUrl).host}`;
const translated = new WeakMap<Run, { model: string; messages: Message[]; json: string }>();
// The history as wire JSON. Translating all of it at every step would make a long run slower and slower, so while it
// still begins with the messages that we translated last time, only the new ones are added. Call it between steps.
export function historyJson(run: Run): string {
  const [model, last] = [modelId(run.agent), translated.get(run)];
  const reusable = last?.model === model && last.messages.every((message, at) => message === run.messages[at]);
  const fresh = JSON.stringify(toWire(run.messages.slice(reusable ? last.messages.length : 0), model)).slice(1, -1);
  const json = (reusable ? last.json : "") + (fresh && `,${fresh}`);
  translated.set(run, { model, messages: run.messages.slice(), json });
  return json;
}

function requestBody(run: Run): string {
  const { model, extraBody } = run.agent;
  const specs = [...run.agent.tools].map(([name, { description, parameters }]) => ({ name, description, parameters }));
  const tools = specs.map((spec) => ({ type: "function", function: spec }));
  // Servers refuse an empty list of tools, and options about tools without one.
  const offer = tools.length ? { tools } : { tool_choice: undefined, parallel_tool_calls: undefined };
  const options = { model, stream: true, stream_options: { include_usage: true }, ...extraBody, ...offer };
  const system = JSON.stringify({ role: "system", content: run.system.toWellFormed() });
  const body = `{"messages":[${system}${historyJson(run)}],${JSON.stringify(options).slice(1)}`;
  const lastReply = run.messages.findLastIndex((message) => message.role === "assistant");
  const adds = toWire(run.messages.slice(Math.max(0, lastReply)), modelId(run.agent));
  // Each request is the whole conversation again, in the server's format. Only its last few messages are new.
  run.emit({ type: "detail", data: { characters: body.length, adds } });
  return body;
}

// One attempt at one reply. Why an async generator? The caller reads it with a plain `for await`, an error arrives
// as an exception, and however the caller leaves, `finally` runs. With callbacks each of those is extra machinery.
export async function* streamFromAPI(run: Run, key?: string): AsyncGenerator<StreamEvent> {
  const [agent, body] = [run.agent, requestBody(run)];
  const url = new URL(`${agent.baseUrl.replace(/\/+$/, "")}/chat/completions`);
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const [decoder, parser, builder] = [new TextDecoder(), new SSEParser(), new ReplyBuilder()];
  // Silence ends the attempt. Servers send "pings" to show that they are alive, but pings alone buy limited time.
  const stalled = new AbortController();
  const silence = setTimeout(() => stalled.abort(), agent.idleSeconds * 1000);
  const onlyPings = setTimeout(() => stalled.abort(), agent.idleSeconds * 1000 * PING_PATIENCE);
  let size = 0;
  let opening = ""; // the body until a frame is seen: it may turn out not to be SSE at all
  try {
    const signal = AbortSignal.any([run.signal, stalled.signal]);
    const response = await agent.fetch(url.href, { method: "POST", headers, body, signal });
    for await (const bytes of response.body ?? []) {
      size += bytes.length;
      if (size > MAX_REPLY_BYTES) throw modelError("request", "The reply is over the limit of 32 MB.");
      const text = decoder.decode(bytes, { stream: true }); // holds back a character that this read cut in two
      const [started, lengthBefore] = [builder.started, builder.length];
      if (!started) opening += text;
      // The raw reply. A read can end anywhere, so the parser keeps the unfinished line and returns whole frames.
      // Their pieces ("deltas") are then glued into text and calls, and handed on once a read, not once a frame.
      const events = response.ok ? builder.add(parser.push(text)) : [];
      if (!started && builder.started) run.emit({ type: "detail", data: agent.auth.mask(opening).slice(0, 800) });
      for (const timer of builder.length > lengthBefore ? [silence, onlyPings] : [silence]) timer.refresh();
      yield* events;
      if (builder.done) break;
    }
    if (!response.ok) throw classify(response.status, opening, response.headers);
    yield* builder.end(parser.end(), opening);
    const { reply, echo } = builder.build(modelId(agent));
    run.usage.input += reply.usage?.input ?? Math.ceil(body.length / 4);
    run.usage.output += reply.usage?.output ?? Math.ceil(builder.length / 4);
    yield { type: "reply", reply, echo };
  } catch (error) {
    if (isModelError(error) || run.signal.aborted) throw error;
    if (stalled.signal.aborted) throw modelError("timeout", `The reply from ${url.host} stalled.`);
    throw modelError("server", `No usable reply from ${url.host}: ${describe(error)}`);
  } finally {
    for (const timer of [silence, onlyPings]) clearTimeout(timer);
  }
}

/** Text in, frames out. It knows SSE and nothing about models. */
export class SSEParser {
  private unfinished = "";
  private afterCR = false;
  private frame: Frame = { event: "", data: "" };

  push(text: string): Frame[] {
    // CR, LF and CRLF all end a line, and a read may end between the two halves of a CRLF.
    const fresh = this.afterCR && text.startsWith("\n") ? text.slice(1) : text;
    if (text) this.afterCR = text.endsWith("\r");
    const lines = fresh.replace(/\r\n?/g, "\n").split("\n");
    lines[0] = this.unfinished + lines[0];
    this.unfinished = lines.pop() ?? "";
    const frames: Frame[] = [];
    for (const line of lines) {
      // Lines of other kinds, such as the comment ": ping", mean nothing to us. "error:" is GPUStack's invention.
      if (line.startsWith("data:")) this.frame.data += (this.frame.data && "\n") + line.slice(line[5] === " " ? 6 : 5);
      else if (line.startsWith("event:")) this.frame.event = line.slice(6).trim();
      else if (line.startsWith("error:")) this.frame = { event: "error", data: line.slice(6).trim() };
      if (line === "" && this.frame.data) frames.push(this.frame);
      if (line === "") this.frame = { event: "", data: "" };
    }
    return frames;
  }

  /** Some servers leave out the last blank line. What is left counts if it is whole. */
  end(): Frame[] {
    return this.push("\n\n").filter(({ event, data }) => event === "error" || data === "[DONE]" || parseJson(data));
  }
}

// What a frame may hold, across all servers. Any of it may be missing or null.
type Part = { type?: string; text?: string; thinking?: Part[]; index?: number };
type CallDelta = { index?: number; id?: string; function?: { name?: string; arguments?: unknown } } & Args;
type Delta = { content?: string | Part[]; tool_calls?: CallDelta[]; reasoning_details?: Part[] } & Args;
type WireUsage = { prompt_tokens?: number; completion_tokens?: number; total_tokens?: number };
type Choice = { delta?: Delta; message?: Delta; finish_reason?: string; usage?: WireUsage };
type Payload = { choices?: Choice[]; error?: unknown; usage?: WireUsage; x_groq?: { usage?: WireUsage } };
type DraftCall = { index?: number; id: string; name: string; json: string; signature?: unknown };

/** Frames in, one reply out. Each oddity in here is something that a real server does. */
class ReplyBuilder {
  started = false;
  done = false;
  length = 0; // characters of real content so far
  private reply: Reply = { text: "", reasoning: "", calls: [], finish: null, usage: null };
  private reasoningField = ""; // servers have two names for it, and want the same one back
  private details: Part[] = [];
  private drafts: DraftCall[] = [];

  add(frames: Frame[]): StreamEvent[] {
    const fresh = { reasoning: "", text: "" };
    for (const { event, data } of frames) {
      this.done ||= data.startsWith("[DONE]");
      if (this.done || (event !== "error" && !/^\s*\{/.test(data))) continue; // anything but JSON is a ping
      const payload: Payload = event === "error" ? { error: true } : JSON.parse(data);
      if (payload.error) throw classify(200, data);
      this.started = true;
      const choice = payload.choices?.[0];
      // The last count wins. Some servers leave reasoning out of the completion count, but never out of the total.
      const usage = payload.usage ?? payload.x_groq?.usage ?? choice?.usage ?? {};
      const { prompt_tokens: input, completion_tokens: output = 0, total_tokens: total = 0 } = usage;
      if (typeof input === "number") this.reply.usage = { input, output: Math.max(output, total - input) };
      this.reply.finish = choice?.finish_reason || this.reply.finish;
      // A whole message in place of a delta comes from a server that did not stream.
      const delta = choice?.delta ?? choice?.message ?? {};
      const field = delta.reasoning_content ? "reasoning_content" : "reasoning";
      if (delta[field]) this.reasoningField ||= field;
      fresh.reasoning += delta[field] ?? "";
      for (const part of Array.isArray(delta.content) ? delta.content : [{ text: delta.content || delta.refusal }]) {
        fresh.text += part.text ?? "";
        for (const thought of (part as Part).thinking ?? []) fresh.reasoning += thought.text ?? "";
      }
      for (const piece of delta.reasoning_details ?? []) this.addDetail(piece);
      for (const piece of delta.tool_calls ?? []) this.addCall(piece);
    }
    const grown = (["reasoning", "text"] as const).filter((type) => fresh[type]);
    for (const type of grown) this.reply[type] += fresh[type];
    this.length += fresh.reasoning.length + fresh.text.length;
    return grown.map((type) => ({ type, delta: fresh[type] }));
  }

  /** OpenRouter sends reasoning a second time, in pieces that end with a signature, and wants it back joined. */
  private addDetail(piece: Part): void {
    const last = this.details.at(-1);
    const continues = piece.type === "reasoning.text" && last?.type === piece.type && last.index === piece.index;
    if (!continues) this.details.push(piece);
    else Object.assign(last, filterValues(piece, Boolean), { text: (last.text ?? "") + (piece.text ?? "") });
  }

  // `index` should say which call a piece belongs to, but it may be missing, or always 0. So a piece also starts a
  // new call when it brings a name and a different id, or a name and nothing else to go by.
  private addCall({ index, id, function: request, extra_content: signature }: CallDelta): void {
    let draft = this.drafts.findLast((draft) => index == null || draft.index === index);
    if (!draft || (request?.name && (id ? draft.id && id !== draft.id : index == null))) {
      draft = { index, id: "", name: "", json: "" };
      this.drafts.push(draft);
    }
    const piece = request?.arguments ?? "";
    const json = typeof piece === "string" ? piece : JSON.stringify(piece);
    draft.id ||= id ?? "";
    draft.name ||= request?.name ?? "";
    draft.signature ??= signature ?? undefined;
    draft.json += json;
    this.length += json.length;
  }

  /** Takes the last frames, and throws unless the reply is complete. Either [DONE] or a finish reason will do. */
  end(frames: Frame[], opening: string): StreamEvent[] {
    const events = this.add(frames);
    if (this.started && (this.done || this.reply.finish)) return events;
    if (this.started) throw modelError("server", "The reply was cut off.");
    const whole = parseJson(opening) as Payload | undefined;
    if (!whole?.choices?.length) throw classify(200, whole ? opening : `Not a model's reply: ${opening.trim()}`);
    return this.add([{ event: "", data: opening }]);
  }

  build(model: string): { reply: Reply; echo?: Echo } {
    const echo: Echo = { model, fields: {}, signatures: {} };
    if (this.reasoningField) echo.fields[this.reasoningField] = this.reply.reasoning;
    if (this.details.length) echo.fields.reasoning_details = this.details;
    for (const draft of this.drafts) {
      const id = draft.id && !this.reply.calls.some((call) => call.id === draft.id) ? draft.id : randomId();
      // No arguments is fine, unless the length limit cut them off. Broken JSON is never repaired: that is guessing.
      const cutOff = this.reply.finish === "length" && draft === this.drafts.at(-1);
      const args = /^\s*(null\s*)?$/.test(draft.json) && !cutOff ? {} : parseJson(draft.json);
      this.reply.calls.push({ id, name: draft.name || "unnamed", args: isObject(args) ? args : null });
      if (draft.signature) echo.signatures[id] = draft.signature;
    }
    return { reply: this.reply, echo: Object.keys({ ...echo.fields, ...echo.signatures }).length ? echo : undefined };
  }
}

// ─── §5 Auth failover ────────────────────────────────────────────────────────────────────────────────────────────────
//
// Requests fail, and the cure depends on the cause. Waiting never mends a wrong key, and another key never mends a
// wrong model name. So each failure gets a kind, and only a key that is to blame is set aside ("benched").
//
//   key 0   429, Retry-After: 30    rate_limit   benched for 30 s; key 1 is tried at once
//   key 1   503                     server       not the key's fault: wait 0.5 s, and use it again
//
// Try it: put a wrong key in front of your own, as in LLM_API_KEY=wrong,yours

const FIRST_BACKOFF_MS = 500;
const MAX_WAIT_MS = 60_000;
const LONG_BENCH_MS = 10 * 60_000;
const MIN_SECRET_LENGTH = 12; // anything shorter is a placeholder such as "ollama", and too common a word to hide
const ADVICE = {
  auth: "Check LLM_API_KEY.",
  billing: "Check the account's credit, or add another key to LLM_API_KEY.",
  rate_limit: "Try again later, or add another key to LLM_API_KEY.",
  overflow: "That is more than the model can read: send less, or start a new session.",
  server: "Check LLM_BASE_URL and that the server is up.",
  timeout: "If the model is just slow, raise LLM_IDLE_SECONDS.",
  request: "Check LLM_MODEL, LLM_BASE_URL and LLM_EXTRA_BODY.",
};
type FailureKind = keyof typeof ADVICE;
type ModelError = Error & { kind: FailureKind; retryAfterMs?: number };
const isModelError = (error: unknown): error is ModelError => error instanceof Error && "kind" in error;
const modelError = (kind: FailureKind, message: string, retryAfterMs?: number): ModelError =>
  Object.assign(new Error(message), { kind, retryAfterMs });

// The status alone misleads: a bad key may be a 400, an empty account a 429, an overflow a 500. So each pattern is
// tried on "STATUS body", and the first match wins.
const FAILURE_PATTERNS: [FailureKind, RegExp][] = [
  ["auth", /^401|API_KEY_INVALID|Incorrect API key/i],
  ["billing", /^402|insufficient.(quota|balance)|余额不足|spending cap|available credits|credit balance|Arrearage/i],
  ["rate_limit", /^429/],
  ["overflow", /^413|context.(length|size|window)|prompt (is )?too long|too_many_prompt_tokens|input token count/i],
  ["overflow", /range of input length|maximum prompt length|reduce the length|model token limit/i],
  ["server", /^403\s*</], // a web page from a proxy says nothing about the key
  ["auth", /^403/],
  ["timeout", /^408/],
  ["server", /^(5|200)/],
];

function classify(httpStatus: number, body: string, headers?: Headers): ModelError {
  const parsed = [parseJson(body)].flat()[0] as Args | undefined;
  const error = isObject(parsed?.error) ? parsed.error : { ...parsed, message: parsed?.message ?? parsed?.error };
  // An error inside a stream comes after "200 OK" was sent, so it carries its real status, if any, in the body.
  const inner = [error.code, error.status_code].map(Number).find((code) => code >= 400 && code < 600);
  const status = httpStatus === 200 ? (inner ?? 200) : httpStatus;
  const kind = FAILURE_PATTERNS.find(([, pattern]) => pattern.test(`${status} ${body}`))?.[0] ?? "request";
  // How long to wait comes as seconds, as a date, or (from Gemini) in the body.
  const hint = headers?.get("retry-after") || /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1] || "none";
  const waitMs = /^[\d.]+$/.test(hint) ? Number(hint) * 1000 : hint.endsWith("GMT") && Date.parse(hint) - Date.now();
  const words = [typeof error.message === "string" ? error.message : body, error.param, Object(error.metadata).raw];
  const message = `HTTP ${status}: ${words.filter(Boolean).join(": ")}`;
  return modelError(kind, message, waitMs && Number.isFinite(waitMs) ? waitMs : undefined);
}

const backoff = (failures: number): number => Math.min(FIRST_BACKOFF_MS * 2 ** failures, MAX_WAIT_MS);
type Key = { index: number; secret: string; readyAt: number; strikes: number; failure?: ModelError };

export class AuthFailover {
  private pool: Key[];
  private current = 0;
  constructor(secrets: string[]) {
    // A local server needs no key. One entry without a secret spares everyone else a special case.
    this.pool = (secrets.length ? secrets : [""]).map((secret, index) => ({ index, secret, readyAt: 0, strikes: 0 }));
  }

  /** Keeps a key until it fails, since the server's cache is per account. Then takes the one that is ready first. */
  pick(): Key {
    const soonest = this.pool.reduce((best, key) => (key.readyAt < best.readyAt ? key : best));
    if (this.pool[this.current].readyAt > Date.now()) this.current = soonest.index;
    return this.pool[this.current];
  }

  bench(key: Key, failure: ModelError): void {
    const benchMs = failure.kind === "rate_limit" ? (failure.retryAfterMs ?? backoff(++key.strikes)) : LONG_BENCH_MS;
    key.readyAt = Date.now() + Math.max(benchMs, FIRST_BACKOFF_MS);
    key.failure = failure;
  }

  /** Hides our keys. Prompts, tool output and the server's words pass through here before they are shown or saved. */
  mask(text: string): string {
    const secrets = this.pool.filter((key) => key.secret.length >= MIN_SECRET_LENGTH);
    return secrets.reduce((masked, key) => masked.replaceAll(key.secret, "[key hidden]"), text);
  }
}

/** One reply, however many attempts that takes. A failed attempt leaves nothing behind. */
export async function callModel(run: Run, { quiet = false } = {}): Promise<{ reply: Reply; echo?: Echo }> {
  const { auth, model, retries } = run.agent;
  let failure: ModelError | undefined;
  let [waits, backoffMs, tried] = [0, 0, new Set<Key>()];
  await askHooks(run, (hooks) => hooks.beforeRequest?.(run, false));
  while (true) {
    const key = auth.pick();
    const waitMs = Math.max(key.readyAt - Date.now(), backoffMs);
    const cause = failure ?? (waitMs > 0 ? key.failure : undefined);
    if (cause) {
      // Moving to another key is free. Waiting, or coming back to a key, costs a retry and starts a new round of keys.
      if (waitMs > 0 || tried.has(key)) [waits, tried] = [waits + 1, new Set()];
      if (waits > retries || waitMs > MAX_WAIT_MS) giveUp(cause, waitMs);
      // The last attempt failed. If its key was to blame it is now benched, and we wait only if no other is ready.
      run.emit({ type: "retry", kind: cause.kind, message: cause.message, waitMs });
      await sleep(waitMs, run.signal);
    }
    run.signal.throwIfAborted();
    tried.add(key);
    // One attempt to reach the model. A key is named by its place in the pool, so that no log holds the secret.
    run.emit({ type: "request", step: run.steps, model, key: key.index });
    try {
      for await (const unmasked of streamFromAPI(run, key.secret)) {
        const event: StreamEvent = JSON.parse(auth.mask(JSON.stringify(unmasked)));
        key.strikes = 0;
        if (event.type === "reply") return event;
        if (!quiet) run.emit(event);
      }
    } catch (error) {
      if (!isModelError(error)) throw error;
      failure = modelError(error.kind, auth.mask(error.message).slice(0, 500).replace(/\s+/g, " "), error.retryAfterMs);
      // Three cures: wait for the server, bench the key, or change the request.
      const serverFault = error.kind === "server" || error.kind === "timeout";
      backoffMs = serverFault ? Math.max(backoff(waits), error.retryAfterMs ?? 0) : 0;
      if (["auth", "billing", "rate_limit"].includes(error.kind)) auth.bench(key, failure);
      else if (await mendRequest(run, error)) tried.delete(key);
      else if (!serverFault) giveUp(failure, 0);
    }
  }
}

/** A refused request is worth sending again only if we can change it. Says whether we did. */
async function mendRequest(run: Run, { kind, message }: ModelError): Promise<boolean> {
  if (kind === "overflow") {
    const before = historyJson(run).length;
    await askHooks(run, (hooks) => hooks.beforeRequest?.(run, true));
    return historyJson(run).length < before;
  }
  // We ask for token counts with stream_options. A few servers refuse it by name, and then we do without.
  if (!message.includes("stream_options") || "stream_options" in run.agent.extraBody) return false;
  run.agent.extraBody = { ...run.agent.extraBody, stream_options: undefined };
  return true;
}

function giveUp({ kind, message, retryAfterMs }: ModelError, waitMs: number): never {
  const when = waitMs && (retryAfterMs || kind === "rate_limit") ? ` Come back in ${Math.ceil(waitMs / 1000)} s.` : "";
  throw modelError(kind, `${message.trim()} (${kind}) ${ADVICE[kind]}${when}`);
}

// ─── §6 Tool system ──────────────────────────────────────────────────────────────────────────────────────────────────
//
// A call is a guess by a text predictor. It may name no tool, leave the workspace, run forever or print gigabytes.
// So every call, to a built-in tool or an extension's, takes one path, and whatever goes wrong becomes its result.
//
//   validate → ask the hooks → ask the user → run under a time limit → hide keys → cap the size
//   read_file {"path":7}   →   {"ok":false,"output":"arguments.path must be of type string."}
//
// Try it: ask the agent to read ../../etc/passwd with read_file.

const MAX_OUTPUT = 16_000;
const MAX_FILE_BYTES = 10 * 1024 * 1024;
const GRACE_MS = 500; // how long a cancelled tool has to report what it got done
const DRAIN_MS = 100; // how long we read on after a command has exited

async function runTool(call: ToolCall, run: Run): Promise<ToolResult> {
  const { id, name, args } = call;
  const { tools, auth, toolSeconds } = run.agent;
  const result = (ok: boolean, text: string): ToolResult => ({ id, name, ok, output: clip(auth.mask(text)) });
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    if (run.signal.aborted || run.ending) fail("Not run: the run ended before this call.");
    const tool = tools.get(name) ?? fail(`There is no tool ${name}. The tools are: ${[...tools.keys()].join(", ")}.`);
    if (!args) fail("The arguments were not a complete JSON object. Send the call again.");
    validate(args, tool.parameters, "arguments");
    const denial = await askHooks(run, (hooks) => hooks.beforeTool?.(call, run));
    if (denial || run.signal.aborted) fail(`Not run: ${run.signal.aborted ? "cancelled." : denial}`);
    // The tool exists, the arguments fit its schema, and neither a hook nor the user objected. Only now does it run.
    run.emit({ type: "detail", data: { tool: name, schema: tool.parameters, seconds: toolSeconds } });
    const limit = new AbortController();
    timer = setTimeout(() => limit.abort(new Error(`Timed out after ${toolSeconds} s.`)), toolSeconds * 1000);
    const signal = AbortSignal.any([run.signal, limit.signal]);
    const output: unknown = await unlessAborted(signal, tool.execute(args, { ...run, signal }));
    return result(true, (typeof output === "string" ? output : JSON.stringify(output)) || "(no output)");
  } catch (error) {
    return result(false, describe(error));
  } finally {
    clearTimeout(timer);
  }
}

const APPROVAL: Hooks = {
  async beforeTool(call, run) {
    const risky = run.agent.tools.get(call.name)?.risky;
    if (!(typeof risky === "function" ? risky(call.args ?? {}) : risky) || (await run.agent.approve(call, run))) return;
    return `the user did not approve ${call.name}. (They can allow it at a terminal, or with --yes.)`;
  },
};

/** JavaScript cannot kill a function. The signal asks it to stop, and if it does not, we stop waiting for it. */
async function unlessAborted<T>(signal: AbortSignal, work: T | Promise<T>): Promise<T> {
  if (!(work instanceof Promise)) return work;
  return new Promise((resolve, reject) => {
    const abandon = (): void => void setTimeout(reject, GRACE_MS, signal.reason);
    if (signal.aborted) abandon();
    signal.addEventListener("abort", abandon);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abandon));
  });
}

/** The part of JSON Schema that tools commonly use. The messages are written for the model, so it can try again. */
export function validate(value: unknown, schema: Schema, where: string): void {
  const actual = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const types = [schema.type ?? actual].flat();
  const fits = types.includes(actual) || (types.includes("integer") && Number.isInteger(value));
  if (!fits) fail(`${where} must be of type ${types.join(" or ")}.`);
  const { enum: choices, minimum, maximum, items, prefixItems, properties = {} } = schema;
  if (Array.isArray(choices) && !choices.includes(value)) fail(`${where} must be one of: ${choices.join(", ")}.`);
  if (typeof value === "number" && value < Number(minimum)) fail(`${where} must be at least ${minimum}.`);
  if (typeof value === "number" && value > Number(maximum)) fail(`${where} must be at most ${maximum}.`);
  if (Array.isArray(value) && !prefixItems) for (const item of value) validate(item, Object(items), `${where}[]`);
  if (!isObject(value)) return;
  for (const name of schema.required ?? []) if (!Object.hasOwn(value, name)) fail(`${where}.${name} is required.`);
  for (const [name, field] of Object.entries(value)) {
    if (Object.hasOwn(properties, name)) validate(field, properties[name], `${where}.${name}`);
    else if (schema.additionalProperties === false && !schema.patternProperties) fail(`${where}.${name} is unknown.`);
  }
}

const [TEXT, COUNT] = [{ type: "string" }, { type: "integer", minimum: 1 }];
/** The schema of an object with these fields. */
function fields(required: Record<string, Schema>, optional: Record<string, Schema> = {}): Schema {
  return { type: "object", properties: { ...required, ...optional }, required: Object.keys(required) };
}

const BUILT_IN_TOOLS: Record<string, Tool> = {
  read_file: {
    description: "Read a text file. Give only path, unless a result tells you an offset (a line, from 1).",
    parameters: fields({ path: TEXT }, { offset: COUNT, limit: COUNT }),
    execute({ path, offset = 1, limit = Infinity }: { path: string; offset?: number; limit?: number }, { agent }) {
      const skillPaths = agent.skills.flatMap((skill) => (skill.offered ? [skill.folder, skill.location] : []));
      const lines = readText(locate(path, [agent.workspace, ...skillPaths]), { lossy: true }).split(/(?<=\n)/);
      if (offset > lines.length) fail(`offset ${offset} is past the end: ${path} has ${lines.length} lines.`);
      // A page is whole lines, as many as fit under the cap with space for the note that says how to get the rest.
      let [page, last] = [lines[offset - 1], offset];
      const end = Math.min(lines.length, offset - 1 + limit);
      while (last < end && page.length + lines[last].length < MAX_OUTPUT - 100) page += lines[last++];
      return last < lines.length ? `${page}[${lines.length - last} more lines: use offset ${last + 1}]` : page;
    },
  },
  write_file: {
    description: "Create or overwrite a file with the given content.",
    parameters: fields({ path: TEXT, content: TEXT }),
    risky: true,
    execute({ path, content }: { path: string; content: string }, { agent }) {
      writeWhole(locate(path, [agent.workspace]), content);
      return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
    },
  },
  edit_file: {
    description: "Change part of a file: replace the exact text `old`, which must occur once, with `new`.",
    parameters: fields({ path: TEXT, old: TEXT, new: TEXT }),
    risky: true,
    execute(args: { path: string; old: string; new: string }, { agent }) {
      const path = locate(args.path, [agent.workspace]);
      const bytes = readBytes(path);
      const text = bytes.toString();
      if (!bytes.equals(Buffer.from(text))) fail(`${args.path} is not UTF-8, and an edit would damage it.`);
      // Models end lines with \n even where the file has \r\n.
      const fit = (part: string): string => (text.includes("\r\n") ? part.replace(/\r?\n/g, "\r\n") : part);
      const old = text.includes(fit(args.old)) ? fit(args.old) : args.old;
      const at = text.indexOf(old);
      if (at < 0) fail(`\`old\` is not in ${args.path}. Read the file, and copy the text exactly.`);
      if (at !== text.lastIndexOf(old)) fail(`\`old\` is in ${args.path} more than once. Include more around it.`);
      writeWhole(path, text.slice(0, at) + fit(args.new) + text.slice(at + old.length));
      return `Edited ${args.path}.`;
    },
  },
  exec: {
    description: "Run a shell (sh) command in the workspace. Give only command; or, to use no shell, only argv.",
    parameters: fields({}, { command: TEXT, argv: { type: "array", items: TEXT } }),
    risky: true,
    execute({ command, argv = [] }: { command?: string; argv?: string[] }, run) {
      if (command ? argv.length : !argv.length) fail('Give only one: {"command":"ls -l"} or {"argv":["ls","-l"]}.');
      return run.agent.runCommand(command ? ["sh", "-c", command] : argv, run);
    },
  },
  save_memory: {
    description: "Remember a fact for later conversations. layer: user (about the user), long_term, or today (a note).",
    parameters: fields({ text: TEXT, layer: { type: "string", enum: ["user", "long_term", "today"] } }),
    execute: ({ text, layer }: { text: string; layer: Layer }, run) => run.agent.memory.save(text, layer),
  },
  // Why is waiting a tool? A question in plain text looks like a finished answer. A call can be told apart, and it is
  // saved like any other. So nothing has to stay running: the answer is the next prompt, even from another process.
  wait: {
    description: "Ask the user a question and pause until they answer. Use it only if you cannot go on without them.",
    parameters: fields({ question: TEXT }),
    execute({ question }: { question: string }, run) {
      run.end("waiting", question);
      return "The question was passed on. The user's next message is the answer.";
    },
  },
};

/** Runs a program and returns what it printed, or throws that. Not contained: see the sandbox skill. */
async function runCommand(argv: string[], run: Run, extraEnv: Record<string, string> = {}): Promise<string> {
  const { spawn } = await import("node:child_process"); // loaded here because most runs never need it
  const { workspace: cwd, auth } = run.agent;
  // A command can read its environment, so no variable that holds a key is passed on.
  const env = { ...filterValues(process.env, (value) => auth.mask(`${value}`) === value), LLM_API_KEY: undefined };
  run.signal.throwIfAborted();
  // `detached` starts a new process group, so that one signal reaches the command and all that it started.
  const options = { cwd, env: { ...env, ...extraEnv }, detached: true };
  const child = spawn(argv[0], argv.slice(1), { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const killGroup = (): boolean => signalProcess(-Number(child.pid), "SIGKILL");
  run.signal.addEventListener("abort", killGroup);
  let output = "";
  const pipes = [child.stdout.setEncoding("utf8"), child.stderr.setEncoding("utf8")];
  for (const pipe of pipes) pipe.on("data", (text) => (output = clip(output + text, 4 * MAX_OUTPUT)));
  const status = await new Promise((resolve, reject) => {
    child.on("error", (error) => reject(new Error(`Cannot run ${argv[0]}: ${error.message}`)));
    // A child left in the background keeps the pipes open, so "close" may never come.
    child.on("close", (code, signal) => resolve(code ?? signal));
    child.on("exit", (code, signal) => setTimeout(resolve, DRAIN_MS, code ?? signal));
  });
  // Such a child may print on: unref() leaves the pipes open, but lets us exit. Cancelling the run still ends it.
  for (const pipe of pipes) (pipe as import("node:net").Socket).unref();
  if (!signalProcess(-Number(child.pid), 0)) run.signal.removeEventListener("abort", killGroup);
  if (run.signal.aborted) fail(`${output}\n[killed: ${describe(run.signal.reason)}]`.trimStart());
  return status === 0 ? output : fail(`${output}\n[exit status: ${status}]`.trimStart());
}

/** The real place that `path` names, which must be inside one of the folders. The first is the workspace. */
export function locate(path: string, folders: string[]): string {
  const real = followLinks(resolve(folders[0], path));
  const holds = (folder: string): boolean => (real + sep).startsWith(join(folder, sep));
  const inside = folders.some((folder) => holds(folder) || holds(followLinks(folder)));
  return inside ? real : fail(`${path} is outside the workspace. Use a path relative to ${folders[0]}.`);
}

/** Like realpath, for a file that need not exist yet. A link to nowhere throws: writing would create its target. */
function followLinks(path: string): string {
  if (fs.lstatSync(path, { throwIfNoEntry: false })) return fs.realpathSync(path);
  return join(followLinks(dirname(path)), basename(path));
}

/** Looks before it reads: a pipe would block forever, and a huge file would fill the memory. */
export function readBytes(path: string, maxBytes = MAX_FILE_BYTES): Buffer {
  const info = stat(path) ?? fail(`There is no file ${path}.`);
  if (!info.isFile()) fail(`${path} is not a regular file.`);
  if (info.size > maxBytes) fail(`${path} is over the limit of ${maxBytes / 1024 / 1024} MB.`);
  return fs.readFileSync(path);
}

/** Every file that a person may have saved is read through here, so it does not matter which editor they used. */
export function readText(path: string, { lossy = false } = {}): string {
  const bytes = readBytes(path);
  // Windows may start a file with a "byte order mark" that names its encoding. The decoder drops the mark.
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const text = attempt(() => new TextDecoder(encoding as "utf-8", { fatal: !lossy }).decode(bytes));
  if (text === undefined || text.includes("\0")) fail(`${path} is binary, or not saved as UTF-8.`);
  return text.replace(/\r\n?/g, "\n");
}

/** Writes beside the file and then renames, so that a crash or a full disk leaves the old content, not half the new. */
export function writeWhole(target: string, content: string | Uint8Array, mode?: number): void {
  const [path, old] = [followLinks(resolve(target)), stat(target)];
  if (old && !old.isFile()) fail(`${path} is not a regular file.`);
  if (old) fs.accessSync(path, fs.constants.W_OK);
  fs.mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.${randomId()}.tmp`);
  try {
    fs.writeFileSync(draft, content, { mode: old?.mode ?? mode, flush: true });
    if (old) attempt(() => [fs.chmodSync(draft, old.mode), fs.chownSync(draft, old.uid, old.gid)]);
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** Keeps both ends: a command says what it is doing at the start, and what went wrong at the end. */
export function clip(text: string, limit = MAX_OUTPUT): string {
  const gap = "\n[… the middle is cut …]\n";
  const half = Math.max(1, Math.floor((limit - gap.length) / 2));
  return text.length <= limit ? text : (text.slice(0, half) + gap + text.slice(-half)).toWellFormed();
}

// ─── §7 Skill system ─────────────────────────────────────────────────────────────────────────────────────────────────
//
// Instructions for every task would fill the window before the work began. A skill keeps them in a SKILL.md, of which
// the model sees one line until it needs the rest. A tool is code that we run; a skill is text that the model reads.
//
//   ---                                                    the "front matter", in YAML
//   description: Review uncommitted changes.               goes into the system prompt
//   metadata: { openclaw: { requires: { bins: [git] } } }  a "gate": without git, the skill is off
//   ---
//   1. Run git diff …                                      the body, read on demand
//
// Try it: --skills

const MAX_FRONT_MATTER = 32_000;
const MAX_DESCRIPTION = 1024;
const MAX_CATALOG = 24_000;
/** `off` is null, or the reason. A skill may be offered to the model, in its prompt, and to the user, as /name. */
type Skill = Record<"name" | "description" | "folder" | "location", string> & { off: string | null; offered?: Args };

/** A skill may bring code, in extension.ts. We never look in the workspace: opening a repository must not run code. */
function findExtension(name: string): string | undefined {
  return SKILL_ROOTS.map((root) => join(root, name)).find((folder) => fs.existsSync(join(folder, "extension.ts")));
}

async function loadSkills(agent: Agent): Promise<void> {
  const used = agent.use.map((name) => {
    const folder = /[\\/]|^\./.test(name) ? resolve(name) : findExtension(name);
    const exists = folder && (stat(join(folder, "extension.ts")) || stat(join(folder, "SKILL.md")));
    return exists ? folder : fail(`There is no extension ${name}. --skills lists them.`);
  });
  // The nearest unbroken skill wins: one given by path, then the workspace's, the user's, and those beside this file.
  const roots = [join(agent.workspace, ".agents", "skills"), ...SKILL_ROOTS];
  const found = roots.flatMap(listFolder);
  for (const folder of new Set([...used.filter((folder) => !found.includes(folder)), ...found])) {
    if (!fs.existsSync(join(folder, "SKILL.md"))) continue;
    const skill = readSkill(folder);
    if (used.includes(folder) && skill.off) fail(`The extension ${skill.name} cannot start: ${skill.off}`);
    const hint = `an extension: --use ${dirname(folder) === roots[0] ? folder : basename(folder)} turns it on`;
    if (!used.includes(folder) && fs.existsSync(join(folder, "extension.ts"))) skill.off ??= hint;
    if (!agent.skills.some(({ name, offered }) => offered && name === skill.name)) agent.skills.push(skill);
  }
  for (const file of new Set(used.map((folder) => join(folder, "extension.ts")).filter(stat))) {
    try {
      await (await import(pathToFileURL(file).href)).default(agent);
    } catch (error) {
      await agent.close();
      fail(`The extension ${basename(dirname(file))} cannot start: ${describe(error)}`);
    }
  }
}

function readSkill(folder: string): Skill {
  const skill = { name: basename(folder), description: "", folder, location: join(folder, "SKILL.md") };
  try {
    const { front } = parseSkillFile(readText(skill.location));
    if (typeof front.name === "string" && front.name) skill.name = front.name;
    if (typeof front.description !== "string" || !front.description) fail("its front matter has no description.");
    const model = !/^true$/i.test(String(front["disable-model-invocation"]));
    const user = !/^false$/i.test(String(front["user-invocable"]));
    return { ...skill, description: front.description, offered: { model, user }, off: closedGate(front.metadata) };
  } catch (error) {
    return { ...skill, off: `${skill.location} is broken: ${describe(error)}` };
  }
}

/** A skill that cannot work here is not offered, or the model would spend steps finding that out. */
function closedGate(metadata: unknown): string | null {
  const gates = isObject(metadata) && isObject(metadata.openclaw) ? metadata.openclaw : {};
  const needs = isObject(gates.requires) && gates.always !== "true" ? gates.requires : {};
  const asList = (value: unknown): string[] => [value || []].flat().map(String);
  const [os, bins, anyBins, env] = [gates.os, needs.bins, needs.anyBins, needs.env].map(asList);
  if (os.length && !os.includes(process.platform)) return `needs ${os.join(" or ")}`;
  if (anyBins.length && !anyBins.some(onPath)) return `needs ${anyBins.join(" or ")} on the PATH`;
  const missing = [...bins.filter((name) => !onPath(name)), ...env.filter((name) => !process.env[name])];
  return missing.length ? `needs ${missing.join(", ")}` : null;
}

export function onPath(program: string): boolean {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, program));
  return candidates.some((path) => (stat(path)?.isFile() && Number(stat(path)?.mode) & 0o111) || stat(`${path}.exe`));
}

function skillCatalog(run: Run): string {
  const xml = (text: string): string => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  let [entries, leftOut] = ["", 0];
  for (const { name, description, location, off, offered } of run.agent.skills) {
    if (!offered) run.emit({ type: "warning", message: `Skill skipped: ${off}` });
    if (off || !offered?.model) continue;
    const about = `<name>${xml(name)}</name><description>${xml(description.slice(0, MAX_DESCRIPTION))}</description>`;
    const entry = `<skill>${about}<location>${xml(location)}</location></skill>\n`;
    if (entries.length + entry.length <= MAX_CATALOG) entries += entry;
    else leftOut++;
  }
  if (leftOut) run.emit({ type: "warning", message: `The skill catalog is full: ${leftOut} skills were left out.` });
  // The catalog names each skill and where to read it; the bodies stay on disk. Why XML? Strangers write these
  // descriptions. Tags show where each one ends, and once < is escaped, none can pass itself off as our own words.
  run.emit({ type: "detail", data: entries });
  const advice = "Skills are instructions. To use one, first call read_file on its location, then do as it says.";
  return entries && `${advice} {baseDir} is its folder.\n<available_skills>\n${entries}</available_skills>`;
}

/** "/name text" is the user choosing a skill, so its body is sent at once. "/etc/hosts is what?" is only a prompt. */
function expandSkillCommand(prompt: string, skills: Skill[]): string {
  const [command, name] = /^\/([\p{L}\d][^\s/]*)(?:\s+|$)/u.exec(prompt) ?? [];
  if (!command) return prompt;
  const skill = skills.findLast((it) => it.name === name) ?? fail(`There is no skill /${name}. --skills lists them.`);
  if (skill.off || !skill.offered?.user) fail(`/${name} is not available: ${skill.off ?? "it is only for the model"}.`);
  const body = parseSkillFile(readText(skill.location)).body.split("{baseDir}").join(skill.folder);
  return `Follow these instructions (the skill ${name}):\n\n${body.trim()}\n\n${prompt.slice(command.length)}`.trim();
}

export function parseSkillFile(text: string): { front: Args; body: string } {
  const match = /^\s*---[ \t]*\n(.*?\n)??[ \t]?---[ \t]*(?:\n|$)/s.exec(text.slice(0, MAX_FRONT_MATTER));
  if (!match) fail(`it must open with front matter between --- lines, of at most ${MAX_FRONT_MATTER} characters.`);
  const front = parseYaml(match[1] ?? "");
  return { front: isObject(front) ? front : {}, body: text.slice(match[0].length) };
}

// Just enough YAML for the skills that people publish; every plain value stays a string. With the common indentation
// removed, each item of a list or map starts at the margin and owns the lines up to the next.
function parseYaml(indented: string): unknown {
  const text = dedent(indented).replace(/^#.*/gm, "").trimStart();
  const items = text.split(/^-(?=\s)/m);
  if (items.length > 1 && !items[0]) return items.slice(1).map((item) => parseYaml(` ${item}`));
  const [before, ...parts] = text.split(/^["']?([^\s:"'[{]+)["']? *:(?=\s|$)/m); // key, value, key, value, …
  if (before || parts.length === 0) return parseInline(text);
  return Object.fromEntries(parts.flatMap((key, at) => (at % 2 ? [] : [[key, parseValue(parts[at + 1])]])));
}

/** What follows "key:". After | the lines below are kept as they are, and after > they are joined. */
function parseValue(text: string): unknown {
  const [opening, style] = /^[ \t]*(?:([|>])[-+\d]*[ \t]*)?(?:#.*)?\n/.exec(text) ?? [];
  if (!opening) return parseInline(text.trim());
  const below = text.slice(opening.length);
  return style === "|" ? dedent(below).trim() : style === ">" ? fold(below) : parseYaml(below);
}

// One piece of [a, b] or {a: b}: a quoted string, a comment, a trailing comma, or a bare word.
const FLOW_TOKEN = /"(?:\\.|[^"\\])*"|'(?:''|[^'])*'|#.*|,(?=(?:\s|#.*\n)*[\]}])|[^\s,:[\]{}](?:[^,:[\]{}\n]|:\S)*/g;
function parseInline(text: string): unknown {
  // [a, b] and {a: b} become JSON once words are quoted, and comments and trailing commas dropped. If not, it is text.
  const toJson = (token: string): string => (/^[#,]/.test(token) ? "" : JSON.stringify(parseInline(token)));
  const flow = /^[[{]/.test(text) && parseJson(text.replace(FLOW_TOKEN, toJson));
  const [, double, single] = /^(?:"((?:\\.|[^"\\])*)"|'((?:''|[^'])*)')\s*(?:#.*)?$/s.exec(text) ?? [];
  if (double !== undefined) return parseJson(`"${fold(double).replaceAll("\n", "\\n")}"`) ?? fold(double);
  return flow || (single === undefined ? fold(text.replace(/[ \t]#.*/g, "")) : fold(single).replaceAll("''", "'"));
}

const marginOf = (text: string): number => /^[ \t]*(?=[^\s#])/m.exec(text)?.[0].length ?? 0;
const dedent = (text: string): string => text.replace(new RegExp(`^[ \t]{0,${marginOf(text)}}`, "gm"), "");
// In YAML one line break is a space, and a blank line is a line break.
const foldGap = (gap: string): string => (gap.includes("\n") ? gap.replace(/[^\n]/g, "").slice(1) || " " : gap);
const fold = (text: string): string => text.trim().replace(/\s+/g, foldGap);

// ─── §8 Sessions ─────────────────────────────────────────────────────────────────────────────────────────────────────
//
// A process can die at any moment. Rewriting one JSON file would then risk the whole conversation. That is why a
// session is JSONL, one JSON value per line, and only ever added to: a crash can cost the last line and no more.
//
//   {"version":1,"workspace":"/home/ada/project"}
//   {"role":"user","text":"Run the tests","timestamp":…}
//   {"role":"assistant","text":"","calls":[{"id":"a1","name":"exec",…}],…}    saved before the tool runs
//   {"role":"tool","toolResults":[{"id":"a1","outp                            the crash tore this line
//
// Try it: kill -9 a run in the middle of `sleep 60`, then continue it with -c.

const SESSION_VERSION = 1;
const CACHED_SESSIONS = 20;
const LOCK_WAIT_MS = 10_000;
/** A checkpoint says "from here on, the history is these messages". The lines above it stay on disk. */
export type SessionEntry = Message | { role: "checkpoint"; messages: Message[] };
const newSessionId = (): string => `${localDate()}-${randomId()}`;
/** Changes whenever anyone writes to the file, which tells us that a cached copy is out of date. */
const stampOf = (path: string): string => `${stat(path)?.size} ${stat(path)?.mtimeMs}`;

/** Messages are frozen, because §4 and the cache below reuse them. To change one, a hook puts a copy in its place. */
function applyEntry(messages: Message[], entry: SessionEntry): void {
  for (const part of entry.role === "tool" ? [entry, ...entry.toolResults] : [entry]) Object.freeze(part);
  if (entry.role === "checkpoint") messages.splice(0, messages.length, ...entry.messages);
  else messages.push(entry);
}

/** Damage can leave valid JSON of the wrong shape, so parsing is not enough. */
function isEntry(entry: unknown): entry is SessionEntry {
  const have = (list: unknown, ...names: string[]): boolean =>
    Array.isArray(list) && list.every((item) => names.every((name) => typeof item?.[name] === "string"));
  const { role, text, calls, toolResults, messages } = Object(entry);
  if (role === "checkpoint") return Array.isArray(messages) && messages.every(isEntry);
  if (role === "tool") return have(toolResults, "id", "output");
  return typeof text === "string" && (role === "user" || (role === "assistant" && have(calls, "id", "name")));
}

export class SessionManager {
  // A Map keeps insertion order, so if each use re-inserts, the first key is the least recently used (LRU).
  private cache = new Map<string, { stamp: string; messages: Message[] }>();
  private files = new Map<Run, number>(); // open for as long as the run lasts
  private home: string;
  constructor(home: string) {
    this.home = home;
  }

  path(id: string): string {
    if (!/^[\w-][\w.-]{0,63}$/.test(id)) fail(`Bad session id "${id}": up to 64 of a-z 0-9 _ . - and no dot first.`);
    return join(this.home, "sessions", `${id}.jsonl`);
  }

  /** The sessions that a user started in this workspace, newest first. Being a generator, it reads only as needed. */
  *list(workspace: string): Generator<string> {
    const ids = listFolder(join(this.home, "sessions")).map((path) => basename(path, ".jsonl"));
    const used = new Map(ids.map((id) => [id, attempt(() => fs.statSync(this.path(id)).mtimeMs) ?? 0]));
    for (const [id] of [...used].sort((a, b) => b[1] - a[1])) {
      const header = attempt(() => JSON.parse(readBytes(this.path(id), Infinity).toString().split("\n", 1)[0].trim()));
      if (header?.workspace === workspace && !header.parent) yield id;
    }
  }

  /** Every entry on disk. A damaged line costs only itself. */
  read(id: string, warn: (message: string) => void): SessionEntry[] {
    const path = this.path(id);
    const lines = readBytes(path, Infinity).toString().split("\n");
    return lines.flatMap((line, at) => {
      const entry = parseJson(line.trim()) as Args | undefined;
      if (Number(entry?.version) > SESSION_VERSION) fail(`${path} is from a newer version: upgrade to open it.`);
      if (isEntry(entry)) return [entry];
      if (line.trim() && !entry?.version) warn(`Line ${at + 1} of ${path} is damaged, and was skipped.`);
      return [];
    });
  }

  load(run: Run): Message[] {
    const path = this.path(run.session);
    const header = { version: SESSION_VERSION, workspace: run.agent.workspace, parent: run.parent };
    if (!stat(path)?.size) appendLine(path, JSON.stringify(header));
    const cached = this.cache.get(path);
    const current = cached?.stamp === stampOf(path) ? cached : { stamp: "", messages: [] };
    const warn = (message: string): void => void run.emit({ type: "warning", message });
    if (current !== cached) for (const entry of this.read(run.session, warn)) applyEntry(current.messages, entry);
    this.cache.delete(path);
    this.cache.set(path, current);
    if (this.cache.size > CACHED_SESSIONS) this.cache.delete([...this.cache.keys()][0]);
    return [...current.messages];
  }

  append(run: Run, entry: SessionEntry): void {
    const [path, stamped] = [this.path(run.session), { ...entry, timestamp: Date.now() }];
    if (!this.files.has(run)) this.files.set(run, openLog(path));
    // One message, one line, written before anything depends on it. If the disk refuses, the run stops right here.
    fs.appendFileSync(Number(this.files.get(run)), `${JSON.stringify(stamped)}\n`);
    run.emit({ type: "detail", data: stamped });
    for (const messages of [run.messages, this.cache.get(path)?.messages ?? []]) applyEntry(messages, stamped);
  }

  /** A write outlives our process at once, but a power cut only after fsync. That is slow, so it is done once a run. */
  close(run: Run): void {
    const [path, file] = [this.path(run.session), Number(this.files.get(run))];
    if (!this.files.delete(run)) return;
    for (const finish of [fs.fsyncSync, fs.closeSync]) finish(file);
    Object.assign(this.cache.get(path) ?? {}, { stamp: stampOf(path) }); // we held the lock, so our copy is current
  }

  // Two writers would weave two conversations into one file. A single lock file cannot be taken safely from a holder
  // that died, so each contender writes its own claim, then looks for others, and steps back if it sees a live one.
  async lock(id: string, signal?: AbortSignal): Promise<() => void> {
    const prefix = join(this.home, "locks", `${id.toLowerCase()}@`); // on some disks, A.jsonl is a.jsonl
    const claim = `${prefix}${process.pid}@${birthOf(process.pid)}@${randomId()}`;
    const remove = (path: string): void => void attempt(() => fs.unlinkSync(path));
    for (const deadline = Date.now() + LOCK_WAIT_MS; ; await sleep(10 + Math.random() * 50, signal)) {
      appendLine(claim, "");
      const rivals = listFolder(dirname(claim)).filter((path) => path.startsWith(prefix) && path !== claim);
      const owners = rivals.map((path) => path.slice(prefix.length).split("@"));
      const holder = owners.find(([pid, birth]) => birthOf(Number(pid)) === birth)?.[0];
      for (const path of holder ? [claim] : rivals) remove(path);
      if (!holder) return () => remove(claim);
      if (Date.now() > deadline) fail(`${id} is in use by process ${holder}. Wait for it, or end it.`);
    }
  }
}

/** Process ids get reused. Linux tells when a process began, which tells the two apart. Undefined if it is dead. */
function birthOf(pid: number): string | undefined {
  const columns = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "utf8").replace(/.*\) /s, "").split(" "));
  if (!columns) return signalProcess(pid, 0) ? "" : undefined; // signal 0 only asks whether it exists
  return columns[0] === "Z" ? undefined : columns[19]; // the state (Z has exited), and the start time
}

// Opens a file that we only add lines to, and only this user may read. If a crash tore its last line, that line is
// ended first. Otherwise the damage would swallow the next line too.
function openLog(path: string): number {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const [file, last] = [fs.openSync(path, "a+", 0o600), Buffer.from("\n")];
  fs.readSync(file, last, 0, 1, Math.max(0, fs.fstatSync(file).size - 1));
  if (last.toString() !== "\n") fs.appendFileSync(file, "\n");
  return file;
}

export function appendLine(path: string, line: string): void {
  fs.closeSync(openLog(path));
  fs.appendFileSync(path, `${line}\n`);
}

// ─── §9 Memory ───────────────────────────────────────────────────────────────────────────────────────────────────────
//
// A new session starts blank, and the user would have to say everything again. Memory is a few Markdown files that the
// model adds to and that you can edit. No embeddings, no database: the files are pasted into the system prompt.
//
//   USER.md         - Prefers tabs                   always in the prompt
//   MEMORY.md       - The database is Postgres       always in the prompt
//   2026-03-14.md   - Moved the deploy to noon       in the prompt for two days; after that, skills/memory-search
//
// Try it: say "Remember that I prefer tabs", then /new, and ask what you prefer.

const MAX_QUOTED_FILE = 8000;
type Layer = "user" | "long_term" | "today";

export class MemoryStore {
  folder: string;
  constructor(home: string) {
    this.folder = join(home, "memory");
  }

  save(text: string, layer: Layer): string {
    if (!text.trim()) fail("There is no text to remember.");
    const path = join(this.folder, { user: "USER.md", long_term: "MEMORY.md", today: `${localDate()}.md` }[layer]);
    // PowerShell saves UTF-16, which starts with one of two bytes. Our line would not mix with that, so convert it.
    if (stat(path) && readBytes(path)[0] >= 0xfe) writeWhole(path, readText(path));
    appendLine(path, `- ${text.trim().replace(/\s+/g, " ")}`);
    return `Saved to ${basename(path)}.`;
  }

  recall(run: Run): string {
    const names = ["USER.md", "MEMORY.md", `${localDate(-1)}.md`, `${localDate()}.md`];
    // Nothing in the model changes when it "remembers". These files are simply pasted into each run's system prompt.
    const notes = names.flatMap((name) => quoteFile(run, name, this.folder) || []).join("\n\n");
    run.emit({ type: "detail", data: { read: names, notes } });
    return notes;
  }
}

/** A note that is missing is normal. One that cannot be read is worth a warning, but not worth stopping for. */
function quoteFile(run: Run, name: string, folder: string): string {
  try {
    // A repository's AGENTS.md could be a link to a secret of yours. Your own notes may link wherever they like.
    const path = folder === run.agent.workspace ? locate(name, [folder]) : join(folder, name);
    return stat(path) ? `# ${name}\n${clip(run.agent.auth.mask(readText(path).trim()), MAX_QUOTED_FILE)}` : "";
  } catch (error) {
    run.emit({ type: "warning", message: `Skipped: ${describe(error)}` });
    return "";
  }
}

// ─── §10 Block chunker ───────────────────────────────────────────────────────────────────────────────────────────────
//
// Chat apps limit a message's length (Discord to 2,000), and cutting every N characters breaks words and code. Why
// five levels of break? Each is less jarring than the next, and also rarer: we take the best that the text offers.
//
//   edge of a code block  >  paragraph  >  sentence  >  clause  >  word       and if all fail, between characters
//   "It works. Next, run the tests, then com│mit."       limit │: cut after "tests,", as "works." comes too early
//
// Try it: --demo --chunk 60

const PROSE_BREAKS = [/\n[ \t]*\n/g, /[.!?…]["')\]]?\s|[。！？][」』”）]?|\n/g, /[,;:]\s|[，；：、]/g, /\s/g];
const CODE_BREAKS = [/\n/g, /(?<=\S)[ \t]/g];
// In Markdown, a code block lies between two "fences": lines that start with ``` or ~~~.
const FENCE_LINE = /(?<=^|\n)([ \t]{0,8}(`{3,8}(?!.*`)|~{3,8}(?!~)))([^\n]*)/g;
const EMPTY_START = /^([ \t\r]*\n|[ \t]*(`{3,}|~{3,})[\w+#-]{0,12}[ \t\r]*\n\s*\2[`~]*[ \t\r]*(\n|$))*/;
const LOOKAHEAD = 20; // enough to see whether a fence, or the rest of an emoji, lies just past the limit

export class BlockChunker {
  private buffer = "";
  private reopened = ""; // the fence that the next block must start with, if the last one was cut inside code
  private limit: number;
  constructor(limit: number) {
    this.limit = limit >= 50 ? limit : fail("A block's limit must be at least 50.");
  }

  /** Takes the next piece of the answer, and returns the blocks that are now complete. */
  push(delta: string, keep = this.limit + LOOKAHEAD): string[] {
    this.buffer += delta;
    const blocks: string[] = [];
    while (this.buffer && this.reopened.length + this.buffer.length >= keep) blocks.push(this.cut());
    // Blank lines, or a fence with nothing in it, are no way to start a block. If that is all there is, it is dropped.
    return blocks.map((block) => block.replace(EMPTY_START, "").trimEnd()).filter(Boolean);
  }

  /** The answer is over, so all the rest goes out. */
  flush = (): string[] => this.push("", 0);

  private cut(): string {
    const text = (this.reopened + this.buffer.slice(0, this.limit + LOOKAHEAD)).slice(0, this.limit + LOOKAHEAD);
    const third = this.limit / 3; // a break before this would leave a stub of a block
    // Find the last edge of a code block within the limit, and whether the limit itself lies inside one.
    let edge = 0;
    let open: RegExpExecArray | undefined;
    for (const line of text.matchAll(FENCE_LINE)) {
      const position = open ? line.index + line[0].length : line.index;
      if (position > this.limit) break;
      if (open && (!line[2].startsWith(open[2]) || line[3].trim())) continue; // code that only looks like a fence
      [edge, open] = [position, open ? undefined : line];
    }
    // If all that is left fits, that is the block. If not, an edge beats any other break.
    const closing = open ? `\n${open[1]}` : "";
    const room = this.limit - closing.length;
    const earliest = Math.max(third, open ? open.index + open[0].length + 1 : 0);
    const atEdge = text.length > room && edge > third;
    const at = text.length <= room ? text.length : atEdge ? edge : bestBreak(text, [earliest, room], Boolean(open));

    // A cut inside code closes the fence and opens it again, so that each block can be shown by itself.
    this.buffer = this.buffer.slice(at - this.reopened.length);
    this.reopened = open && !atEdge ? `${open[0].length < third ? open[0] : open[1].trimStart()}\n` : "";
    return text.slice(0, at).trimEnd() + (atEdge ? "" : closing);
  }
}

function bestBreak(text: string, [earliest, room]: number[], inCode: boolean): number {
  // A cut just before ``` in the middle of a line would turn that into a fence.
  const forgesFence = (at: number): boolean => text[at - 1] !== "\n" && /^[ \t]*(```|~~~)/.test(text.slice(at));
  const usable = (at: number): boolean => at > earliest && at <= room && !forgesFence(at);
  for (const pattern of inCode ? CODE_BREAKS : PROSE_BREAKS) {
    const at = Array.from(text.matchAll(pattern), (match) => match.index + match[0].length).findLast(usable);
    if (at) return at;
  }
  // What a reader sees as one character (a "grapheme") can be many in a string: 👨‍👩‍👧 has a length of 8.
  const starts = Array.from(new Intl.Segmenter().segment(text), (grapheme) => grapheme.index);
  return starts.findLast(usable) ?? (text.slice(0, room).isWellFormed() ? room : room - 1);
}

function chunkHooks(limit: number): Hooks {
  let chunker = new BlockChunker(limit);
  const onEvent = (event: AgentEvent, run: Run): void => {
    if (event.type === "request") chunker = new BlockChunker(limit); // drops what a failed attempt left
    const blocks = event.type === "text" ? chunker.push(event.delta) : event.type === "assistant" && chunker.flush();
    // A block goes out as soon as it is full, while the reply is still arriving. It ends at the best break past a
    // third of the limit: the edge of a code block, else a paragraph, a sentence, a clause or a word.
    for (const text of blocks || []) run.emit({ type: "block", text });
  };
  return { onEvent };
}

// ─── §11 Terminal ────────────────────────────────────────────────────────────────────────────────────────────────────
//
// A terminal obeys the text that it is sent, and a pipe passes all of it on. So only this section prints: it disarms
// what models and tools wrote, and keeps stdout for the answer. It is one more listener to events; replace it freely.
//
//   ✓ exec {"command":"ls"} → README.md skills test        stderr
//   There are three entries.                               stdout
//
// Try it: --demo 2>/dev/null

const HELP = `Usage: agent-loop-mini [flags] [prompt]      With no prompt, a conversation; with no model, the demo.
  -s, --session ID      open or create this session     -c, --continue   resume this workspace's latest session
  -w, --workspace DIR   where tools work                -y, --yes        approve every risky tool call
  --use NAME[,NAME]     load extensions (name or path)  --skills         list the skills
  --max-steps N         model calls in one run (50)     --chunk N        deliver the answer in blocks of at most N
  --json                print every event as JSON       --explain        narrate the run against the source
  --demo                a scripted model; needs no key  -h, --help       show this`;
const NO_MODEL = "No model is configured. Put LLM_MODEL, with LLM_API_KEY or LLM_BASE_URL, in .env: see .env.example.";
type Flags = { use?: string[] } & { [name in "session" | "workspace" | "max-steps" | "chunk"]?: string } & Args;
const PASTE_GAP_MS = 40;
const TYPING_GAP_MS = 300;
const EXIT_CODES = { done: 0, failed: 1, stopped: 1, usage: 2, waiting: 3, aborted: 130 };
const STYLES = { bold: 1, dim: 2, red: 31, yellow: 33 };
type Style = keyof typeof STYLES;
const ENV_LINE = /^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^#\n]*))/gm;

/** Fills the gaps in the environment from ./.env, then from the .env beside this file, and reads our settings. */
export function readSettings(env = process.env): Partial<Options> {
  for (const path of [resolve(".env"), join(dirname(THIS_FILE), ".env")].filter((path) => stat(path)?.isFile())) {
    // Backwards, because the last line for a name wins.
    for (const [, name, double, single, bare] of [...readText(path).matchAll(ENV_LINE)].reverse()) {
      const value = double ?? single ?? bare.trim();
      // Bun has read ./.env already, and took any $word for a variable. That would spoil a key, so we undo it.
      const expanded = value.replace(/\$(\w+)|\$\{(\w+)\}/g, (_, word, braced) => env[word ?? braced] ?? "");
      if (env[name]?.trim() && !(process.versions.bun && env[name] === expanded)) continue;
      env[name] = double?.replaceAll('\\"', '"') ?? value;
    }
  }
  const get = (name: string): string | undefined => env[name]?.trim() || undefined;
  const [keys, baseUrl, names] = [splitList(get("LLM_API_KEY")), get("LLM_BASE_URL"), get("AGENT_USE")];
  const extraBody = parseJson(get("LLM_EXTRA_BODY") ?? "{}");
  if (keys.some((key) => /[^!-~]/.test(key))) fail("LLM_API_KEY holds a space or a character that no key has.");
  if (baseUrl && !(/^https?:\/\//.test(baseUrl) && URL.canParse(baseUrl))) fail("LLM_BASE_URL is not an http(s) URL.");
  if (!isObject(extraBody)) fail('LLM_EXTRA_BODY must be a JSON object, such as {"temperature":0}.');
  if (/[\\/.]/.test(names ?? "")) fail("AGENT_USE takes names, not paths. Give a path with --use.");
  const number = (name: string, minimum: number): number | undefined => toNumber(get(name), name, minimum);
  const [contextTokens, retries] = [number("LLM_CONTEXT_TOKENS", 1), number("LLM_RETRIES", 0)];
  const [idleSeconds, toolSeconds] = [number("LLM_IDLE_SECONDS", 0.01), number("AGENT_TOOL_SECONDS", 0.01)];
  const model = keys.length || baseUrl ? get("LLM_MODEL") : undefined; // a name alone reaches no server
  const home = get("AGENT_HOME")?.replace(/^~(?=\/|$)/, homedir());
  const use = names ? splitList(names).filter((name) => name !== "none") : DEFAULTS.use;
  return { keys, baseUrl, model, extraBody, contextTokens, retries, idleSeconds, toolSeconds, home, use };
}

/** A minimum such as 1 asks for a count, and 0.01 for seconds, which stop at 400,000 so that no timer overflows. */
function toNumber(text: string | undefined, name: string, minimum: number): number | undefined {
  if (text === undefined) return undefined;
  const [value, whole] = [Number(text), Number.isInteger(minimum)];
  if (value >= minimum && (whole ? Number.isInteger(value) : value <= 4e5)) return value;
  fail(`${name} must be ${whole ? `a whole number, at least ${minimum}` : "0.01 to 400000"}, not "${text}".`);
}

/** Control characters could move the cursor or hide part of a command. We show them, in a form that JSON allows. */
function printable(text: string): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[^\n\t\r -~\u00a0-\u2029\u202f-\u2065\u206a-\uffff]|\r(?!\n)/g, escaped);
}

class Terminal {
  turn = new AbortController(); // aborted by Ctrl-C
  leaving = false;
  private isScreen = [0, 1, 2].map((fd) => isatty(fd)); // stdin, stdout, stderr
  private midLine?: 1 | 2;
  private erase = ""; // what it takes to wipe the status line
  private allowed = new Set<string>();

  write(fd: 1 | 2, text: string, style?: Style): void {
    if (this.isScreen[fd]) {
      const [on, off] = style && !process.env.NO_COLOR ? [`\x1b[${STYLES[style]}m`, "\x1b[0m"] : ["", ""];
      (fd === 1 ? process.stdout : process.stderr).write(this.erase + on + printable(text) + off);
      [this.erase, this.midLine] = ["", text.endsWith("\n") ? undefined : fd];
      return;
    }
    // Merely touching process.stdout costs as much as a whole short run, so pipes and files are written directly.
    for (let rest = Buffer.from(fd === 2 ? printable(text) : text); rest.length > 0; ) {
      try {
        rest = rest.subarray(fs.writeSync(fd, rest));
      } catch (error) {
        // A full pipe has room again after a nap. Any other error means that nobody is listening, so the work stops.
        if ((error as NodeJS.ErrnoException).code !== "EAGAIN") return void this.cancel(true);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
      }
    }
  }

  log = (line: string, style?: Style): void => {
    if (this.midLine) this.write(this.midLine, "\n");
    this.write(2, `${line}\n`, style);
  };
  logError = (error: unknown): undefined => void this.log(describe(error), "red");

  cancel(leaving = false): void {
    this.leaving ||= leaving;
    this.turn.abort(new Error("Cancelled."));
  }

  /** A few words that stand until the next thing is printed. */
  private showStatus(text: string): void {
    if (!this.isScreen[2]) return;
    process.stderr.write(`${this.erase}${text}\r`);
    this.erase = `\r${" ".repeat(text.length)}\r`;
  }

  /** The display is a hook like any other. It shows the user's own run, not those that an agent started. */
  display(): Hooks["onEvent"] {
    const preview = (text: string): string => text.slice(0, 60).replace(/\s+/g, " ") + (text.length > 60 ? "…" : "");
    let [call, lastType] = ["", ""];
    return (event, { parent, agent }) => {
      if (parent || event.type === "detail") return;
      if (this.midLine && event.type !== lastType) this.write(this.midLine, "\n");
      lastType = event.type;
      if (event.type === "request") this.showStatus("… waiting for the model");
      if (event.type === "reasoning" && this.isScreen[2]) this.write(2, event.delta, "dim");
      if (event.type === "text" && this.isScreen[1] && !agent.chunk) this.write(1, event.delta);
      if (event.type === "block") this.write(this.isScreen[1] ? 1 : 2, `${event.text}\n── ✂ ──\n`);
      if (event.type === "tool_call") call = `${event.name} ${preview(JSON.stringify(event.args))}`;
      if (event.type === "tool_call") this.showStatus("… running a tool");
      if (event.type === "observation") this.log(`${event.ok ? "✓" : "✗"} ${call} → ${preview(event.output)}`, "dim");
      const note = event.type === "retry" ? `↻ ${event.kind}, next try in ${event.waitMs / 1000} s` : event.type;
      if ("message" in event) this.log(`${note}: ${event.message}`, event.type === "error" ? "red" : "yellow");
      if (event.type === "final") this.printSummary(event);
    };
  }

  private printSummary({ status, text, steps, usage, session }: FinalEvent): void {
    // A screen has had the answer already, piece by piece. A pipe gets it now, when no retry can take it back.
    if (status === "waiting" || (status === "done" && !this.isScreen[1])) this.write(1, `${text}\n`);
    if (status === "stopped") this.log(text, "yellow");
    this.log(`[${status} · steps: ${steps} · tokens: ${usage.input} in, ${usage.output} out · ${session}]`, "dim");
  }

  /** Reads what the user types or pastes next. Undefined means that they pressed Ctrl-D, or that `signal` fired. */
  async read(prompt: string, signal: AbortSignal, history: string[] = []): Promise<string | undefined> {
    const { createInterface } = await import("node:readline");
    const reader = createInterface({ input: process.stdin, output: process.stderr, prompt, history, signal });
    const lines: string[] = [];
    const answer = await new Promise<string | undefined>((resolve) => {
      reader.on("SIGINT", () => this.cancel()).on("close", () => resolve(undefined));
      // A paste arrives as a burst of lines. The prompt is over when the burst stops at the end of a line.
      reader.on("line", (line) => {
        const count = lines.push(line);
        setTimeout(() => count === lines.length && !reader.line && resolve(lines.join("\n")), PASTE_GAP_MS);
      });
      reader.prompt();
    });
    reader.close();
    if (answer === undefined) this.write(2, "\n");
    return answer;
  }

  approve = async ({ name, args }: ToolCall, { signal }: Run): Promise<boolean> => {
    if (this.allowed.has(name) || !this.isScreen[0] || !this.isScreen[2]) return this.allowed.has(name);
    this.log(`${name} needs your approval:`, "bold");
    for (const [field, value] of Object.entries(args ?? {})) {
      this.log(`  ${field}: ${typeof value === "string" ? value.replaceAll("\n", "\n  │ ") : JSON.stringify(value)}`);
    }
    // What was typed before the question appeared is no answer to it, so keys are dropped until all is quiet.
    const dropped: Buffer[] = [];
    const drop = (keys: Buffer): unknown => (keys.includes("\x03") ? this.cancel() : dropped.push(keys));
    process.stdin.setRawMode(true).on("data", drop).resume();
    do await sleep(TYPING_GAP_MS);
    while (dropped.splice(0).length > 0);
    process.stdin.off("data", drop).pause().setRawMode(false);
    const answer = signal.aborted ? "" : await this.read(`Allow? [y]es, [n]o, [a]lways for ${name}: `, signal);
    if (/^\s*a(lways)?\s*$/i.test(answer ?? "")) this.allowed.add(name);
    return this.allowed.has(name) || /^\s*y(es)?\s*$/i.test(answer ?? "");
  };
}

/** The REPL (read, evaluate, print, loop): each prompt is one run, all in the same session. */
async function converse(agent: Agent, session: string, terminal: Terminal): Promise<number> {
  agent.sessions.path(session); // throws for a bad id
  const skills = agent.skills.flatMap((it) => (it.offered?.user && !it.off ? `/${it.name}  ${it.description}` : []));
  const help = ["/new  Start a new session.", "/exit  Leave, as Ctrl-D does. Ctrl-C cancels a turn.", ...skills];
  const history: string[] = []; // for the up arrow
  terminal.log(`${agent.model} in ${agent.workspace}. /help lists the commands.`, "dim");
  while (!terminal.leaving) {
    terminal.turn = new AbortController(); // a signal of its own, so that Ctrl-C cancels only this turn
    const { signal } = terminal.turn;
    const prompt = (await terminal.read("> ", signal, history))?.trim() ?? (signal.aborted ? "" : "exit");
    if (prompt === "exit" || prompt === "/exit") break;
    if (prompt === "/new") session = newSessionId();
    if (prompt === "/new") terminal.log(`This is a new session, ${session}.`, "dim");
    else if (prompt === "/help") terminal.log(help.join("\n"));
    else if (prompt) await runEmbeddedAgent(agent, prompt, { session, signal }).catch(terminal.logError);
  }
  const quote = (word: string): string => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const start = [process.versions.bun ? "bun" : "node", ...process.execArgv, THIS_FILE, "-w", agent.workspace];
  const uses = agent.use.flatMap((name) => (DEFAULTS.use.includes(name) ? [] : ["--use", name]));
  terminal.log(`To resume: ${[...start, ...uses].map(quote).join(" ")} -s ${session}`);
  return terminal.leaving ? EXIT_CODES.aborted : EXIT_CODES.done;
}

async function main(terminal: Terminal): Promise<number> {
  // The help text doubles as the table of flags, so the two cannot disagree.
  const table = [...HELP.matchAll(/(?:-(\w), )?--([\w-]+)( [A-Z])?/g)].map(([, short, name, takesValue]) => {
    return [name, { type: takesValue ? "string" : "boolean", multiple: name === "use", ...(short && { short }) }];
  });
  const { values, positionals } = parseArgs({ options: Object.fromEntries(table), allowPositionals: true });
  const [flags, words] = [values as Flags, positionals.join(" ")];
  const print = (line: string): undefined => void terminal.write(1, `${printable(line)}\n`);
  if (flags.help) return print(HELP) ?? EXIT_CODES.done;
  const settings = readSettings();
  const use = [...(settings.use ?? []), ...splitList(flags.use?.join()), ...(flags.explain ? ["explain"] : [])];
  const [maxSteps, chunk] = [toNumber(flags["max-steps"], "--max-steps", 1), toNumber(flags.chunk, "--chunk", 50)];
  const approve = flags.yes ? () => true : terminal.approve;
  const options = { ...settings, use, maxSteps, chunk, approve, workspace: flags.workspace, log: terminal.log };
  const demo = () => (findExtension("demo") ? createAgent({ ...options, use: ["demo", ...use] }) : fail(NO_MODEL));
  let agent = await (flags.demo ? demo() : createAgent(options));
  try {
    if (flags.skills) {
      for (const { name, description, location, off } of agent.skills) {
        const line = `${name.padEnd(16)} ${off ? `(off: ${off}) ` : ""}${description}`;
        print(flags.json ? JSON.stringify({ name, description, location, off }) : line);
      }
      return EXIT_CODES.done;
    }
    // An extension may have supplied a model, so only now can we tell that there is none.
    if (!agent.model) {
      if (settings.keys?.length || settings.baseUrl) fail("LLM_MODEL is not set. Put the model's name in .env.");
      agent = words ? fail(NO_MODEL) : await agent.close().then(demo);
    }
    const asJson: Hooks["onEvent"] = (event, run) => run.parent || print(JSON.stringify(event));
    agent.hooks.push({ onEvent: flags.json ? asJson : terminal.display() });
    const [latest = newSessionId()] = flags.continue ? agent.sessions.list(agent.workspace) : [];
    const session = flags.session ?? latest;
    const piped = agent.defaultPrompt || fs.fstatSync(0).isCharacterDevice() ? [] : await process.stdin.toArray();
    const prompt = (!flags.demo && `${words}\n\n${Buffer.concat(piped)}`.trim()) || agent.defaultPrompt;
    // Ctrl-C (SIGINT) cancels the turn. `kill` and a closed terminal also end the REPL. The run winds down in order.
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => terminal.cancel(name !== "SIGINT"));
    if (!prompt) return isatty(0) ? await converse(agent, session, terminal) : fail("There is no prompt. See --help.");
    return EXIT_CODES[(await runEmbeddedAgent(agent, prompt, { session, signal: terminal.turn.signal })).status];
  } finally {
    await agent.close();
  }
}

// ─── Small helpers, and the start ────────────────────────────────────────────────────────────────────────────────────

function fail(message: string): never {
  throw new Error(message);
}

/** For things that may fail without that being news. The result is then undefined. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {}
}

/** Node hides the useful part of a network error, such as ECONNREFUSED, in its `cause`. */
export function describe(error: unknown): string {
  const { message, code, cause } = Object(error);
  return `${message || code || error}${cause ? `: ${describe(cause)}` : ""}`;
}

export const isObject = (value: unknown): value is Args => Object(value) === value && !Array.isArray(value);
const stat = (path: string): fs.Stats | undefined => attempt(() => fs.statSync(path, { throwIfNoEntry: false }));
const parseJson = (text: string): unknown => attempt(() => JSON.parse(text));
const splitList = (text = ""): string[] => text.split(",").flatMap((item) => item.trim() || []);
const listFolder = (at: string): string[] => attempt(() => fs.readdirSync(at).sort())?.map((it) => join(at, it)) ?? [];
const signalProcess = (pid: number, signal: string | 0): boolean => attempt(() => process.kill(pid, signal)) ?? false;
const randomId = (): string => crypto.randomUUID().replaceAll("-", "").slice(0, 9); // Mistral wants nine in a call id
const sleep = async (ms: number, signal?: AbortSignal): Promise<void> =>
  (await import("node:timers/promises")).setTimeout(ms, undefined, { signal });
const filterValues = <T extends object>(record: T, keep: (value: unknown) => boolean): Partial<T> =>
  Object.fromEntries(Object.entries(record).filter(([, value]) => keep(value))) as Partial<T>;

export function localDate(daysAhead = 0): string {
  const now = new Date();
  return new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate() + daysAhead)).toISOString().slice(0, 10);
}

// Start only when run as a program, not when imported. tsx may load this file twice, hence the mark on globalThis.
if (attempt(() => fs.realpathSync(process.argv[1])) === THIS_FILE && !("agentLoopMiniStarted" in globalThis)) {
  Object.assign(globalThis, { agentLoopMiniStarted: true });
  const terminal = new Terminal();
  const exit = (code = EXIT_CODES.usage): void => {
    process.exitCode = code;
    // process.exit can cut output short, so it is only the last resort, for a tool that never let go.
    setTimeout(() => process.exit(), 1000).unref();
  };
  main(terminal).catch(terminal.logError).then(exit);
}
