// A model exists only while it answers, so it cannot wait two minutes. What it can do is leave a note: "at this time,
// send me this prompt". This tool writes the note, and the server's clock (../server/clock.ts) sends the prompt.

import { type Agent, fields, type Run } from "../../../agent-loop-mini.ts";
import { isThisWorkspace } from "../../shared/sessions.ts";
import { EVERY, type Job, MAX_SECONDS, scheduleFile } from "./jobs.ts";
import { isLocked, serverLock } from "./locks.ts";
import { withoutSilentRuns } from "./silence.ts";
import { firstTime, showTime, tellTime, type When } from "./times.ts";

const NO_SERVER = "No server is running in this workspace, so no job runs until the user starts one: bun run serve";

type Request = When & { action: keyof typeof ACTIONS; prompt?: string; id?: string };

/** Throws if the request cannot work. */
function draftJob(request: Request, run: Run): Omit<Job, "id"> {
  const due = firstTime(request, new Date()).toISOString();
  const prompt = request.prompt?.trim();
  if (!prompt) throw new Error("add needs a prompt: what you are to do when the time comes.");
  const session = run.header.parent ?? run.session; // nobody reads a subagent's session
  const { workspace } = run.agent;
  const when = { in: request.in || undefined, every: request.every, cron: request.cron || undefined };
  return { prompt, ...when, due, session, workspace };
}

function show({ prompt, due, every, cron }: Omit<Job, "id">): string {
  const time = showTime(new Date(due));
  if (every) return `every ${every} seconds, next on ${time}: ${prompt}`;
  if (cron) return `by cron "${cron}", next on ${time}: ${prompt}`;
  return `once, on ${time}: ${prompt}`;
}

function add(request: Request, run: Run): Promise<string> {
  const draft = draftJob(request, run);
  return scheduleFile(run.agent).change((schedule) => {
    const id = `job-${schedule.nextId++}`;
    schedule.jobs.push({ id, ...draft });
    return `Added ${id}, to run ${show(draft)}`;
  });
}

function list(_request: Request, { agent, session }: Run): string {
  const { jobs } = scheduleFile(agent).read();
  const lines: string[] = [];
  for (const job of jobs.filter(({ workspace }) => isThisWorkspace(workspace, agent))) {
    const place = job.session === session ? "" : ` (added in the conversation ${job.session})`;
    lines.push(`${job.id}${place} runs ${show(job)}`);
  }
  return lines.join("\n") || "There are no jobs.";
}

function cancel({ id }: Request, { agent }: Run): Promise<string> {
  if (!id) throw new Error("cancel needs an id, which list shows.");
  return scheduleFile(agent).change((schedule) => {
    const job = schedule.jobs.find((job) => job.id === id && isThisWorkspace(job.workspace, agent));
    if (!job) throw new Error(`There is no job ${id} in this workspace. list shows the ids.`);
    schedule.jobs = schedule.jobs.filter((other) => other !== job);
    return `Cancelled ${id}.`;
  });
}

const ACTIONS = { add, list, cancel };

export default function (agent: Agent): void {
  agent.tools.set("schedule", {
    description:
      "Have a prompt sent to you later, for a reminder or a routine. add: give prompt and one of in, at, every and " +
      "cron. list: the jobs, and the time now. cancel: give id.",
    parameters: fields(
      { action: { type: "string", enum: Object.keys(ACTIONS) } },
      {
        prompt: { type: "string", description: "What to do then, such as: Remind the user to call Ada." },
        in: { type: "number", maximum: MAX_SECONDS, description: "Once, after this many seconds." },
        at: { type: "string", description: "Once, at this local time: YYYY-MM-DDTHH:MM." },
        every: { ...EVERY, description: "Again and again, this many seconds apart." },
        cron: {
          type: "string",
          description: "Again and again, in local time: minute hour day month weekday, or @daily.",
        },
        id: { type: "string" },
      },
    ),
    selfContained: true,
    // A job spends money and uses tools while nobody is watching.
    risky: ({ action }) => action === "add",
    preview(request: Request, run) {
      scheduleFile(run.agent).read(); // nobody should be asked about a job that cannot be stored
      return `Adds a job, to run ${show(draftJob(request, run))}`;
    },
    async execute(request: Request, run) {
      const result = await ACTIONS[request.action](request, run);
      const hasServer = await isLocked(run.agent, serverLock(run.agent.workspace));
      return hasServer ? result : `${result}\n${NO_SERVER}`;
    },
  });
  agent.hooks.push({
    beforeRequest(run) {
      run.messages = withoutSilentRuns(run.messages);
    },
    // Each result tells the time, and so does each error: a model that got a time wrong needs it most.
    afterTool: ({ name }, { output }) => (name === "schedule" ? `${output}\n${tellTime(new Date())}` : undefined),
  });
}
