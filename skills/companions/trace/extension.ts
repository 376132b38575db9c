// The "trace" is the log that you read afterwards: every event of a session, but for the many small ones.
//
//   AGENT_HOME/traces/SESSION.jsonl

import { join } from "node:path";
import { type Agent, appendLine } from "../../../agent-loop-mini.ts";

const LEFT_OUT = ["text", "reasoning", "detail"];

export default function (agent: Agent): void {
  agent.hooks.push({
    beforeRun(run) {
      const path = join(agent.home, "traces", `${run.session}.jsonl`);
      // After the other hooks, since one of them may add to an event.
      run.hooks.push({ onEvent: (event) => LEFT_OUT.includes(event.type) || appendLine(path, JSON.stringify(event)) });
    },
  });
}
