// A connection to one MCP server: a child process that speaks JSON-RPC, one message a line, on stdin and stdout.
//
//   → {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2}}}
//   ← {"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"3"}]}}

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { type Args, describe, isObject, parseJson } from "../../../agent-loop-mini.ts";

const MAX_MESSAGE = 32 * 1024 * 1024;
const MAX_LAST_WORDS = 500;
const EXIT_MS = 1000;
const DRAIN_MS = 50; // how long we read on after a server has exited
const UNKNOWN_METHOD = { code: -32601, message: "Method not found" };
// A server is somebody else's program, so it gets only these from our environment, and what its entry names.
const INHERITED = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR"];

export type ServerEntry = { command: string; args?: string[]; env?: Record<string, string>; cwd?: string };
export type Connection = {
  request<Result>(method: string, params: Args, signal: AbortSignal): Promise<Result>;
  notify(method: string, params?: Args): void;
  close(): Promise<void>;
};
type Incoming = { id?: number | string; method?: string; result?: unknown; error?: { message?: string } };

export function connect({ command, args = [], env, cwd }: ServerEntry): Connection {
  const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
  // In a process group of its own, so that Ctrl-C cancels a call without killing the server.
  const child = spawn(command, args, { cwd, env: { ...inherited, ...env }, detached: true });
  return new StdioConnection(child);
}

class StdioConnection implements Connection {
  private child: ChildProcessWithoutNullStreams;
  private exited: Promise<void>;
  private waiting = new Map<unknown, (reply: Incoming) => void>(); // by the id of the request
  private nextId = 1;
  private unfinishedLine = "";
  private lastWords = ""; // the end of what it wrote to stderr
  private causeOfDeath = "";

  constructor(child: ChildProcessWithoutNullStreams) {
    this.child = child;
    child.stdin.on("error", () => {}); // a dead server is reported by its exit
    child.stdout.setEncoding("utf8").on("data", (text) => this.read(text));
    child.stderr.setEncoding("utf8").on("data", (text) => {
      this.lastWords = (this.lastWords + text).slice(-MAX_LAST_WORDS);
    });
    const ending = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not be run: ${error.message}`));
      child.on("exit", (code, signal) => setTimeout(resolve, DRAIN_MS, `exited (${code ?? signal})`));
    });
    this.exited = ending.then((why) => this.giveUp(why));
  }

  request = <Result>(method: string, params: Args, signal: AbortSignal): Promise<Result> => {
    if (this.causeOfDeath) return Promise.reject(new Error(this.causeOfDeath));
    const id = this.nextId++;
    return new Promise((resolve, reject) => {
      const settle = ({ result, error }: Incoming): void => {
        this.waiting.delete(id);
        signal.removeEventListener("abort", cancel);
        if (error) reject(new Error(error.message));
        else resolve(result as Result);
      };
      const cancel = (): void => {
        // The specification forbids cancelling the handshake.
        if (method !== "initialize") this.notify("notifications/cancelled", { requestId: id });
        settle({ error: { message: describe(signal.reason) } });
      };
      this.waiting.set(id, settle);
      signal.addEventListener("abort", cancel);
      this.send({ id, method, params });
    });
  };

  /** A notification is a message with no id, so it gets no reply. */
  notify = (method: string, params?: Args): void => this.send({ method, params });

  /** The specification's order: close its input, then SIGTERM, then SIGKILL. */
  close = async (): Promise<void> => {
    const wasAlive = !this.causeOfDeath;
    this.child.stdin.end();
    const ask = setTimeout(() => this.signalGroup("SIGTERM"), EXIT_MS);
    const insist = setTimeout(() => this.signalGroup("SIGKILL"), 2 * EXIT_MS);
    await this.exited;
    clearTimeout(ask);
    clearTimeout(insist);
    if (wasAlive) this.signalGroup("SIGKILL"); // anything that it started and left behind
  };

  private send(message: Args): void {
    const line = JSON.stringify({ jsonrpc: "2.0", ...message });
    this.child.stdin.write(`${line}\n`);
  }

  private read(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.unfinishedLine + lines[0];
    this.unfinishedLine = lines.pop() ?? "";
    if (this.unfinishedLine.length > MAX_MESSAGE) {
      this.giveUp("sent a message of over 32 MB");
      this.child.stdout.destroy();
    }
    for (const line of lines) {
      const message = parseJson(line);
      // Some servers also print a banner, although the specification forbids it.
      if (isObject(message)) this.receive(message);
    }
  }

  private receive(message: Incoming): void {
    const { id, method } = message;
    if (!method) {
      const settle = this.waiting.get(id);
      settle?.(message);
    } else if (id !== undefined) {
      // The server may ask us things too. We offered no features, so only a ping gets a yes.
      this.send(method === "ping" ? { id, result: {} } : { id, error: UNKNOWN_METHOD });
    }
  }

  /** Fails the open requests, and all later ones. */
  private giveUp(why: string): void {
    this.causeOfDeath ||= `The server ${why}. ${this.lastWords}`.trim();
    for (const settle of this.waiting.values()) settle({ error: { message: this.causeOfDeath } });
  }

  private signalGroup(signal: string): void {
    try {
      process.kill(-Number(this.child.pid), signal); // a negative id means the whole process group
    } catch {} // gone already
  }
}
