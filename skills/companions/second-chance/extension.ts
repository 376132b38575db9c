// Two slips that a model mends by itself, once it is told. It may reply with nothing, or only think, and the file would
// stop the run. Or the length limit may cut a call, and told only "send it again", it would send the same one.

import { type Agent, type Run, WHOLE_ENDING } from "../../../agent-loop-mini.ts";

const SAY_SOMETHING = "Your reply held no answer and no call. Go on with the task, or give your answer now.";
const SEND_LESS = "The length limit cut this call. Send less at a time: write a long file in several smaller parts.";

export default function (agent: Agent): void {
  const finishReasons = new WeakMap<Run, string | null>(); // of the latest reply
  const askedAt = new WeakMap<Run, number>(); // the step whose reply was last asked for again

  agent.hooks.push({
    onEvent(event, run) {
      if (event.type === "assistant") finishReasons.set(run, event.finish);
    },
    afterTool(call, result, run) {
      if (call.args || finishReasons.get(run) !== "length") return;
      // The reply ended in the middle of this call's arguments. The model is told why, so that it sends less.
      run.warn(`The length limit cut a call of ${call.name}.`);
      return `${result.output}\n${SEND_LESS}`;
    },
    beforeEnd(run) {
      const wasEmpty = run.ending?.fault && !run.ending.text.trim();
      const wasSecondTry = askedAt.get(run) === run.steps - 1;
      const wasWhole = WHOLE_ENDING.test(finishReasons.get(run) ?? ""); // a cut or a filter would only come again
      if (!wasEmpty || !wasWhole || wasSecondTry) return;
      askedAt.set(run, run.steps);
      run.ending = undefined;
      run.save({ role: "user", text: SAY_SOMETHING, source: "agent" });
      // An empty reply is often a one-off, so the run goes on for one more step.
      run.emit({ type: "notice", message: "Asking the model once more." });
    },
  });
}
