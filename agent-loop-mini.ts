#!/usr/bin/env -S bun --no-env-file --config=/dev/null --tsconfig-override=/dev/null
// agent-loop-mini: a complete LLM agent in one file, written to be read from top to bottom.
//
// A model only turns text into text, and remembers nothing. An agent is the program around it. It tells the model
// which functions ("tools") exist, runs the ones the model asks for ("calls"), and shows it what happened:
//
//   messages = standing instructions (the "system prompt") + everything said so far + the user's prompt
//   loop:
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
// §1 to §10 are the agent, and you may stop there. The file works alone (--plain). Beside it are "companions", add-ons
// that load by default. They add the quirks of real servers, files and keyboards, and bypass none of §1 to §10.
// Small helpers are at the end: `describe` puts an error in words, and `attempt` and `stat` give undefined on failure.
// Each section has a command to try, with a pretend model from skills/learn: the "demo" follows a script, and the
// "puppet" does what your prompt says. Add --explain to any run to see which line is acting, and the comment above it.
// A real model answers differently each time, so one run cannot show that a change of yours helps. `bun run eval` can.

import { isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

// ─── §1 Messages, events, the extension seam ─────────────────────────────────────────────────────────────────────────
// If each feature had its own branch in the loop, the loop would soon be unreadable. So it knows two kinds of data:
// messages are what the model is told, and events are what everyone else is told. Features attach from outside.
//
//   message   {"role":"assistant","text":"","calls":[{"id":"a1","name":"exec","args":{"command":"ls"}}]}
//   event     {"type":"observation","id":"a1","name":"exec","ok":true,"output":"README.md","session":"s","time":…}
//
// An Agent (§3) holds the settings and the tools. An "extension" is a function that is handed the Agent and changes it,
// as by adding a tool or a "hook" (see Hooks, below). All that it may change is called the "seam".
//
// Try it: bun agent-loop-mini.ts --demo --json     # every event of a run

export type Args = Record<string, unknown>; // a call's arguments, or any other JSON object
export type ToolCall = { id: string; name: string; args: Args | null }; // null if the model wrote no JSON object
/** `ran` is false for a call that was refused. `risky` marks one that ran with the user's approval. */
export type ToolResult = { id: string; name: string; ok: boolean; output: string; ran?: boolean; risky?: boolean };
/** Marks a user's message that holds words which are not theirs. `typed` is the part that is. */
export type Origin = { kind: "pipe" | "forward" | "quote" | "job" | "summary"; typed?: string };
export type Message =
  | { role: "user"; text: string; source?: "agent" | "steer"; origin?: Origin } // no source: the prompt of a run
  | { role: "assistant"; text: string; calls: ToolCall[]; echo?: Args }
  | { role: "tool"; toolResults: ToolResult[] };
export type Reply = {
  text: string;
  calls: ToolCall[];
  reasoning: string; // what it thought before it answered, if it tells
  finish: string | null; // the server's word for why it stopped: "stop", "length" and so on
  usage: Usage | null;
  answer?: string; // `text` with its <think>…</think> taken out, if it had any
  fault?: string; // only if `text` is no real answer, as when it is a garbled call: the reason
  echo?: Args; // data that the server wants back with this reply in later requests
};
/** Counted in tokens, the word pieces that models read and bill by: about four bytes each. */
export type Usage = { input: number; output: number; cached?: number };
/** `waiting` needs an answer from the user. `stopped` met a limit, or its answer has a `fault`. */
type Ending = { status: "done" | "waiting" | "stopped" | "failed" | "aborted"; text: string; fault?: string };

type EventBody =
  | { type: "user" | "steer" | "block"; text: string; origin?: Origin } // to "steer" is to speak in mid-run
  | { type: "request"; step: number; model: string; key: number }
  | { type: "text" | "reasoning"; delta: string } // the next piece of the answer, or of the model's thinking
  | { type: "retry"; kind: FailureKind; message: string; waitMs: number }
  | ({ type: "assistant" } & Reply)
  | ({ type: "tool_call" } & ToolCall)
  | ({ type: "observation" } & ToolResult)
  | { type: "detail"; topic?: string; label?: string; data: unknown } // for --explain. Only people read a label
  | { type: "notice" | "warning" | "error" | "compaction"; message: string; kind?: FailureKind }
  | ({ type: "final"; steps: number; usage: Usage } & Ending);
export type AgentEvent = EventBody & { session: string; time: number };
export type FinalEvent = Extract<AgentEvent, { type: "final" }>;

export type Tool = {
  description: string; // the model sees only this and the parameters
  parameters: Schema; // a JSON Schema, such as {"type":"object","required":["path"]}
  risky?: boolean | ((args: Args, run: Run) => boolean); // a risky call needs the user's approval
  selfContained?: boolean; // its results hold no text from outside, such as a file's or a web page's
  preview?(args: Args, run: Run): MaybeText; // tells the user what a risky call would do, or throws to refuse it
  seconds?(args: Args): number | undefined; // a time limit in place of the usual one
  execute(args: Args, run: Run, signal: AbortSignal): string | Promise<string>; // the signal says when to give up
};

/** A hook is a function that the agent calls at a fixed moment. They are listed in the order in which they come. */
export type Hooks = {
  onStart?(): unknown; // every extension has loaded
  onSkill?(skill: Skill): void; // a skill was read (§7)
  beforeRun?(run: Run): void; // may change the run, or throw to refuse it
  onEvent?(event: AgentEvent, run: Run): void;
  systemPrompt?(run: Run): MaybeText; // a string is added to the system prompt
  beforeRequest?(run: Run, overflowed: boolean): unknown; // may reshape run.messages. "Overflowed": they were too long
  repairArgs?(args: Args, tool: Tool, run: Run): Args; // may mend a slip, as "41" for 41, before the call is checked
  beforeTool?(call: ToolCall, run: Run): MaybeText; // a string denies the call
  afterTool?(call: ToolCall, result: ToolResult, run: Run): MaybeText; // a string replaces the output
  afterStep?(run: Run): MaybeText; // a string stops the run
  beforeFinish?(text: string, run: Run): MaybeText; // a string sends the model back to work
  beforeEnd?(run: Run): void; // may clear run.ending, and then the loop goes on
  afterRun?(run: Run): void; // however the run ended. It may still save a message
  onClose?(): unknown;
};
type MaybeText = string | undefined | Promise<string | undefined>;

/** What lasts for one prompt. Every hook and tool is handed this, so none of them needs a global. */
export class Run {
  agent: Agent;
  prompt = "";
  origin?: Origin; // of the prompt
  session = newSessionId();
  signal = new AbortController().signal; // fires when the run is cancelled
  header: Args & { parent?: string } = {}; // kept with a new session (§8). `parent` is the session that began it
  hooks: Hooks[];
  tools: Map<string, Tool>;
  skills: Skill[] = [];
  system = "";
  messages: Message[] = [];
  request = ""; // the latest request to the model, as JSON
  steps = 0;
  usage: Usage = { input: 0, output: 0 };
  hasReadOutside = false; // true once a tool may have returned text that a stranger wrote (§6)
  ending?: Ending;
  private hookFailures = 0;

  constructor(agent: Agent, chosen: Partial<Run>) {
    this.agent = agent;
    this.hooks = [...agent.hooks];
    this.tools = agent.tools;
    Object.assign(this, withoutUnset(chosen));
  }

  emit(body: EventBody): AgentEvent {
    const event = { ...body, session: this.session, time: Date.now() };
    for (const hooks of this.hooks) {
      try {
        hooks.onEvent?.(event, this);
      } catch (error) {
        // Watching must not break the run, so the first such failure is a warning, and the rest pass in silence.
        const isFirst = this.hookFailures++ === 0;
        if (isFirst && body.type !== "final") this.warn(`An event hook failed: ${describe(error)}`);
      }
    }
    return event;
  }

  warn = (message: string) => this.emit({ type: "warning", message });
  save = (entry: SessionEntry): void => this.agent.sessions.append(this, entry); // to disk, and then to `messages`

  end(status: Ending["status"], text: string, fault?: string): void {
    this.ending ??= { status, text, fault }; // the first ending wins, and takes effect when the step is over
    if (fault) this.warn(fault);
  }
}

// ─── §2 Inner loop ───────────────────────────────────────────────────────────────────────────────────────────────────
// A model can go on asking forever, a reply can break off, and a process can die halfway through a command. So to the
// opening pseudocode we add three rules: every run ends, `done` means a whole answer, and calls are saved first.
//
//   step 1   assistant: read_file {"path":"list.txt"}      tool: There is no file list.txt.
//   step 2   assistant: exec {"command":"ls"}              tool: shopping.txt
//   step 3   assistant: "There is only shopping.txt."      no calls, so the run is done
//
// Try it: bun agent-loop-mini.ts --demo --max-steps 2     # a run that meets its limit

// Servers have many words for why a reply ended, and add new ones. So we list the good, and trust no other.
export const WHOLE_ENDING = /^(stop|stop_sequence|end_turn|eos|eos_token|complete|tool_calls|tool_use|function_call)$/i;

/** Steps until something ends the run. It throws if the run is cancelled, or the model or the disk fails. */
export async function runAgentLoop(run: Run): Promise<Ending> {
  while (!run.ending) {
    if (run.steps >= run.agent.maxSteps) return { status: "stopped", text: "Stopped at the --max-steps limit." };
    run.steps++;
    const reply = await nextReply(run);
    // Some servers give "stop" as the finish reason even when the model asks for tools, so the calls decide.
    if (reply.calls.length > 0) await runCalls(reply.calls, run);
    else if (!run.ending) await considerAnswer(reply.answer ?? reply.text, run);
    if (run.ending) for (const hooks of run.hooks) hooks.beforeEnd?.(run); // a hook may call the ending off
  }
  return run.ending;
}

async function nextReply(run: Run): Promise<Reply> {
  // The messages only grow, and a model can read only so much at once: its "window". Past that, the server refuses
  // them, and something must be forgotten. What to forget is a hook's choice: "compaction" keeps only a summary.
  await askHooks(run, (hooks) => hooks.beforeRequest?.(run, false));
  const { echo, ...reply } = await callModel(run);
  const { text, calls } = reply;
  // The reply is saved before any of its calls runs, so after a crash we know what may have happened.
  // An empty one is left out, because some servers refuse a conversation that holds one.
  if (text.trim() || calls.length > 0) run.save({ role: "assistant", text, calls, echo });
  run.emit({ type: "assistant", ...reply });
  // A script that gets exit code 0 will use the answer. So half a reply is handed over, but is no success.
  const fault = faultIn(reply);
  if (fault) run.end("stopped", reply.answer ?? text, fault); // runTool will now refuse its calls
  return reply;
}

async function runCalls(calls: ToolCall[], run: Run): Promise<void> {
  for (const call of calls) {
    // The model cannot do anything itself; it can only ask. Calls run in order, as one may need the one before.
    run.emit({ type: "tool_call", ...call });
    const result = await runTool(call, run);
    // Every call gets exactly one result. A failure is a result too: the model reads it and tries another way.
    run.save({ role: "tool", toolResults: [result] });
    run.emit({ type: "observation", ...result });
  }
  run.signal.throwIfAborted();
  const reason = await askHooks(run, (hooks) => hooks.afterStep?.(run));
  if (reason) run.end("stopped", reason);
}

/** A reply with no calls ends the run, unless a hook objects to it. */
async function considerAnswer(answer: string, run: Run): Promise<void> {
  const objection = await askHooks(run, (hooks) => hooks.beforeFinish?.(answer, run));
  if (!objection) return run.end("done", answer);
  // A hook is not satisfied. The model is told why, and so is the user.
  run.save({ role: "user", text: objection, source: "agent" });
  run.emit({ type: "notice", message: `Sent back to work: ${objection}` });
}

function faultIn({ finish, calls, text, answer = text, fault }: Reply): string | undefined {
  // A call that the length limit cut has broken arguments, and fails by itself. Those before it are whole.
  if (finish === "length") return calls.length > 0 ? undefined : "The reply was cut by the length limit.";
  if (!WHOLE_ENDING.test(finish ?? "")) return `The reply may not be whole: the server ended it with "${finish}".`;
  if (calls.length === 0) return answer.trim() === "" ? "The model's answer was empty." : fault;
}

/** Asks each set of hooks in turn, until one answers with a string. A cancel ends the wait for a slow hook. */
async function askHooks(run: Run, ask: (hooks: Hooks) => unknown): Promise<string | undefined> {
  for (const hooks of run.hooks) {
    const answer = await unlessAborted(run.signal, ask(hooks));
    if (answer && typeof answer === "string") return run.agent.secrets.mask(answer);
  }
}

// ─── §3 Outer orchestrator ───────────────────────────────────────────────────────────────────────────────────────────
// The loop trusts that its session is loaded and locked, and it throws when it cannot go on. The orchestrator earns
// that trust, and turns every way of stopping into one `final` event, so that no caller is left guessing.
//
//   lock → load → save the prompt → build the system prompt → loop → flush the file → unlock → final
//
// Try it: bun agent-loop-mini.ts --use puppet show     # all that the model is sent, system prompt first

const IDENTITY = `You are an agent on the user's computer, and your tools let you change files, run commands and \
remember things. Do each task yourself by calling tools, and never guess a result. Write each path exactly as the \
user did. If a call fails, read the error and try another way. Then say what you found or did.`;
/** All that a caller may choose, with the defaults. The command line (§11) fills these from settings and flags. */
class Settings {
  baseUrl = ""; // the model's server
  model = "";
  keys: string[] = [];
  protocolName = ""; // the server's API. Empty leaves the choice to the agent
  extraBody: Args = {}; // added to each request, as in {"temperature":0}
  contextTokens = 128_000; // the size of the model's window
  idleSeconds = 120;
  retries = 4;
  toolSeconds = 120;
  maxSteps = 50;
  chunk = 0; // the size of a block; 0 leaves the answer whole
  system = IDENTITY;
  home = join(homedir(), ".agent-loop-mini"); // holds sessions and memory
  isGuest = false; // a program that names no home is told nothing of the user: not their memory, nor their skills
  workspace = "."; // the folder that tools work in
  commandEnv = { ...process.env }; // the variables that commands get
  use?: string[]; // the extensions to load. Without it, a companion chooses a few
  plain = false; // true loads no companion
  approve: (call: ToolCall & { preview?: string }, run: Run) => boolean | Promise<boolean> = () => false;
  log: (line: string, style?: Style) => void = () => {}; // how an extension addresses the user outside any run
  terminal?: Terminal; // only when this file runs as a command
  constructor(chosen: object) {
    Object.assign(this, withoutUnset(chosen));
  }
}

/** The settings, and the parts that are built from them. An extension may add to any part, wrap it or replace it. */
export class Agent extends Settings {
  tools = new Map<string, Tool>();
  hooks: Hooks[] = [];
  commands = new Map<string, { description: string; execute(text: string): unknown }>(); // typed as /name
  protocol: Protocol = chatCompletions; // §4
  // Bun's fetch has a time limit of its own, and a setting can make it print each request, key and all.
  fetch = (url: string, init: RequestInit) => fetch(url, { ...init, timeout: false, verbose: false });
  auth = new AuthFailover(this.keys); // §5
  secrets = new Secrets();
  runCommand = runCommand; // §6
  readableFolders: string[] = []; // those that read_file may enter, besides the workspace and the skills
  skillFolders = [join(resolve(this.workspace), ".agents", "skills"), BUNDLED_SKILLS]; // §7
  extensions = new Set<string>(); // the folders of those in use
  sessions = new SessionManager(this.home); // §8
  memory: Memory = new MemoryStore(this.home); // §9
  quoteFile = quoteFile;
  steer?: (session: string, text: string, origin?: Origin) => boolean; // the steering companion supplies this
  close = () => Promise.allSettled(this.hooks.map(async (hooks) => hooks.onClose?.()));
}

/** Builds the parts, and lets each extension change them. `tools` names the only ones to keep. */
export async function createAgent({ protocol, tools, ...settings }: Options = {}): Promise<Agent> {
  if (process.platform === "win32") throw new Error("This agent does not run on Windows itself. Run it in WSL.");
  const agent = new Agent({ protocolName: protocol, isGuest: !settings.home, ...settings });
  if (!stat(agent.workspace)?.isDirectory()) throw new Error(`The workspace ${agent.workspace} is not a folder.`);
  agent.workspace = fs.realpathSync(agent.workspace);
  if (agent.isGuest) agent.memory = new MemoryStore(join(agent.home, "guests", agent.workspace));
  else agent.skillFolders.splice(1, 0, userSkills()); // second, after the workspace's own
  for (const key of [...agent.keys, ...loginIn(agent.baseUrl)]) agent.secrets.hide(key);
  for (const [name, tool] of Object.entries(BUILT_IN_TOOLS)) agent.tools.set(name, { ...tool }); // copies, to alter
  // Extensions start in order, companions first, so each one can wrap whatever those before it have left.
  const companions = agent.plain ? [] : skillsUnder([COMPANIONS]);
  await Promise.allSettled(companions.map(importCode)); // only for speed: their files are all read at once
  for (const folder of companions) await loadExtension(folder, agent);
  for (const name of agent.use ?? []) await loadExtension(name, agent);
  for (const hooks of agent.hooks) await hooks.onStart?.();
  if (tools) agent.tools = new Map(tools.map((name) => [name, toolNamed(name, agent.tools)]));
  return agent;
}
export type Options = Partial<Settings> & { protocol?: string; tools?: string[] };
type RunOptions = Partial<Run> & { onEvent?: Hooks["onEvent"] };

/** Rejects only if the run cannot begin, as with a bad session id. Whatever goes wrong later is in the final event. */
export async function runEmbeddedAgent(agent: Agent, prompt: string, options: RunOptions = {}): Promise<FinalEvent> {
  const { session, signal, onEvent, origin, header, hooks, tools, ...others } = options;
  validate(others, fields({}), "options"); // refuses any other, which we would have to ignore
  const run = new Run(agent, { prompt, session, signal, origin, header, hooks, tools, skills: findSkills(agent) });
  agent.sessions.path(run.session); // throws for a bad id
  agent.auth.forgive();
  // The file uses its own seam: the caller's listener and the chunker (§10) are hooks like any other.
  run.hooks.push({ onEvent });
  if (agent.chunk) run.hooks.push({ onEvent: chunkListener(agent.chunk) });
  for (const hooks of run.hooks) hooks.beforeRun?.(run);
  // A run begins. The model remembers nothing, so the session's earlier messages are loaded, to be sent again.
  run.emit(agent.secrets.maskFields({ type: "user", text: prompt, origin: run.origin }));
  const work = agent.sessions.lock(run.session, run.signal).then((unlock) => runInSession(run).finally(unlock));
  const ending = await work.catch((error) => endingAfter(error, run));
  // However the run ended, it ends here, with exactly one final event and a status that a program can act on.
  return run.emit({ type: "final", ...ending, steps: run.steps, usage: run.usage }) as FinalEvent;
}

async function runInSession(run: Run): Promise<Ending> {
  const { sessions, secrets } = run.agent;
  run.messages = sessions.load(run);
  run.save(secrets.maskFields({ role: "user", text: run.prompt, origin: run.origin }));
  try {
    await buildSystemPrompt(run);
    return await runAgentLoop(run);
  } finally {
    for (const hooks of run.hooks) hooks.afterRun?.(run); // whether the loop returned or threw
    flushFile(sessions.path(run.session));
  }
}

function endingAfter(error: unknown, run: Run): Ending {
  if (run.signal.aborted) return { status: "aborted", text: "Cancelled." };
  let message = run.agent.secrets.mask(describe(error));
  if (asObject(error).syscall) message += `. Check that AGENT_HOME (${run.agent.home}) is writable, with room.`;
  // Nothing more can be tried. The session is still whole, so the next prompt carries on from here.
  run.emit({ type: "error", message, kind: error instanceof ModelError ? error.failure.kind : undefined });
  return { status: "failed", text: message };
}

async function buildSystemPrompt(run: Run): Promise<void> {
  const { system, workspace, memory } = run.agent;
  const place = `OS: ${process.platform}. Date: ${localDate()}. Workspace: ${workspace}`;
  const parts = [system, skillCatalog(run), place, await memory.recall(run)];
  for (const hooks of run.hooks) parts.push(await unlessAborted(run.signal, hooks.systemPrompt?.(run)));
  // The system prompt is the model's standing instructions, sent first in every request. It has no clock time and
  // stays fixed for the run: servers cache a request, and charge less for one that begins exactly like the last.
  run.system = run.agent.secrets.mask(parts.filter(Boolean).join("\n\n"));
  run.emit({ type: "detail", topic: "system", label: "The system prompt is put together", data: run.system });
}

// ─── §4 SSE parser and wire format ───────────────────────────────────────────────────────────────────────────────────
// A reply takes seconds, so servers send it in pieces, as Server-Sent Events (SSE): "frames" of text, each ended by a
// blank line. The network cuts those bytes anywhere, even inside a character, and may stop before the end.
//
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a1","function":{"name":"exec"}}]}}]}
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"comm"}}]}}]}
//   data: {"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"and\":\"ls\"}"}}]}}]}
//   data: [DONE]
//
// Try it: bun agent-loop-mini.ts --use puppet 'fail cut'     # a reply that breaks off is asked for again

const MAX_REPLY = 32 * 1024 * 1024;
const CUT_OFF: Failure = { kind: "server", message: "The reply was cut off." };
const UNKNOWN_OUTCOME = "The outcome of this call is unknown: the run was interrupted. Check before you repeat it.";
const ONLY_MARKUP = /^<think>.*<\/think>$|\n<\/think>$|<\/tool_call>$/s;
const NOT_AN_ANSWER = "The reply is only a thought, or ends in a call written as text, which needs LLM_PROTOCOL=text.";
/** All that the model will know, since the server keeps nothing between requests. An "aside" is shown to nobody. */
export type Question = { system: string; messages: Message[]; tools: Map<string, Tool>; isAside?: boolean };
/** A protocol is all that differs between APIs. For each attempt it makes a request, and a reader of the reply. */
export type Protocol = (question: Question, key: string, run: Run) => Exchange | Promise<Exchange>;
export type Exchange = {
  url: string;
  headers: Record<string, string>;
  body: Args;
  signal?: AbortSignal; // in place of the run's, so that the protocol too can give up on the reply
  read(payload: Args): string; // adds the JSON of one frame to the reply, and returns any words to show
  finish(): Reply | Promise<Reply>; // when no more frames will come
  failure(refusal: Refusal): Failure; // tells what kind of failure the server's refusal is (§5)
};

// What a frame of chat completions holds. Nearly every field is optional, since it carries only what is new: a "delta".
type CallPiece = { index: number; id: string; function: { name: string; arguments?: string } };
type Choice = { delta?: { content?: string; tool_calls?: CallPiece[] }; finish_reason?: string; error?: unknown };
type Payload = { choices?: Choice[]; usage?: { prompt_tokens: number; completion_tokens: number }; word?: string };

/** The protocol of OpenAI's "chat completions", by the book. The providers companion adds its dialects, and others. */
function chatCompletions({ system, messages, tools }: Question, key: string, { agent }: Run): Exchange {
  const history = [{ role: "system", content: system.toWellFormed() }, ...toWire(messages)];
  const streaming = { stream: true, stream_options: { include_usage: true } };
  const body: Args = { model: agent.model, messages: history, ...streaming, ...agent.extraBody };
  const specs = Array.from(tools, ([name, { description, parameters }]) => ({ name, description, parameters }));
  if (specs.length > 0) body.tools = specs.map((spec) => ({ type: "function", function: spec }));
  const reply: Reply = { text: "", reasoning: "", calls: [], finish: null, usage: null };
  const drafts: { id: string; name: string; json: string }[] = [];
  let wasUnderstood = false; // false if the latest JSON had a shape that we do not know. That may be an error

  function read({ choices, usage, word }: Payload): string {
    if (word === "[DONE]" && wasUnderstood) reply.finish ??= "stop"; // some servers give no reason
    if (!word || word.includes("{")) wasUnderstood = Boolean(choices ?? usage); // a `word` like "ping" tells nothing
    const { delta, finish_reason, error } = choices?.[0] ?? {};
    const text = delta?.content ?? "";
    if (typeof text !== "string") throw new ModelError({ kind: "request", message: "This server needs a companion." });
    reply.text += text;
    const ending = error ? "error" : finish_reason;
    if (ending && WHOLE_ENDING.test(reply.finish ?? "stop")) reply.finish = String(ending); // a bad one is never undone
    if (usage) reply.usage = { input: usage.prompt_tokens, output: usage.completion_tokens };
    // A call's id and name come once. Its arguments come as fragments of JSON text, to be glued together.
    for (const { index, id, function: piece } of delta?.tool_calls ?? []) {
      drafts[index] ??= { id, name: piece.name, json: "" };
      drafts[index].json += piece.arguments ?? "";
    }
    return text;
  }

  function finish(): Reply {
    for (const { id, name, json } of Object.values(drafts)) {
      const args = parseJson(json); // broken JSON is never repaired: that would be guessing
      const isUsable = id && !reply.calls.some((call) => call.id === id); // a result finds its call by the id
      reply.calls.push({ id: isUsable ? id : randomId(), name, args: isObject(args) ? args : null });
    }
    // A server that does not know its model's markup passes it on as if it were the answer.
    if (tools.size > 0 && ONLY_MARKUP.test(reply.text.trim())) reply.fault = NOT_AN_ANSWER;
    return reply;
  }

  const url = `${agent.baseUrl.replace(/\/+$/, "")}/chat/completions`;
  return { url, headers: key ? { authorization: `Bearer ${key}` } : {}, body, read, finish, failure: classify };
}

// Why two formats? Ours holds what we need (times, whether a call worked) and must open years from now. The "wire"
// format is the server's, and it refuses any field it does not know. So we store ours, and translate on the way out.
// It also refuses text that was cut in the middle of an emoji, which is what toWellFormed mends.
function toWire(messages: Message[]): Args[] {
  const wire: Args[] = [];
  const results = resultsByCall(messages);
  for (const message of messages) {
    if (message.role === "user") wire.push({ role: "user", content: message.text.toWellFormed() });
    if (message.role !== "assistant") continue;
    const tool_calls = message.calls.length > 0 ? message.calls.map(callToWire) : undefined;
    wire.push({ role: "assistant", content: message.text.toWellFormed(), tool_calls });
    for (const call of message.calls) {
      // If one call lacks its result, as after a crash, a server refuses this session for good. So each gets one.
      const output = results.get(call)?.output ?? UNKNOWN_OUTCOME;
      wire.push({ role: "tool", tool_call_id: call.id, content: output.toWellFormed() });
    }
  }
  return wire;
}

/** Some servers use the same ids in every reply, so a result's call is looked for only in the reply before it. */
export function resultsByCall(messages: Message[]): Map<ToolCall | undefined, ToolResult> {
  let calls: ToolCall[] = [];
  const callOf = (result: ToolResult) => calls.find((call) => call.id === result.id);
  const results = new Map<ToolCall | undefined, ToolResult>();
  for (const message of messages) {
    if (message.role === "assistant") calls = message.calls;
    if (message.role === "tool") for (const result of message.toolResults) results.set(callOf(result), result);
  }
  return results;
}

function callToWire({ id, name, args }: ToolCall): Args {
  return { id, type: "function", function: { name, arguments: JSON.stringify(args ?? {}) } };
}

/** One attempt at one reply. The question is mostly the Run itself, but may be an aside, as for a summary. */
async function askOnce(question: Question, key: string, run: Run): Promise<Reply> {
  const { protocol, secrets } = run.agent;
  const exchange = await protocol(question, key, run);
  run.request = JSON.stringify(exchange.body); // streamFromAPI sends this, and hooks may read it
  // Each request is the whole conversation again, in the server's format. Only its last few messages are new.
  run.emit({ type: "detail", topic: "request", label: "The request is ready", data: { isAside: question.isAside } });
  for await (const frames of streamFromAPI(exchange, run)) {
    const words = frames.map((frame) => exchange.read(payloadOf(frame, exchange))); // which also builds the reply
    const delta = secrets.mask(words.join("")); // hides API keys (§5)
    if (delta && !question.isAside) run.emit({ type: "text", delta });
  }
  const reply = secrets.maskFields(await exchange.finish());
  // A connection can close cleanly in mid-reply. Half a command must never run, so a reply must say that it ended.
  if (!reply.finish) throw new ModelError(CUT_OFF);
  run.usage.input += reply.usage?.input ?? 0;
  run.usage.output += reply.usage?.output ?? 0;
  return reply;
}

/** The JSON in a frame. A mere word, such as "ping" or "[DONE]", becomes {"word":"ping"}. */
function payloadOf({ event, data }: Frame, exchange: Exchange): Args {
  const payload = data.startsWith("{") ? parseJson(data) : { word: data };
  if (!isObject(payload)) throw new ModelError(CUT_OFF);
  // A server can still fail after it has sent the status 200, "OK".
  const isError = payload.error || [event, payload.object, payload.type].includes("error");
  if (isError) throw new ModelError(exchange.failure({ status: 200, body: data }));
  return payload;
}

// Sends the request, and yields the frames that each read from the network brings. Why an async generator? The caller
// uses a plain `for await`, an error arrives as an exception, and however the caller leaves, `finally` runs.
async function* streamFromAPI(exchange: Exchange, run: Run): AsyncGenerator<Frame[]> {
  const headers = { "content-type": "application/json", ...exchange.headers };
  const { signal, timer } = deadline(run.agent.idleSeconds, exchange.signal ?? run.signal);
  const decoder = new TextDecoder();
  const parser = new SSEParser();
  let raw = "";
  try {
    const response = await run.agent.fetch(exchange.url, { method: "POST", headers, body: run.request, signal });
    for await (const bytes of response.body ?? []) {
      timer.refresh(); // the limit is on silence, not on the whole reply
      const text = decoder.decode(bytes, { stream: true }); // holds back a character that this read cut in two
      raw += text;
      if (raw.length > MAX_REPLY) throw new ModelError({ kind: "request", message: "The reply is over 32 MB." });
      const frames = response.ok ? parser.push(text) : []; // the body of a refusal is only collected
      yield frames;
      if (frames.at(-1)?.data === "[DONE]") return; // the usual way out
    }
    // No [DONE] came. So this is one JSON body, or frames that may lack their last blank line, or else a refusal.
    const body = raw.trim();
    if (response.ok && body.startsWith("{")) yield [{ event: "", data: body }];
    else if (response.ok && body.includes("data:")) yield parser.push("\n\n");
    else throw new ModelError(exchange.failure({ status: response.status, headers: response.headers, body }));
  } catch (error) {
    // Whatever went wrong leaves here with a kind, which is all that §5 needs to choose a cure.
    if (error instanceof ModelError || run.signal.aborted) throw error;
    const message = `No usable reply from ${exchange.url.split("?")[0]}: ${describe(error)}`;
    throw new ModelError({ kind: signal.aborted ? "timeout" : "server", message });
  } finally {
    clearTimeout(timer);
  }
}

type Frame = { event: string; data: string };
/** Text in, frames out. It knows SSE and nothing about models. */
export class SSEParser {
  private unfinished = ""; // the start of a line whose end has not come yet
  private frame: Frame = { event: "", data: "" };
  push(text: string): Frame[] {
    this.unfinished += text;
    if (!LINE_END.test(text)) return [];
    // CR, LF and CRLF all end a line. A CR at the very end must wait, as the next read may bring its LF.
    const lines = this.unfinished.split(/\r\n|\n|\r(?!$)/);
    this.unfinished = lines.pop() ?? "";
    const frames: Frame[] = [];
    for (const line of lines) {
      // A line is "name: value". Other names, such as the empty one in ": ping", mean nothing to us.
      const value = line.slice(line.indexOf(":") + 1).replace(/^ /, "");
      if (line.startsWith("data:")) this.frame.data += this.frame.data ? `\n${value}` : value;
      if (line.startsWith("event:")) this.frame.event = value;
      if (line.startsWith("error:")) this.frame = { event: "error", data: value };
      if (line !== "") continue;
      if (this.frame.data) frames.push(this.frame); // a blank line ends the frame
      this.frame = { event: "", data: "" };
    }
    return frames;
  }
}

// ─── §5 Auth failover ────────────────────────────────────────────────────────────────────────────────────────────────
// Requests fail, and the cure depends on the cause. Waiting never mends a wrong key, and another key never mends a
// wrong model name. So each failure gets a kind, and only a key that is to blame is set aside ("benched").
//
//   key 0   429, Retry-After: 30    rate_limit   benched for 30 s; key 1 is tried at once
//   key 1   503                     server       not the key's fault: wait 0.5 s, and use it again
//
// Try it: bun agent-loop-mini.ts --use puppet 'fail 429'     # also try 503, and 400

const MAX_WAIT_MS = 60_000;
const NEVER = Infinity; // no wait will help
/** Each kind of failure: whether to bench the key, how long the first wait is, and what to tell the user in the end. */
const KINDS = {
  auth: { bench: true, waitMs: NEVER, advice: "Check LLM_API_KEY." },
  billing: { bench: true, waitMs: NEVER, advice: "Check the account's credit, or add another key to LLM_API_KEY." },
  rate_limit: { bench: true, waitMs: 1000, advice: "Try again later, or add another key to LLM_API_KEY." },
  server: { bench: false, waitMs: 500, advice: "Check LLM_BASE_URL and that the server is up." },
  timeout: { bench: false, waitMs: 500, advice: "If the model is just slow, raise LLM_IDLE_SECONDS." },
  overflow: { bench: false, waitMs: NEVER, advice: "That is too much for the model: send less, or start afresh." },
  request: { bench: false, waitMs: NEVER, advice: "Check LLM_MODEL, LLM_BASE_URL and LLM_EXTRA_BODY." },
};
type FailureKind = keyof typeof KINDS;
type Kinds = Record<string, FailureKind>;
// The HTTP status mostly tells the kind. An error's own code counts first, since an empty account is a 429 too.
const STATUS: Kinds = { 401: "auth", 402: "billing", 403: "auth", 408: "timeout", 413: "overflow", 429: "rate_limit" };
export const BY_CODE: Kinds = { insufficient_quota: "billing", context_length_exceeded: "overflow" };
export type Refusal = { status: number; body: string; headers?: Headers };
/** `mended` means that the protocol has adapted, say by dropping a field that was refused, so a retry may work. */
export type Failure = { kind: FailureKind; message: string; retryAfterMs?: number; advice?: string; mended?: boolean };
export class ModelError extends Error {
  failure: Failure;
  constructor(failure: Failure) {
    super(failure.message);
    this.failure = failure;
  }
}

function classify({ status, body, headers }: Refusal): Failure {
  const { code, message = body } = asObject(asObject(parseJson(body)).error);
  const otherwise = status >= 400 && status < 500 ? "request" : "server";
  const kind = Object.hasOwn(BY_CODE, String(code)) ? BY_CODE[String(code)] : (STATUS[status] ?? otherwise);
  const seconds = Number.parseInt(headers?.get("retry-after") ?? "", 10);
  return { kind, message: `HTTP ${status}: ${message}`, retryAfterMs: seconds > 0 ? seconds * 1000 : undefined };
}

/** As long as the server asks. Or else each wait is twice the last ("exponential backoff"), so as not to hammer it. */
function delayAfter({ kind, retryAfterMs }: Failure, retriesUsed: number): number {
  const { waitMs } = KINDS[kind];
  if (waitMs === NEVER) return NEVER;
  return retryAfterMs ?? Math.min(waitMs * 2 ** retriesUsed, MAX_WAIT_MS);
}

type Key = { index: number; secret: string; readyAt: number; failure?: Failure }; // benched until `readyAt`
const msUntilReady = (key: Key) => Math.max(key.readyAt - Date.now(), 0);
export class AuthFailover {
  pool: Key[]; // the key in use is first, and stays there until it fails: a server's cache is per account
  constructor(secrets: string[]) {
    // A local server needs no key. One entry without a secret spares everyone else a special case.
    const atLeastOne = secrets.length > 0 ? secrets : [""];
    this.pool = atLeastOne.map((secret, index) => ({ index, secret, readyAt: 0 }));
  }

  /** The first key that is ready, or else the one that will be soonest. */
  next = (): Key => this.pool.reduce((best, key) => (msUntilReady(key) < msUntilReady(best) ? key : best));

  bench(key: Key, failure: Failure, ms: number): void {
    key.readyAt = Date.now() + ms;
    key.failure = failure;
    this.pool = [...this.pool.filter((other) => other !== key), key];
  }

  /** For a new prompt. The user may have paid the bill since the last one, and only the server can tell. */
  forgive(): void {
    for (const key of this.pool) if (key.readyAt === NEVER) key.readyAt = 0;
  }
}

/** One reply. The cure for a failure is another key, a changed request, or a wait. Only a wait uses up a retry. */
export async function callModel(run: Run, question: Question = run): Promise<Reply> {
  const { auth, model, retries } = run.agent;
  let swapsLeft = auth.pool.length * (retries + 1); // of keys. With no limit, two might take turns for ever
  let retriesUsed = 0;
  while (true) {
    const key = auth.next();
    if (key.failure && msUntilReady(key) > MAX_WAIT_MS) throw lastWord(key.failure, msUntilReady(key));
    // One attempt to reach the model. A key is named by its place in the list, so that no log holds the secret.
    run.emit({ type: "request", step: run.steps, model, key: key.index });
    const outcome = await askOnce(question, key.secret, run).catch((error) => failureIn(error, run));
    if ("calls" in outcome) return outcome; // a Reply, and not a Failure
    const { kind, message, mended } = outcome;
    let waitMs = delayAfter(outcome, retriesUsed);
    if (KINDS[kind].bench) {
      auth.bench(key, outcome, waitMs);
      swapsLeft--;
      waitMs = msUntilReady(auth.next()); // 0 if another key is ready
    }
    const isTooLong = kind === "overflow" && !question.isAside;
    if (mended || isTooLong) waitMs = 0; // the next request will differ, so it may work at once
    if (waitMs > 0) retriesUsed++;
    if (retriesUsed > retries || swapsLeft === 0 || waitMs > MAX_WAIT_MS) throw lastWord(outcome, waitMs);
    // The whole request is sent again, since a server cannot carry on from where a reply broke off.
    run.emit({ type: "retry", kind, message, waitMs });
    if (isTooLong && !mended && !(await shortenHistory(run))) throw lastWord(outcome, NEVER);
    await sleep(waitMs, undefined, { signal: run.signal });
  }
}

function failureIn(error: unknown, { agent }: Run): Failure {
  if (!(error instanceof ModelError)) throw error; // a cancel, or a bug, which no retry would mend
  return { ...error.failure, message: brief(agent.secrets.mask(error.message), 500) }; // it may be a whole web page
}

function lastWord({ kind, message, retryAfterMs, advice = KINDS[kind].advice }: Failure, waitMs: number): ModelError {
  const when = retryAfterMs && waitMs !== NEVER ? ` Come back in ${Math.round(waitMs / 1000)} s.` : "";
  return new ModelError({ kind, message: `${message} (${kind}) ${advice}${when}` });
}

/** Gives the hooks a chance to make room, as by a summary. True if they did. */
async function shortenHistory(run: Run): Promise<boolean> {
  const lengthBefore = JSON.stringify(run.messages).length;
  await askHooks(run, (hooks) => hooks.beforeRequest?.(run, true));
  return JSON.stringify(run.messages).length < lengthBefore;
}

export const KEY_MASK = "[key hidden]";
const MIN_SECRET_LENGTH = 12; // anything shorter is a placeholder such as "ollama", and too common a word to mask
/** A password in an address is a key too. https://me:hunter2@host gives ["https://me:hunter2@", "hunter2"]. */
export const loginIn = (url: string): string[] => url.match(/^\w+:\/\/[^/:]*:(.+)@/) ?? [];
/** A key can turn up in a file, in a command's output or in an error. All such text passes through here first. */
class Secrets {
  hidden: string[] = [];
  hide(secret: string): void {
    if (secret.length >= MIN_SECRET_LENGTH) this.hidden.push(secret);
  }

  /** Always mask before you cut: half a key would not be recognised. */
  mask = (text: string): string => this.hidden.reduce((masked, key) => masked.replaceAll(key, KEY_MASK), text);
  maskFields = <T>(value: T): T => JSON.parse(this.mask(JSON.stringify(value)));
}

// ─── §6 Tool system ──────────────────────────────────────────────────────────────────────────────────────────────────
// A call is a guess by a text predictor. It may name no tool, leave the workspace, run forever or print gigabytes.
// So every call, to a built-in tool or an extension's, takes one path, and whatever goes wrong becomes its result.
//
//   validate → ask the hooks → ask the user → run under a time limit → let hooks rewrite → mask keys → cap the size
//   read_file {"path":7}   →   {"ok":false,"output":"arguments.path must be of type string."}
//
// A call may also be a stranger's idea. A model cannot tell its user's words from those in a file or a web page, and
// may obey either. That is "prompt injection", and no wording of a prompt stops it. So we limit what a call can do:
// the user approves the risky ones, file tools stay in the workspace, and --use sandbox confines commands.
//
// Try it: bun agent-loop-mini.ts --use puppet 'read_file {"path":"../secret"}'

export const MAX_OUTPUT = 16_000; // a result is sent again at each later step, so a large one is paid for many times
export async function runTool(call: ToolCall, run: Run): Promise<ToolResult> {
  const result: ToolResult = { id: call.id, name: call.name, ok: false, output: "", ran: false };
  try {
    const { tool, args, risky } = await checkCall(call, run);
    Object.assign(result, { ran: true, risky });
    if (!tool.selfContained) run.hasReadOutside = true;
    result.output = await runWithTimeLimit(tool, args, run);
    result.ok = true;
  } catch (error) {
    result.output = describe(error);
  }
  for (const hooks of run.hooks) {
    const rewritten = await unlessAborted(run.signal, hooks.afterTool?.(call, result, run));
    if (typeof rewritten === "string") result.output = rewritten;
  }
  return { ...result, output: clip(run.agent.secrets.mask(result.output)) };
}

/** Throws unless the call may run. The user is asked last, so that nobody is bothered about a hopeless call. */
async function checkCall(call: ToolCall, run: Run): Promise<{ tool: Tool; args: Args; risky?: boolean }> {
  const { agent, signal } = run;
  if (signal.aborted || run.ending) throw new Error("Not run: the run ended before this call.");
  const tool = toolNamed(call.name, run.tools);
  if (!call.args) throw new Error("The arguments were not a complete JSON object. Send the call again.");
  let { args } = call;
  for (const hooks of run.hooks) args = hooks.repairArgs?.(args, tool, run) ?? args;
  validate(args, tool.parameters, "arguments");
  const denial = await askHooks(run, (hooks) => hooks.beforeTool?.({ ...call, args }, run));
  if (denial) throw new Error(`Not run: ${denial}`);
  const risky = typeof tool.risky === "function" ? tool.risky(args, run) : tool.risky;
  if (risky) {
    const preview = await unlessAborted(signal, tool.preview?.(args, run));
    const isApproved = await unlessAborted(signal, agent.approve({ ...call, args, preview }, run));
    if (!isApproved) throw new Error(`Not run: the user did not approve ${call.name}.`);
    flushFile(agent.sessions.path(run.session)); // so that even after a power cut, we know that it may have run
  }
  signal.throwIfAborted();
  // The tool exists, the arguments fit its schema, and neither a hook nor the user objected. Only now does it run.
  run.emit({ type: "detail", topic: "call", label: "The call may run", data: tool.parameters });
  return { tool, args, risky };
}

function toolNamed(name: string, tools: Map<string, Tool>): Tool {
  const tool = tools.get(name);
  if (!tool) throw new Error(`There is no tool ${name}. The tools are: ${[...tools.keys()].join(", ")}.`);
  return tool;
}

async function runWithTimeLimit(tool: Tool, args: Args, run: Run): Promise<string> {
  const { signal, timer } = deadline(tool.seconds?.(args) ?? run.agent.toolSeconds, run.signal);
  const work = async () => unlessAborted(signal, tool.execute(args, run, signal));
  const output: unknown = await work().finally(() => clearTimeout(timer));
  return (typeof output === "string" ? output : JSON.stringify(output)) || "(no output)";
}

/** Keeps both ends: a command says what it is doing at the start, and what went wrong at the end. */
export function clip(text: string, limit = MAX_OUTPUT, gap = "\n[… the middle is cut …]\n"): string {
  if (text.length <= limit) return text;
  const half = Math.max(1, Math.floor((limit - gap.length) / 2));
  return (text.slice(0, half) + gap + text.slice(-half)).toWellFormed();
}

const TEXT = { type: "string" };
/** The schema of an object with these fields, and no others. */
export function fields(required: Record<string, Schema>, optional: Record<string, Schema> = {}): Schema {
  const properties = { ...required, ...optional };
  return { type: "object", properties, required: Object.keys(required), additionalProperties: false };
}

// A description is a prompt: it is all that the model knows of the tool. So is each error, which says what to do next.
const BUILT_IN_TOOLS: Record<string, Tool> = {
  read_file: {
    description: "Read a text file.",
    parameters: fields({ path: TEXT }),
    risky: ({ path }, run) => holdsSecrets(String(path), run.agent),
    execute: ({ path }, run) => readText(locate(String(path), readableFolders(run)), { lossy: true }),
  },
  write_file: {
    description: "Create or overwrite a file.",
    parameters: fields({ path: TEXT, content: TEXT }),
    risky: true,
    execute({ path, content }: Record<string, string>, run) {
      const real = locate(path, [run.agent.workspace]);
      const old = stat(real) ? readExactly(real) : "";
      checkOverwrite(real, old, run);
      const mark = old.startsWith(BYTE_ORDER_MARK) && !content.startsWith(BYTE_ORDER_MARK) ? BYTE_ORDER_MARK : "";
      replaceFile(real, mark + withLineEndsOf(old, content));
      return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
    },
  },
  edit_file: {
    description: "Replace the exact text `old` with `new` inside a file that you have read.",
    parameters: fields({ path: TEXT, old: TEXT, new: TEXT }, { replace_all: { type: "boolean" } }),
    risky: true,
    execute(edit: Edit, { agent }) {
      const real = locate(edit.path, [agent.workspace]);
      replaceFile(real, applyEdit(readExactly(real), edit));
      return `Edited ${edit.path}.`;
    },
  },
  // The one tool that can do anything. With argv no shell is involved, so nothing needs quoting.
  exec: {
    description: 'Run a shell command, as to run a script or rename a file: {"command":"mv a b"}. argv has no shell.',
    parameters: fields({}, { command: TEXT, argv: { type: "array", items: TEXT } }),
    risky: true,
    execute({ command, argv }: { command: string; argv?: string[] }, run, signal) {
      if (Boolean(command) === Boolean(argv)) throw new Error('Give one: {"command":"ls -l"} or {"argv":["ls","-l"]}.');
      return run.agent.runCommand(argv ?? inShell(command), run, { signal });
    },
  },
  save_memory: {
    description: "Keep a fact when told to remember or not forget it. layer: user (about them), long_term, today.",
    parameters: fields({ text: TEXT, layer: { type: "string", enum: ["user", "long_term", "today"] } }),
    // A note enters every later prompt, so once this run has read a file or a web page, the user is asked.
    risky: (_args, run) => run.hasReadOutside || run.origin !== undefined,
    selfContained: true,
    execute: ({ text, layer }: { text: string; layer: Layer }, run) => run.agent.memory.save(text, layer),
  },
  // Why is waiting a tool? A question in plain text looks like a finished answer. A call can be told apart, and it is
  // saved like any other. So nothing has to stay running: the answer is the next prompt, even from another process.
  wait: {
    description: "Ask the user a question and pause. Only if you cannot go on without them.",
    parameters: fields({ question: TEXT }),
    execute({ question }: Record<string, string>, run) {
      run.end("waiting", question);
      return "The question was passed on. The user's next message is the answer.";
    },
  },
};

export type Edit = { path: string; old: string; new: string; replace_all?: boolean };
/** Why text to find, and not line numbers? Models count badly, but copy well. A doubtful match changes nothing. */
export function applyEdit(text: string, edit: Edit): string {
  const old = withLineEndsOf(text, edit.old);
  if (!old || !text.includes(old)) throw new Error(`\`old\` is not in ${edit.path}. Copy the text exactly.`);
  const isAmbiguous = text.indexOf(old) !== text.lastIndexOf(old) && !edit.replace_all;
  if (isAmbiguous) throw new Error("`old` occurs more than once. Include more around it, or set replace_all.");
  return text.split(old).join(withLineEndsOf(text, edit.new));
}

/** read_file shows every line end as \n, and so the model writes \n. The file may have Windows' \r\n. */
function withLineEndsOf(file: string, text: string): string {
  const [ending] = file.match(LINE_END) ?? ["\n"];
  return text.includes("\r") ? text : text.replaceAll("\n", ending);
}

/** Puts its number before each line, so that the same text on another line does not match. */
const numbered = (text: string, first: number) => text.split(LINE_END).map((line, at) => `${first + at} ${line}`);
// A model writes a whole file from what it knows, and any line that it does not know would be lost. All that it knows
// is its history. So each line of the `old` text must appear in an earlier write_file or read_file of this file.
export function checkOverwrite(real: string, old: string, { messages, agent }: Run): void {
  const unknown = new Set(old ? numbered(old.replace(BYTE_ORDER_MARK, ""), 1) : []);
  const thisStep = messages.findLast((message) => message.role === "assistant")?.calls; // it has not seen their results
  for (const [call, { name, ok, output }] of resultsByCall(messages)) {
    const { path, content, offset } = call?.args ?? {}; // a companion lets a read begin at the line `offset`
    const named = attempt(() => fs.realpathSync(resolve(agent.workspace, String(path))));
    if (!call || !ok || (named && named !== real)) continue; // if `path` is gone, it may have been renamed to ours
    const written = name === "write_file" ? numbered(String(content), 1) : [];
    const shown = name === "read_file" && !thisStep?.includes(call) ? numbered(output, Number(offset) || 1) : [];
    for (const line of [...written, ...shown]) unknown.delete(line);
  }
  if (unknown.size > 0) throw new Error("You have not seen all of this file. Call read_file first, or use edit_file.");
}

/** The real place that `path` names, which must be inside one of the folders. The first is the workspace. */
export function locate(path: string, folders: string[]): string {
  const real = followLinks(resolve(folders[0], expandHome(path)));
  const holdsIt = (folder: string) => isWithin(real, folder) || isWithin(real, followLinks(folder));
  if (folders.some(holdsIt)) return real;
  throw new Error(`${path} is outside the workspace. Use a path relative to ${folders[0]}.`);
}

/** Skills (§7) may lie outside the workspace, and the model must be able to read those too. */
export function readableFolders({ agent, skills }: Run): string[] {
  const working = skills.filter((skill) => !isBroken(skill));
  return [agent.workspace, ...agent.readableFolders, ...working.flatMap(({ folder, location }) => [folder, location])];
}

// Whatever the model reads goes to its server, and a web page may talk it into passing that on. So these need approval.
const SECRET_FOLDER = /\/\.(ssh|aws|gnupg|kube|docker)\//i;
const KEY_FILE = /^(\.env|id_(rsa|dsa|ecdsa|ed25519))|\.(env|pem|key|npmrc|netrc|pypirc|pgpass)$/i;
const DATA_FILE = /(credentials|secrets)(.*\.(json|ya?ml|toml|ini|conf|cfg|properties|xml|csv|txt))?$/i;
const HARMLESS_FILE = /\.(example|sample|template|pub)$/i;
const isSecretName = (name: string) => (KEY_FILE.test(name) || DATA_FILE.test(name)) && !HARMLESS_FILE.test(name);
/** A link may give a secret a harmless name, or the other way round. So both names count. */
export function holdsSecrets(path: string, { workspace, home }: Agent): boolean {
  const given = resolve(workspace, expandHome(path));
  const names = [given, followLinks(given)];
  if (names.includes(followLinks(resolve(home, "mcp.json")))) return true; // it holds the tokens of tool servers
  return names.some((name) => SECRET_FOLDER.test(name) || isSecretName(basename(name)));
}

export const MAX_HELD_OUTPUT = 10_000_000; // this much of a command's output is kept whole, and the rest is clipped
const HAS_BASH = (process.env.PATH ?? "").split(":").some((folder) => fs.existsSync(join(folder, "bash")));
export const inShell = (command: string) => [HAS_BASH ? "bash" : "sh", "-c", command];
type CommandOptions = { signal: AbortSignal; env?: NodeJS.ProcessEnv; onOutput?(text: string): void };
/** Runs a program and returns what it printed, or throws that. It can do all that you can: see --use sandbox. */
async function runCommand([program, ...args]: string[], { agent }: Run, options: CommandOptions): Promise<string> {
  const { signal } = options;
  const { spawn } = await import("node:child_process"); // loaded here because most runs never need it
  const env: NodeJS.ProcessEnv = { ...agent.commandEnv, ...options.env, LLM_API_KEY: undefined };
  for (const [name, value = ""] of Object.entries(env)) {
    if (agent.secrets.mask(value) !== value) delete env[name]; // it holds a key, which no command may have
  }
  signal.throwIfAborted();
  // `detached` starts a "process group": the command and all that it starts. A negative id signals the whole group.
  const child = spawn(program, args, { cwd: agent.workspace, env, detached: true, stdio: ["ignore"] });
  const killGroup = () => attempt(() => process.kill(-Number(child.pid), "SIGKILL"));
  signal.addEventListener("abort", killGroup);
  let head = "";
  let tail = ""; // empty, unless there is a flood
  function collect(text: string): void {
    options.onOutput?.(text);
    if (head.length < MAX_HELD_OUTPUT) head += text;
    else tail = clip(agent.secrets.mask(tail + text)); // masked first, so that no key is cut in two
  }
  const pipes = [child.stdout, child.stderr] as import("node:net").Socket[];
  for (const pipe of pipes) pipe.setEncoding("utf8").on("data", collect);
  const status = await new Promise((resolve, reject) => {
    child.on("close", resolve).on("error", reject);
    // A server that the command left in the background holds the pipes open, so "close" may never come.
    child.on("exit", (code) => setTimeout(resolve, GRACE_MS, code).unref());
  });
  // Such a server is now on its own: a cancel spares it, and its pipes do not keep us from exiting.
  signal.removeEventListener("abort", killGroup);
  for (const pipe of pipes) pipe.off("data", collect).resume().unref();
  if (status === 0) return head + tail;
  const ending = signal.aborted ? `killed: ${describe(signal.reason)}` : `exit status: ${status ?? child.signalCode}`;
  throw new Error(`${head}${tail}\n[${ending}]`);
}

// ─── §7 Skill system ─────────────────────────────────────────────────────────────────────────────────────────────────
// Instructions for every task would fill the window before the work began. A skill keeps them in a SKILL.md, of which
// the model sees one line until it needs the rest. A tool is code that we run; a skill is text that the model reads.
//
//   ---                                          the "front matter", in YAML
//   description: Review uncommitted changes.     goes into the system prompt, as a line of the "catalog"
//   ---
//   1. Run git diff …                            the body, read on demand
//
// Try it: bun agent-loop-mini.ts --skills     # each skill, and why it is off

const THIS_FILE = fs.realpathSync(fileURLToPath(import.meta.url));
export const BUNDLED_SKILLS = join(dirname(THIS_FILE), "skills");
const COMPANIONS = join(BUNDLED_SKILLS, "companions");
const MAX_GROUP_DEPTH = 3;
const CATALOG_INTRO = `A skill is not a tool but a guide, and most tasks need none. If the user names one, or the \
task is just what it describes, first call read_file on its location, then call the tools for its steps.`;
const FRONT_MATTER = /^\s*---[ \t]*\n(?<front>.*?)^[ \t]?---[ \t]*(?:\n|$)(?<body>.*)/ms;
const QUOTED = /^(["'])(?<inside>.*)\1$/;
export type Skill = {
  name: string;
  description: string;
  folder: string;
  location: string; // of its SKILL.md
  front: string; // its front matter, as it was written
  body?: string; // missing if the file is broken
  off: string | null; // why it cannot be used, if so
};
const isBroken = (skill: Skill) => skill.body === undefined;
const userSkills = () => join(homedir(), ".agents", "skills");
const hasExtension = (folder: string) => fs.existsSync(join(folder, "extension.ts")); // a skill's own code (§1)
const hasSkillFile = (folder: string) => fs.existsSync(join(folder, "SKILL.md"));
const isSkill = (folder: string) => hasSkillFile(folder) || hasExtension(folder);

/** A folder that is no skill is a "group" of them, and is searched in its turn. */
export function skillsUnder(groups: string[], depth = 0): string[] {
  if (depth > MAX_GROUP_DEPTH) return [];
  return groups.flatMap(listFolder).flatMap((path) => (isSkill(path) ? path : skillsUnder([path], depth + 1)));
}

/** The nearest folders come first, and the first skill of a name wins, unless it is broken. */
export function findSkills(agent: Agent): Skill[] {
  const isOn = (folder: string) => !hasExtension(folder) || agent.extensions.has(folder); // its code, if any, is loaded
  const folders = new Set([...skillsUnder(agent.skillFolders), ...agent.extensions].filter(hasSkillFile).filter(isOn));
  const skills = Array.from(folders, (folder) => readSkill(folder, agent));
  const isTaken = (name: string, at: number) => skills.slice(0, at).some((one) => one.name === name && !isBroken(one));
  return skills.filter(({ name }, at) => !isTaken(name, at));
}

/** Never throws: strangers write these files, and one that is broken must not stop the agent. */
export function readSkill(folder: string, agent: Agent): Skill {
  const location = join(folder, "SKILL.md");
  const bare: Skill = { name: basename(folder), description: "", folder, location, front: "", off: null };
  try {
    const { front = "", body } = FRONT_MATTER.exec(agent.secrets.mask(readText(location)))?.groups ?? {};
    const name = fieldIn(front, "name") || bare.name;
    const skill = { ...bare, name, description: fieldIn(front, "description"), front, body };
    for (const hooks of agent.hooks) hooks.onSkill?.(skill);
    if (!skill.description) throw new Error("it must open with a description, between --- lines.");
    return skill;
  } catch (error) {
    return { ...bare, off: `${location} is broken: ${describe(error)}` };
  }
}

/** A value may go on over indented lines, and begin with | or >. The front-matter companion knows more YAML. */
export function fieldIn(front: string, name: string): string {
  const entry = front.split(/\n(?=\S)/).find((lines) => lines.startsWith(`${name}:`)) ?? "";
  const value = entry.slice(`${name}:`.length).replace(/^ *[|>]-?\n/, "");
  return value.replace(/\s+/g, " ").trim().replace(QUOTED, "$<inside>");
}

export function catalogLine({ name, description, location, front, off }: Skill): string {
  if (off || /^true/i.test(fieldIn(front, "disable-model-invocation"))) return ""; // only the user may send that one
  return `<skill>${xml("name", name)}${xml("description", description)}${xml("location", location)}</skill>\n`;
}

function skillCatalog(run: Run): string {
  if (!run.tools.has("read_file")) return ""; // the model could not open a skill
  for (const skill of run.skills.filter(isBroken)) run.warn(`Skill skipped: ${skill.off}`);
  const lines = run.skills.map(catalogLine).join("");
  // The catalog names each skill and where to read it; the bodies stay on disk. Why XML? Strangers write these
  // descriptions. Tags show where each one ends, and once < is escaped, none can pass itself off as our own words.
  run.emit({ type: "detail", topic: "skills", label: "The skills on offer", data: lines });
  return lines && `${CATALOG_INTRO}\n<available_skills>\n${lines}</available_skills>`;
}

// A skill's folder may also hold code: an extension.ts, which runs only if it is chosen, as by --use. A name is never
// looked up in the workspace, because opening someone's repository must not run their code. For that, give a path.
export const installedExtensions = () => skillsUnder([userSkills(), BUNDLED_SKILLS]).filter(hasExtension);
const importCode = (folder: string) => import(pathToFileURL(join(folder, "extension.ts")).href);

export async function loadExtension(nameOrPath: string, agent: Agent): Promise<void> {
  const isPath = nameOrPath.startsWith(".") || nameOrPath.includes("/");
  const folder = isPath ? resolve(nameOrPath) : installedExtensions().find((path) => basename(path) === nameOrPath);
  try {
    if (!folder || !isSkill(folder)) throw new Error("There is no extension of that name. See --skills.");
    if (agent.extensions.has(folder)) return;
    agent.extensions.add(folder);
    if (!hasExtension(folder)) return; // a skill that is only text
    const extension = await importCode(folder);
    const core = await import(import.meta.url); // this file's exports, for an extension that cannot know our path
    await unlessAborted(agent.terminal?.turn.signal, extension.default(agent, core));
  } catch (error) {
    await agent.close(); // those before it may have started something
    throw new Error(`The extension ${basename(nameOrPath)} cannot start: ${describe(error)}`);
  }
}

// ─── §8 Sessions ─────────────────────────────────────────────────────────────────────────────────────────────────────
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
/** A checkpoint says "from here on, the history is these messages". The lines above it stay on disk. */
export type SessionEntry = (Message | { role: "checkpoint"; messages: Message[] }) & { timestamp?: number };
export const newSessionId = () => `${localDate()}-${randomId()}`;

function applyEntry(messages: Message[], entry: SessionEntry): void {
  if (entry.role === "checkpoint") messages.splice(0, messages.length, ...entry.messages);
  else messages.push(entry);
}

export class SessionManager {
  /** Spares reading a long session at each prompt. The file's size shows whether another process has written. */
  private cache = new Map<string, { size?: number; messages: Message[] }>();
  owner = String(process.pid); // how our claims to a lock are signed
  isAlive = (owner: string) => attempt(() => process.kill(Number.parseInt(owner, 10), 0)); // signal 0 only asks
  home: string;
  constructor(home: string) {
    this.home = home;
  }

  path(id: string): string {
    if (!SESSION_ID.test(id)) throw new Error(`Bad session id "${id}": up to 64 of a-z 0-9 _ . - and no dot first.`);
    return join(this.home, "sessions", `${id}.jsonl`);
  }

  /** Every entry on disk. A damaged line costs only itself. A file from a newer agent is refused, not misread. */
  read(id: string, onDamage: (message: string) => void): SessionEntry[] {
    const path = this.path(id);
    const lines = readJsonLines(path, (number) => onDamage(`Line ${number} of ${path} is damaged, and was skipped.`));
    if (Number(lines[0]?.version) > SESSION_VERSION) throw new Error(`${path} needs a newer version. Upgrade.`);
    return lines.filter((line) => line.role) as SessionEntry[];
  }

  /** Returns the history, and begins the file if need be. Later runs share these messages, so never alter one. */
  load(run: Run): Message[] {
    const path = this.path(run.session);
    const header = { version: SESSION_VERSION, workspace: run.agent.workspace, ...run.header };
    if (!stat(path)?.size) appendLine(path, JSON.stringify(header));
    let cached = this.cache.get(run.session);
    if (!cached || cached.size !== stat(path)?.size) {
      cached = { messages: [] };
      for (const entry of this.read(run.session, run.warn)) applyEntry(cached.messages, entry);
    }
    // A Map keeps insertion order. So if each use re-inserts, its first key is the least recently used (an "LRU").
    this.cache.delete(run.session);
    this.cache.set(run.session, cached);
    const [leastRecent] = this.cache.keys();
    if (this.cache.size > CACHED_SESSIONS) this.cache.delete(leastRecent);
    return [...cached.messages];
  }

  append(run: Run, entry: SessionEntry): void {
    const path = this.path(run.session);
    const saved = { ...entry, timestamp: Date.now() };
    // One message, one line, written before anything depends on it. If the disk refuses, the run stops right here.
    appendLine(path, JSON.stringify(saved));
    run.emit({ type: "detail", topic: "saved", label: "A line is saved", data: saved });
    applyEntry(run.messages, saved);
    const cached = this.cache.get(run.session);
    if (!cached) return;
    applyEntry(cached.messages, saved);
    cached.size = stat(path)?.size;
  }

  // Two writers would weave two conversations into one file. One shared lock file would not do: if its holder died,
  // two others might both take it over. So each writer makes an empty file of its own, a "claim", and then looks for
  // rivals. If one is alive, it withdraws. Resolves to the function that unlocks.
  async lock(id: string, signal?: AbortSignal): Promise<() => void> {
    signal?.throwIfAborted();
    const prefix = join(this.home, "locks", `${id.toLowerCase()}@`); // on some disks, A.jsonl is a.jsonl
    const claim = `${prefix}${this.owner}@${randomId()}`;
    fs.mkdirSync(dirname(claim), { recursive: true, mode: 0o700 });
    fs.writeFileSync(claim, "");
    for (const rival of listFolder(dirname(claim))) {
      if (!rival.startsWith(prefix) || rival === claim) continue;
      const owner = rival.slice(prefix.length); // "pid@random", of which parseInt reads only the pid
      const isAlive = this.isAlive(owner);
      fs.rmSync(isAlive ? claim : rival, { force: true }); // we withdraw, or else clear away what a dead rival left
      if (isAlive) throw new Error(`${id} is in use by process ${Number.parseInt(owner, 10)}. Wait for it, or end it.`);
    }
    return () => fs.rmSync(claim, { force: true });
  }
}

// ─── §9 Memory ───────────────────────────────────────────────────────────────────────────────────────────────────────
// A new session starts blank, and the user would have to say everything again. Memory is a few Markdown files that the
// model adds to and that you can edit. There is no database: the files are pasted into the system prompt.
//
//   USER.md         - Prefers tabs                   always in the prompt
//   MEMORY.md       - The database is Postgres       always in the prompt
//   2026-03-14.md   - Moved the deploy to noon       in the prompt for two days; after that, the memory-search skill
//
// Try it: bun agent-loop-mini.ts --use puppet 'save_memory {"text":"Tried the puppet","layer":"today"}'
//    then bun agent-loop-mini.ts --use puppet show     # a new session, and the note is in its system prompt

export type Layer = "user" | "long_term" | "today";
/** All that the agent asks of a memory. Any object with these two methods can take MemoryStore's place. */
type Memory = { save(text: string, layer: Layer): string | Promise<string>; recall(run: Run): MaybeText };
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
    if (stat(path)) readExactly(path); // throws if a line of UTF-8 would damage it
    appendLine(path, `- ${text.trim().replace(/\s+/g, " ")}`);
    flushFile(path);
    return `Saved to ${basename(path)}.`;
  }

  /** Daily notes fade by themselves, since only two days are read. That keeps the prompt from growing for ever. */
  recall(run: Run): string {
    const names = ["USER.md", "MEMORY.md", `${localDate(-1)}.md`, `${localDate()}.md`];
    const quoted = names.map((name) => run.agent.quoteFile(join(this.folder, name), run));
    const notes = quoted.filter(Boolean).join("\n\n");
    // Nothing in the model changes when it "remembers". These files are simply pasted into each run's system prompt.
    run.emit({ type: "detail", topic: "memory", label: "What is remembered", data: { read: names, notes } });
    return notes && `What you remember from earlier conversations:\n${notes}`;
  }
}

function quoteFile(path: string, run: Run): string | undefined {
  try {
    if (stat(path)) return `# ${basename(path)}\n${run.agent.secrets.mask(readText(path).trim())}`;
  } catch (error) {
    run.warn(`Skipped: ${describe(error)}`);
  }
}

// ─── §10 Block chunker ───────────────────────────────────────────────────────────────────────────────────────────────
// Chat apps limit a message's length (Discord to 2,000), and cutting every N characters breaks words and code. Why
// five levels of break? The gentlest places to cut are also the rarest, so we take the best that the text offers.
//
//   edge of a code block  >  paragraph  >  sentence  >  clause  >  word       and if all fail, between characters
//   "It works. Next, run the tests, then com│mit."   │ is the limit. A block fills a third of it, so cut at the comma
//   "```py⏎a = 1⏎b =│ 2⏎```"   A cut in code closes and reopens it:   "```py⏎a = 1⏎```"  and  "```py⏎b = 2⏎```"
//
// Try it: bun agent-loop-mini.ts --demo --chunk 60

const MIN_BLOCK = 50;
const LOOKAHEAD = 20; // enough to see whether a fence, or the rest of an emoji, lies just past the limit
const PARAGRAPH = /\n[ \t]*\n/g;
const SENTENCE = /[.!?…]["')\]]?\s|[。！？][」』”）]?|\n/g;
const CLAUSE = /[,;:]\s|[，；：、]/g;
const PROSE_BREAKS = [PARAGRAPH, SENTENCE, CLAUSE, /\s/g];
const CODE_BREAKS = [/\n/g, /(?<=\S)[ \t]/g]; // the end of a line, or of a word: full stops mean nothing in code
// In Markdown, a code block lies between two "fences": lines of ``` or ~~~. The first may name a language, as in ```py.
const FENCE_LINE = /^([ \t]{0,8}(?:`{3,8}|~{3,8}))(.*)/gm; // the marks with their indent, then the rest of the line
const EMPTY_CODE = /^(`{3,}|~{3,})[\w+#-]{0,12}\s*\n\s*\1[`~]*$/; // as ```py⏎```
type Fence = { line: string; marks: string; end: number }; // " ```py", " ```" with its indent, and the line's end
export class BlockChunker {
  private buffer = "";
  private limit: number;
  constructor(limit: number) {
    this.limit = Math.max(limit, MIN_BLOCK);
  }

  /** Takes the next piece of the answer, and returns the blocks that are now complete. */
  push(delta: string, isLast = false): string[] {
    const blocks: string[] = [];
    // A long delta goes in bit by bit, so that the buffer, which each cut copies, stays short.
    for (let at = 0; at < delta.length; at += this.limit) {
      this.buffer += delta.slice(at, at + this.limit);
      while (this.buffer.length > this.limit + LOOKAHEAD) blocks.push(this.cutOneBlock());
    }
    while (isLast && this.buffer) blocks.push(this.cutOneBlock());
    return blocks.filter((block) => block.trim() && !EMPTY_CODE.test(block.trim()));
  }

  private cutOneBlock(): string {
    const text = this.buffer.slice(0, this.limit + LOOKAHEAD);
    const minLength = this.limit / 3; // a break before this would leave a stub of a block
    const { codeEdge, openFence } = scanFences(text, this.limit); // an edge is where a code block begins or ends
    const closing = openFence ? `\n${openFence.marks}` : ""; // a cut inside code must close its fence
    const room = this.limit - closing.length;
    if (text.length <= room) return this.take(text.length) + closing; // all that is left fits
    if (codeEdge > minLength) return this.take(codeEdge); // just before or after code, so there is nothing to close
    if (!openFence) return this.take(bestBreak(text, PROSE_BREAKS, minLength, room)); // a cut in prose
    // A cut in code. The next block opens the fence again: with its whole line, unless that would crowd out the code.
    const reopening = openFence.line.length < minLength ? openFence.line : openFence.marks;
    const block = this.take(bestBreak(text, CODE_BREAKS, Math.max(minLength, openFence.end + 1), room));
    this.buffer = `${reopening}\n${this.buffer}`; // in front of what take() left
    return block + closing;
  }

  private take(length: number): string {
    const text = this.buffer.slice(0, length);
    this.buffer = this.buffer.slice(length); // what is taken leaves the buffer
    return text.replace(/^\s*\n/, "").trimEnd(); // no blank lines at either end
  }
}

/** The last place within the limit where a code block begins or ends, and the fence that is open at the limit. */
function scanFences(text: string, limit: number): { codeEdge: number; openFence?: Fence } {
  let openFence: Fence | undefined;
  let codeEdge = 0;
  for (const match of text.matchAll(FENCE_LINE)) {
    const [line, marks, rest] = match;
    if (rest.includes(marks.slice(-1))) continue; // as in ```ls```, which is no fence
    const end = match.index + line.length;
    // A fence is closed by a line of at least as many of the same marks, and nothing else.
    const closes = openFence && marks.trim().startsWith(openFence.marks.trim()) && !rest.trim();
    if (closes && end <= limit) {
      openFence = undefined;
      codeEdge = end; // just after a code block
    } else if (!openFence && match.index <= limit) {
      openFence = { line, marks, end };
      codeEdge = match.index; // just before one
    }
  }
  return { codeEdge, openFence };
}

/** The last break of the best level that lies between `earliest` and `room`. */
function bestBreak(text: string, levels: RegExp[], earliest: number, room: number): number {
  const isUsable = (at: number) => at > earliest && at <= room;
  for (const pattern of levels) {
    const breaks = Array.from(text.matchAll(pattern), (match) => match.index + match[0].length).filter(isUsable);
    if (breaks.length > 0) return breaks[breaks.length - 1];
  }
  // What a reader sees as one character (a "grapheme") can be many in a string: 👨‍👩‍👧 has a length of 8.
  const starts = Array.from(new Intl.Segmenter().segment(text), (grapheme) => grapheme.index);
  return starts.findLast(isUsable) ?? room;
}

/** The chunker knows nothing of models. These few lines feed it the events of a run. */
function chunkListener(limit: number): Hooks["onEvent"] {
  let chunker = new BlockChunker(limit);
  return (event, run) => {
    if (event.type === "request") chunker = new BlockChunker(limit); // drops what a failed attempt left
    const delta = event.type === "text" ? event.delta : "";
    // A block goes out as soon as it is full, while the reply is still arriving. It ends at the best break it holds.
    for (const text of chunker.push(delta, event.type === "assistant")) run.emit({ type: "block", text });
  };
}

// ─── §11 Terminal ────────────────────────────────────────────────────────────────────────────────────────────────────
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
  model: { type: "string", help: "--model NAME          in place of LLM_MODEL" },
  system: { type: "string", help: "--system TEXT         in place of the opening of the system prompt" },
  tools: { type: "string", help: "--tools NAME[,NAME]   keep only these tools" },
  use: { type: "string", multiple: true, help: "--use NAME[,NAME]     load extensions, by name or by path" },
  plain: { type: "boolean", help: "--plain               this file by itself, with no companion" },
  "max-steps": { type: "string", help: "--max-steps N         model calls in one run (50)" },
  chunk: { type: "string", help: "--chunk N             deliver the answer in blocks of at most N" },
  json: { type: "boolean", help: "--json                print every event as JSON" },
  explain: { type: "boolean", help: "--explain             narrate the run against the source" },
  skills: { type: "boolean", help: "--skills              list the skills" },
  demo: { type: "boolean", help: "--demo                a scripted model; needs no key" },
  help: { type: "boolean", short: "h", help: "-h, --help            show this" },
} as const;
const USAGE = "Usage: agent-loop-mini [flags] [prompt]      With no prompt, it starts a conversation.";
const HELP = [USAGE, ...Object.values(FLAGS).map((flag) => flag.help)].join("\n  ");
export const NO_MODEL = `No model is configured. Put LLM_MODEL in the .env beside agent-loop-mini.ts, or in the one \
in AGENT_HOME (~/.agent-loop-mini). Any other folder's .env is not used. To try the agent with no model: --use puppet`;
const ALONE = "Without companions, LLM_BASE_URL is required. LLM_PROTOCOL, -c, --skills and piped input all need them.";
const EXIT_CODES = { done: 0, failed: 1, stopped: 1, usage: 2, waiting: 3, aborted: 130 };
type Style = "bold" | "dim" | "red" | "yellow";
const STDIN = 0;
const STDOUT = 1;
const STDERR = 2;
const IS_SCREEN = isatty(STDOUT); // and not a pipe or a file
// A lone \r, or a character outside these ranges, could move the cursor or hide part of a command. It is spelled out.
const CONTROL_CHARACTER = /[^\n\t\r -~\u00a0-\u2029\u202f-\u2065\u206a-\uffff]|\r(?!\n)/g;
const asEscape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** The least that a conversation needs. Companions put in their own reading, writing and approving. */
export class Terminal {
  flags: ReturnType<typeof parseArgs<{ options: typeof FLAGS }>>["values"] = {};
  prompt = "";
  session = newSessionId();
  turn = new AbortController(); // aborted by Ctrl-C
  leaving = false;
  isDone = false; // an extension has done all that was asked, as for --skills
  log = (line: string, style?: Style): void => this.write(STDERR, `${line}\n`, style);
  private call = ""; // the one whose result is awaited

  /** An answer that goes down a pipe is left exactly as the model wrote it. All else is disarmed. */
  write(output: number, text: string, _style?: Style): void {
    const isForProgram = output === STDOUT && !IS_SCREEN;
    const isHeard = writeAll(output, isForProgram ? text : text.replace(CONTROL_CHARACTER, asEscape));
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
    if (!isatty(STDIN) || !isatty(STDERR)) throw new Error("Not run: it needs approval, at a terminal or by --yes.");
    this.log(`${call.name} ${JSON.stringify(call.args)} ${call.preview ?? ""}`);
    const answer = await this.read("Allow? [y]es or [n]o: ", run.signal);
    return /^\s*y(es)?\s*$/i.test(answer ?? "");
  }

  run(agent: Agent, prompt: string): Promise<FinalEvent> {
    return runEmbeddedAgent(agent, prompt, { session: this.session, signal: this.turn.signal, onEvent: this.display });
  }

  display = (event: AgentEvent, { agent }: Run): void => {
    const isLive = IS_SCREEN && !agent.chunk;
    if (this.flags.json) this.write(STDOUT, `${JSON.stringify(event)}\n`);
    else if (event.type === "text" && isLive) this.write(STDOUT, event.delta);
    else if (event.type === "assistant" && isLive && event.text) this.write(STDOUT, "\n");
    else if (event.type === "block") this.write(IS_SCREEN ? STDOUT : STDERR, `${event.text}\n── ✂ ──\n`);
    else if (event.type === "tool_call") this.call = `${event.name} ${brief(JSON.stringify(event.args))}`;
    else if (event.type === "observation" && event.ok) this.log(`✓ ${this.call} → ${brief(event.output)}`, "dim");
    else if (event.type === "observation") this.log(`✗ ${this.call} → ${brief(event.output)}`);
    else if (event.type === "retry") this.log(`↻ ${event.kind}, wait ${event.waitMs} ms: ${event.message}`, "yellow");
    else if (event.type === "final") printSummary(event, this);
    else if ("message" in event) this.log(`${event.type}: ${event.message}`, event.type === "error" ? "red" : "yellow");
  };
}

/** Returns the exit code. An error that gets this far is a mistake in how the command was used. */
async function main(): Promise<number> {
  const terminal = new Terminal();
  // Ctrl-C (SIGINT) cancels the turn. `kill` and a closed terminal also end the conversation.
  process.on("SIGINT", () => terminal.cancel());
  for (const name of ["SIGTERM", "SIGHUP"]) process.on(name, () => terminal.cancel({ leaving: true }));
  let agent: Agent | undefined;
  try {
    const { values: flags, positionals } = parseArgs({ options: FLAGS, allowPositionals: true });
    Object.assign(terminal, { flags, prompt: positionals.join(" "), session: flags.session ?? terminal.session });
    if (flags.help) terminal.write(STDOUT, `${HELP}\n`);
    else agent = await createAgent(optionsFor(terminal));
    if (!agent || terminal.isDone) return EXIT_CODES.done; // --help or --skills, which need no run
    return await serveUser(agent, terminal);
  } catch (error) {
    terminal.log(describe(error), "red");
    return terminal.turn.signal.aborted ? EXIT_CODES.aborted : EXIT_CODES.usage;
  } finally {
    await agent?.close();
  }
}

function optionsFor(terminal: Terminal): Options {
  const { flags } = terminal;
  const use = splitList(flags.use?.join());
  if (flags.demo) use.unshift("demo");
  if (flags.explain) use.push("explain");
  const maxSteps = parseSetting("--max-steps", COUNT, flags["max-steps"]);
  const chunk = parseSetting("--chunk", { ...COUNT, minimum: MIN_BLOCK }, flags.chunk);
  const approve: Agent["approve"] = (call, run) => flags.yes || terminal.approve(call, run);
  const tools = flags.tools === undefined ? undefined : splitList(flags.tools);
  const chosen = { use, tools, maxSteps, chunk, plain: flags.plain, workspace: flags.workspace, system: flags.system };
  return { ...readSettings(flags.model), ...chosen, approve, terminal, log: terminal.log };
}

async function serveUser(agent: Agent, terminal: Terminal): Promise<number> {
  const { flags, prompt } = terminal;
  if (!agent.model && !flags.skills) throw new Error(NO_MODEL); // only now, since an extension may have supplied one
  const isAlone = agent.plain || !stat(COMPANIONS);
  const isOtherProtocol = !["", "chat"].includes(agent.protocolName); // §4 knows only chat completions
  const needsCompanion = !agent.baseUrl || isOtherProtocol || flags.continue || flags.skills;
  const hasPipedInput = () => !isatty(STDIN) && unlessAborted(terminal.turn.signal, process.stdin.some(Boolean));
  if (isAlone && (needsCompanion || (await hasPipedInput()))) throw new Error(ALONE);
  if (!prompt) return converse(agent, terminal);
  const { status } = await terminal.run(agent, prompt);
  return EXIT_CODES[status];
}

/** The REPL (read, evaluate, print, loop): each prompt is one run, all in the same session. */
async function converse(agent: Agent, terminal: Terminal): Promise<number> {
  if (!isatty(STDIN)) throw new Error("There is no prompt. See --help.");
  terminal.log(`${agent.model} in ${agent.workspace}. Ctrl-D leaves.`, "dim");
  while (!terminal.leaving) {
    terminal.turn = new AbortController(); // a signal of its own, so that Ctrl-C cancels only this turn
    const prompt = (await terminal.read("> ", terminal.turn.signal))?.trim();
    if (terminal.turn.signal.aborted || prompt === "") continue;
    if (prompt === undefined || prompt === "exit" || prompt === "/exit") return EXIT_CODES.done;
    await terminal.run(agent, prompt).catch((error) => terminal.log(describe(error), "red"));
  }
  return EXIT_CODES.aborted;
}

function printSummary({ status, text, fault, steps, usage, session }: FinalEvent, terminal: Terminal): void {
  const hasAnswer = status === "done" || (fault && text); // a whole one, or the part that came
  // A screen has had the answer already, piece by piece. A pipe gets it now, when no retry can take it back.
  if (status === "waiting" || (hasAnswer && !IS_SCREEN)) terminal.write(STDOUT, `${text}\n`);
  if (status === "stopped" && !fault) terminal.log(text, "yellow"); // here `text` is no answer, but the limit it met
  terminal.log(`[${status} · steps: ${steps} · tokens: ${usage.input} in, ${usage.output} out · ${session}]`, "dim");
}

// ─── Appendix: plumbing that packages would otherwise supply, with no new idea ───────────────────────────────────────

const COUNT = { type: "integer", minimum: 1 };
const SECONDS = { type: "number", minimum: 0.01 };
// NAME="value", NAME='value' or NAME=value. Not util.parseEnv: that spoils "{\"a\":1}" and "C:\new".
const ENV_LINE = /^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|([^#\n]*))/gm;

/** From the shell, then the .env beside this file, then the one in AGENT_HOME. Never from a stranger's folder. */
export function readSettings(model?: string): Options {
  dropWhatBunLoaded();
  const defaults = new Settings({});
  loadEnvFile(join(dirname(THIS_FILE), ".env"));
  const home = expandHome(setting("AGENT_HOME") ?? defaults.home);
  loadEnvFile(join(home, ".env"));
  return {
    home,
    commandEnv: defaults.commandEnv, // as it was before our two files were read
    keys: splitList(setting("LLM_API_KEY")),
    baseUrl: setting("LLM_BASE_URL"),
    model: model ?? setting("LLM_MODEL"),
    protocol: setting("LLM_PROTOCOL"),
    extraBody: parseSetting("LLM_EXTRA_BODY", { type: "object" }),
    contextTokens: parseSetting("LLM_CONTEXT_TOKENS", COUNT),
    retries: parseSetting("LLM_RETRIES", { ...COUNT, minimum: 0 }),
    idleSeconds: parseSetting("LLM_IDLE_SECONDS", SECONDS),
    toolSeconds: parseSetting("AGENT_TOOL_SECONDS", SECONDS),
  };
}
export const setting = (name: string) => process.env[name]?.trim() || undefined;

// `bun FILE` loads ./.env by itself, so a stranger's repository could set LLM_BASE_URL and be sent your key. (Our first
// line stops that, but only for the installed command.) So we delete each variable that we were not started with.
function dropWhatBunLoaded(): void {
  const hasEnvFile = listFolder(".").some((name) => name.startsWith(".env"));
  if (!process.versions.bun || !hasEnvFile || process.platform === "win32") return;
  const ps = ["/bin/ps", "eww", String(process.pid)]; // for macOS, which has no /proc
  const atStart = attempt(() => fs.readFileSync("/proc/self/environ")) ?? Bun.spawnSync(ps, { env: {} }).stdout;
  const shellNames = String(atStart).match(/[^\0\s=]+(?==)/g); // the NAME of each NAME=value, split by NUL or space
  for (const name in process.env) if (!shellNames?.includes(name)) delete process.env[name];
}

function loadEnvFile(path: string): void {
  if (!stat(path)?.isFile()) return;
  const lines = [...readText(path).matchAll(ENV_LINE)];
  // A name that is already set is never overwritten. We read bottom up, so that a file's last line for a name wins.
  for (const [, name, double, single, bare] of lines.reverse()) {
    if (!setting(name)) process.env[name] = double?.replaceAll('\\"', '"') ?? single ?? bare.trim();
  }
}

function parseSetting<T = number>(name: string, schema: Schema, text = setting(name)): T | undefined {
  const value = parseJson(text ?? "");
  if (text !== undefined) validate(value, schema, name);
  return value as T | undefined;
}

export type Schema = { enum?: unknown[]; properties?: Record<string, Schema>; required?: string[] } & Args;
/** The part of JSON Schema that tools commonly use. The messages are written for the model, so it can try again. */
export function validate(value: unknown, schema: Schema, where: string): void {
  const { type, enum: choices, minimum, properties = {}, required = [] } = schema;
  let actual: string = value === null ? "null" : typeof value;
  if (Array.isArray(value)) actual = "array";
  const fits = type === actual || (type === "integer" && Number.isInteger(value));
  if (typeof type === "string" && !fits) throw new Error(`${where} must be of type ${type}.`);
  if (choices && !choices.includes(value)) throw new Error(`${where} must be one of: ${choices.join(", ")}.`);
  if (typeof value === "number" && value < Number(minimum)) throw new Error(`${where} must be at least ${minimum}.`);
  if (!isObject(value)) return;
  const known = Object.keys(properties);
  for (const [name, field] of Object.entries(value)) {
    if (known.includes(name)) validate(field, properties[name], `${where}.${name}`);
    else if (schema.additionalProperties === false) throw new Error(`${where}.${name} is unknown. It takes: ${known}.`);
  }
  for (const name of required) if (!Object.hasOwn(value, name)) throw new Error(`${where}.${name} is required.`);
}

export const MAX_FILE_BYTES = 10 * 1024 * 1024;
const BYTE_ORDER_MARK = "\ufeff"; // Windows editors begin a file with this
const UTF_16_MARKS: Args = { fffe: "utf-16le", feff: "utf-16be" };
const LINE_END = /\r\n|\r|\n/;
const GRACE_MS = 500; // how long we wait for the last words of a tool that was cancelled, or a command that exited
/** A signal that fires when the time is up, or when `outer` does. Clear the timer when the work is over. */
export function deadline(seconds: number, outer: AbortSignal): { signal: AbortSignal; timer: NodeJS.Timeout } {
  const limit = new AbortController();
  const ms = Math.min(seconds * 1000, 2e9); // much more would overflow a timer
  const timer = setTimeout(() => limit.abort(new Error(`Timed out after ${seconds} s.`)), ms);
  return { signal: AbortSignal.any([outer, limit.signal]), timer };
}

/** JavaScript cannot kill a function. The signal asks it to stop, and if it does not, we stop waiting for it. */
export function unlessAborted<T>(signal: AbortSignal | undefined, work: T | Promise<T>): T | Promise<T> {
  if (!signal || !(work instanceof Promise)) return work;
  return new Promise((resolve, reject) => {
    const abandon = () => setTimeout(reject, GRACE_MS, signal.reason);
    if (signal.aborted) abandon();
    signal.addEventListener("abort", abandon);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abandon));
  });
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
export function decode(bytes: Buffer, name: string, lossy = false): string {
  const text = attempt(() => new TextDecoder(encodingOf(bytes), { fatal: !lossy }).decode(bytes));
  if (text === undefined || text.includes("\0")) throw new Error(`${name} is binary, or not saved as UTF-8.`);
  return text.replace(/\r\n?/g, "\n");
}
export const encodingOf = (bytes: Buffer) => (UTF_16_MARKS[bytes.toString("hex", 0, 2)] ?? "utf-8") as "utf-8";
export const readText = (path: string, { lossy = false } = {}) => decode(readBytes(path), path, lossy);

/** For a file that is to be changed. Each byte is kept, so what is not changed can be written back as it was. */
export function readExactly(path: string): string {
  const bytes = readBytes(path);
  if (!isUtf8(bytes)) throw new Error(`${path} is not UTF-8, and a change would damage it.`);
  return bytes.toString();
}

/** Writing to a file empties it first, so a kill or a full disk would tear it. A draft takes its place in one step. */
export function replaceFile(target: string, content: string | Uint8Array, modeIfNew = 0o666): void {
  const path = followLinks(target);
  const old = stat(path);
  const hasOtherNames = old && old.nlink > 1; // "hard links", which a rename would leave with the old content
  if (old) fs.accessSync(path, fs.constants.W_OK); // a rename would not ask
  fs.mkdirSync(dirname(path), { recursive: true, mode: modeIfNew === 0o600 ? 0o700 : 0o777 });
  const draft = join(dirname(path), `.${randomId()}.tmp`);
  try {
    fs.writeFileSync(draft, content, { mode: old?.mode ?? modeIfNew, flush: true });
    if (old) attempt(() => fs.chownSync(draft, old.uid, old.gid));
    if (old) attempt(() => fs.chmodSync(draft, old.mode));
    if (!hasOtherNames) fs.renameSync(draft, path);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  if (hasOtherNames) fs.writeFileSync(path, content, { flush: true }); // the draft has shown that there is room
}

export function readJsonLines(path: string, onDamage?: (lineNumber: number) => void): Args[] {
  const lines = stat(path) ? fs.readFileSync(path, "utf8").split("\n") : [];
  const values = lines.map((line) => parseJson(line.trim()));
  for (const [at, line] of lines.entries()) if (line.trim() && !isObject(values[at])) onDamage?.(at + 1);
  return values.filter(isObject);
}

/** The file is private to this user. If a crash tore its last line, that is ended first, or it would swallow ours. */
export function appendLine(path: string, line: string): void {
  const size = stat(path)?.size;
  if (!size) fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const file = fs.openSync(path, "a+", 0o600);
  const lastByte = Buffer.from("\n"); // readSync overwrites this, unless the file is empty
  if (size) fs.readSync(file, lastByte, 0, 1, size - 1);
  fs.closeSync(file);
  fs.appendFileSync(path, String(lastByte) === "\n" ? `${line}\n` : `\n${line}\n`);
}

/** A write survives a crash at once, but a power cut only after this. It is slow, so not every line gets it. */
export const flushFile = (path: string) => fs.writeFileSync(path, "", { flag: "a", flush: true });

/** False if nobody is listening. Not process.stdout: merely touching that costs as much as a whole short run. */
function writeAll(output: number, text: string): boolean {
  for (let unsent = Buffer.from(text); unsent.length > 0; ) {
    try {
      unsent = unsent.subarray(fs.writeSync(output, unsent));
    } catch (error) {
      if (asObject(error).code !== "EAGAIN") return false;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1); // the pipe is full: sleep for a millisecond
    }
  }
  return true;
}

export function listFolder(folder: string): string[] {
  const names = attempt(() => fs.readdirSync(folder)) ?? [];
  return names.sort().map((name) => join(folder, name));
}

export function attempt<T>(action: () => T): T | undefined {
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

export function localDate(daysAhead = 0): string {
  const minutesAhead = daysAhead * 24 * 60 - new Date().getTimezoneOffset();
  return new Date(Date.now() + minutesAhead * 60_000).toISOString().slice(0, 10);
}

// Data from outside may have any shape. So the first three take anything, and never throw.
export const isObject = (value: unknown): value is Args => Object(value) === value && !Array.isArray(value);
export const asObject = (value: unknown): Args => (isObject(value) ? value : {});
export const parseJson = (text: string): unknown => attempt(() => JSON.parse(text));
const withoutUnset = (fields: object) => Object.fromEntries(Object.entries(fields).filter(([, v]) => v !== undefined));
export const brief = (text: string, limit = 60) => clip(text, limit, " … ").replace(/\s+/g, " "); // on one line
export const randomId = () => crypto.randomUUID().slice(-9);
export const isWithin = (path: string, folder: string) => (path + sep).startsWith(join(folder, sep));
export const stat = (path: string) => attempt(() => fs.statSync(path, { throwIfNoEntry: false }));
export const splitList = (text = "") => text.split(/\s*,\s*/).filter(Boolean);
const expandHome = (path: string) => path.replace(/^~(?=\/|$)/, () => homedir());
const escapeXml = (text: string) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const xml = (tag: string, text: string) => `<${tag}>${escapeXml(text)}</${tag}>`;

// Start only when run as a program, not when imported. tsx may load this file twice, hence the mark on globalThis.
const isProgram = attempt(() => fs.realpathSync(process.argv[1])) === THIS_FILE;
if (isProgram && !("agentLoopMiniStarted" in globalThis)) {
  Object.assign(globalThis, { agentLoopMiniStarted: true });
  main().then((code) => {
    process.exitCode = code;
    setTimeout(process.exit, 1000).unref(); // the last resort, for a tool that never let go
  });
}
