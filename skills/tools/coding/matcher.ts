// Matching a model's pattern without freezing the agent.
//
// Even `function.*Error` takes most of a minute on one line of minified code, and while a match runs nothing else
// does: no Ctrl-C, no time limit. Bun can interrupt it neither in node:vm nor in a worker thread. A process can
// always be killed, so the matching is done in a child process.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { deadline } from "../../../agent-loop-mini.ts";

const MATCH_SECONDS = 2;
export const TIMED_OUT = `the pattern timed out after ${MATCH_SECONDS} s; use a simpler one`;
export const NO_MATCH = -1;
// The child's whole program. The pattern reaches it as data, never as code.
const PROGRAM = `
  process.on("message", ({ source, flags, texts }) => {
    const pattern = new RegExp(source, flags);
    process.send(texts.map((text) => text.search(pattern)));
  });
  process.send("ready");
`;

/** Where the pattern first matches in each text, or NO_MATCH. Undefined if that took too long. */
export type Match = (pattern: RegExp, texts: string[]) => Promise<number[] | undefined>;

/** Gives the work a way to match, and ends the child process when the work is over. */
export async function withMatcher<T>(signal: AbortSignal, work: (match: Match) => Promise<T>): Promise<T> {
  let child: ChildProcess | undefined;
  const match: Match = async ({ source, flags }, texts) => {
    if (!child || child.killed) {
      // Not in the current folder, where Bun would run what a bunfig.toml names.
      child = spawn(process.execPath, ["-e", PROGRAM], {
        cwd: "/",
        env: {},
        stdio: ["ignore", "ignore", "ignore", "ipc"],
      });
      child.on("error", () => {}); // `once` reports those that matter; a message to a child that we killed does not
      await once(child, "message", { signal });
    }
    child.send({ source, flags, texts });
    const limit = deadline(MATCH_SECONDS, signal);
    const [positions] = await once(child, "message", { signal: limit.signal }).catch(() => []);
    clearTimeout(limit.timer);
    signal.throwIfAborted();
    if (!positions) child.kill("SIGKILL");
    return positions;
  };
  try {
    return await work(match);
  } catch (error) {
    throw signal.reason ?? error;
  } finally {
    child?.kill("SIGKILL");
  }
}
