// What the up arrow brings back. It lasts in AGENT_HOME/history.jsonl, one JSON string a line, with keys masked.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, appendLine, attempt, describe, parseJson, replaceFile } from "../../../agent-loop-mini.ts";

const KEPT_LINES = 500;
const MAX_SAVED_LENGTH = 20_000; // a longer paste is remembered only until we exit

const pathOf = (agent: Agent): string => join(agent.home, "history.jsonl");

/** Oldest first. */
export function loadHistory(agent: Agent): string[] {
  const saved = attempt(() => readFileSync(pathOf(agent), "utf8").split("\n")) ?? [];
  const recent = saved.slice(-KEPT_LINES - 1); // the last is empty
  // Adding is safe with two terminals open, and rewriting is not. So the file is trimmed only now and then.
  if (saved.length > 2 * KEPT_LINES) attempt(() => replaceFile(pathOf(agent), recent.join("\n")));
  return recent.map(parseJson).filter((line) => typeof line === "string");
}

export function addToHistory(typed: string, history: string[], agent: Agent): void {
  const line = agent.secrets.mask(typed);
  if (!line.trim() || line === history.at(-1)) return;
  history.push(line);
  try {
    if (line.length <= MAX_SAVED_LENGTH) appendLine(pathOf(agent), JSON.stringify(line));
  } catch (error) {
    agent.log(`This line is not saved in the history: ${describe(error)}`, "yellow"); // the conversation goes on
  }
}
