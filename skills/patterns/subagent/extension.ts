// Subagents. Reading twenty files to answer one question leaves twenty files in the window for good. A subagent does
// the reading in a session of its own, and hands back only the answer. There is no second loop: it is a tool that
// calls runEmbeddedAgent.

import {
  type Agent,
  clip,
  describe,
  fields,
  MAX_OUTPUT,
  type Run,
  runEmbeddedAgent,
} from "../../../agent-loop-mini.ts";
import { unheard } from "../../shared/inbox.ts";

const AT_ONCE = 3;
const MAX_TASKS = 10;
const ROOM_FOR_ANSWERS = MAX_OUTPUT * 0.9; // shared out evenly, so that one long answer cannot push the others out
// A child's steps and tool calls each have their limit already. One on the whole would also count the user's time to
// approve, so this is only a number that a timer can hold.
const NO_TIME_LIMIT = 7 * 24 * 60 * 60;
const OVERTAKEN = "the user has sent a new message";

type Answer = { done: boolean; text: string };

/** By a child's session, the run that started it. */
const parents = new Map<string, Run>();

// Steering goes to the parent, who hears it only when the children are back. Until then they must change nothing.
function giveWayToUser(child: Run): void {
  const parent = parents.get(child.session);
  if (parent && unheard(parent).length > 0) throw new Error(`Not run: ${OVERTAKEN}. Stop, and report what you have.`);
}

/** The children share one user, so their requests for approval take turns. */
function inTurn(approve: Agent["approve"]): Agent["approve"] {
  const queues = new WeakMap<Run, Promise<unknown>>(); // by parent
  return (call, run) => {
    const parent = parents.get(run.session);
    if (!parent) return approve(call, run);
    const decision = Promise.resolve(queues.get(parent)).then(async () => {
      if (run.signal.aborted) return false;
      giveWayToUser(run);
      const isApproved = await approve(call, run);
      giveWayToUser(run);
      return isApproved;
    });
    queues.set(parent, Promise.allSettled([decision]));
    return decision;
  };
}

async function runChild(task: string, parent: Run): Promise<Answer> {
  if (parent.signal.aborted) return { done: false, text: `(not started) ${describe(parent.signal.reason)}` };
  if (unheard(parent).length > 0) return { done: false, text: `(not started) Skipped, because ${OVERTAKEN}.` };
  const session = `${parent.session.slice(0, 50)}.${crypto.randomUUID().slice(0, 8)}`;
  const tools = new Map(parent.tools); // the same, but with nobody to spawn and nobody to ask
  tools.delete("spawn_subagent");
  tools.delete("wait");
  // The parent's signal cancels the child too. The header keeps -c off the child's session.
  const options = { session, tools, signal: parent.signal, header: { parent: parent.session } };
  parents.set(session, parent);
  // A whole run begins inside this call, in a session of its own. Only its answer will come back.
  parent.emit({ type: "detail", label: "subagent", data: { session, task } });
  const running = runEmbeddedAgent(parent.agent, `Your task: ${task}`, options);
  const { status, text, fault, usage } = await running.finally(() => parents.delete(session));
  parent.usage.input += usage.input;
  parent.usage.output += usage.output;
  if (usage.cached) parent.usage.cached = (parent.usage.cached ?? 0) + usage.cached;
  const why = status === "aborted" ? describe(parent.signal.reason) : `${fault ?? ""} ${text}`.trim();
  return { done: status === "done", text: status === "done" ? text : `(${status}) ${why}` };
}

/** A few workers draw from one iterator, so each task is taken once, by whoever is free. */
async function runAll(tasks: string[], parent: Run): Promise<Answer[]> {
  const answers: Answer[] = [];
  const waiting = tasks.entries();
  async function work(): Promise<void> {
    for (const [at, task] of waiting) answers[at] = await runChild(task, parent);
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  return answers;
}

export default function (agent: Agent): void {
  // By a run's beginning, whoever embeds the agent has put in their own way to ask.
  let wrapped: Agent["approve"] | undefined;
  agent.hooks.push({
    beforeRun(run) {
      if (parents.has(run.session)) run.hasReadOutside = true; // its task may come from whatever the parent has read
      if (agent.approve !== wrapped) wrapped = inTurn(agent.approve);
      agent.approve = wrapped;
    },
  });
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
