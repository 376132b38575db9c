// The "trace" is the log that you read afterwards: every event of a session, but for the many small ones.
//
//   AGENT_HOME/traces/SESSION.jsonl

import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, type AgentEvent, appendLine } from "../../../agent-loop-mini.ts";

const LEFT_OUT = ["text", "reasoning", "detail"];

export default function (agent: Agent): void {
  agent.hooks.push({
    beforeRun(run) {
      const path = join(agent.home, "traces", `${run.session}.jsonl`);
      // After the other hooks, since one of them may add to an event.
      run.hooks.push({ onEvent: (event) => LEFT_OUT.includes(event.type) || record(event, path) });
    },
  });
}

/** appendLine ends a line that was torn. That is slow, so only a run's first and last events get it. */
function record(event: AgentEvent, path: string): void {
  if (event.type === "user" || event.type === "final") appendLine(path, JSON.stringify(event));
  else appendFileSync(path, `${JSON.stringify(event)}\n`, { mode: 0o600 });
}
