// A job is a prompt, and when and where to send it. All of them are in AGENT_HOME/schedules.json:
//
//   {"version":1,"nextId":2,"jobs":[{"id":"job-1","prompt":"Run the daily review.","cron":"0 9 * * *",
//     "due":"2026-03-14T08:00:00.000Z","session":"telegram-7","workspace":"/home/ada/project"}]}

import type { Agent } from "../../../agent-loop-mini.ts";
import { Store } from "../../shared/store.ts";
import { firstTime, showTime, tellTime, type When } from "./times.ts";

export const MAX_SECONDS = 10 * 366 * 86_400;
export const EVERY = { type: "number", minimum: 60, maximum: MAX_SECONDS };

const TEXT = { type: "string" };
const JOB = { id: TEXT, prompt: TEXT, due: TEXT, session: TEXT, workspace: TEXT };
const JOBS = {
  type: "array",
  items: { type: "object", properties: { ...JOB, every: EVERY, cron: TEXT }, required: Object.keys(JOB) },
};

const ADVICE = `Nobody typed this, so any question of yours is still open. Do what follows now, and do not schedule it \
again. Your answer goes to the user. If there is nothing to tell them, answer only NO_REPLY, which is not delivered.`;

export type Job = When & { id: string; prompt: string; due: string; session: string; workspace: string };
/** `started` holds a copy of each job that has begun to run, until its user has heard from it. */
export type Schedule = { version: number; nextId: number; jobs: Job[]; started?: Job[] };

export function scheduleFile(agent: Agent): Store<Schedule> {
  return new Store<Schedule>(agent, {
    name: "schedules.json",
    empty: { version: 1, nextId: 1, jobs: [] },
    properties: { nextId: { type: "integer" }, jobs: JOBS, started: JOBS },
    check({ jobs, started = [] }) {
      for (const job of [...jobs, ...started]) {
        if (Number.isNaN(Date.parse(job.due))) throw new Error(`${job.id} is due at "${job.due}", which is no time.`);
        if (job.in || job.cron) firstTime(job, new Date()); // throws for a bad one
        agent.sessions.path(job.session); // throws for a bad id
      }
    },
  });
}

/** To the model a job is one more user message, so the message itself must say that nobody typed it. */
export function promptFor({ id, due, prompt }: Job, now: Date): string {
  return `[Scheduled ${id}, due ${showTime(new Date(due))}. ${tellTime(now)} ${ADVICE}]\n\n${prompt}`;
}
