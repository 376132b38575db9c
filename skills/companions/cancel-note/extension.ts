// After a cancel, the session would end in a task that looks unfinished, and at the next prompt the model would take
// it up again. It would also have forgotten the half of an answer that the user has read. So both are written down.
//
//   assistant   Option one is the ferry
//   user        [The user cancelled this run. Do not finish it unless asked.]

import type { Agent, Run } from "../../../agent-loop-mini.ts";

const NOTE = "[The user cancelled this run. Do not finish it unless asked.]";

export default function (agent: Agent): void {
  const unsaved = new WeakMap<Run, string>(); // what has arrived of the reply in progress
  agent.hooks.push({
    onEvent(event, run) {
      if (event.type === "text") unsaved.set(run, (unsaved.get(run) ?? "") + event.delta);
      if (event.type === "assistant" || event.type === "retry") unsaved.delete(run); // it is now whole, or worthless
    },
    afterRun(run) {
      if (!run.signal.aborted || run.ending?.status === "done") return;
      const text = unsaved.get(run) ?? "";
      if (text.trim()) run.save({ role: "assistant", text, calls: [] });
      run.save({ role: "user", text: NOTE, source: "agent" });
      // The next run will read that this one was cancelled, and what the model had said by then.
      run.emit({ type: "detail", label: "cancel note", data: NOTE });
    },
  });
}
