// The stdio transport: the server is a child process, with one message a line on its stdin and stdout.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { attempt, isObject, parseJson } from "../../../agent-loop-mini.ts";
import { encode, MAX_MESSAGE, type Message, PROGRESS, responseTo, type Sending, type Transport, WAITS } from "./rpc.ts";

const MAX_LAST_WORDS = 1500;
const DRAIN_MS = 50; // how long we read on after a server has exited
// A server is somebody else's program, so it gets only these from our environment, and what its entry names.
const INHERITED = [
  ...["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "TMPDIR"],
  ...["APPDATA", "COMSPEC", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"], // for Windows
];

export type Program = { command: string; args: string[]; env: Record<string, string>; cwd: string };

export class StdioTransport implements Transport {
  readonly kind = "stdio";
  isGone = false;
  private child: ChildProcessWithoutNullStreams;
  private exited: Promise<void>;
  private responses = new EventEmitter().setMaxListeners(0); // each comes as an event, named for its request's id
  private death = new AbortController();
  private unfinishedLine = "";
  private lastWords = ""; // the end of what it wrote to stderr

  constructor({ command, args, env, cwd }: Program, mask: (text: string) => string) {
    const inherited = Object.fromEntries(INHERITED.map((name) => [name, process.env[name]]));
    // In a process group of its own, so that Ctrl-C cancels a call without killing the server.
    const child = spawn(command, args, { cwd, env: { ...inherited, ...env }, detached: true });
    this.child = child;
    child.stdin.on("error", () => {}); // a dead server is reported by its exit
    child.stdout.setEncoding("utf8").on("data", (text) => this.read(text));
    child.stderr.setEncoding("utf8").on("data", (text) => {
      this.lastWords = mask(this.lastWords + text).slice(-MAX_LAST_WORDS);
    });
    const ending = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(`could not be run: ${error.message}`));
      child.on("exit", (code, signal) => {
        this.isGone = true;
        setTimeout(resolve, DRAIN_MS, `exited (${code ?? signal})`);
      });
    });
    this.exited = ending.then((why) => this.giveUp(why));
  }

  async request(message: Message, sending: Sending): Promise<Message> {
    const signal = AbortSignal.any([sending.signal, this.death.signal]);
    const progress = `progress ${message.id}`;
    if (sending.onProgress) this.responses.on(progress, sending.onProgress);
    this.notify(message);
    try {
      const [response] = await once(this.responses, `id ${message.id}`, { signal });
      return response;
    } catch {
      throw signal.reason;
    } finally {
      this.responses.removeAllListeners(progress);
    }
  }

  async notify(message: Message): Promise<void> {
    this.child.stdin.write(`${encode(message)}\n`);
  }

  /** The specification's order: close its input, then SIGTERM, then SIGKILL. */
  async close(): Promise<void> {
    this.child.stdin.end();
    const ask = setTimeout(() => this.signalGroup("SIGTERM"), WAITS.exitMs);
    const insist = setTimeout(() => this.signalGroup("SIGKILL"), 2 * WAITS.exitMs);
    await this.exited;
    clearTimeout(ask);
    clearTimeout(insist);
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

  private receive(message: Message): void {
    if (!message.method) this.responses.emit(`id ${message.id}`, message);
    else if (message.method === PROGRESS) this.responses.emit(`progress ${message.params?.progressToken}`);
    else if (message.id !== undefined) this.notify(responseTo(message));
  }

  /** Fails the open requests and all later ones, and ends anything that the server started and left behind. */
  private giveUp(why: string): void {
    this.isGone = true;
    this.death.abort(new Error(`The server ${why}. ${this.lastWords}`.trim()));
    this.signalGroup("SIGKILL");
  }

  private signalGroup(signal: string): void {
    attempt(() => process.kill(-Number(this.child.pid), signal)); // a negative id means the whole process group
  }
}
