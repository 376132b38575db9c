// The clock is a source of messages, like the page or a chat app. Once a second it looks for jobs that are due, and
// sends their prompts through the same queue. It keeps no timer per job: other processes add jobs, and laptops sleep.

import { setImmediate as letOthersRun, setTimeout as sleep } from "node:timers/promises";
import { type Agent, attempt, describe } from "../../../agent-loop-mini.ts";
import { headerOf, isThisWorkspace, OLD_CHAT } from "../../shared/sessions.ts";
import { type Job, promptFor, type Schedule, scheduleFile } from "../schedule/jobs.ts";
import { isLocked, serverLock, tryLock } from "../schedule/locks.ts";
import { correctedTime, nextTime } from "../schedule/times.ts";
import type { Chats } from "./chats.ts";
import type { Conversations } from "./conversations.ts";

export const TICK = { ms: 1000 };

type Gateway = { agent: Agent; conversations: Conversations; chats: Chats[]; signal: AbortSignal };

const delivered: Job[] = []; // those that are yet to be struck off `started`

export async function runClock(gateway: Gateway): Promise<void> {
  const { agent, signal } = gateway;
  let unlock: (() => void) | undefined;
  let hasReported = false;
  let lastProblem = "";
  while (!signal.aborted) {
    try {
      unlock ??= await tryLock(agent, serverLock(agent.workspace));
      if (!hasReported) await reportCutShort(gateway);
      hasReported = true;
      await startDueJobs(gateway, new Date());
      lastProblem = "";
    } catch (error) {
      if (describe(error) !== lastProblem) agent.log(`No job can run: ${describe(error)}`);
      lastProblem = describe(error);
    }
    await sleep(TICK.ms, undefined, { signal }).catch(() => {});
  }
  unlock?.();
}

async function reportCutShort(gateway: Gateway): Promise<void> {
  for (const job of scheduleFile(gateway.agent).read().started ?? []) {
    if (await isReady(gateway, job)) finish(gateway, job, "The server was restarted during its run.");
  }
}

export async function startDueJobs(gateway: Gateway, now: Date): Promise<void> {
  const file = scheduleFile(gateway.agent);
  const isOurs = (job: Job): boolean => isThisWorkspace(job.workspace, gateway.agent);
  const correction = (job: Job): Date | undefined => correctedTime(job, new Date(job.due), now);
  const jobs = file.read().jobs.filter(isOurs);
  const ready = new Map<string, Job>(); // by session, since a conversation runs one job at a time
  for (const job of jobs.sort((a, b) => Date.parse(a.due) - Date.parse(b.due))) {
    if (new Date(job.due) > now) break;
    const { session } = placeOf(gateway, job);
    if (!ready.has(session) && (await isReady(gateway, job))) ready.set(session, job);
  }
  if (ready.size === 0 && !jobs.some(correction)) return;

  const taken = await file.change((schedule) => {
    for (const job of schedule.jobs.filter(isOurs)) job.due = correction(job)?.toISOString() ?? job.due;
    return [...ready.values()].filter((job) => take(schedule, job, now));
  });
  for (const job of taken) {
    if (!gateway.signal.aborted) runJob(gateway, job, now);
    await letOthersRun();
  }
}

/** A chat's job follows its user past /new, so that their reply meets the reminder in the same conversation. */
function placeOf({ chats }: Gateway, { session }: Job): { session: string; chat?: Chats } {
  for (const chat of chats) {
    const user = chat.userOf(session);
    if (user) return { session: chat.sessionOf(user), chat };
  }
  return { session };
}

async function isReady(gateway: Gateway, job: Job): Promise<boolean> {
  const { agent, conversations } = gateway;
  const { session, chat } = placeOf(gateway, job);
  if (!isThisWorkspace(job.workspace, agent) || conversations.running().includes(session)) return false;
  // If its chat app is off, or its user is no longer allowed, the answer would reach nobody.
  const isChat = OLD_CHAT.test(session) || attempt(() => headerOf(agent.sessions.path(session)).channel);
  if (isChat && !chat) return false;
  return !(await isLocked(agent, session)); // a terminal or a second server may have a run going there
}

const isSame = (a: Job, b: Job): boolean => a.id === b.id && a.due === b.due;

/** A job is moved on before it runs, so a crash can cut it short but never repeat it. */
function take(schedule: Schedule, job: Job, now: Date): boolean {
  const at = schedule.jobs.findIndex((other) => isSame(other, job));
  if (at < 0) return false; // it was cancelled meanwhile, or a second server took it
  const next = nextTime(job, new Date(job.due), now);
  if (next) schedule.jobs[at].due = next.toISOString();
  else schedule.jobs.splice(at, 1);
  schedule.started = [...(schedule.started ?? []), job];
  return true;
}

async function runJob(gateway: Gateway, job: Job, now: Date): Promise<void> {
  let fault: string | undefined;
  try {
    const { session, chat } = placeOf(gateway, job);
    const origin = { kind: "job" as const, task: job.prompt }; // the page shows the task, without our words round it
    const turn = { header: chat?.header, origin };
    const final = await gateway.conversations.chat(session, promptFor(job, now), turn);
    if (final.status !== "done" && final.status !== "waiting") fault = final.fault ?? final.text;
  } catch (error) {
    fault = describe(error);
  }
  if (!gateway.signal.aborted) finish(gateway, job, fault); // or else the next start tells of it
}

async function finish(gateway: Gateway, job: Job, fault?: string): Promise<void> {
  const { agent, conversations } = gateway;
  try {
    const { session, chat } = placeOf(gateway, job);
    const text = `Reminder: ${job.prompt}\n\nThe agent could not act on it. ${fault}`;
    // The job's run gave no answer. A reminder must never be lost, so the user gets the job's own words, and the cause.
    if (fault) conversations.announce(session, { type: "reminder", text: agent.secrets.mask(text) });
    if (chat) chat.onceSent(session, () => strikeOff(gateway, job));
    else await strikeOff(gateway, job);
  } catch (error) {
    agent.log(`The end of ${job.id} could not be stored: ${describe(error)}`);
  }
}

/** A change rewrites the whole file. So on a busy server a job waits a moment, and those that end together share one. */
async function strikeOff({ agent, conversations }: Gateway, job: Job): Promise<void> {
  delivered.push(job);
  if (conversations.running().length > 0) await sleep(TICK.ms);
  if (!delivered.includes(job)) return;
  const batch = delivered.splice(0);
  await scheduleFile(agent).change((schedule) => {
    schedule.started = schedule.started?.filter((started) => !batch.some((job) => isSame(job, started)));
  });
}
