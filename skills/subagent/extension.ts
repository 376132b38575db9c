// Subagents. Reading twenty files to answer one question leaves twenty files in the window for good. A subagent does
// the reading in a session of its own, and hands back only the answer. There is no second loop: it is a tool that
// calls runEmbeddedAgent.

import { type Agent, clip, describe, type Run, runEmbeddedAgent } from "../../agent-loop-mini.ts";

const AT_ONCE = 3;
const MAX_TASKS = 10;
const ROOM_FOR_ANSWERS = 15_000; // shared out evenly, so that one long answer cannot push the others out

type Answer = { done: boolean; text: string };

/** The parent's agent with less: the same hooks and the same approvals, but nobody to spawn and nobody to ask. */
function childOf(agent: Agent): Agent {
  const tools = new Map([...agent.tools].filter(([name]) => name !== "spawn_subagent" && name !== "wait"));
  // The children share one user, so their requests for approval take turns.
  let queue: Promise<unknown> = Promise.resolve();
  const approve: Agent["approve"] = (call, run) => {
    const decision = queue.then(() => !run.signal.aborted && agent.approve(call, run));
    queue = decision.catch(() => {});
    return decision;
  };
  return { ...agent, tools, approve, chunk: 0 };
}

async function runChild(child: Agent, task: string, parent: Run): Promise<Answer> {
  if (parent.signal.aborted) return { done: false, text: `(not started) ${describe(parent.signal.reason)}` };
  const session = `${parent.session.slice(0, 50)}.${crypto.randomUUID().slice(0, 8)}`;
  // The parent's signal cancels the child too. `parent` keeps the child off the screen, and out of reach of -c.
  const options = { session, signal: parent.signal, parent: parent.session };
  const { status, text, usage } = await runEmbeddedAgent(child, `Your task: ${task}`, options);
  parent.usage.input += usage.input;
  parent.usage.output += usage.output;
  const why = status === "aborted" ? describe(parent.signal.reason) : text;
  return { done: status === "done", text: status === "done" ? text : `(${status}) ${why}` };
}

export default function (agent: Agent): void {
  agent.tools.set("spawn_subagent", {
    description: "Give independent tasks to helpers that work in parallel. Each sees only its task. Returns answers.",
    parameters: {
      type: "object",
      properties: { tasks: { type: "array", items: { type: "string" } } },
      required: ["tasks"],
    },
    async execute({ tasks }: { tasks: string[] }, run) {
      if (!tasks.length || tasks.length > MAX_TASKS || tasks.some((task) => !task.trim())) {
        throw new Error(`Give 1 to ${MAX_TASKS} tasks, none of them empty.`);
      }
      const child = childOf(run.agent);
      const answers: Answer[] = [];
      // A few workers draw from one iterator, so each task is taken once, by whoever is free.
      const waiting = tasks.entries();
      const worker = async (): Promise<void> => {
        for (const [at, task] of waiting) answers[at] = await runChild(child, task, run);
      };
      await Promise.all(Array.from({ length: AT_ONCE }, worker));
      const parts = answers.map(({ text }, at) => `## Task ${at + 1}\n${clip(text, ROOM_FOR_ANSWERS / tasks.length)}`);
      if (!answers.some((answer) => answer.done)) throw new Error(parts.join("\n\n"));
      return parts.join("\n\n");
    },
  });
}
