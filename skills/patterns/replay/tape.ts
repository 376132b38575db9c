// A tape is JSONL: a header, then one line for each request and its reply.
//
//   {"version":1,"protocol":"chat","model":"…","baseUrl":"…","keys":1,"contextTokens":8192,"prompt":"…"}
//   {"request":{"messages":[…],…},"status":200,"headers":{},"encoding":"utf8","body":"data: {…"}

import { homedir } from "node:os";
import { type Agent, type Args, BUNDLED_SKILLS, readBytes, validate } from "../../../agent-loop-mini.ts";

export const VERSION = 1;
/** The status of a request to which no reply came at all. */
export const NO_REPLY = 0;
const MAX_TAPE_BYTES = 256 * 1024 * 1024;
const SYSTEM_AND_DATE = /OS: \w+\. Date: [\d-]+/;
const HEADER_FIELDS = ["version", "model", "baseUrl", "keys", "prompt"];
const EXCHANGE_FIELDS = ["request", "status", "body"];

export type Header = {
  version: number;
  protocol?: string; // a tape that names none is of chat
  mayChange?: boolean; // the agent was free to move on from that protocol
  model: string;
  baseUrl: string;
  keys: number; // how many there were
  contextTokens?: number;
  prompt: string;
};
export type Exchange = {
  request: Args;
  status: number;
  headers: Record<string, string>;
  encoding: "utf8" | "base64";
  body: string;
};

/** A request without keys, and without what differs from one machine or day to the next. */
export function portable(agent: Agent, body: unknown): Args {
  const places = [
    { path: BUNDLED_SKILLS, placeholder: "{skills}" },
    { path: agent.workspace, placeholder: "{workspace}" },
    { path: homedir(), placeholder: "~" },
  ];
  places.sort((a, b) => b.path.length - a.path.length); // one may lie inside another
  let text = agent.secrets.mask(String(body));
  for (const { path, placeholder } of places) {
    if (path.length > 1) text = text.replaceAll(path, placeholder);
  }
  return JSON.parse(text.replace(SYSTEM_AND_DATE, "OS: {os}. Date: {date}"));
}

export function readTape(path: string): [Header, ...Exchange[]] {
  const lines = readBytes(path, MAX_TAPE_BYTES).toString().trim().split("\n");
  const entries = lines.map((line, at) => {
    try {
      return readLine(line, at === 0 ? HEADER_FIELDS : EXCHANGE_FIELDS);
    } catch (error) {
      throw new Error(`${path}:${at + 1} cannot be played: ${(error as Error).message}`);
    }
  });
  return entries as [Header, ...Exchange[]];
}

function readLine(line: string, required: string[]): unknown {
  const entry = JSON.parse(line);
  if (entry?.version > VERSION) throw new Error("it is from a newer version. Upgrade to play it.");
  validate(entry, { type: "object", required }, "the line");
  return entry;
}
