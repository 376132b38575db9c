// A prompt that the model can never take would make every later request too long. And a summary that was made to find
// room for it would have cost the earlier history its detail, for nothing. So the history goes back to how it was.

import type { Hooks, Message } from "../../../agent-loop-mini.ts";

/** For one run. */
export function leaveOutIfRefused(): Hooks {
  let earlier: Message[] = [];
  let isRefused = false;
  return {
    systemPrompt(run): undefined {
      earlier = run.messages.slice(0, -1); // the prompt has just been saved, and no hook has reshaped anything yet
    },
    onEvent(event, run) {
      if (event.type === "retry") isRefused = event.kind === "overflow" && run.steps === 1;
      if (event.type === "assistant") isRefused = false;
    },
    afterRun(run) {
      if (!isRefused || run.signal.aborted) return;
      const promptAt = run.messages.findLastIndex((message) => message.role === "user" && !message.source);
      const saidSince = run.messages.slice(promptAt + 1);
      run.save({ role: "checkpoint", messages: [...earlier, ...saidSince] });
      // The prompt stays in the session's file, but the next one goes on from the messages before it.
      run.emit({
        type: "notice",
        message: "This prompt was refused as too long, and is left out of the conversation.",
      });
    },
  };
}
