// After a cancel, the session would end in a task that looks unfinished, and at the next prompt the model would take
// it up again. It would also have forgotten the half of an answer that the user has read. So both are written down.
//
//   assistant   Option one is the ferry
//   user        [The user cancelled this run. Do not finish it unless asked.]

import type { Agent, Run } from "../../../agent-loop-mini.ts";

const NOTE = "[The user cancelled this run. Do not finish it unless asked.]";

const wasCancelled = (run: Run): boolean => run.signal.aborted && run.ending?.status !== "done";

export default function (agent: Agent): void {
  const unsaved = new WeakMap<Run, string>(); // what has arrived of the reply in progress
  agent.hooks.push({
    beforeRun(run) {
      run.hooks.push({ afterRun: saveNote }); // the last hook, so that the note also covers any steering that is saved
    },
    onEvent(event, run) {
      if (event.type === "text") unsaved.set(run, (unsaved.get(run) ?? "") + event.delta);
      if (event.type === "assistant" || event.type === "retry") unsaved.delete(run); // it is now whole, or worthless
    },
    afterRun(run) {
      const text = unsaved.get(run) ?? "";
      if (wasCancelled(run) && text.trim()) run.save({ role: "assistant", text, calls: [] });
    },
  });
}

function saveNote(run: Run): void {
  if (!wasCancelled(run)) return;
  run.save({ role: "user", text: NOTE, source: "agent" });
  // The next run will read that this one was cancelled, and what the model had said by then.
  run.emit({ type: "detail", label: "The cancel is noted", data: NOTE });
}
