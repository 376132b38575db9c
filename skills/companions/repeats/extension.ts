// A stuck model makes the same calls and gets the same results until --max-steps stops it, and each step is paid for.
// This stops it at the third. A model that waits for a build repeats itself too, but its calls take time and succeed.

import type { Agent, Run } from "../../../agent-loop-mini.ts";

const MAX_REPEATS = 3;
const POLLING_MS = 1000;

/** `step` and `lastStep` are calls and results, as one text to compare. `began` is when the latest call did. */
type Watch = { step: string; lastStep: string; repeats: number; began: number; isPolling: boolean };

export default function (agent: Agent): void {
  const watches = new WeakMap<Run, Watch>();
  agent.hooks.push({
    beforeRun(run) {
      watches.set(run, { step: "", lastStep: "", repeats: 0, began: 0, isPolling: false });
    },
    onEvent(event, run) {
      const watch = watches.get(run);
      if (!watch) return;
      if (event.type === "tool_call") watch.step += JSON.stringify([event.name, event.args]);
      // This comes after any approval, so the user's time does not count.
      if (event.type === "detail" && event.label === "checked call") watch.began = event.time;
      if (event.type !== "observation") return;
      watch.step += event.output;
      if (event.ok && event.time - watch.began >= POLLING_MS) watch.isPolling = true;
    },
    afterStep(run) {
      const watch = watches.get(run);
      if (!watch) return;
      const repeats = watch.step === watch.lastStep && !watch.isPolling ? watch.repeats + 1 : 1;
      watches.set(run, { step: "", lastStep: watch.step, repeats, began: 0, isPolling: false });
      if (repeats < MAX_REPEATS) return;
      // The same calls have had the same results, again and again. Another step would only be the same.
      run.emit({ type: "detail", label: "repeated step", data: { repeats } });
      return `Stopped: ${repeats} steps in a row repeated calls and results.`;
    },
  });
}
