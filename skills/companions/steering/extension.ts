// Steering: a user who sees the agent go the wrong way should not have to wait for the end, or cancel. Their message
// goes into the run's inbox. The running tool finishes, calls that have not begun are skipped, and the message goes in
// before the next request.
//
//   assistant   exec {"command":"npm install"}   exec {"command":"npm test"}
//   tool        added 212 packages               Not run: skipped, because the user has sent a new message.
//   user        stop, use yarn

import type { Agent, Run } from "../../../agent-loop-mini.ts";
import { inboxes, unheard } from "../../shared/inbox.ts";

const SKIPPED = "skipped, because the user has sent a new message.";

export default function (agent: Agent): void {
  const running = new Set<Run>();

  agent.steer = (session, text, origin) => {
    const runs = [...running].filter((run) => run.session === session);
    const run = runs.find(({ messages }) => messages.length > 0) ?? runs.at(0); // the others wait for its lock
    if (run) inboxes.set(run, [...(inboxes.get(run) ?? []), agent.secrets.maskFields({ text, origin })]);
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
    onEvent(event, run) {
      if (event.type === "final") running.delete(run);
      if (event.type !== "user") return;
      running.add(run);
      run.hooks.push({ beforeRequest }); // once more, after all the other hooks: a summary, say, takes a while
    },
    beforeRequest,
    beforeTool(call, run) {
      if (unheard(run).length === 0) return;
      // The user has spoken since the model asked for this call, and may no longer want it.
      run.emit({ type: "detail", label: "The call is skipped", data: call.name });
      return SKIPPED;
    },
    // A run that was about to finish, or to ask a question, goes on. One that has met a limit does not.
    beforeEnd(run) {
      const hasMetLimit = run.ending?.status === "stopped" && !run.ending.fault;
      if (unheard(run).length > 0 && !hasMetLimit) run.ending = undefined;
    },
    afterRun(run) {
      running.delete(run);
      deliver(run); // for the next run to read
    },
  });
}

function beforeRequest(run: Run, overflowed: boolean): void {
  if (!overflowed) deliver(run); // after an overflow, the history must only shrink
}

function deliver(run: Run): void {
  for (const { text, origin } of inboxes.get(run)?.splice(0) ?? []) {
    if (origin) run.hasReadOutside = true;
    // The user spoke during the run. That goes in between steps, so that no call is parted from its result.
    run.save({ role: "user", text, source: "steer", origin });
    run.emit({ type: "steer", text, origin });
  }
}
