// A tape is JSONL: a header, then one line for each request and its reply.
//
//   {"version":1,"model":"…","baseUrl":"…","keys":1,"contextTokens":8192,"prompt":"…"}
//   {"request":{"messages":[…],…},"status":200,"headers":{},"encoding":"utf8","body":"data: {…"}

import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { type Agent, type Args, readBytes, validate } from "../../agent-loop-mini.ts";

export const VERSION = 1;
const MAX_TAPE_BYTES = 256 * 1024 * 1024;
const PROJECT = resolve(fileURLToPath(import.meta.url), "../../..");

type Header = { version: number; model: string; baseUrl: string; keys: number; contextTokens?: number; prompt: string };
type Reply = { status: number; headers: Record<string, string>; encoding: "utf8" | "base64"; body: string };
/** A status of 0 means that no reply came at all. */
export type Exchange = Reply & { request: Args };

/** A request without keys, and without what differs from one machine or day to the next. */
export function portable(agent: Agent, body: unknown): Args {
  const places = Object.entries({ "{skills}": `${PROJECT}/skills`, "{workspace}": agent.workspace, "~": homedir() });
  const longestFirst = places.filter(([, path]) => path.length > 1).sort((a, b) => b[1].length - a[1].length);
  const text = longestFirst.reduce((text, [name, path]) => text.replaceAll(path, name), agent.auth.mask(String(body)));
  return JSON.parse(text.replace(/OS: \w+\. Date: [\d-]+/, "OS: {os}. Date: {date}"));
}

export function readTape(path: string): [Header, ...Exchange[]] {
  const lines = readBytes(path, MAX_TAPE_BYTES).toString().trim().split("\n");
  return lines.map((line, at) => {
    try {
      const entry = JSON.parse(line);
      if (entry?.version > VERSION) throw new Error("it is from a newer version. Upgrade to play it.");
      const required = at === 0 ? ["version", "model", "baseUrl", "keys", "prompt"] : ["request", "status", "body"];
      validate(entry, { type: "object", required }, "the line");
      return entry;
    } catch (error) {
      throw new Error(`${path}:${at + 1} cannot be played: ${(error as Error).message}`);
    }
  }) as [Header, ...Exchange[]];
}
