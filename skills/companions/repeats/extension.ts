// A stuck model makes the same calls and gets the same results until --max-steps stops it, and each step is paid for.
// This stops it at the third. A model that waits for a build repeats itself too, but its calls take time and succeed.

import type { Agent, Args, Hooks } from "../../../agent-loop-mini.ts";

const MAX_REPEATS = 3;
const POLLING_MS = 1000;

/** Ollama hands over the arguments of one and the same call in any order. */
const inOrder = (args: Args | null) => Object.entries(args ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));

export default function (agent: Agent): void {
  agent.hooks.push({ beforeRun: (run) => run.hooks.push(watchOneRun()) });
}

function watchOneRun(): Hooks {
  let step = ""; // its calls and results, as one text to compare
  let lastStep = "";
  let repeats = 0;
  let callBegan = 0;
  return {
    onEvent(event) {
      if (event.type === "tool_call") step += JSON.stringify([event.name, inOrder(event.args)]);
      if (event.type === "observation") step += event.output;
      // This comes after any approval, so the user's time does not count.
      if (event.type === "detail" && event.topic === "call") callBegan = event.time;
      const isPolling = event.type === "observation" && event.ok && event.time - callBegan >= POLLING_MS;
      const isAnswer = event.type === "assistant" && event.calls.length === 0;
      if (isPolling || isAnswer || event.type === "steer") lastStep = ""; // the count starts again
    },
    afterStep(run) {
      repeats = step === lastStep ? repeats + 1 : 1;
      lastStep = step;
      step = "";
      if (repeats < MAX_REPEATS) return;
      // The same calls have had the same results, again and again. Another step would only be the same.
      run.emit({ type: "detail", label: "The step is a repeat", data: { repeats } });
      return `Stopped: ${repeats} steps in a row repeated calls and results.`;
    },
  };
}
