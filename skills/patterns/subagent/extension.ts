// Subagents. Reading twenty files to answer one question leaves twenty files in the window for good. A subagent does
// the reading in a session of its own, and hands back only the answer. There is no second loop: it is a tool that
// calls runEmbeddedAgent.

import { type Agent, clip, describe, fields, type Run, runEmbeddedAgent } from "../../../agent-loop-mini.ts";

const AT_ONCE = 3;
const MAX_TASKS = 10;
const ROOM_FOR_ANSWERS = 15_000; // shared out evenly, so that one long answer cannot push the others out
// A child's steps and tool calls each have their limit already. One on the whole would also count the user's time to
// approve, so this is only a number that a timer can hold.
const NO_TIME_LIMIT = 7 * 24 * 60 * 60;
const OVERTAKEN = "the user has sent a new message";

type Answer = { done: boolean; text: string };

/** The parent's agent with less: the same hooks and the same approvals, but nobody to spawn and nobody to ask. */
function childOf(parent: Run): Agent {
  const { agent } = parent;
  const tools = new Map(agent.tools);
  tools.delete("spawn_subagent");
  tools.delete("wait");

  // Steering goes to the parent, who hears it only when the children are back. Until then they must change nothing.
  function giveWayToUser(): void {
    if (parent.inbox.length > 0) throw new Error(`Not run: ${OVERTAKEN}. Stop, and report what you have so far.`);
  }

  // The children share one user, so their requests for approval take turns.
  let queue: Promise<unknown> = Promise.resolve();
  const approve: Agent["approve"] = (call, run) => {
    const decision = queue.then(async () => {
      if (run.signal.aborted) return false;
      giveWayToUser();
      const isApproved = await agent.approve(call, run);
      giveWayToUser();
      return isApproved;
    });
    queue = decision.catch(() => {});
    return decision;
  };
  return { ...agent, tools, approve, chunk: 0 };
}

async function runChild(child: Agent, task: string, parent: Run): Promise<Answer> {
  if (parent.signal.aborted) return { done: false, text: `(not started) ${describe(parent.signal.reason)}` };
  if (parent.inbox.length > 0) return { done: false, text: `(not started) Skipped, because ${OVERTAKEN}.` };
  const session = `${parent.session.slice(0, 50)}.${crypto.randomUUID().slice(0, 8)}`;
  // The parent's signal cancels the child too. `parent` keeps the child's words off the screen, and -c off its session.
  const options = { session, signal: parent.signal, parent: parent.session };
  const { status, text, usage } = await runEmbeddedAgent(child, `Your task: ${task}`, options);
  parent.usage.input += usage.input;
  parent.usage.output += usage.output;
  if (usage.cached) parent.usage.cached = (parent.usage.cached ?? 0) + usage.cached;
  const why = status === "aborted" ? describe(parent.signal.reason) : text;
  return { done: status === "done", text: status === "done" ? text : `(${status}) ${why}` };
}

/** A few workers draw from one iterator, so each task is taken once, by whoever is free. */
async function runAll(tasks: string[], parent: Run): Promise<Answer[]> {
  const child = childOf(parent);
  const answers: Answer[] = [];
  const waiting = tasks.entries();
  async function work(): Promise<void> {
    for (const [at, task] of waiting) answers[at] = await runChild(child, task, parent);
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return answers;
}

export default function (agent: Agent): void {
  agent.tools.set("spawn_subagent", {
    description: "Give independent tasks to helpers that work in parallel. Each sees only its task. Returns answers.",
    parameters: fields({ tasks: { type: "array", items: { type: "string" } } }),
    seconds: () => NO_TIME_LIMIT,
    async execute({ tasks }: { tasks: string[] }, run) {
      const hasEmptyTask = tasks.some((task) => !task.trim());
      if (tasks.length === 0 || tasks.length > MAX_TASKS || hasEmptyTask) {
        throw new Error(`Give 1 to ${MAX_TASKS} tasks, none of them empty.`);
      }
      const answers = await runAll(tasks, run);
      const room = ROOM_FOR_ANSWERS / tasks.length;
      const parts = answers.map(({ text }, at) => `## Task ${at + 1}\n${clip(text, room)}`);
      const report = parts.join("\n\n");
      if (!answers.some((answer) => answer.done)) throw new Error(report);
      return report;
    },
  });
}
