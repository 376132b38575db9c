// A job is a prompt, and when and where to send it. All of them are in AGENT_HOME/schedules.json:
//
//   {"version":1,"nextId":2,"jobs":[{"id":"job-1","prompt":"Run the daily review.","cron":"0 9 * * *",
//     "due":"2026-03-14T08:00:00.000Z","session":"telegram-7","workspace":"/home/ada/project"}]}

import { createHash } from "node:crypto";
import { type Agent, validate } from "../../../agent-loop-mini.ts";
import { nextCronTime } from "./cron.ts";
import { SharedFile } from "./shared.ts";
import { nextTime, showTime, tellTime } from "./times.ts";

const VERSION = 1;
const PROMPT_START = "[Scheduled ";
const NO_REPLY = /^[\s*`"']*NO_REPLY[\s*`"'.]*$/; // models like to dress it up
export const MAX_SECONDS = 10 * 366 * 86_400;
export const EVERY = { type: "number", minimum: 60, maximum: MAX_SECONDS };

const TEXT = { type: "string" };
const JOB_SCHEMA = {
  type: "object",
  properties: { id: TEXT, prompt: TEXT, due: TEXT, session: TEXT, workspace: TEXT, every: EVERY, cron: TEXT },
  required: ["id", "prompt", "due", "session", "workspace"],
};
const FILE_SCHEMA = {
  type: "object",
  properties: { version: { enum: [VERSION] }, nextId: { type: "integer" }, jobs: { type: "array", items: JOB_SCHEMA } },
  required: ["version", "nextId", "jobs"],
};

export type Job = {
  id: string;
  prompt: string;
  due: string;
  session: string;
  workspace: string;
  every?: number;
  cron?: string;
};
export type Schedule = { version: number; nextId: number; jobs: Job[] };

export function scheduleFile(agent: Agent): SharedFile<Schedule> {
  function check(schedule: Schedule): void {
    validate(schedule, FILE_SCHEMA, "file");
    for (const { id, due, cron, session } of schedule.jobs) {
      if (Number.isNaN(Date.parse(due))) throw new Error(`${id} is due at "${due}", which is not a time.`);
      if (cron) nextCronTime(cron, new Date(due)); // throws for a bad line
      agent.sessions.path(session); // throws for a bad id
    }
  }
  return new SharedFile(agent, { name: "schedules.json", empty: { version: VERSION, nextId: 1, jobs: [] }, check });
}

/** Moves a job on to its next time, or removes it if it has none. */
export function advance(schedule: Schedule, job: Job, now: Date): void {
  const next = nextTime(job, new Date(job.due), now);
  if (next) job.due = next.toISOString();
  else schedule.jobs = schedule.jobs.filter((other) => other !== job);
}

/** A server holds this lock while it runs, which is how the tool knows that a workspace has one. */
export function serverLock(workspace: string): string {
  return `.server-${createHash("sha256").update(workspace).digest("hex").slice(0, 16)}`;
}

/** To the model a job is one more user message, so the message itself must say that nobody typed it. */
export function promptFor({ id, due, prompt }: Job, now: Date): string {
  const origin = `${PROMPT_START}${id}, due ${showTime(new Date(due))}. ${tellTime(now)}`;
  const advice = "Do what follows now, and do not schedule it again. Your answer goes to the user.";
  const silence = "If there is nothing to tell them, answer only NO_REPLY, which is not delivered.]";
  return `${origin} ${advice} ${silence}\n\n${prompt}`;
}

export const isJobPrompt = (text: string): boolean => text.startsWith(PROMPT_START);
export const isNoReply = (text: string): boolean => NO_REPLY.test(text);
