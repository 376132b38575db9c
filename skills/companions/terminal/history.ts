// What the up arrow brings back. It lasts in AGENT_HOME/history.jsonl, one JSON string a line, with keys masked.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, appendLine, describe, parseJson } from "../../../agent-loop-mini.ts";
import { writeWhole } from "../guards/safe-writes.ts";

const KEPT_LINES = 500;
const MAX_SAVED_LENGTH = 20_000; // a longer paste is remembered only until we exit

export class History {
  private agent: Agent;
  private loaded?: string[];
  private hasWarned = false;

  constructor(agent: Agent) {
    this.agent = agent;
  }

  /** Oldest first. */
  lines(): string[] {
    if (!this.loaded) this.useFile((path) => this.load(path));
    this.loaded ??= [];
    return this.loaded;
  }

  add(typed: string): void {
    const line = this.agent.secrets.mask(typed);
    if (!line.trim() || line === this.lines().at(-1)) return;
    this.lines().push(line);
    if (line.length <= MAX_SAVED_LENGTH) this.useFile((path) => appendLine(path, JSON.stringify(line)));
  }

  private load(path: string): void {
    if (!existsSync(path)) return;
    const saved = readFileSync(path, "utf8").split("\n");
    const recent = saved.slice(-KEPT_LINES - 1); // the last is empty
    this.loaded = recent.map(parseJson).filter((line) => typeof line === "string");
    // Adding is safe with two terminals open, and rewriting is not. So the file is trimmed only now and then.
    if (saved.length > 2 * KEPT_LINES) writeWhole(path, recent.join("\n"));
  }

  /** The conversation can do without the file. */
  private useFile(action: (path: string) => void): void {
    try {
      action(join(this.agent.home, "history.jsonl"));
    } catch (error) {
      if (!this.hasWarned) this.agent.log(`The history will not last: ${describe(error)}`, "yellow");
      this.hasWarned = true;
    }
  }
}
