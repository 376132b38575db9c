// A JSON file in AGENT_HOME that any process may change. The tasks are in one, and the gateway keeps two more.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Agent, describe, readText, replaceFile, type Schema } from "../../agent-loop-mini.ts";
import { validateAll } from "./schema.ts";

type Format<Content> = {
  name: string;
  empty: Content; // what a new file holds: the version, and each field that a file must have
  properties: Record<string, Schema>; // a JSON Schema for each field
  check?(content: Content): void; // throws for a fault that a schema cannot describe
};

export class Store<Content extends { version: number }> {
  private agent: Agent;
  private format: Format<Content>;
  private path: string;

  constructor(agent: Agent, format: Format<Content>) {
    this.agent = agent;
    this.format = format;
    this.path = join(agent.home, format.name);
  }

  /** Treating a damaged file as an empty one would overwrite it at the next change, and lose all that it holds. */
  read(): Content {
    const { empty, check } = this.format;
    if (!existsSync(this.path)) return structuredClone(empty);
    try {
      const content = JSON.parse(readText(this.path));
      const properties = { version: { enum: [empty.version] }, ...this.format.properties };
      validateAll(content, { type: "object", properties, required: Object.keys(empty) }, "file");
      check?.(content);
      return content;
    } catch (error) {
      const problem = `${this.path} is damaged or from a newer version, and was left as it is.`;
      throw new Error(`${problem} Mend it, or move it away to start afresh. (${describe(error)})`);
    }
  }

  /** The lock keeps two processes from undoing each other's change, and a crash leaves the old file or the new. */
  async change<Result>(edit: (content: Content) => Result, signal?: AbortSignal): Promise<Result> {
    // This is the sessions' lock (§8), under a name that starts with a dot, as no session's can.
    const unlock = await this.agent.sessions.lock(`.${this.format.name}`, signal);
    try {
      const content = this.read();
      const result = edit(content);
      replaceFile(this.path, `${JSON.stringify(content, null, 2)}\n`, 0o600);
      return result;
    } finally {
      unlock();
    }
  }
}
