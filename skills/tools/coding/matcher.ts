// Matching a model's regular expression without freezing the agent.
//
// Even `function.*Error` takes most of a minute on one line of minified code, and while a match runs nothing else
// does: no Ctrl-C, no time limit. Bun can interrupt it neither in node:vm nor in a worker thread. A process can
// always be killed, so the matching is done in a child process.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";

export const MATCH_SECONDS = 2;
// The child's whole program. The pattern reaches it as data, never as code.
const PROGRAM = `
  process.on("message", ({ source, flags, lines }) => {
    const pattern = new RegExp(source, flags);
    process.send(lines.map((line) => line.search(pattern)));
  });
  process.send("ready");
`;

export class Matcher {
  private pattern: RegExp;
  private signal: AbortSignal;
  private child?: ChildProcess;

  constructor(pattern: RegExp, signal: AbortSignal) {
    this.pattern = pattern;
    this.signal = signal;
  }

  /** Where the pattern first matches in each line, or -1. Undefined if that took too long. */
  async search(lines: string[]): Promise<number[] | undefined> {
    const child = this.child ?? (await this.start());
    const { source, flags } = this.pattern;
    child.send({ source, flags, lines });
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(), MATCH_SECONDS * 1000);
    try {
      const [positions] = await once(child, "message", { signal: AbortSignal.any([this.signal, limit.signal]) });
      return positions;
    } catch (error) {
      this.stop();
      if (!limit.signal.aborted) throw error;
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  stop(): void {
    this.child?.kill("SIGKILL");
    this.child = undefined;
  }

  private async start(): Promise<ChildProcess> {
    // Not in the current folder, where Bun would run what a bunfig.toml names.
    const child = spawn(process.execPath, ["--eval", PROGRAM], {
      cwd: "/",
      env: {},
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    child.on("error", () => {}); // `once` reports those that matter; a message to a child that we killed does not
    this.child = child;
    await once(child, "message", { signal: this.signal });
    return child;
  }
}
