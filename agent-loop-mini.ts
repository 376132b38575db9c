#!/usr/bin/env bun
// agent-loop-mini: a complete LLM agent in one file, written to be read from top to bottom.
//
// A model only turns text into text, and remembers nothing. An agent is the program around it. It tells the model
// which functions ("tools") exist, runs the ones the model asks for ("calls"), and shows it what happened:
//
//   messages = standing instructions (the "system prompt") + everything said so far + the user's prompt
//   loop:
//     add whatever the user has typed meanwhile     (this is "steering")
//     reply = ask the model, sending all the messages and the list of tools
//     add the reply to the messages
//     if the reply has no calls:
//       return its text
//     for each call:
//       result = run the tool                       (a failure is a result too)
//       add the result to the messages
//
// Once round that loop is a "step", one prompt worked through is a "run", and a conversation of runs is a "session".
// The rest of this file keeps those lines true when networks fail, processes die and models make mistakes.
//
//   main                                §11 Terminal      reads settings and prompts, shows what happens
//   └─ runEmbeddedAgent                 §3  Orchestrator  one run, "embedded" in any program that calls it
//      ├─ SessionManager                §8  Sessions      keeps the conversation on disk
//      ├─ MemoryStore                   §9  Memory        keeps notes from one conversation to the next
//      ├─ skillCatalog                  §7  Skills        offers instructions that the model may read
//      ├─ runAgentLoop                  §2  Inner loop    the pseudocode above
//      │  ├─ callModel, AuthFailover    §5  Failover      tries again, or tries another API key
//      │  │  └─ streamFromAPI           §4  Wire          makes one HTTP request and reads the reply
//      │  └─ runTool                    §6  Tools         checks a call, asks the user, runs it
//      └─ BlockChunker                  §10 Chunker       cuts the answer into chat-sized pieces ("blocks")
//
// §1 to §10 are the agent, and you may stop there. Each idea is here once, in its plainest form, and the file works
// alone. What real servers, files and keyboards add is in three "companions": skills/companions/providers, guards and terminal.
// Small helpers (stat, warn, describe, parseJson, readText and the like) do what their names say, and are at the end.
// Each section has a command to try, with no API key: the "demo" model follows a script, and the "puppet" does what
// your prompt says. Add --explain to any run to see which line of this file is acting, and the comment above it.

import * as fs from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { basename, delimiter, dirname, join, resolve, sep } from "node:path";
import type { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

const THIS_FILE = fs.realpathSync(fileURLToPath(import.meta.url));
const BUNDLED_SKILLS = join(dirname(THIS_FILE), "skills");
const USER_SKILLS = join(homedir(), ".agents", "skills");
const hasExtension = (folder: string): boolean => fs.existsSync(join(folder, "extension.ts"));

// ─── §1 Messages, events, the extension seam ─────────────────────────────────────────────────────────────────────────
//
// If each feature had its own branch in the loop, the loop would soon be unreadable. So it knows two kinds of data:
// messages are what the model is told, and events are what everyone else is told. Features attach from outside.
//
//   message   {"role":"assistant","text":"","calls":[{"id":"a1","name":"exec","args":{"command":"ls"}}]}
//   event     {"type":"observation","id":"a1","name":"exec","ok":true,"output":"README.md","session":"s","time":…}
//
// Try it: bun agent-loop-mini.ts --demo --json     # every event of a run

export type Args = Record<string, unknown>;
/** `args` is null when the model wrote something other than a JSON object. */
export type ToolCall = { id: string; name: string; args: Args | null };
export type ToolResult = { id: string; name: string; ok: boolean; output: string };

/** A user message with no `source` is a prompt. The others are steering, or notes that the agent itself wrote. */
type UserMessage = { role: "user"; text: string; source?: "steer" | "agent" };
type AssistantMessage = { role: "assistant"; text: string; calls: ToolCall[]; echo?: Echo };
type ToolMessage = { role: "tool"; toolResults: ToolResult[] };
export type Message = (UserMessage | AssistantMessage | ToolMessage) & { timestamp?: number };
/** Some models think before they answer, and want their thoughts sent back. A reply keeps those as its "echo". */
type Echo = { model: string; fields: Args; signatures: Args }; // a signature proves that a thought is unaltered

/** Counted in tokens, the word pieces that models read and bill by: about four bytes each. */
type Usage = { input: number; output: number; cached?: number };
/** `finish` is the "finish reason", the server's word for why the model stopped: "stop", "length" and so on. */
type Reply = { text: string; reasoning: string; calls: ToolCall[]; finish: string | null; usage: Usage | null };
/** `waiting` needs an answer from the user, `stopped` met a limit, and `aborted` was cancelled. */
type Ending = { status: "done" | "waiting" | "stopped" | "failed" | "aborted"; text: string };

type EventBody =
  | { type: "user" | "steer" | "block"; text: string }
  | { type: "request"; step: number; model: string; key: number }
  | { type: "text" | "reasoning"; delta: string } // the next piece of the answer, or of the model's thinking
  | { type: "retry"; kind: FailureKind; message: string; waitMs: number }
  | ({ type: "assistant" } & Reply)
  | ({ type: "tool_call" } & ToolCall)
  | ({ type: "observation" } & ToolResult) // a call's result
  | { type: "detail"; label?: string; data: unknown } // something for --explain to show
  | { type: "compaction"; message: string } // old messages were replaced by a summary, to save room
  | { type: "notice" | "warning" | "error"; message: string; kind?: FailureKind }
  | ({ type: "final"; steps: number; usage: Usage } & Ending);
export type AgentEvent = EventBody & { session: string; time: number };
export type FinalEvent = Extract<AgentEvent, { type: "final" }>;

/** A JSON Schema describes what a value must look like, as in {"type":"object","required":["path"]}. */
type Schema = { type?: string | string[]; properties?: Record<string, Schema>; required?: string[] } & Args;
/** The model sees only the description and the parameters. */
export type Tool = {
  description: string;
  parameters: Schema;
  risky?: boolean | ((args: Args) => boolean); // a risky call needs the user's approval
  preview?(args: Args, run: Run): MaybeText; // tells the user what a risky call would do, or throws to refuse it
  seconds?(args: Args): number | undefined; // a time limit in place of the usual one
  execute(args: Args, run: Run): string | Promise<string>;
};

/** A hook is a function that the agent calls at a fixed moment. Some may return a string, to the effect noted. */
export type Hooks = {
  onEvent?(event: AgentEvent, run: Run): void;
  beforeRun?(agent: Agent): void;
  systemPrompt?(run: Run): MaybeText; // a string is added to the system prompt
  /** May reshape run.messages. `overflowed` means that the last request was more than the model can read. */
  beforeRequest?(run: Run, overflowed: boolean): void | Promise<void>;
  beforeTool?(call: ToolCall, run: Run): MaybeText; // a string denies the call
  afterTool?(call: ToolCall, result: ToolResult, run: Run): MaybeText; // a string replaces the output
  afterStep?(run: Run): MaybeText; // a string stops the run
  beforeFinish?(text: string, run: Run): MaybeText; // a string sends the model back to work
  onClose?(): void | Promise<void>;
};
type MaybeText = string | undefined | Promise<string | undefined>;

/** What lasts from run to run. An extension is a function that is handed this and changes it: that is the "seam". */
export type Agent = Omit<Options, "protocol"> & {
  tools: Map<string, Tool>;
  hooks: Hooks[];
  commands: Map<string, { description: string; execute(text: string): unknown }>; // typed at the prompt as /name
  protocol: Protocol; // what is said to the model's server, and how its reply is read
  protocolName: string;
  toWire(messages: Message[], model: string): Args[]; // how messages are put into the server's format
  fetch(url: string, init: RequestInit): Promise<Response>; // how that server is reached
  runCommand(argv: string[], run: Run, env?: NodeJS.ProcessEnv): Promise<string>; // how programs are run
  repairArgs(args: Args, schema: Schema): Args; // a chance to mend a model's slips, such as "41" for 41
  steer(session: string, text: string): boolean; // false if that session has no run to steer
  running: Map<string, Run>; // by session
  extensions: string[]; // the folders of those in use
  skills: Skill[];
  auth: AuthFailover; // holds the API keys, and "masks" them: it replaces each one in a text by [key hidden]
  sessions: SessionManager;
  memory: MemoryStore;
  defaultPrompt?: string; // for an extension that brings its own task, as the demo does
  close(): Promise<void>;
};

/** What lasts for one prompt. Every hook and tool is handed this, so none of them needs a global. */
export type Run = {
  agent: Agent;
  session: string;
  parent?: string; // the session that started this one, if an agent did
  signal: AbortSignal; // fires when the run is cancelled
  hooks: Hooks[];
  prompt: string;
  system: string;
  messages: Message[];
  inbox: string[]; // steering that the model has not heard yet
  request?: Args; // the latest request to the model, whole
  partial: string; // what has arrived of the reply in progress
  steps: number;
  usage: Usage;
  ending?: Ending;
  onOutput?(text: string): void; // is told what a command prints, as it prints it
  emit(event: EventBody): void;
  save(entry: SessionEntry): void; // to disk first, then to `messages`
  end(status: Ending["status"], text: string): void; // sets `ending`, for when the step is over; the first one wins
};

// ─── §2 Inner loop ───────────────────────────────────────────────────────────────────────────────────────────────────
//
// A model can ask for the same thing forever, and a process can die halfway through a command. So this loop is the
// opening pseudocode plus two rules: every run has an end, and nothing acts before it is on disk.
//
//   step 1   assistant: read_file {"path":"list.txt"}      tool: There is no file list.txt.
//   step 2   assistant: exec {"command":"ls"}              tool: shopping.txt
//   step 3   assistant: "There is only shopping.txt."      no calls, so the run is done
//
// Try it: bun agent-loop-mini.ts --demo --max-steps 2     # a run that meets its limit

const MAX_REPEATS = 3;
const POLLING_MS = 1000; // a tool that takes this long and succeeds is "polling": waiting for a build, say

/** Steps until something ends the run. It throws if the run is cancelled, or the model or the disk fails. */
export async function runAgentLoop(run: Run): Promise<Ending> {
  run.inbox ??= []; // a program that builds its own run need not give one
  let lastStep = "";
  let repeats = 0;
  while (true) {
    // Steering reopens a run that was about to finish or to ask a question, so that no message goes unheard.
    if (run.inbox.length > 0 && run.ending?.status !== "stopped") run.ending = undefined;
    if (run.steps >= run.agent.maxSteps) run.end("stopped", "Stopped at the --max-steps limit.");
    if (run.ending) return run.ending;
    run.steps++;
    readInbox(run);
    const { text, calls } = await nextReply(run);

    // Some servers give "stop" as the finish reason even when the model asks for tools, so the calls decide.
    if (calls.length === 0) {
      const objection = await askHooks(run, (hooks) => hooks.beforeFinish?.(text, run));
      if (objection) run.save({ role: "user", text: objection, source: "agent" });
      else run.end("done", text);
      continue;
    }

    const { record, isPolling } = await runCalls(calls, run);
    // The same calls with the same results, again and again, mean a stuck model, unless it is polling.
    repeats = record === lastStep && !isPolling ? repeats + 1 : 1;
    lastStep = record;
    if (repeats >= MAX_REPEATS) run.end("stopped", `Stopped: ${repeats} steps in a row repeated calls and results.`);
    const reason = await askHooks(run, (hooks) => hooks.afterStep?.(run));
    if (reason) run.end("stopped", reason);
  }
}

async function nextReply(run: Run): Promise<Reply> {
  const { reply, echo } = await callModel(run);
  const { text, calls, finish } = reply;
  const isEmpty = text.trim() === "" && calls.length === 0;
  // The reply is saved before any of its calls runs, so after a crash we know what may have happened.
  // An empty one is left out, because some servers refuse a conversation that holds one.
  if (!isEmpty) run.save({ role: "assistant", text, calls, echo });
  run.emit({ type: "assistant", ...reply });
  if (finish === "length") warn(run, "The reply was cut by the length limit.");
  else if (finish === "content_filter") warn(run, "The reply was stopped by the server's content filter.");
  else if (isEmpty) warn(run, "The model's answer was empty.");
  return reply;
}

/** Returns a record of the calls and their results, by which the loop can tell that a step is a repeat. */
async function runCalls(calls: ToolCall[], run: Run): Promise<{ record: string; isPolling: boolean }> {
  let record = "";
  let isPolling = false;
  for (const call of calls) {
    // The model cannot do anything itself; it can only ask. Calls run in order, as one may need the one before.
    run.emit({ type: "tool_call", ...call });
    const { result, workedMs } = await runTool(call, run);
    // Every call gets exactly one result. A failure is a result too: the model reads it and tries another way.
    run.save({ role: "tool", toolResults: [result] });
    run.emit({ type: "observation", ...result });
    record += JSON.stringify([call.name, call.args, result.output]);
    if (workedMs >= POLLING_MS) isPolling = true;
  }
  run.signal.throwIfAborted();
  return { record, isPolling };
}

function readInbox(run: Run): void {
  for (const text of run.inbox.splice(0)) {
    // The user spoke during the run. That goes in between steps, so that no call is parted from its result.
    run.save({ role: "user", text, source: "steer" });
    run.emit({ type: "steer", text });
  }
}

/** Asks each set of hooks in turn, and the first answer wins. `unlessAborted` awaits it, but not past a cancel. */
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
//   lock → load → save the prompt → build the system prompt → loop → flush the file → final → unlock
//
// Try it: bun agent-loop-mini.ts --use puppet show     # all that the model is sent, system prompt first

/** Everything that a caller may choose. The command line fills these from the environment and the flags. */
const DEFAULTS = {
  baseUrl: "https://api.openai.com/v1",
  model: "",
  protocol: "chat",
  keys: [] as string[],
  extraBody: {} as Args, // added to each request, as in {"temperature":0}
  contextTokens: 128_000, // the "window": how much the model can read at once
  idleSeconds: 120,
  retries: 4,
  toolSeconds: 120,
  maxSteps: 50,
  chunk: 0, // the size of a block; 0 leaves the answer whole
  home: join(homedir(), ".agent-loop-mini"),
  workspace: ".", // the folder that tools work in
  use: ["compaction", "calculator", "weather-report", "memory-search"].filter(findExtension), // extensions to load
  approve: (_call: ToolCall & { preview?: string }, _run: Run): boolean | Promise<boolean> => false,
  log: (_line: string, _style?: Style): void => {}, // how an extension addresses the user outside any run
  terminal: undefined as Terminal | undefined, // only when this file runs as a command
};
export type Options = typeof DEFAULTS;
const CANCEL_NOTE = "[The user cancelled this run. Do not finish it unless asked.]";
type RunOptions = { session?: string; signal?: AbortSignal; parent?: string };

/** Builds the parts, then lets each extension change them. Nothing is written to disk until a run begins. */
export async function createAgent(given: Partial<Options> = {}): Promise<Agent> {
  const chosen = Object.entries(given).filter(([, value]) => value !== undefined);
  const options: Options = { ...DEFAULTS, ...Object.fromEntries(chosen) };
  if (!stat(options.workspace)?.isDirectory()) throw new Error(`The workspace ${options.workspace} is not a folder.`);
  const agent: Agent = {
    ...options,
    workspace: fs.realpathSync(options.workspace),
    tools: new Map(),
    hooks: [],
    commands: new Map(),
    protocol: { request: buildRequest, read: readPayload, finish: finishReply, failure: classify },
    protocolName: options.protocol,
    toWire,
    fetch: (url, init) => fetch(url, { ...init, timeout: false }), // not Bun's time limit: §4 keeps its own
    runCommand,
    repairArgs: (args) => args,
    steer(session, text) {
      const run = agent.running.get(session);
      run?.inbox.push(agent.auth.mask(text));
      return run !== undefined;
    },
    running: new Map(),
    extensions: [],
    skills: [],
    auth: new AuthFailover(options.keys),
    sessions: new SessionManager(options.home),
    memory: new MemoryStore(options.home),
    async close() {
      await Promise.allSettled(agent.hooks.map(async (hooks) => hooks.onClose?.()));
    },
  };
  // Each agent gets its own copy of a tool, since an extension may change it.
  for (const [name, tool] of Object.entries(BUILT_IN_TOOLS)) agent.tools.set(name, { ...tool });
  await loadExtensions(agent);
  return agent;
}

/** Rejects only if the run cannot begin, as with a bad session id. Whatever goes wrong later is in the final event. */
export async function runEmbeddedAgent(agent: Agent, prompt: string, options: RunOptions = {}): Promise<FinalEvent> {
  for (const hooks of agent.hooks) hooks.beforeRun?.(agent);
  const run = createRun(agent, prompt, options);
  let unlock: (() => void) | undefined;
  let ending: Ending;
  try {
    // A run begins. The model remembers nothing, so the session's earlier messages are loaded, to be sent again.
    run.emit({ type: "user", text: agent.auth.mask(prompt) });
    unlock = await agent.sessions.lock(run.session, run.signal);
    run.signal.throwIfAborted();
    ending = await runInSession(run);
  } catch (error) {
    ending = endingAfter(error, run);
  }
  // However the run ended, it ends here, with exactly one final event and a status that a program can act on.
  const final = { type: "final" as const, ...ending, steps: run.steps, usage: run.usage };
  run.emit(final);
  unlock?.();
  return { ...final, session: run.session, time: Date.now() };
}

/** The part of a run that needs the lock. However it ends, the session is left ready for the next prompt. */
async function runInSession(run: Run): Promise<Ending> {
  const { sessions, running, auth } = run.agent;
  run.messages = sessions.load(run);
  run.save({ role: "user", text: run.prompt });
  running.set(run.session, run);
  try {
    run.system = await buildSystemPrompt(run);
    return await runAgentLoop(run);
  } finally {
    running.delete(run.session);
    // Save any half-written reply and unread steering. After a cancel add a note, or the model would resume the task.
    if (run.partial.trim()) run.save({ role: "assistant", text: auth.mask(run.partial), calls: [] });
    readInbox(run);
    const wasCutShort = run.signal.aborted && run.ending?.status !== "done";
    if (wasCutShort) run.save({ role: "user", text: CANCEL_NOTE, source: "agent" });
    sessions.close(run);
  }
}

function endingAfter(error: unknown, run: Run): Ending {
  if (run.signal.aborted) return { status: "aborted", text: "Cancelled." };
  let message = run.agent.auth.mask(describe(error));
  const isFromDisk = error instanceof Error && "syscall" in error;
  if (isFromDisk) message += `. Check that AGENT_HOME (${run.agent.home}) is writable, with room.`;
  // Nothing more can be tried. The session is still whole, so the next prompt carries on from here.
  run.emit({ type: "error", message, kind: isModelError(error) ? error.kind : undefined });
  return { status: "failed", text: message };
}

function createRun(agent: Agent, prompt: string, options: RunOptions): Run {
  const session = options.session ?? newSessionId();
  agent.sessions.path(session); // throws for a bad id
  // The file uses its own seam: the trace (below) and the chunker (§10) are hooks like any other.
  const hooks: Hooks[] = [...agent.hooks, { onEvent: addToTrace }];
  if (agent.chunk) hooks.push(chunkHooks(agent.chunk));
  const watchers = new Set(hooks);

  function emit(body: EventBody): void {
    const event = { ...body, session, time: Date.now() };
    for (const watcher of watchers) {
      try {
        watcher.onEvent?.(event, run);
      } catch (error) {
        // Watching must not break the run: a hook that throws is reported, and sees no more events.
        watchers.delete(watcher);
        if (body.type !== "final") warn(run, `An event hook failed: ${describe(error)}`);
      }
    }
  }

  const run: Run = {
    agent,
    session,
    parent: options.parent,
    signal: options.signal ?? new AbortController().signal,
    hooks,
    prompt: agent.auth.mask(expandSkillCommand(prompt, agent.skills)),
    system: "",
    messages: [],
    inbox: [],
    partial: "",
    steps: 0,
    usage: { input: 0, output: 0 },
    emit,
    save: (entry) => agent.sessions.append(run, entry),
    end(status, text) {
      run.ending ??= { status, text };
    },
  };
  return run;
}

/** The "trace" is the log that you read afterwards: every event but the many small ones. */
function addToTrace(event: AgentEvent, { agent }: Run): void {
  if (["text", "reasoning", "detail"].includes(event.type)) return;
  appendLine(join(agent.home, "traces", `${event.session}.jsonl`), JSON.stringify(event));
}

const IDENTITY = `You are an agent on the user's computer. Do each task yourself by calling tools, and never guess \
a result. If a call fails, read the error and try another way. Then say what you found or did.`;

async function buildSystemPrompt(run: Run): Promise<string> {
  const { workspace, memory, auth } = run.agent;
  const place = `OS: ${process.platform}. Date: ${localDate()}. Workspace: ${workspace}`;
  const rules = memory.quote(run, join(workspace, "AGENTS.md"), workspace); // a project's rules for any agent
  const parts = [IDENTITY, skillCatalog(run), place, rules, memory.recall(run)];
  for (const hooks of run.hooks) {
    const addition = await unlessAborted(run.signal, hooks.systemPrompt?.(run));
    if (addition) parts.push(addition);
  }
  // The system prompt is the model's standing instructions, sent first in every request. It has no clock time and
  // stays fixed for the run: servers cache a request, and charge less for one that begins exactly like the last.
  const system = auth.mask(parts.filter(Boolean).join("\n\n"));
  run.emit({ type: "detail", label: "system prompt", data: { characters: system.length, system } });
  return system;
}

// ─── §4 SSE parser and wire format ───────────────────────────────────────────────────────────────────────────────────
//
// A reply takes seconds, so servers send it in pieces, as Server-Sent Events (SSE): "frames" of text, each ended by a
// blank line. The network cuts those bytes anywhere, even inside a character, and may stop before the end.
//
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a1","function":{"name":"exec"}}]}}]}
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"comm"}}]}}]}
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"and\":\"ls\"}"}}]}}]}
//   data: [DONE]
//
// Try it: bun agent-loop-mini.ts --use puppet 'fail cut'     # a reply that breaks off is asked for again

// A protocol is all that differs from one API to the next; the rest of this section is shared. The file speaks
// OpenAI's "chat completions", by the book. skills/companions/providers adds servers' dialects of it, and three more protocols.
export type Protocol = {
  request(run: Run, key?: string): HttpRequest;
  read(payload: Args, draft: Draft): void; // adds one frame's JSON to the draft
  finish(draft: Draft, run: Run): Answer;
  failure(response: BadResponse, run: Run): Failure; // §5 sorts failures into kinds
};
type HttpRequest = { url: string; headers: Record<string, string>; body: Args };
type BadResponse = { status: number; body: string; headers?: Headers };
type Answer = { reply: Reply; echo?: Echo };
type Frame = { event: string; data: string };
export type StreamEvent = { type: "text" | "reasoning"; delta: string } | ({ type: "reply" } & Answer);

/** A reply that is still arriving. */
export type Draft = Omit<Reply, "calls"> & {
  calls: Map<number, { id: string; name: string; json: string }>;
  raw: string; // the response, as it came
  started?: boolean; // a frame has been read
  done?: boolean; // the server has said that no more will come
  error?: string; // the server has reported a failure in mid-reply
};

const MAX_REPLY = 32 * 1024 * 1024;
const PING_PATIENCE = 5;
const UNKNOWN_OUTCOME = "The outcome of this call is unknown: the run was interrupted. Check before you repeat it.";

/** Everything that the model will know is in this one object. The server keeps nothing between requests. */
function buildRequest({ agent, system, messages }: Run, key?: string): HttpRequest {
  const specs = Array.from(agent.tools, ([name, { description, parameters }]) => ({ name, description, parameters }));
  const body: Args = {
    model: agent.model,
    messages: [{ role: "system", content: system.toWellFormed() }, ...agent.toWire(messages, modelId(agent))],
    stream: true,
    stream_options: { include_usage: true },
    ...agent.extraBody,
  };
  if (specs.length > 0) body.tools = specs.map((spec) => ({ type: "function", function: spec }));
  const url = `${agent.baseUrl.replace(/\/+$/, "")}/chat/completions`;
  return { url, headers: key ? { authorization: `Bearer ${key}` } : {}, body };
}

// Why two formats? Ours holds what we need (times, whether a call worked) and must open years from now. The "wire"
// format is the server's, and it refuses any field it does not know. So we store ours, and translate on the way out.
// It also refuses text that was cut in the middle of an emoji, which is what toWellFormed mends.
export function toWire(messages: Message[], model: string): Args[] {
  const wire: Args[] = [];
  for (const [at, message] of messages.entries()) {
    if (message.role === "user") wire.push({ role: "user", content: message.text.toWellFormed() });
    if (message.role !== "assistant") continue; // a result goes out with its call, just below
    wire.push(replyToWire(message, model));
    for (const { id, output } of resultsOf(message.calls, messages, at)) {
      wire.push({ role: "tool", tool_call_id: id, content: output.toWellFormed() });
    }
  }
  return wire;
}

function replyToWire(message: AssistantMessage, model: string): Args {
  const echo = message.echo?.model === model ? message.echo : undefined; // any other model would refuse it
  const wire: Args = { role: "assistant", content: message.text.toWellFormed(), ...echo?.fields };
  if (message.calls.length === 0) return wire;
  wire.tool_calls = message.calls.map(({ id, name, args }) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(args ?? {}) },
    extra_content: echo?.signatures?.[id],
  }));
  return wire;
}

// One call without a result, or the reverse, and a server refuses this session for good. So each call of the reply
// at `replyAt` gets exactly one result, whatever we hold. That covers a crash, a damaged line and a careless hook.
export function resultsOf(calls: ToolCall[], messages: Message[], replyAt: number): ToolResult[] {
  const saved: ToolResult[] = [];
  for (let at = replyAt + 1; at < messages.length; at++) {
    const message = messages[at];
    if (message.role === "assistant") break;
    if (message.role === "tool") saved.push(...message.toolResults);
  }
  const unknown = ({ id, name }: ToolCall): ToolResult => ({ id, name, ok: false, output: UNKNOWN_OUTCOME });
  return calls.map((call) => saved.find((result) => result.id === call.id) ?? unknown(call));
}

/** Says whose an echo is. The same name on another server is another model. */
export const modelId = (agent: Agent): string => `${agent.model}@${new URL(agent.baseUrl).host}`;

// What one frame holds. Nearly every field is optional, since a frame carries only what is new: a "delta".
type CallPiece = { index: number; id?: string; function?: { name?: string; arguments?: string } };
type Choice = { delta?: { content?: string; tool_calls?: CallPiece[] }; finish_reason?: string };
type Payload = { choices?: Choice[]; usage?: { prompt_tokens: number; completion_tokens: number } };

function readPayload({ choices, usage }: Payload, draft: Draft): void {
  const { delta, finish_reason } = choices?.[0] ?? {};
  draft.text += delta?.content ?? "";
  if (finish_reason) draft.finish = finish_reason;
  if (usage) draft.usage = { input: usage.prompt_tokens, output: usage.completion_tokens };
  // A call's id and name come once. Its arguments come as fragments of JSON text, to be glued together.
  for (const piece of delta?.tool_calls ?? []) {
    const call = draft.calls.get(piece.index) ?? { id: "", name: "", json: "" };
    call.id ||= piece.id ?? "";
    call.name ||= piece.function?.name ?? "";
    call.json += piece.function?.arguments ?? "";
    draft.calls.set(piece.index, call);
  }
}

/** Only now, with every fragment in, can the calls' arguments be parsed. */
function finishReply({ text, reasoning, calls: drafted, finish, usage }: Draft): Answer {
  const calls = Array.from(drafted.values(), ({ id, name, json }) => {
    const args = parseJson(json); // broken JSON is never repaired: that would be guessing
    return { id, name, args: isObject(args) ? args : null };
  });
  return { reply: { text, reasoning, calls, finish, usage } };
}

// One attempt at one reply. Why an async generator? The caller reads it with a plain `for await`, an error arrives
// as an exception, and however the caller leaves, `finally` runs. With callbacks each of those is extra machinery.
export async function* streamFromAPI(run: Run, key?: string): AsyncGenerator<StreamEvent> {
  const { protocol, idleSeconds } = run.agent;
  const request = protocol.request(run, key);
  const headers = { "content-type": "application/json", ...request.headers };
  const body = JSON.stringify(request.body);
  run.request = request.body;
  const lastReply = run.messages.findLastIndex((message) => message.role === "assistant");
  const newest = toWire(run.messages.slice(Math.max(0, lastReply)), modelId(run.agent)); // only for the event below
  // Each request is the whole conversation again, in the server's format. Only its last few messages are new.
  run.emit({ type: "detail", label: "request", data: { characters: body.length, adds: newest } });

  // Two timers end a stalled attempt. Any bytes restart the first, even the empty "pings" by which a server shows that
  // it is alive. Only real content restarts the second, which is longer.
  const stalled = new AbortController();
  const silence = setTimeout(() => stalled.abort(), idleSeconds * 1000);
  const onlyPings = setTimeout(() => stalled.abort(), idleSeconds * 1000 * PING_PATIENCE);
  const draft: Draft = { text: "", reasoning: "", calls: new Map(), finish: null, usage: null, raw: "" };
  try {
    const signal = AbortSignal.any([run.signal, stalled.signal]);
    const response = await run.agent.fetch(request.url, { method: "POST", headers, body, signal });
    for await (const frames of readFrames(response, draft, run)) {
      const lengthBefore = lengthOf(draft);
      yield* addFrames(frames, draft, protocol);
      silence.refresh();
      if (lengthOf(draft) > lengthBefore) onlyPings.refresh();
      if (draft.done || draft.error) break;
    }
    insistOnWholeReply(response, draft, run);
    // Where the server gives no counts, we estimate them.
    run.usage.input += draft.usage?.input ?? Math.ceil(body.length / 4);
    run.usage.output += draft.usage?.output ?? Math.ceil(lengthOf(draft) / 4);
    yield { type: "reply", ...protocol.finish(draft, run) };
  } catch (error) {
    // Whatever went wrong leaves here with a kind, which is all that §5 needs to choose a cure.
    if (isModelError(error) || run.signal.aborted) throw error;
    const [address] = request.url.split("?"); // a query may hold a secret
    if (stalled.signal.aborted) throw modelError({ kind: "timeout", message: `The reply from ${address} stalled.` });
    throw modelError({ kind: "server", message: `No usable reply from ${address}: ${describe(error)}` });
  } finally {
    clearTimeout(silence);
    clearTimeout(onlyPings);
  }
}

/** Bytes in, frames out: one batch for each read from the network. */
async function* readFrames(response: Response, draft: Draft, run: Run): AsyncGenerator<Frame[]> {
  const decoder = new TextDecoder();
  const parser = new SSEParser();
  for await (const bytes of response.body ?? []) {
    const text = decoder.decode(bytes, { stream: true }); // holds back a character that this read cut in two
    draft.raw += text;
    if (draft.raw.length > MAX_REPLY) throw modelError({ kind: "request", message: "The reply is over 32 MB." });
    if (!response.ok) continue; // the body is an error message
    const frames = parser.push(text);
    const isFirst = frames.length > 0 && !draft.started;
    // The raw reply. A read can end anywhere, so the parser keeps the unfinished line and returns whole frames.
    // Their pieces ("deltas") are then glued into text and calls.
    if (isFirst) run.emit({ type: "detail", label: "raw reply", data: run.agent.auth.mask(draft.raw).slice(0, 800) });
    yield frames;
  }
  yield parser.end();
  // Our caller sets `started` at the first JSON frame. With none, this may not be SSE: it goes whole to the protocol.
  if (response.ok && !draft.started) yield [{ event: "", data: draft.raw }];
}

/** Adds the frames to the draft, and returns the words that are new. */
function addFrames(frames: Frame[], draft: Draft, protocol: Protocol): StreamEvent[] {
  const before = { text: draft.text.length, reasoning: draft.reasoning.length };
  for (const { event, data } of frames) {
    if (data.startsWith("[DONE]")) draft.done = true;
    if (event === "error") draft.error = data;
    if (draft.done || draft.error) break;
    if (!data.trimStart().startsWith("{")) continue; // a ping
    const payload = JSON.parse(data);
    draft.started = true;
    if (payload.error) draft.error = data;
    else protocol.read(payload, draft);
  }
  const thought = { type: "reasoning" as const, delta: draft.reasoning.slice(before.reasoning) };
  const said = { type: "text" as const, delta: draft.text.slice(before.text) };
  return [thought, said].filter((event) => event.delta);
}

/** A connection can close cleanly in mid-reply. Half a command must never run, so a reply must say that it ended. */
function insistOnWholeReply({ status, headers }: Response, draft: Draft, run: Run): void {
  const body = draft.error ?? draft.raw; // with no frame at all, as after an HTTP error, the body says what is wrong
  if (draft.error || !draft.started) throw modelError(run.agent.protocol.failure({ status, body, headers }, run));
  if (!draft.done && !draft.finish) throw modelError({ kind: "server", message: "The reply was cut off." });
}

/** Characters of real content so far, which is how we tell progress from pings. */
function lengthOf({ text, reasoning, calls }: Draft): number {
  let length = text.length + reasoning.length;
  for (const call of calls.values()) length += call.json.length;
  return length;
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
      // A line is "name: value". Other names, such as the empty one in ": ping", mean nothing to us.
      const value = line.slice(line.indexOf(":") + 1).replace(/^ /, "");
      if (line.startsWith("data:")) this.frame.data += this.frame.data ? `\n${value}` : value;
      if (line.startsWith("event:")) this.frame.event = value.trim();
      if (line.startsWith("error:")) this.frame = { event: "error", data: value.trim() };
      if (line !== "") continue;
      // A blank line ends the frame.
      if (this.frame.data) frames.push(this.frame);
      this.frame = { event: "", data: "" };
    }
    return frames;
  }

  /** The stream is over. A last frame that lacks its blank line still counts, unless its JSON was cut short. */
  end(): Frame[] {
    const frames = this.push("\n\n");
    return frames.filter(({ event, data }) => event === "error" || data === "[DONE]" || parseJson(data));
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
// Try it: bun agent-loop-mini.ts --use puppet 'fail 429'     # also try 503, and 400

const FIRST_BACKOFF_MS = 500;
const MAX_WAIT_MS = 60_000;
const LONG_BENCH_MS = 10 * 60_000;
const MIN_SECRET_LENGTH = 12; // anything shorter is a placeholder such as "ollama", and too common a word to mask

/** Each kind of failure: who is to blame, and what to tell the user if no retry helps. */
const KINDS = {
  auth: { blame: "key", advice: "Check LLM_API_KEY." },
  billing: { blame: "key", advice: "Check the account's credit, or add another key to LLM_API_KEY." },
  rate_limit: { blame: "key", advice: "Try again later, or add another key to LLM_API_KEY." },
  server: { blame: "server", advice: "Check LLM_BASE_URL and that the server is up." },
  timeout: { blame: "server", advice: "If the model is just slow, raise LLM_IDLE_SECONDS." },
  overflow: { blame: "request", advice: "That is more than the model can read: send less, or start a new session." },
  request: { blame: "request", advice: "Check LLM_MODEL, LLM_BASE_URL and LLM_EXTRA_BODY." },
};
type FailureKind = keyof typeof KINDS;
/** `mended` means that the protocol has adapted, say by dropping a field that was refused, so a retry may work. */
export type Failure = { kind: FailureKind; message: string; retryAfterMs?: number; advice?: string; mended?: boolean };
const modelError = (failure: Failure): Error => Object.assign(new Error(failure.message), failure);
const isModelError = (error: unknown): error is Error & Failure => error instanceof Error && "kind" in error;
/** Each wait is twice the last ("exponential backoff"), so that a struggling server is not hammered. */
const backoff = (failures: number): number => Math.min(FIRST_BACKOFF_MS * 2 ** failures, MAX_WAIT_MS);

// The status alone can mislead: an empty account is a 429 too. So each pattern is tried on "STATUS body", in order.
const FAILURE_PATTERNS: [FailureKind, RegExp][] = [
  ["billing", /^402|insufficient_quota/],
  ["rate_limit", /^429/],
  ["overflow", /^413|context_length_exceeded/],
  ["auth", /^401|^403/],
  ["timeout", /^408/],
  ["server", /^5|^200/], // a 200 is a reply that began well, and then failed
];

function classify({ status, body, headers }: BadResponse): Failure {
  const match = FAILURE_PATTERNS.find(([, pattern]) => pattern.test(`${status} ${body}`));
  const kind = match ? match[0] : "request";
  const { error } = asObject(parseJson(body));
  const message = `HTTP ${status}: ${asObject(error).message ?? body}`;
  const seconds = Number.parseInt(headers?.get("retry-after") ?? "", 10);
  return { kind, message, retryAfterMs: seconds > 0 ? seconds * 1000 : undefined };
}

/** A key is benched until `readyAt`. `strikes` counts its failures in a row, and `failure` is the latest. */
type Key = { index: number; secret: string; readyAt: number; strikes: number; failure?: Failure };

export class AuthFailover {
  private pool: Key[];
  private current: Key;
  private hidden: string[] = [];
  constructor(secrets: string[]) {
    // A local server needs no key. One entry without a secret spares everyone else a special case.
    const atLeastOne = secrets.length > 0 ? secrets : [""];
    this.pool = atLeastOne.map((secret, index) => ({ index, secret, readyAt: 0, strikes: 0 }));
    this.current = this.pool[0];
    for (const secret of secrets) this.hide(secret);
  }

  /** Keeps a key until it fails, since the server's cache is per account. Then takes the one that is ready first. */
  pick(): Key {
    const [soonest] = this.pool.toSorted((a, b) => a.readyAt - b.readyAt);
    if (this.current.readyAt > Date.now()) this.current = soonest;
    return this.current;
  }

  /** A rate limit passes soon. A wrong key or an empty account does not. */
  bench(key: Key, failure: Failure): void {
    key.strikes++;
    const benchMs = failure.kind === "rate_limit" ? (failure.retryAfterMs ?? backoff(key.strikes)) : LONG_BENCH_MS;
    key.readyAt = Date.now() + Math.max(benchMs, FIRST_BACKOFF_MS);
    key.failure = failure;
  }

  hide(secret: string): void {
    if (secret.length >= MIN_SECRET_LENGTH) this.hidden.push(secret);
  }

  /** Prompts, tool output and the server's words all pass through here before they are shown or saved. */
  mask(text: string): string {
    return this.hidden.reduce((masked, secret) => masked.replaceAll(secret, "[key hidden]"), text);
  }
}

/** One reply, however many attempts that takes: try a key, and on a failure apply the cure, wait, and try again. */
export async function callModel(run: Run, { quiet = false } = {}): Promise<Answer> {
  const { auth, retries } = run.agent;
  const failedKeys = new Set<Key>(); // slow failures can outlast a bench, and must not go round for ever
  let retriesUsed = 0;
  await askHooks(run, (hooks) => hooks.beforeRequest?.(run, false));
  const best = auth.pick();
  if (best.failure && best.readyAt > Date.now()) await waitOrGiveUp(best.failure, 0); // every key is still benched
  while (true) {
    const key = auth.pick();
    const outcome = await askOnce(run, key, quiet);
    run.partial = ""; // it is now whole, or worthless
    if ("reply" in outcome) return outcome;
    const { blame } = KINDS[outcome.kind];
    if (blame === "request") await mendOrGiveUp(run, outcome);
    if (blame === "key") {
      auth.bench(key, outcome);
      failedKeys.add(key);
    }
    const serverWaitMs = Math.max(backoff(retriesUsed), outcome.retryAfterMs ?? 0);
    await waitOrGiveUp(outcome, blame === "server" ? serverWaitMs : 0);
  }

  /** Waits until a key is off the bench, and for at least `minimumMs`. */
  async function waitOrGiveUp(failure: Failure, minimumMs: number): Promise<void> {
    const key = auth.pick();
    const waitMs = Math.max(key.readyAt - Date.now(), minimumMs);
    // Moving to a fresh key is free. To wait, or to go back to a key that has just failed, uses up a retry.
    if (waitMs > 0 || failedKeys.has(key)) {
      retriesUsed++;
      failedKeys.clear();
    }
    if (retriesUsed > retries || waitMs > MAX_WAIT_MS) throw withAdvice(failure, waitMs);
    // The last attempt failed. If its key was to blame it is now benched, and we wait only if no other is ready.
    run.emit({ type: "retry", kind: failure.kind, message: failure.message, waitMs });
    await sleep(waitMs, undefined, { signal: run.signal });
  }
}

/** Returns the answer, or why there is none. `quiet` keeps its words off the screen. Nothing is saved here. */
async function askOnce(run: Run, key: Key, quiet: boolean): Promise<Answer | Failure> {
  const { auth, model } = run.agent;
  run.signal.throwIfAborted();
  // One attempt to reach the model. A key is named by its place in the list, so that no log holds the secret.
  run.emit({ type: "request", step: run.steps, model, key: key.index });
  try {
    for await (const unmasked of streamFromAPI(run, key.secret)) {
      const event: StreamEvent = JSON.parse(auth.mask(JSON.stringify(unmasked))); // masks every field at once
      key.strikes = 0;
      if (event.type === "reply") return event;
      if (event.type === "text" && !quiet) run.partial += event.delta;
      if (!quiet) run.emit(event);
    }
    throw new Error("The stream ended with no reply.");
  } catch (error) {
    if (!isModelError(error) || run.signal.aborted) throw error;
    const start = auth.mask(error.message).slice(0, 500); // it may be a whole web page
    return { ...error, message: start.replace(/\s+/g, " ").trim() };
  }
}

/** A refused request is worth sending again only if it has changed. One that was too long, a hook may shorten. */
async function mendOrGiveUp(run: Run, failure: Failure): Promise<void> {
  if (failure.mended) return;
  if (failure.kind !== "overflow") throw withAdvice(failure, 0);
  const lengthBefore = historyJson(run).length;
  await askHooks(run, (hooks) => hooks.beforeRequest?.(run, true));
  if (historyJson(run).length >= lengthBefore) throw withAdvice(failure, 0);
}

/** The last word on a failure: what the server said, its kind, and what the user can do about it. */
function withAdvice({ kind, message, retryAfterMs, advice }: Failure, waitMs: number): Error {
  let text = `${message} (${kind}) ${advice ?? KINDS[kind].advice}`;
  const willPass = retryAfterMs !== undefined || kind === "rate_limit";
  if (willPass && waitMs > 0) text += ` Come back in ${Math.ceil(waitMs / 1000)} s.`;
  return modelError({ kind, message: text });
}

// ─── §6 Tool system ──────────────────────────────────────────────────────────────────────────────────────────────────
//
// A call is a guess by a text predictor. It may name no tool, leave the workspace, run forever or print gigabytes.
// So every call, to a built-in tool or an extension's, takes one path, and whatever goes wrong becomes its result.
//
//   validate → ask the hooks → ask the user → run under a time limit → let hooks rewrite → mask keys → cap the size
//   read_file {"path":7}   →   {"ok":false,"output":"arguments.path must be of type string."}
//
// Try it: bun agent-loop-mini.ts --use puppet 'read_file {"path":"../secret"}'

const MAX_OUTPUT = 16_000; // a result is sent again at each later step, so a large one is paid for many times over
const MAX_HELD_OUTPUT = 10_000_000; // of a command that is still printing
const DRAIN_MS = 100; // how long we read on after a command has exited
const AFTER_LINE_BREAK = /(?<=\n)/;
type CheckedCall = { tool: Tool; args: Args; seconds: number };

/** Never throws. Keys are masked before the size is capped, since half a key would not be recognised. */
async function runTool(call: ToolCall, run: Run): Promise<{ result: ToolResult; workedMs: number }> {
  const result = { id: call.id, name: call.name, ok: true, output: "" };
  let workedMs = 0;
  try {
    const checked = await checkCall(call, run);
    const began = Date.now();
    result.output = await runWithTimeLimit(checked, run);
    workedMs = Date.now() - began;
  } catch (error) {
    result.ok = false;
    result.output = describe(error);
  }
  for (const hooks of run.hooks) {
    try {
      const rewritten = await unlessAborted(run.signal, hooks.afterTool?.(call, result, run));
      if (typeof rewritten === "string") result.output = rewritten;
    } catch (error) {
      // The hook may have been there to hide something, so the output is not passed on.
      result.output = `The output is withheld, because a hook failed: ${describe(error)}`;
    }
  }
  result.output = clip(run.agent.auth.mask(result.output));
  return { result, workedMs };
}

/** Throws unless the call may run. The user is asked last, so that nobody is bothered about a hopeless call. */
async function checkCall(call: ToolCall, run: Run): Promise<CheckedCall> {
  const { tools, repairArgs } = run.agent;
  skipIfOvertaken(run);
  const tool = tools.get(call.name);
  if (!tool) throw new Error(`There is no tool ${call.name}. The tools are: ${[...tools.keys()].join(", ")}.`);
  if (!call.args) throw new Error("The arguments were not a complete JSON object. Send the call again.");
  const args = repairArgs(call.args, tool.parameters);
  validate(args, tool.parameters, "arguments");
  const denial = await askHooks(run, (hooks) => hooks.beforeTool?.({ ...call, args }, run));
  if (denial) throw new Error(`Not run: ${denial}`);

  const isRisky = typeof tool.risky === "function" ? tool.risky(args) : tool.risky;
  if (isRisky) {
    const preview = await unlessAborted(run.signal, tool.preview?.(args, run));
    skipIfOvertaken(run);
    const isApproved = await unlessAborted(run.signal, run.agent.approve({ ...call, args, preview }, run));
    if (!isApproved && !run.signal.aborted) throw new Error(`Not run: the user did not approve ${call.name}.`);
  }
  skipIfOvertaken(run); // a cancel or steering may have come while the user was asked
  const seconds = tool.seconds?.(args) ?? run.agent.toolSeconds;
  // The tool exists, the arguments fit its schema, and neither a hook nor the user objected. Only now does it run.
  run.emit({ type: "detail", label: "checked call", data: { tool: call.name, schema: tool.parameters, seconds } });
  return { tool, args, seconds };
}

/** A call that has not begun gives way to a cancel, to the end of the run, and to steering. */
function skipIfOvertaken(run: Run): void {
  if (run.signal.aborted) throw new Error("Not run: cancelled.");
  if (run.ending) throw new Error("Not run: the run ended before this call.");
  if (run.inbox.length > 0) throw new Error("Not run: skipped, because the user has sent a new message.");
}

async function runWithTimeLimit({ tool, args, seconds }: CheckedCall, run: Run): Promise<string> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new Error(`Timed out after ${seconds} s.`)), seconds * 1000);
  const signal = AbortSignal.any([run.signal, limit.signal]);
  try {
    const output: unknown = await unlessAborted(signal, tool.execute(args, { ...run, signal }));
    const text = typeof output === "string" ? output : JSON.stringify(output);
    return text || "(no output)";
  } finally {
    clearTimeout(timer);
  }
}

const TEXT = { type: "string" };
const COUNT = { type: "integer", minimum: 1 };

/** The schema of an object with these fields, and no others. */
export function fields(required: Record<string, Schema>, optional: Record<string, Schema> = {}): Schema {
  const properties = { ...required, ...optional };
  return { type: "object", properties, required: Object.keys(required), additionalProperties: false };
}

// A description is a prompt: it is all that the model knows of the tool. So is each error, which says what to do next.
// These are the plain tools. skills/companions/guards wraps them with pages, diffs, and care for what is already in a file.
const BUILT_IN_TOOLS: Record<string, Tool> = {
  read_file: {
    description: "Read a text file. Give only path, unless a result tells you an offset (a line).",
    parameters: fields({ path: TEXT }, { offset: COUNT, limit: COUNT }),
    execute(args: { path: string; offset?: number; limit?: number }, { agent }) {
      const { path, offset = 1, limit = Infinity } = args;
      // Skills (§7) may lie outside the workspace, and the model must be able to read those too.
      const skills = agent.skills.filter((skill) => !isBroken(skill));
      const readable = [agent.workspace, ...skills.flatMap((skill) => [skill.folder, skill.location])];
      const lines = readText(locate(path, readable), { lossy: true }).split(AFTER_LINE_BREAK);
      if (offset > lines.length) throw new Error(`offset ${offset} is past the end of ${path}, line ${lines.length}.`);
      return lines.slice(offset - 1, offset - 1 + limit).join("");
    },
  },
  write_file: {
    description: "Create or overwrite a file.",
    parameters: fields({ path: TEXT, content: TEXT }),
    risky: true,
    execute({ path, content }: { path: string; content: string }, { agent }) {
      writeWhole(locate(path, [agent.workspace]), content);
      return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
    },
  },
  // Why text to find, and not line numbers? Models count badly, but copy well. A doubtful match changes nothing.
  edit_file: {
    description: "Change part of a file: replace the exact text `old`, which must occur once, with `new`.",
    parameters: fields({ path: TEXT, old: TEXT, new: TEXT }),
    risky: true,
    execute(args: { path: string; old: string; new: string }, { agent }) {
      const path = locate(args.path, [agent.workspace]);
      const bytes = readBytes(path);
      const text = bytes.toString();
      if (!bytes.equals(Buffer.from(text))) throw new Error(`${args.path} is not UTF-8, and an edit would damage it.`);
      const at = text.indexOf(args.old);
      if (at < 0) throw new Error(`\`old\` is not in ${args.path}. Read the file, and copy the text exactly.`);
      if (at !== text.lastIndexOf(args.old)) throw new Error("`old` occurs more than once. Include more around it.");
      writeWhole(path, text.slice(0, at) + args.new + text.slice(at + args.old.length));
      return `Edited ${args.path}.`;
    },
  },
  // The one tool that can do anything. With argv no shell is involved, so nothing needs quoting.
  exec: {
    description: "Run a shell command line, such as `sh test.sh` or `mv a b`; or argv, with no shell.",
    parameters: fields({}, { command: TEXT, argv: { type: "array", items: TEXT } }),
    risky: true,
    execute({ command, argv = [] }: { command?: string; argv?: string[] }, run) {
      const shell = onPath("bash") ? "bash" : "sh";
      if (command && argv.length === 0) return run.agent.runCommand([shell, "-c", command], run);
      if (!command && argv.length > 0) return run.agent.runCommand(argv, run);
      throw new Error('Give only one: {"command":"ls -l"} or {"argv":["ls","-l"]}.');
    },
  },
  save_memory: {
    description: "Remember a fact for later conversations. layer: user (about them), long_term, or today.",
    parameters: fields({ text: TEXT, layer: { type: "string", enum: ["user", "long_term", "today"] } }),
    execute: ({ text, layer }: { text: string; layer: Layer }, run) => run.agent.memory.save(text, layer),
  },
  // Why is waiting a tool? A question in plain text looks like a finished answer. A call can be told apart, and it is
  // saved like any other. So nothing has to stay running: the answer is the next prompt, even from another process.
  wait: {
    description: "Ask the user a question and pause. Only if you cannot go on without them.",
    parameters: fields({ question: TEXT }),
    execute({ question }: { question: string }, run) {
      run.end("waiting", question);
      return "The question was passed on. The user's next message is the answer.";
    },
  },
};

/** Runs a program and returns what it printed, or throws that. It can do all that you can: see skills/tools/sandbox. */
async function runCommand([program, ...args]: string[], run: Run, extraEnv: NodeJS.ProcessEnv = {}): Promise<string> {
  const { spawn } = await import("node:child_process"); // loaded here because most runs never need it
  const env = { ...process.env, LLM_API_KEY: undefined, ...extraEnv }; // a command can read its environment
  run.signal.throwIfAborted();
  // `detached` starts a "process group": the command and all that it starts. A negative id signals the whole group.
  const child = spawn(program, args, { cwd: run.agent.workspace, env, detached: true, stdio: ["ignore"] });
  const killGroup = () => signalProcess(-Number(child.pid), "SIGKILL");
  run.signal.addEventListener("abort", killGroup);

  let output = "";
  function collect(text: string): void {
    run.onOutput?.(text);
    output += text;
    if (output.length > MAX_HELD_OUTPUT) output = clip(output, MAX_HELD_OUTPUT / 10);
  }
  const pipes = [child.stdout, child.stderr] as Socket[];
  for (const pipe of pipes) pipe.setEncoding("utf8").on("data", collect);
  const status = await new Promise((resolve, reject) => {
    child.on("error", (error) => reject(new Error(`Cannot run ${program}: ${error.message}`)));
    child.on("close", (code, signal) => resolve(code ?? signal));
    // A server that the command left in the background holds the pipes open, so "close" may never come.
    child.on("exit", (code, signal) => setTimeout(resolve, DRAIN_MS, code ?? signal));
  });
  // Such a server is now on its own: a cancel spares it, and its pipes do not keep us from exiting.
  run.signal.removeEventListener("abort", killGroup);
  for (const pipe of pipes) pipe.off("data", collect).resume().unref();
  if (run.signal.aborted) throw new Error(`${output}\n[killed: ${describe(run.signal.reason)}]`.trimStart());
  if (status !== 0) throw new Error(`${output}\n[exit status: ${status}]`.trimStart());
  return output;
}

/** The real place that `path` names, which must be inside one of the folders. The first is the workspace. */
export function locate(path: string, folders: string[]): string {
  const real = followLinks(resolve(folders[0], expandHome(path)));
  const isInside = (folder: string): boolean => (real + sep).startsWith(join(folder, sep));
  if (folders.some((folder) => isInside(folder) || isInside(followLinks(folder)))) return real;
  throw new Error(`${path} is outside the workspace. Use a path relative to ${folders[0]}.`);
}

/** Keeps both ends: a command says what it is doing at the start, and what went wrong at the end. */
export function clip(text: string, limit = MAX_OUTPUT): string {
  if (text.length <= limit) return text;
  const gap = "\n[… the middle is cut …]\n";
  const half = Math.max(1, Math.floor((limit - gap.length) / 2));
  return (text.slice(0, half) + gap + text.slice(-half)).toWellFormed();
}

// ─── §7 Skill system ─────────────────────────────────────────────────────────────────────────────────────────────────
//
// Instructions for every task would fill the window before the work began. A skill keeps them in a SKILL.md, of which
// the model sees one line until it needs the rest. A tool is code that we run; a skill is text that the model reads.
//
//   ---                                                    the "front matter", in YAML
//   description: Review uncommitted changes.               goes into the system prompt, as a line of the "catalog"
//   metadata: { openclaw: { requires: { bins: [git] } } }  a "gate": without git, the skill is off
//   ---
//   1. Run git diff …                                      the body, read on demand
//
// Try it: bun agent-loop-mini.ts --demo --skills     # each skill, and why it is off

const MAX_DESCRIPTION = 1024;
const COMPANIONS = ["providers", "guards", "terminal"]; // extensions that load whenever they lie beside this file
const SKILL_COMMAND = /^\/(?<name>[\p{L}\d][^\s/]*)(?:\s+|$)/u;
const CATALOG_INTRO = `A skill is not a tool but a guide, and most tasks need none. If the user names one, or the task \
is just what it describes, first call read_file on its location, then do as it says. {baseDir} is its folder.`;

type Skill = {
  name: string;
  description: string;
  folder: string;
  location: string; // of its SKILL.md
  off: string | null; // why it cannot be used, if so
  offered?: { model: boolean; user: boolean }; // in the catalog, and as /name
  gates?: Args;
};
const isBroken = (skill: Skill): boolean => skill.offered === undefined; // its SKILL.md could not be read

// A skill's folder may also hold code: an extension.ts, which runs only if it is chosen, as by --use. A name is never
// looked up in the workspace, because opening someone's repository must not run their code. For that, give a path.
function findExtension(name: string): string | undefined {
  const folders = [USER_SKILLS, BUNDLED_SKILLS].flatMap((root) => skillFoldersIn(root));
  return folders.find((folder) => basename(folder) === name && hasExtension(folder));
}

function skillFoldersIn(group: string, depth = 3): string[] {
  const isSkill = (folder: string): boolean => hasExtension(folder) || fs.existsSync(join(folder, "SKILL.md"));
  if (depth === 0) return [];
  return listFolder(group).flatMap((folder) => (isSkill(folder) ? [folder] : skillFoldersIn(folder, depth - 1)));
}

function folderToUse(nameOrPath: string): string {
  const isPath = nameOrPath.startsWith(".") || /[\\/]/.test(nameOrPath);
  const folder = isPath ? resolve(nameOrPath) : findExtension(nameOrPath);
  if (folder && (hasExtension(folder) || stat(join(folder, "SKILL.md")))) return folder;
  throw new Error(`There is no extension ${nameOrPath}. --skills lists those that have a SKILL.md.`);
}

/** Extensions load in order, companions first, so each one can wrap whatever those before it have left. */
async function loadExtensions(agent: Agent): Promise<void> {
  const companions = COMPANIONS.map((name) => join(BUNDLED_SKILLS, "companions", name)).filter(hasExtension);
  if (companions.length === 0 && agent.protocolName !== "chat")
    throw new Error("LLM_PROTOCOL needs skills/companions/providers.");
  agent.extensions = [...new Set([...companions, ...agent.use.map(folderToUse)])];
  agent.skills = findSkills(agent, [join(agent.workspace, ".agents", "skills"), USER_SKILLS, BUNDLED_SKILLS]);
  const cancelled = agent.terminal?.turn.signal ?? new AbortController().signal; // by Ctrl-C during start-up
  const core = await import(import.meta.url); // this file's exports, for an extension that cannot know our path
  for (const folder of agent.extensions) {
    try {
      const off = agent.skills.find((skill) => skill.folder === folder)?.off;
      if (off) throw new Error(off);
      if (!hasExtension(folder)) continue;
      const extension = await import(pathToFileURL(join(folder, "extension.ts")).href);
      if (typeof extension.default !== "function") throw new Error("its default export must be a function.");
      await unlessAborted(cancelled, extension.default(agent, core));
    } catch (error) {
      await agent.close();
      throw new Error(`The extension ${basename(folder)} cannot start: ${describe(error)}`);
    }
  }
}

/** `roots` are folders of skills, the nearest first: the first skill of a name wins. */
export function findSkills({ extensions }: Agent, roots: string[]): Skill[] {
  const found = [...new Set(roots)].flatMap((root) => skillFoldersIn(root));
  const givenByPath = extensions.filter((folder) => !found.includes(folder));
  const skills: Skill[] = [];
  for (const folder of [...givenByPath, ...found]) {
    if (!stat(join(folder, "SKILL.md"))) continue;
    const skill = readSkill(folder);
    const nameOrPath = [USER_SKILLS, BUNDLED_SKILLS].some((root) => folder.startsWith(root + sep))
      ? basename(folder)
      : folder;
    const isUnused = hasExtension(folder) && !extensions.includes(folder);
    if (isUnused) skill.off ??= `an extension: --use ${nameOrPath} turns it on`;
    const isNameTaken = skills.some((other) => other.name === skill.name && !isBroken(other));
    if (!isNameTaken) skills.push(skill);
  }
  return skills;
}

/** Never throws: strangers write these files, and one that is broken must not stop the agent. */
function readSkill(folder: string): Skill {
  const skill = { name: basename(folder), description: "", folder, location: join(folder, "SKILL.md") };
  try {
    const { front } = parseSkillFile(readText(skill.location));
    const { name, description } = front;
    if (name && typeof name === "string") skill.name = name;
    if (!description || typeof description !== "string") throw new Error("its front matter has no description.");
    const model = String(front["disable-model-invocation"]).toLowerCase() !== "true";
    const user = String(front["user-invocable"]).toLowerCase() !== "false";
    const { openclaw, clawdbot } = asObject(front.metadata); // gates come from the agent OpenClaw, once Clawdbot
    const gates = asObject(openclaw ?? clawdbot);
    return { ...skill, description, gates, offered: { model, user }, off: closedGate(gates) };
  } catch (error) {
    return { ...skill, off: `${skill.location} is broken: ${describe(error)}` };
  }
}

/** A skill that cannot work here is not offered, or the model would spend steps finding that out. */
function closedGate(gates: Args): string | null {
  const systems = asList(gates.os);
  if (systems.length > 0 && !systems.includes(process.platform)) return `needs ${systems.join(" or ")}`;
  if (gates.always === "true") return null; // our YAML reader leaves every plain value a string
  const needs = asObject(gates.requires);
  const choices = asList(needs.anyBins);
  if (choices.length > 0 && !choices.some(onPath)) return `needs ${choices.join(" or ")} on the PATH`;
  const programs = asList(needs.bins).filter((name) => !onPath(name));
  const variables = asList(needs.env).filter((name) => !process.env[name]);
  const missing = [...programs, ...variables];
  return missing.length > 0 ? `needs ${missing.join(", ")}` : null;
}

/** One line for each skill that the model may use. */
function skillCatalog(run: Run): string {
  let entries = "";
  for (const skill of run.agent.skills) {
    if (isBroken(skill)) warn(run, `Skill skipped: ${skill.off}`);
    if (skill.off || !skill.offered?.model) continue;
    const description = xml("description", skill.description.slice(0, MAX_DESCRIPTION));
    entries += `<skill>${xml("name", skill.name)}${description}${xml("location", skill.location)}</skill>\n`;
  }
  // The catalog names each skill and where to read it; the bodies stay on disk. Why XML? Strangers write these
  // descriptions. Tags show where each one ends, and once < is escaped, none can pass itself off as our own words.
  run.emit({ type: "detail", label: "skill catalog", data: entries });
  return entries ? `${CATALOG_INTRO}\n<available_skills>\n${entries}</available_skills>` : "";
}

/** "/name text" is the user choosing a skill, so its body is sent at once. "/etc/hosts is what?" is only a prompt. */
function expandSkillCommand(prompt: string, skills: Skill[]): string {
  const name = SKILL_COMMAND.exec(prompt)?.groups?.name;
  if (!name) return prompt;
  const skill = skills.findLast((candidate) => candidate.name === name); // of two, the first is a broken one
  if (!skill) throw new Error(`There is no skill /${name}. --skills lists them; in a conversation, see /help.`);
  if (skill.off) throw new Error(`/${name} is not available: ${skill.off}.`);
  if (!skill.offered?.user) throw new Error(`/${name} is not available: it is only for the model.`);
  const { body } = parseSkillFile(readText(skill.location));
  const instructions = body.split("{baseDir}").join(skill.folder).trim();
  const request = prompt.replace(SKILL_COMMAND, "");
  return `Follow these instructions (the skill ${name}):\n\n${instructions}\n\n${request}`.trim();
}

// ─── §8 Sessions ─────────────────────────────────────────────────────────────────────────────────────────────────────
//
// A process can die at any moment. Rewriting one JSON file would then risk the whole conversation. That is why a
// session is JSONL, one JSON value per line, and only ever added to: a crash can cost the last line and no more.
//
//   {"version":1,"workspace":"/home/me/project"}                              the header
//   {"role":"user","text":"Run the tests","timestamp":…}
//   {"role":"assistant","text":"","calls":[{"id":"a1","name":"exec",…}],…}    saved before the tool runs
//   {"role":"tool","toolResults":[{"id":"a1","outp                            the crash tore this line
//
// Try it: bun agent-loop-mini.ts --use puppet -s crash -y 'exec {"command":"kill -9 $PPID"}'     # kills the agent
//    then bun agent-loop-mini.ts --use puppet -s crash show     # the call's outcome is "unknown"

const SESSION_VERSION = 1;
const SESSION_ID = /^[\w-][\w.-]{0,63}$/;
const CACHED_SESSIONS = 20;
const LOCK_WAIT_MS = 10_000;
/** A checkpoint says "from here on, the history is these messages". The lines above it stay on disk. */
export type SessionEntry = Message | { role: "checkpoint"; messages: Message[] };
/** Changes whenever anyone writes to the file. */
const stampOf = (path: string): string => `${stat(path)?.size} ${stat(path)?.mtimeMs}`;
export const newSessionId = (): string => `${localDate()}-${randomId()}`;

/** The history is what is left after applying the entries in order, whether they are old or were just written. */
function applyEntry(messages: Message[], entry: SessionEntry): void {
  // Messages are frozen, since later runs share them. To change one, a hook must replace it with a copy.
  Object.freeze(entry);
  if (entry.role === "tool") entry.toolResults.forEach(Object.freeze);
  if (entry.role === "checkpoint") messages.splice(0, messages.length, ...entry.messages);
  else messages.push(entry);
}

/** Damage can leave valid JSON of the wrong shape, so parsing is not enough. */
function isEntry(entry: unknown): entry is SessionEntry {
  const { role, text, calls, toolResults, messages } = asObject(entry);
  const allHave = (list: unknown, field: string): boolean =>
    Array.isArray(list) && list.every((item) => typeof item?.[field] === "string");
  if (role === "checkpoint") return Array.isArray(messages) && messages.every(isEntry);
  if (role === "tool") return allHave(toolResults, "id") && allHave(toolResults, "output");
  if (role === "assistant") return typeof text === "string" && allHave(calls, "id") && allHave(calls, "name");
  return role === "user" && typeof text === "string";
}

export class SessionManager {
  /** Spares reading a long session at each prompt. The stamp shows whether another process has written since. */
  private cache = new Map<string, { stamp?: string; messages: Message[] }>();
  private home: string;
  constructor(home: string) {
    this.home = home;
  }

  path(id: string): string {
    if (!SESSION_ID.test(id)) throw new Error(`Bad session id "${id}": up to 64 of a-z 0-9 _ . - and no dot first.`);
    return join(this.home, "sessions", `${id}.jsonl`);
  }

  /** The sessions that a user started in this workspace, newest first. Being a generator, it reads only as needed. */
  *list(workspace: string): Generator<string> {
    const paths = listFolder(join(this.home, "sessions"));
    const files = paths.map((path) => ({ id: basename(path, ".jsonl"), used: stat(path)?.mtimeMs ?? 0 }));
    for (const { id } of files.sort((a, b) => b.used - a.used)) {
      const header = attempt(() => JSON.parse(readLines(this.path(id))[0]));
      if (header?.workspace === workspace && !header.parent) yield id;
    }
  }

  /** Every entry on disk. A damaged line costs only itself. A file from a newer agent is refused, not misread. */
  read(id: string, onDamage: (message: string) => void): SessionEntry[] {
    const path = this.path(id);
    const entries: SessionEntry[] = [];
    for (const [at, line] of readLines(path).entries()) {
      const entry = parseJson(line);
      const { version } = asObject(entry); // only the header has one
      if (Number(version) > SESSION_VERSION) throw new Error(`${path} is from a newer version: upgrade to open it.`);
      if (isEntry(entry)) entries.push(entry);
      else if (line.trim() && !version) onDamage(`Line ${at + 1} of ${path} is damaged, and was skipped.`);
    }
    return entries;
  }

  load(run: Run): Message[] {
    const path = this.path(run.session);
    const header = { version: SESSION_VERSION, workspace: run.agent.workspace, parent: run.parent };
    if (!stat(path)?.size) appendLine(path, JSON.stringify(header));
    let cached = this.cache.get(run.session);
    if (!cached || cached.stamp !== stampOf(path)) {
      cached = { messages: [] };
      const entries = this.read(run.session, (message) => warn(run, message));
      for (const entry of entries) applyEntry(cached.messages, entry);
    }
    // A Map keeps insertion order. So if each use re-inserts, its first key is the least recently used (an "LRU").
    this.cache.delete(run.session);
    this.cache.set(run.session, cached);
    const [leastRecent] = this.cache.keys();
    if (this.cache.size > CACHED_SESSIONS) this.cache.delete(leastRecent);
    return [...cached.messages];
  }

  append(run: Run, entry: SessionEntry): void {
    const saved = { ...entry, timestamp: Date.now() };
    // One message, one line, written before anything depends on it. If the disk refuses, the run stops right here.
    appendLine(this.path(run.session), JSON.stringify(saved));
    run.emit({ type: "detail", label: "saved line", data: saved });
    applyEntry(run.messages, saved);
    const cached = this.cache.get(run.session);
    if (cached) applyEntry(cached.messages, saved);
  }

  /** A write survives a crash at once, but a power cut only after a flush. That is slow, so it is done once a run. */
  close(run: Run): void {
    const path = this.path(run.session);
    const file = fs.openSync(path, "r+");
    fs.fsyncSync(file);
    fs.closeSync(file);
    const cached = this.cache.get(run.session);
    if (cached) cached.stamp = stampOf(path); // we held the lock, so our copy is up to date
  }

  // Two writers would weave two conversations into one file. One shared lock file would not do: if its holder died,
  // two others might both take it over. So each writer makes a file of its own, a "claim", and then looks for rivals.
  // If one is alive, it withdraws and tries again. Resolves to the function that unlocks.
  async lock(id: string, signal?: AbortSignal): Promise<() => void> {
    const prefix = join(this.home, "locks", `${id.toLowerCase()}@`); // on some disks, A.jsonl is a.jsonl
    // A claim's name says who made it. Process ids get reused, so it also says when that process started.
    const claim = `${prefix}${process.pid}@${startTimeOf(process.pid)}@${randomId()}`;
    const deadline = Date.now() + LOCK_WAIT_MS;
    while (true) {
      appendLine(claim, "");
      const rivals = listFolder(dirname(claim)).filter((path) => path.startsWith(prefix) && path !== claim);
      const owners = rivals.map((path) => path.slice(prefix.length).split("@"));
      const alive = owners.find(([pid, startTime]) => startTimeOf(Number(pid)) === startTime);
      if (!alive) {
        rivals.forEach(removeFile); // their owners died
        return () => removeFile(claim);
      }
      removeFile(claim);
      if (Date.now() > deadline) throw new Error(`${id} is in use by process ${alive[0]}. Wait for it, or end it.`);
      await sleep(10 + Math.random() * 50, undefined, { signal }); // at random, so that two do not keep meeting
    }
  }
}

// ─── §9 Memory ───────────────────────────────────────────────────────────────────────────────────────────────────────
//
// A new session starts blank, and the user would have to say everything again. Memory is a few Markdown files that the
// model adds to and that you can edit. There is no database: the files are pasted into the system prompt.
//
//   USER.md         - Prefers tabs                   always in the prompt
//   MEMORY.md       - The database is Postgres       always in the prompt
//   2026-03-14.md   - Moved the deploy to noon       in the prompt for two days; after that, skills/tools/memory-search
//
// Try it: bun agent-loop-mini.ts --use puppet 'save_memory {"text":"Tried the puppet","layer":"today"}'
//    then bun agent-loop-mini.ts --use puppet show     # a new session, and the note is in its system prompt

const MAX_QUOTED_FILE = 32_000;
type Layer = "user" | "long_term" | "today";

export class MemoryStore {
  folder: string;
  constructor(home: string) {
    this.folder = join(home, "memory");
  }

  path(layer: Layer): string {
    const names = { user: "USER.md", long_term: "MEMORY.md", today: `${localDate()}.md` };
    return join(this.folder, names[layer]);
  }

  /** One fact, one line, added at the end, so that what you wrote in the file by hand stays as it is. */
  save(text: string, layer: Layer): string {
    if (!text.trim()) throw new Error("There is no text to remember.");
    const path = this.path(layer);
    const isUtf16 = stat(path) && readBytes(path).includes(0); // UTF-16, as PowerShell saves, has zero bytes
    if (isUtf16) writeWhole(path, readText(path)); // converts it to UTF-8, which our line is in
    appendLine(path, `- ${text.trim().replace(/\s+/g, " ")}`);
    return `Saved to ${basename(path)}.`;
  }

  /** Daily notes fade by themselves, since only two days are read. That keeps the prompt from growing for ever. */
  recall(run: Run): string {
    const names = ["USER.md", "MEMORY.md", `${localDate(-1)}.md`, `${localDate()}.md`];
    const quoted = names.map((name) => this.quote(run, join(this.folder, name)));
    const notes = quoted.filter(Boolean).join("\n\n");
    // Nothing in the model changes when it "remembers". These files are simply pasted into each run's system prompt.
    run.emit({ type: "detail", label: "memory", data: { read: names, notes } });
    return notes && `What you remember from earlier conversations:\n${notes}`;
  }

  /** A file that is missing is normal. One that cannot be read is worth a warning, but not worth stopping for. */
  quote(run: Run, path: string, mustBeInside?: string): string {
    try {
      if (mustBeInside) locate(path, [mustBeInside]); // a stranger's AGENTS.md could be a link to your secrets
      if (!stat(path)) return "";
      const text = run.agent.auth.mask(readText(path).trim());
      const limit = Math.min(MAX_QUOTED_FILE, run.agent.contextTokens); // one character for each token of the window
      if (text.length > limit) warn(run, `${path} is over ${limit} characters, so its middle is left out.`);
      return `# ${basename(path)}\n${clip(text, limit)}`;
    } catch (error) {
      warn(run, `Skipped: ${describe(error)}`);
      return "";
    }
  }
}

// ─── §10 Block chunker ───────────────────────────────────────────────────────────────────────────────────────────────
//
// Chat apps limit a message's length (Discord to 2,000), and cutting every N characters breaks words and code. Why
// five levels of break? Each is less jarring than the next, and also rarer: we take the best that the text offers.
//
//   edge of a code block  >  paragraph  >  sentence  >  clause  >  word       and if all fail, between characters
//   "It works. Next, run the tests, then com│mit."   │ is the limit. "It works." is too short, so cut after "tests,"
//
// Try it: bun agent-loop-mini.ts --demo --chunk 60

const PARAGRAPH = /\n[ \t]*\n/g;
const SENTENCE = /[.!?…]["')\]]?\s|[。！？][」』”）]?|\n/g;
const CLAUSE = /[,;:]\s|[，；：、]/g;
const PROSE_BREAKS = [PARAGRAPH, SENTENCE, CLAUSE, /\s/g];
const CODE_BREAKS = [/\n/g, /(?<=\S)[ \t]/g]; // the end of a line, or of a word: full stops mean nothing in code
const LOOKAHEAD = 20; // enough to see whether a fence, or the rest of an emoji, lies just past the limit

// In Markdown, a code block lies between two "fences": lines of ``` or ~~~. The first may name a language, as in ```py.
const FENCE_LINE = /^(?<indent>[ \t]{0,8})(?<marks>`{3,8}(?!.*`)|~{3,8}(?!~))(?<language>.*)/s;
const FENCE_AHEAD = /^[ \t]*(```|~~~)/;
// Code that is cut gets a new opening fence in the next block. If only its closing fence follows, we drop the pair.
const EMPTY_CODE = /[ \t]*(?<marks>`{3,}|~{3,})[\w+#-]{0,12}[ \t\r]*\n\s*\k<marks>[`~]*[ \t\r]*(\n|$)/;
const EMPTY_START = new RegExp(`^([ \\t\\r]*\\n|${EMPTY_CODE.source})*`); // such pairs and blank lines, at the start
/** `codeStart` is where the line after the fence begins. */
type Fence = { line: string; indent: string; marks: string; codeStart: number };

export class BlockChunker {
  private buffer = "";
  private reopening = ""; // the fence that the next block must start with, if the last one was cut inside code
  private limit: number;
  constructor(limit: number) {
    if (!(limit >= 50)) throw new Error("A block's limit must be at least 50.");
    this.limit = limit;
  }

  /** Takes the next piece of the answer, and returns the blocks that are now complete. */
  push(delta: string, waitFor = this.limit + LOOKAHEAD): string[] {
    this.buffer += delta;
    const blocks: string[] = [];
    while (this.buffer && this.reopening.length + this.buffer.length >= waitFor) {
      const block = this.cut().replace(EMPTY_START, "").trimEnd();
      if (block) blocks.push(block);
    }
    return blocks;
  }

  /** The answer is over, so all the rest goes out. */
  flush = (): string[] => this.push("", 0);

  /** Takes one block from the front. `text` is all that could go into it: any reopened fence, then the buffer. */
  private cut(): string {
    const text = this.reopening + this.buffer.slice(0, this.limit + LOOKAHEAD - this.reopening.length);
    const third = this.limit / 3; // a break before this would leave a stub of a block
    const { lastEdge, open } = scanFences(text, this.limit);
    const closing = open ? `\n${open.indent}${open.marks}` : ""; // a cut inside code must close its fence
    const room = this.limit - closing.length;
    const mustBreak = text.length > room;
    // The best place to cut is where some code begins or ends.
    if (mustBreak && lastEdge > third) return this.take(text, lastEdge);

    const earliest = Math.max(third, open?.codeStart ?? 0);
    const at = mustBreak ? bestBreak(text, open ? CODE_BREAKS : PROSE_BREAKS, { earliest, room }) : text.length;
    if (!open) return this.take(text, at);
    // Inside code, the next block opens the fence again, so that each block can be shown by itself.
    const fence = open.line.length < third ? open.line : open.marks; // a very long one would crowd out the code
    return this.take(text, at, `${fence}\n`) + closing;
  }

  /** Returns `text` up to `at`, and drops that from the buffer. */
  private take(text: string, at: number, nextReopening = ""): string {
    this.buffer = this.buffer.slice(at - this.reopening.length); // the reopening is in `text`, but not in the buffer
    this.reopening = nextReopening;
    return text.slice(0, at).trimEnd();
  }
}

/** Within the limit: where a code block last began or ended, and the fence that is still open, if one is. */
function scanFences(text: string, limit: number): { lastEdge: number; open?: Fence } {
  let lastEdge = 0;
  let open: Fence | undefined;
  let start = 0;
  for (const line of text.split("\n")) {
    const end = start + line.length;
    const fence = FENCE_LINE.exec(line)?.groups;
    // A fence is closed by a line of at least as many of the same marks, and nothing else.
    const closes = open && fence?.marks.startsWith(open.marks) && fence.language.trim() === "";
    if (fence && !open && start <= limit) {
      open = { line, indent: fence.indent, marks: fence.marks, codeStart: end + 1 };
      lastEdge = start;
    } else if (closes && end <= limit) {
      open = undefined;
      lastEdge = end;
    }
    start = end + 1;
  }
  return { lastEdge, open };
}

/** The last break of the best level that lies between `earliest` and `room`. */
function bestBreak(text: string, levels: RegExp[], { earliest, room }: { earliest: number; room: number }): number {
  // A cut just before ``` in the middle of a line would put it at the start of one, and so turn it into a fence.
  const makesFence = (at: number): boolean => text[at - 1] !== "\n" && FENCE_AHEAD.test(text.slice(at));
  const isUsable = (at: number): boolean => at > earliest && at <= room && !makesFence(at);
  for (const pattern of levels) {
    const breaks = Array.from(text.matchAll(pattern), (match) => match.index + match[0].length);
    const at = breaks.findLast(isUsable);
    if (at) return at;
  }
  // What a reader sees as one character (a "grapheme") can be many in a string: 👨‍👩‍👧 has a length of 8.
  const starts = Array.from(new Intl.Segmenter().segment(text), (grapheme) => grapheme.index);
  const lastResort = text.slice(0, room).isWellFormed() ? room : room - 1;
  return starts.findLast(isUsable) ?? lastResort;
}

/** The chunker knows nothing of models. These few lines feed it the events of a run. */
function chunkHooks(limit: number): Hooks {
  let chunker = new BlockChunker(limit);
  function onEvent(event: AgentEvent, run: Run): void {
    if (event.type === "request") chunker = new BlockChunker(limit); // drops what a failed attempt left
    let blocks: string[] = [];
    if (event.type === "text") blocks = chunker.push(event.delta);
    if (event.type === "assistant") blocks = chunker.flush();
    // A block goes out as soon as it is full, while the reply is still arriving. It ends at the best break it holds.
    for (const text of blocks) run.emit({ type: "block", text: run.agent.auth.mask(text) });
  }
  return { onEvent };
}

// ─── §11 Terminal ────────────────────────────────────────────────────────────────────────────────────────────────────
//
// The agent is complete, and this is one program that uses it. A terminal obeys the text that it is sent, and a pipe
// passes all of it on. So only this section prints: it disarms what models wrote, and keeps stdout for the answer.
//
//   ✓ exec {"command":"ls"} → README.md skills test        stderr
//   There are three entries.                               stdout
//
// Try it: bun agent-loop-mini.ts --demo 2>/dev/null     # the answer alone

const FLAGS = {
  session: { type: "string", short: "s", help: "-s, --session ID      open or create this session" },
  continue: { type: "boolean", short: "c", help: "-c, --continue        resume this workspace's latest session" },
  workspace: { type: "string", short: "w", help: "-w, --workspace DIR   where tools work" },
  yes: { type: "boolean", short: "y", help: "-y, --yes             approve every risky tool call" },
  use: { type: "string", multiple: true, help: "--use NAME[,NAME]     load extensions, by name or by path" },
  "max-steps": { type: "string", help: "--max-steps N         model calls in one run (50)" },
  chunk: { type: "string", help: "--chunk N             deliver the answer in blocks of at most N" },
  json: { type: "boolean", help: "--json                print every event as JSON" },
  explain: { type: "boolean", help: "--explain             narrate the run against the source" },
  skills: { type: "boolean", help: "--skills              list the skills" },
  demo: { type: "boolean", help: "--demo                a scripted model; needs no key" },
  help: { type: "boolean", short: "h", help: "-h, --help            show this" },
} as const;
const USAGE = "Usage: agent-loop-mini [flags] [prompt]      With no prompt, a conversation; with no model, the demo.";
const NO_MODEL = "No model is configured. Put LLM_MODEL, with LLM_API_KEY or LLM_BASE_URL, in .env; or --use puppet.";
const EXIT_CODES = { done: 0, failed: 1, stopped: 1, usage: 2, waiting: 3, aborted: 130 };
type Flags = ReturnType<typeof parseArgs<{ options: typeof FLAGS }>>["values"];
type Style = "bold" | "dim" | "red" | "yellow";
const STDIN = 0;
const STDOUT = 1;
const STDERR = 2;

/** The least that a conversation needs. skills/companions/terminal adds colour, line editing, steering and commands. */
class Terminal {
  flags: Flags = {};
  session = newSessionId();
  turn = new AbortController(); // aborted by Ctrl-C
  leaving = false;
  log = (line: string, style?: Style): void => this.write(STDERR, `${line}\n`, style);
  print = (line: string): void => this.write(STDOUT, `${printable(line)}\n`);
  readPipe = async (pipe: Readable = process.stdin): Promise<Buffer> => Buffer.concat(await pipe.toArray());

  /** An answer that goes down a pipe is left exactly as the model wrote it. All else is disarmed. */
  write(output: number, text: string, _style?: Style): void {
    const isForProgram = output === STDOUT && !isatty(STDOUT);
    const isHeard = writeAll(output, isForProgram ? text : printable(text));
    if (!isHeard) this.cancel({ leaving: true });
  }

  /** Only fires the signal. The run winds down in order: it ends its command, saves, and frees the lock. */
  cancel({ leaving = false } = {}): void {
    this.leaving ||= leaving;
    this.turn.abort(new Error("Cancelled."));
  }

  /** The next line that the user types. Undefined means that they pressed Ctrl-D, or that `signal` fired. */
  async read(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    const { createInterface } = await import("node:readline");
    const reader = createInterface({ input: process.stdin, signal, terminal: false });
    this.write(STDERR, prompt);
    const line = await new Promise<string | undefined>((resolve) => reader.on("line", resolve).on("close", resolve));
    reader.close();
    return line;
  }

  async approve(call: ToolCall & { preview?: string }, run: Run): Promise<boolean> {
    this.log(`${call.name} ${JSON.stringify(call.args)} ${call.preview ?? ""}`);
    const answer = await this.read("Allow? [y]es or [n]o: ", run.signal);
    return /^\s*y(es)?\s*$/i.test(answer ?? "");
  }
}

/** Returns the exit code. Whatever it throws is a mistake in how the command was used. */
async function main(terminal: Terminal): Promise<number> {
  const { values: flags, positionals } = parseArgs({ options: FLAGS, allowPositionals: true });
  terminal.flags = flags;
  if (flags.help) {
    terminal.print([USAGE, ...Object.values(FLAGS).map((flag) => flag.help)].join("\n  "));
    return EXIT_CODES.done;
  }
  // Ctrl-C (SIGINT) cancels the turn. `kill` and a closed terminal also end the conversation.
  process.on("SIGINT", () => terminal.cancel());
  process.on("SIGTERM", () => terminal.cancel({ leaving: true }));
  process.on("SIGHUP", () => terminal.cancel({ leaving: true }));
  const words = positionals.join(" ");
  const agent = await startAgent(terminal, words);
  try {
    terminal.turn.signal.throwIfAborted();
    if (flags.skills) return listSkills(agent, terminal);
    agent.hooks.push(displayHooks(terminal));
    const [latest] = flags.continue ? agent.sessions.list(agent.workspace) : [];
    terminal.session = flags.session ?? latest ?? terminal.session;
    agent.sessions.path(terminal.session); // throws for a bad id
    // Piped input joins the prompt, as in: git diff | agent-loop-mini "review this"
    const isPiped = !agent.defaultPrompt && !fs.fstatSync(STDIN).isCharacterDevice();
    const piped = isPiped ? decode(await unlessAborted(terminal.turn.signal, terminal.readPipe()), "The input") : "";
    if (flags.demo && words) terminal.log("The demo knows only its own prompt. To give yours: --use puppet", "yellow");
    const given = flags.demo ? "" : `${words}\n\n${piped}`.trim();
    const prompt = given || agent.defaultPrompt;
    if (!prompt) return await converse(agent, terminal);
    const final = await runEmbeddedAgent(agent, prompt, { session: terminal.session, signal: terminal.turn.signal });
    return EXIT_CODES[final.status];
  } finally {
    await agent.close();
  }
}

/** The REPL (read, evaluate, print, loop): each prompt is one run, all in the same session. */
async function converse(agent: Agent, terminal: Terminal): Promise<number> {
  if (!isatty(STDIN)) throw new Error("There is no prompt. See --help.");
  terminal.log(`${agent.model} in ${agent.workspace}. Ctrl-D leaves.`, "dim");
  while (!terminal.leaving) {
    terminal.turn = new AbortController(); // a signal of its own, so that Ctrl-C cancels only this turn
    const { signal } = terminal.turn;
    const prompt = (await terminal.read("> ", signal))?.trim();
    if (signal.aborted || prompt === "") continue;
    if (prompt === undefined || prompt === "exit" || prompt === "/exit") return EXIT_CODES.done;
    // A command is answered here, and the model never sees it. Any other /name is a skill, which §7 expands.
    const command = agent.commands.get(SKILL_COMMAND.exec(prompt)?.groups?.name ?? "");
    try {
      const shown = await command?.execute(prompt.replace(SKILL_COMMAND, ""));
      if (typeof shown === "string") terminal.log(shown);
      if (!command) await runEmbeddedAgent(agent, prompt, { session: terminal.session, signal });
    } catch (error) {
      terminal.log(describe(error), "red");
    }
  }
  return EXIT_CODES.aborted;
}

/** The display is a hook like any other. It shows the user's own run, not those that an agent started. */
function displayHooks(terminal: Terminal): Hooks {
  const { log } = terminal;
  const isScreen = isatty(STDOUT);
  let call = "";
  function onEvent(event: AgentEvent, run: Run): void {
    if (run.parent) return;
    const isLive = isScreen && !run.agent.chunk;
    if (terminal.flags.json) terminal.print(JSON.stringify(event));
    else if (event.type === "text" && isLive) terminal.write(STDOUT, event.delta);
    else if (event.type === "assistant" && isLive && event.text) terminal.write(STDOUT, "\n");
    else if (event.type === "block") terminal.write(isScreen ? STDOUT : STDERR, `${event.text}\n── ✂ ──\n`);
    else if (event.type === "tool_call") call = `${event.name} ${brief(JSON.stringify(event.args))}`;
    else if (event.type === "observation") log(`${event.ok ? "✓" : "✗"} ${call} → ${brief(event.output)}`, "dim");
    else if (event.type === "retry") log(`↻ ${event.kind}, wait ${event.waitMs / 1000} s: ${event.message}`, "yellow");
    else if (event.type === "final") printSummary(event, terminal);
    else if ("message" in event) log(`${event.type}: ${event.message}`, event.type === "error" ? "red" : "yellow");
  }
  return { onEvent };
}

function printSummary({ status, text, steps, usage, session }: FinalEvent, terminal: Terminal): void {
  // A screen has had the answer already, piece by piece. A pipe gets it now, when no retry can take it back.
  const answerIsDue = status === "done" && !isatty(STDOUT);
  if (answerIsDue || status === "waiting") terminal.write(STDOUT, `${text}\n`);
  if (status === "stopped") terminal.log(text, "yellow");
  terminal.log(`[${status} · steps: ${steps} · tokens: ${usage.input} in, ${usage.output} out · ${session}]`, "dim");
}

function listSkills(agent: Agent, terminal: Terminal): number {
  for (const { name, description, location, off } of agent.skills) {
    if (terminal.flags.json) terminal.print(JSON.stringify({ name, description, location, off }));
    else terminal.print(`${name.padEnd(16)} ${off ? `(off: ${off}) ` : ""}${description}`);
  }
  return EXIT_CODES.done;
}

/** Settings and flags become options. With no model at all, the first thing that a newcomer sees is the demo. */
async function startAgent(terminal: Terminal, words: string): Promise<Agent> {
  const { flags } = terminal;
  const settings = readSettings();
  const use = [...(settings.use ?? []), ...splitList(flags.use?.join())];
  if (flags.explain) use.push("explain");
  const options: Partial<Options> = {
    ...settings,
    use,
    maxSteps: toNumber(flags["max-steps"], COUNT, "--max-steps"),
    chunk: toNumber(flags.chunk, { ...COUNT, minimum: 50 }, "--chunk"),
    workspace: flags.workspace,
    log: (line, style) => terminal.log(line, style),
    terminal,
    approve(call, run) {
      if (flags.yes) return true;
      if (isatty(STDIN) && isatty(STDERR)) return terminal.approve(call, run);
      throw new Error(`Not run: the user did not approve ${call.name}. (They can, at a terminal or with --yes.)`);
    },
  };
  if (!flags.demo) {
    const agent = await createAgent(options);
    // An extension may have supplied a model, so only now can we tell that there is none.
    if (agent.model || flags.skills) return agent;
    await agent.close();
    if (settings.keys?.length || settings.baseUrl) throw new Error("LLM_MODEL is not set. Put its name in .env.");
    if (words) throw new Error(NO_MODEL);
  }
  if (!findExtension("demo")) throw new Error(NO_MODEL);
  return createAgent({ ...options, use: ["demo", ...use] });
}

// ─── Appendix A: settings ────────────────────────────────────────────────────────────────────────────────────────────
// From here on is plumbing, which packages would otherwise supply. Nothing below is a new idea.

const SECONDS = { type: "number", minimum: 0.01, maximum: 400_000 }; // any more would overflow a timer
// NAME="value", NAME='value' or NAME=value. Not util.parseEnv: that spoils "{\"a\":1}" and "C:\new".
const ENV_LINE = /^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^#\n]*))/gm;
const VARIABLE = /\$(\w+)|\$\{(\w+)\}/g;

/** Fills the gaps in the environment from ./.env, then from the .env beside this file, and reads our settings. */
export function readSettings(env = process.env): Partial<Options> {
  loadEnvFile(resolve(".env"), env);
  loadEnvFile(join(dirname(THIS_FILE), ".env"), env);
  const get = (name: string): string | undefined => env[name]?.trim() || undefined;
  const number = (name: string, schema: Schema): number | undefined => toNumber(get(name), schema, name);
  const keys = splitList(get("LLM_API_KEY"));
  if (/[^!-~]/.test(keys.join())) throw new Error("LLM_API_KEY holds a space or a character that no key has.");
  const baseUrl = get("LLM_BASE_URL");
  const isUrl = baseUrl && /^https?:\/\//.test(baseUrl) && URL.canParse(baseUrl);
  if (baseUrl && !isUrl) throw new Error("LLM_BASE_URL is not an http(s) URL.");
  const extraBody = parseJson(get("LLM_EXTRA_BODY") ?? "{}");
  if (!isObject(extraBody)) throw new Error('LLM_EXTRA_BODY must be a JSON object, such as {"temperature":0}.');
  const names = get("AGENT_USE");
  if (names && /[\\/.]/.test(names)) throw new Error("AGENT_USE takes names, not paths. Give a path with --use.");
  const home = get("AGENT_HOME");
  return {
    keys,
    baseUrl,
    model: keys.length > 0 || baseUrl ? get("LLM_MODEL") : undefined, // a name alone reaches no server
    protocol: get("LLM_PROTOCOL"),
    extraBody,
    contextTokens: number("LLM_CONTEXT_TOKENS", COUNT),
    retries: number("LLM_RETRIES", { ...COUNT, minimum: 0 }),
    idleSeconds: number("LLM_IDLE_SECONDS", SECONDS),
    toolSeconds: number("AGENT_TOOL_SECONDS", SECONDS),
    home: home && expandHome(home),
    use: names ? splitList(names).filter((name) => name !== "none") : DEFAULTS.use,
  };
}

function loadEnvFile(path: string, env: NodeJS.ProcessEnv): void {
  if (!stat(path)?.isFile()) return;
  const lines = [...readText(path).matchAll(ENV_LINE)];
  // What is set already wins, unless it is empty. So we go backwards, to let the last line for a name win.
  for (const [, name, double, single, bare] of lines.reverse()) {
    const value = double ?? single ?? bare.trim();
    // Bun has read ./.env already, and took any $word for a variable. That would spoil a key, so we undo it.
    const expanded = value.replace(VARIABLE, (_, word, braced) => env[word ?? braced] ?? "");
    const isFromBun = process.versions.bun && env[name] === expanded;
    if (!env[name]?.trim() || isFromBun) env[name] = double?.replaceAll('\\"', '"') ?? value;
  }
}

/** A setting is checked as a tool's argument is, so that its error names it and says what would do. */
function toNumber(text: string | undefined, schema: Schema, name: string): number | undefined {
  if (text === undefined) return undefined;
  const value = Number(text);
  validate(Number.isNaN(value) ? text : value, schema, name);
  return value;
}

// ─── Appendix B: JSON Schema and YAML ────────────────────────────────────────────────────────────────────────────────

/** The part of JSON Schema that tools commonly use. The messages are written for the model, so it can try again. */
export function validate(value: unknown, schema: Schema, where: string): void {
  let actual: string = typeof value;
  if (value === null) actual = "null";
  if (Array.isArray(value)) actual = "array";
  const types = asList(schema.type ?? actual);
  const fits = types.includes(actual) || (types.includes("integer") && Number.isInteger(value));
  if (!fits) throw new Error(`${where} must be of type ${types.join(" or ")}.`);
  const { minimum, maximum, items, prefixItems, properties = {} } = schema;
  const choices = Array.isArray(schema.enum) ? schema.enum : [value];
  if (!choices.includes(value)) throw new Error(`${where} must be one of: ${choices.join(", ")}.`);
  if (typeof value === "number" && value < Number(minimum)) throw new Error(`${where} must be at least ${minimum}.`);
  if (typeof value === "number" && value > Number(maximum)) throw new Error(`${where} must be at most ${maximum}.`);
  const list = Array.isArray(value) && !prefixItems ? value : [];
  for (const item of list) validate(item, asObject(items), `${where}[]`);
  if (!isObject(value)) return;
  const known = Object.keys(properties);
  const isClosed = schema.additionalProperties === false && !schema.patternProperties;
  for (const [name, field] of Object.entries(value)) {
    if (known.includes(name)) validate(field, properties[name], `${where}.${name}`);
    else if (isClosed) throw new Error(`${where}.${name} is unknown. It takes: ${known.join(", ") || "nothing"}.`);
  }
  const missing = schema.required?.find((name) => !Object.hasOwn(value, name));
  if (missing) throw new Error(`${where}.${missing} is required.`);
}

const MAX_FRONT_MATTER = 32_000;
const FRONT_MATTER = /^\s*---[ \t]*\n(?<yaml>.*?\n)??[ \t]?---[ \t]*(?:\n|$)/s;
const FIRST_INDENT = /^[ \t]*(?=[^\s#])/m;
const LIST_MARK = /^-(?=\s)/m;
const MAP_KEY = /^["']?([^\s:"'[{]+)["']? *:(?=\s|$)/m;
const BLOCK_OPENING = /^[ \t]*(?:([|>])[-+\d]*[ \t]*)?(?:#.*)?\n/; // nothing after "key:", or | or >
const DOUBLE_QUOTED = /^"((?:\\.|[^"\\])*)"\s*(?:#.*)?$/s;
const SINGLE_QUOTED = /^'((?:''|[^'])*)'\s*(?:#.*)?$/s;
// One piece of [a, b] or {a: b}: a quoted string, a comment, a trailing comma, or a bare word.
const FLOW_TOKEN = /"(?:\\.|[^"\\])*"|'(?:''|[^'])*'|#.*|,(?=(?:\s|#.*\n)*[\]}])|[^\s,:[\]{}](?:[^,:[\]{}\n]|:\S)*/g;

export function parseSkillFile(text: string): { front: Args; body: string } {
  const match = FRONT_MATTER.exec(text.slice(0, MAX_FRONT_MATTER));
  if (!match) throw new Error("it must open with front matter between --- lines, of at most 32000 characters.");
  return { front: asObject(parseYaml(match.groups?.yaml ?? "")), body: text.slice(match[0].length) };
}

// Just enough YAML for the skills that people publish; every plain value stays a string. With the common indentation
// removed, each item of a list or map starts at the margin and owns the lines up to the next.
function parseYaml(indented: string): unknown {
  const text = dedent(indented).replace(/^#.*/gm, "").trimStart();
  const [beforeItems, ...items] = text.split(LIST_MARK);
  if (beforeItems === "" && items.length > 0) return items.map((item) => parseYaml(` ${item}`));
  const [beforeKeys, ...parts] = text.split(MAP_KEY); // key, value, key, value, …
  if (beforeKeys !== "" || parts.length === 0) return parseInline(text);
  const map = new Map<string, unknown>();
  for (let at = 0; at < parts.length; at += 2) map.set(parts[at], parseValue(parts[at + 1]));
  return Object.fromEntries(map);
}

/** What follows "key:". After | the lines below are kept as they are, and after > they are joined. */
function parseValue(text: string): unknown {
  const [opening, style] = BLOCK_OPENING.exec(text) ?? [];
  if (!opening) return parseInline(text.trim());
  const below = text.slice(opening.length);
  if (style === "|") return dedent(below).trim();
  return style === ">" ? fold(below) : parseYaml(below);
}

/** A value on one line, or folded over several: "quoted", 'quoted', [a, b], {a: b}, or plain up to a comment. */
function parseInline(text: string): unknown {
  const [, double] = DOUBLE_QUOTED.exec(text) ?? [];
  if (double !== undefined) return parseJson(`"${fold(double).replaceAll("\n", "\\n")}"`) ?? fold(double);
  const [, single] = SINGLE_QUOTED.exec(text) ?? [];
  if (single !== undefined) return fold(single).replaceAll("''", "'");
  const plain = fold(text.replace(/[ \t]#.*/g, ""));
  if (!text.startsWith("[") && !text.startsWith("{")) return plain;
  // [a, b] and {a: b} become JSON once words are quoted, and comments and trailing commas dropped.
  const toJson = (token: string): string => (/^[#,]/.test(token) ? "" : JSON.stringify(parseInline(token)));
  return parseJson(text.replace(FLOW_TOKEN, toJson)) ?? plain;
}

function dedent(text: string): string {
  const margin = FIRST_INDENT.exec(text)?.[0].length ?? 0;
  return text.replace(new RegExp(`^[ \t]{0,${margin}}`, "gm"), "");
}

/** In YAML one line break is a space, and a blank line is a line break. */
function fold(text: string): string {
  const paragraphs = text.trim().split(/\n\s*\n/);
  return paragraphs.map((paragraph) => paragraph.trim().replace(/\s+/g, " ")).join("\n");
}

// ─── Appendix C: files, processes, small helpers, and the start ──────────────────────────────────────────────────────

const MAX_FILE_BYTES = 10 * 1024 * 1024;
const BYTE_ORDER_MARKS: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" }; // as Windows saves files
const GRACE_MS = 500; // how long a cancelled tool has to report what it got done
const CONTROL_CHARACTER = /[^\n\t\r -~\u00a0-\u2029\u202f-\u2065\u206a-\uffff]|\r(?!\n)/g;

/** JavaScript cannot kill a function. The signal asks it to stop, and if it does not, we stop waiting for it. */
function unlessAborted<T>(signal: AbortSignal, work: T | Promise<T>): T | Promise<T> {
  if (!(work instanceof Promise)) return work;
  return new Promise((resolve, reject) => {
    const abandon = () => setTimeout(reject, GRACE_MS, signal.reason);
    if (signal.aborted) abandon();
    signal.addEventListener("abort", abandon);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abandon));
  });
}

/** When a process began, where the system tells (Linux), and else "". Undefined if it is dead. */
function startTimeOf(pid: number): string | undefined {
  const record = attempt(() => fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  if (!record) return signalProcess(pid, 0) ? "" : undefined; // signal 0 only asks whether it exists
  const columns = record.slice(record.lastIndexOf(") ") + 2).split(" ");
  return columns[0] === "Z" ? undefined : columns[19]; // the state (Z has exited), and the start time
}

export function onPath(program: string): boolean {
  const candidates = (process.env.PATH ?? "").split(delimiter).map((folder) => stat(join(folder, program)));
  return candidates.some((info) => info?.isFile() && info.mode & fs.constants.S_IXUSR);
}

/** Like realpath, for a file that need not exist yet. A link to nowhere throws: writing would create its target. */
function followLinks(path: string): string {
  if (fs.lstatSync(path, { throwIfNoEntry: false })) return fs.realpathSync(path);
  return join(followLinks(dirname(path)), basename(path));
}

/** Looks before it reads: a pipe would block forever, and a huge file would fill the memory. */
export function readBytes(path: string, maxBytes = MAX_FILE_BYTES): Buffer {
  const info = stat(path);
  if (!info) throw new Error(`There is no file ${path}.`);
  if (!info.isFile()) throw new Error(`${path} is not a regular file.`);
  if (info.size > maxBytes) throw new Error(`${path} is over the limit of ${maxBytes / 1024 / 1024} MB.`);
  return fs.readFileSync(path);
}

/** Everything that a person may have saved is read through here, so it does not matter which editor they used. */
function decode(bytes: Buffer, name: string, lossy = false): string {
  const encoding = BYTE_ORDER_MARKS[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const text = attempt(() => new TextDecoder(encoding as "utf-8", { fatal: !lossy }).decode(bytes));
  if (text === undefined || text.includes("\0")) throw new Error(`${name} is binary, or not saved as UTF-8.`);
  return text.replace(/\r\n?/g, "\n");
}
export const readText = (path: string, { lossy = false } = {}): string => decode(readBytes(path), path, lossy);

/** Writes beside the file and then renames, so that a crash or a full disk leaves the old content, not half the new. */
export function writeWhole(target: string, content: string | Uint8Array, mode?: number): void {
  const path = followLinks(resolve(target));
  const old = stat(path);
  if (old && !old.isFile()) throw new Error(`${path} is not a regular file.`);
  if (old) fs.accessSync(path, fs.constants.W_OK);
  fs.mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.${randomId()}.tmp`);
  try {
    fs.writeFileSync(draft, content, { mode: old?.mode ?? mode, flush: true });
    if (old) attempt(() => fs.chownSync(draft, old.uid, old.gid));
    if (old) attempt(() => fs.chmodSync(draft, old.mode));
    fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/** The file is private to this user. If a crash tore its last line, that is ended first, or it would swallow ours. */
export function appendLine(path: string, line: string): void {
  const size = stat(path)?.size ?? 0;
  if (size === 0) fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const file = fs.openSync(path, "a+", 0o600);
  try {
    const last = Buffer.from("\n");
    if (size > 0) fs.readSync(file, last, 0, 1, size - 1);
    fs.appendFileSync(file, last.toString() === "\n" ? `${line}\n` : `\n${line}\n`);
  } finally {
    fs.closeSync(file);
  }
}

/** False if nobody is listening. Not process.stdout: merely touching that costs as much as a whole short run. */
function writeAll(output: number, text: string): boolean {
  let rest = Buffer.from(text);
  while (rest.length > 0) {
    try {
      rest = rest.subarray(fs.writeSync(output, rest));
    } catch (error) {
      if (asObject(error).code !== "EAGAIN") return false;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1); // the pipe is full: sleep for a millisecond
    }
  }
  return true;
}

/** Control characters could move the cursor or hide part of a command. We show them, in a form that JSON allows. */
function printable(text: string): string {
  return text.replace(CONTROL_CHARACTER, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Full paths, sorted, so that the order is the same on every disk. A missing folder is an empty one. */
function listFolder(folder: string): string[] {
  const names = attempt(() => fs.readdirSync(folder)) ?? [];
  return names.sort().map((name) => join(folder, name));
}

/** The history as it stands in a request, after the system prompt. For measuring. */
export function historyJson(run: Run): string {
  const wire = toWire(run.messages, modelId(run.agent));
  return wire.map((message) => `,${JSON.stringify(message)}`).join("");
}

/** For things that may fail without that being news. The result is then undefined. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {}
}

/** Node hides the useful part of a network error, such as ECONNREFUSED, in its `cause`. */
export function describe(error: unknown): string {
  const { message, code, cause } = asObject(error);
  const text = `${message || code || error}`;
  return cause ? `${text}: ${describe(cause)}` : text;
}

/** As 2026-03-14, in the user's own time zone. */
export function localDate(daysAhead = 0): string {
  const now = new Date();
  const day = Date.UTC(now.getFullYear(), now.getMonth(), now.getDate() + daysAhead);
  return new Date(day).toISOString().slice(0, 10);
}

// Data from outside may have any shape. These turn the wrong shape into an empty value, so callers need not check.
export const isObject = (value: unknown): value is Args => Object(value) === value && !Array.isArray(value);
export const asObject = (value: unknown): Args => (isObject(value) ? value : {});
export const parseJson = (text: string): unknown => attempt(() => JSON.parse(text));
const asList = (value: unknown): string[] => (value ? [value].flat().map(String) : []);

export const randomId = (): string => crypto.randomUUID().replaceAll("-", "").slice(0, 9);
const warn = (run: Run, message: string): void => run.emit({ type: "warning", message });
const brief = (text: string): string => text.slice(0, 60).replace(/\s+/g, " ") + (text.length > 60 ? "…" : "");
const splitList = (text = ""): string[] => text.split(",").flatMap((item) => item.trim() || []);
const expandHome = (path: string): string => path.replace(/^~(?=\/|$)/, () => homedir());
const escapeXml = (text: string): string => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const xml = (tag: string, text: string): string => `<${tag}>${escapeXml(text)}</${tag}>`;
const stat = (path: string): fs.Stats | undefined => attempt(() => fs.statSync(path, { throwIfNoEntry: false }));
const readLines = (path: string): string[] => new TextDecoder().decode(readBytes(path, Infinity)).split("\n");
const removeFile = (path: string): void => attempt(() => fs.unlinkSync(path));
const signalProcess = (pid: number, signal: string | 0): boolean => attempt(() => process.kill(pid, signal)) ?? false;

// Start only when run as a program, not when imported. tsx may load this file twice, hence the mark on globalThis.
const isProgram = attempt(() => fs.realpathSync(process.argv[1])) === THIS_FILE;
if (isProgram && !("agentLoopMiniStarted" in globalThis)) {
  Object.assign(globalThis, { agentLoopMiniStarted: true });
  const terminal = new Terminal();
  const exit = (code: number): void => {
    process.exitCode = code;
    setTimeout(() => process.exit(), 1000).unref(); // the last resort, for a tool that never let go
  };
  main(terminal).then(exit, (error) => {
    terminal.log(describe(error), "red");
    exit(terminal.turn.signal.aborted ? EXIT_CODES.aborted : EXIT_CODES.usage);
  });
}
