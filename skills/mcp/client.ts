// A connection to one MCP server: a child process that speaks JSON-RPC, one message a line, on stdin and stdout.
//
//   → {"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"add","arguments":{"a":1,"b":2}}}
//   ← {"jsonrpc":"2.0","id":2,"result":{"content":[{"type":"text","text":"3"}]}}

import { spawn } from "node:child_process";
import { type Args, describe } from "../../agent-loop-mini.ts";

const MAX_MESSAGE = 32 * 1024 * 1024;
const EXIT_MS = 1000;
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
  const pending = new Map<unknown, (reply: Incoming) => void>();
  let [nextId, unfinished, lastWords, death] = [1, "", "", ""];

  const send = (message: Args): void => void child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const notify = (method: string, params?: Args): void => send({ method, params });
  const die = (why: string): void => {
    death ||= `The server ${why}. ${lastWords}`.trim();
    for (const settle of pending.values()) settle({ error: { message: death } });
  };
  const receive = ({ id, method, ...reply }: Incoming): void => {
    if (!method) pending.get(id)?.(reply);
    // The server may ask us things too. We offered no features, so only a ping gets a yes.
    else if (id !== undefined) send({ id, ...(method === "ping" ? { result: {} } : { error: UNKNOWN_METHOD }) });
  };

  child.stdin.on("error", () => {}); // a dead server is reported by its exit
  child.stderr.setEncoding("utf8").on("data", (text) => (lastWords = (lastWords + text).slice(-500)));
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    if (unfinished.length > MAX_MESSAGE) {
      die("sent a message of over 32 MB");
      child.stdout.destroy();
    }
    for (const line of lines) {
      try {
        receive(JSON.parse(line));
      } catch {} // some servers print a banner, although the specification forbids it
    }
  });
  const exited = new Promise<void>((resolve) => {
    child.on("error", (error) => resolve(die(`could not be run: ${error.message}`)));
    // The pause lets its last output arrive.
    child.on("exit", (code, signal) => setTimeout(() => resolve(die(`exited (${code ?? signal})`)), 50));
  });

  function request<Result>(method: string, params: Args, signal: AbortSignal): Promise<Result> {
    if (death) return Promise.reject(new Error(death));
    const id = nextId++;
    return new Promise((resolve, reject) => {
      const cancel = (): void => {
        if (method !== "initialize") notify("notifications/cancelled", { requestId: id }); // that one may not be
        pending.get(id)?.({ error: { message: describe(signal.reason) } });
      };
      pending.set(id, ({ result, error }) => {
        pending.delete(id);
        signal.removeEventListener("abort", cancel);
        if (error) reject(new Error(error.message));
        else resolve(result as Result);
      });
      signal.addEventListener("abort", cancel);
      send({ id, method, params });
    });
  }

  /** The specification's order: close its input, then SIGTERM, then SIGKILL. */
  async function close(): Promise<void> {
    const kill = (signal: string): void => {
      try {
        process.kill(-Number(child.pid), signal);
      } catch {} // gone already
    };
    child.stdin.end();
    const timers = [setTimeout(kill, EXIT_MS, "SIGTERM"), setTimeout(kill, 2 * EXIT_MS, "SIGKILL")];
    const wasAlive = !death;
    await exited;
    for (const timer of timers) clearTimeout(timer);
    if (wasAlive) kill("SIGKILL"); // anything that it started and left behind
  }

  return { request, notify, close };
}

const UNKNOWN_METHOD = { code: -32601, message: "Method not found" };
