// Ends a run before its first request. All else happens as in a trial, so a bad flag or setting shows at no cost.

import type { Agent } from "../../../../agent-loop-mini.ts";

export default function (agent: Agent): void {
  agent.hooks.push({ beforeRun: (run) => run.end("done", "Rehearsed.") });
}
