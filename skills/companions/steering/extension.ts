// Steering: a user who sees the agent go the wrong way should not have to wait for the end, or cancel. Their message
// goes into the run's inbox. The running tool finishes, calls that have not begun are skipped, and the message goes in
// before the next request.
//
//   assistant   exec {"command":"npm install"}   exec {"command":"npm test"}
//   tool        added 212 packages               Not run: skipped, because the user has sent a new message.
//   user        stop, use yarn

import type { Agent, Run } from "../../../agent-loop-mini.ts";

const SKIPPED = "skipped, because the user has sent a new message.";
const inboxes = new WeakMap<Run, string[]>();

/** The messages that the model has not been sent yet. */
export const unheard = (run: Run): string[] => inboxes.get(run) ?? [];

export default function (agent: Agent): void {
  const running = new Map<string, Run>(); // by session

  agent.steer = (session, text) => {
    const run = running.get(session);
    if (run) inboxes.set(run, [...unheard(run), agent.secrets.mask(text)]);
    return run !== undefined;
  };

  // A message may also come while the user is being asked about a call.
  const { approve } = agent;
  agent.approve = async (call, run) => {
    const isApproved = unheard(run).length === 0 && (await approve(call, run));
    if (isApproved && unheard(run).length > 0) throw new Error(`Not run: ${SKIPPED}`);
    return isApproved;
  };

  agent.hooks.push({
    beforeRequest(run, overflowed) {
      running.set(run.session, run);
      if (!overflowed) deliver(run); // after an overflow, the history must only shrink
    },
    beforeTool: (_call, run) => (unheard(run).length > 0 ? SKIPPED : undefined),
    // A run that was about to finish, or to ask a question, goes on. One that has met a limit does not.
    beforeEnd(run) {
      const hasMetLimit = run.ending?.status === "stopped" && !run.ending.fault;
      if (unheard(run).length > 0 && !hasMetLimit) run.ending = undefined;
      if (run.ending) running.delete(run.session);
    },
    afterRun(run) {
      running.delete(run.session);
      deliver(run); // for the next run to read
    },
  });
}

function deliver(run: Run): void {
  for (const text of unheard(run).splice(0)) {
    // The user spoke during the run. That goes in between steps, so that no call is parted from its result.
    run.save({ role: "user", text, source: "steer" });
    run.emit({ type: "steer", text });
  }
}
