// The "trace" is the log that you read afterwards: every event of a session, but for the many small ones.
//
//   AGENT_HOME/traces/SESSION.jsonl

import { appendFileSync, closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { type Agent, type AgentEvent, appendLine } from "../../../agent-loop-mini.ts";

const LEFT_OUT = ["text", "reasoning", "detail"];

export default function (agent: Agent): void {
  agent.hooks.push({
    beforeRun(run) {
      const path = join(agent.home, "traces", `${run.session}.jsonl`);
      let file: number | undefined; // kept open for the run, since opening it is most of the cost
      function onEvent(event: AgentEvent): void {
        if (LEFT_OUT.includes(event.type)) return;
        if (file && event.type === "final") {
          closeSync(file);
          file = undefined;
        }
        if (file) appendFileSync(file, `${JSON.stringify(event)}\n`);
        else appendLine(path, JSON.stringify(event)); // which also makes the file, or ends a line that was torn
        if (event.type === "user") file = openSync(path, "a");
      }
      run.hooks.push({ onEvent }); // after the other hooks, since one of them may add to an event
    },
  });
}
