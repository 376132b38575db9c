// A plan keeps a long task on course: the model writes its steps down, and sees them again each time it ticks one off.
//
//   1. [done] Find the failing test
//   2. [in_progress] Mend the parser
//
// There is no plan file. Every result of this tool is the whole plan, and results are saved in the session, so the
// latest one is the state. That is why it belongs to one session, and survives a crash, with no code for either.

import { type Agent, fields, type Message, type Run } from "../../../agent-loop-mini.ts";

const ACTION = { type: "string", enum: ["create", "update", "list"] };
const STEPS = { type: "array", items: { type: "string" } };
const STEP_NUMBER = { type: "integer", minimum: 1 };
const STATUS = { type: "string", enum: ["pending", "in_progress", "done", "skipped"] };

const MAX_STEPS = 40;
const MAX_STEP_LENGTH = 300; // with MAX_STEPS, this keeps a plan under the cap on a tool's output
const STEP_LINE = /^\d+\. \[(\w+)\] (.*)$/gm; // as `show` writes it

type Step = { status: string; text: string };
type PlanArgs = { action: string; steps?: string[]; step?: number; status?: string };

/** Reads the session's file, not `run.messages`: compaction drops old results from those. */
function currentPlan(run: Run): Step[] {
  const entries = run.agent.sessions.read(run.session, () => {}); // damage was reported when the run began
  const byTurn = [""]; // the plan as each prompt left it
  for (const entry of entries) {
    if (entry.role === "user" && !entry.source) byTurn.push(byTurn.at(-1) ?? "");
    if ("undo" in entry) byTurn.pop(); // /undo takes the last turn back
    const result = entry.role === "tool" && entry.toolResults.findLast(({ name, ok }) => name === "plan" && ok);
    if (result) byTurn.splice(-1, 1, result.output);
  }
  return Array.from((byTurn.at(-1) ?? "").matchAll(STEP_LINE), ([, status, text]) => ({ status, text }));
}

function show(plan: Step[]): string {
  const lines = plan.map(({ status, text }, index) => `${index + 1}. [${status}] ${text}`);
  return lines.join("\n") || "There is no plan yet.";
}

function create(steps: string[] = []): Step[] {
  const texts = steps.map((text) => text.replace(/\s+/g, " ").trim());
  if (!texts.length || texts.length > MAX_STEPS) throw new Error(`create needs steps: 1 to ${MAX_STEPS} of them.`);
  const bad = texts.findIndex((text) => !text || text.length > MAX_STEP_LENGTH);
  if (bad >= 0) throw new Error(`Step ${bad + 1} must be 1 to ${MAX_STEP_LENGTH} characters.`);
  return texts.map((text) => ({ status: "pending", text }));
}

function update(plan: Step[], { step, status }: PlanArgs): Step[] {
  if (!step || !status) throw new Error("update needs step and status.");
  if (step > plan.length) throw new Error(`There is no step ${step}.\n${show(plan)}`);
  return plan.with(step - 1, { ...plan[step - 1], status });
}

const checkedSummaries = new WeakSet<Message>(); // spares reading the file at every step

function remind(run: Run): void {
  const [summary] = run.messages;
  const isSummary = summary?.role === "user" && summary.origin?.kind === "summary";
  if (!isSummary || checkedSummaries.has(summary)) return;
  checkedSummaries.add(summary);
  const plan = currentPlan(run);
  const isUnfinished = plan.some(({ status }) => status === "pending" || status === "in_progress");
  const results = run.messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  const isInView = summary.text.endsWith(show(plan)) || results.some(({ output }) => output === show(plan));
  if (!isUnfinished || isInView) return;
  const text = `${summary.text}\n\n[Your plan]\n${show(plan)}`;
  run.save({ role: "checkpoint", messages: run.messages.with(0, { ...summary, text }) });
  // A summary may blur the plan, so an unfinished one is put back in front of the model, word for word.
  run.emit({ type: "detail", label: "plan restored", data: show(plan) });
}

export default function (agent: Agent): void {
  agent.tools.set("plan", {
    description: "Keep a plan for a task of several steps: create (steps), update (step, status) or list.",
    parameters: fields({ action: ACTION }, { steps: STEPS, step: STEP_NUMBER, status: STATUS }),
    selfContained: true,
    execute(args: PlanArgs, run) {
      if (args.action === "create") return show(create(args.steps));
      if (args.action === "update") return show(update(currentPlan(run), args));
      return show(currentPlan(run));
    },
  });
  agent.hooks.push({ beforeRun: (run) => run.hooks.push({ beforeRequest: remind }) }); // last, so after a compaction
}
