// The clock is a source of messages, like the page or a chat app. Once a second it looks for a job that is due, and
// sends its prompt through the same queue. It keeps no timer per job: other processes add jobs too, and laptops sleep.

import { setTimeout as sleep } from "node:timers/promises";
import { type Agent, describe } from "../../../agent-loop-mini.ts";
import { advance, type Job, promptFor, scheduleFile, serverLock } from "../schedule/jobs.ts";
import { isLocked, tryLock } from "../schedule/shared.ts";
import type { Chats } from "./chats.ts";
import type { Conversations } from "./conversations.ts";

const TICK_MS = 1000;
const CHAT_SESSION = /^telegram-\d/;

export type Gateway = { agent: Agent; conversations: Conversations; chats: Chats[]; log(line: string): void };

export async function runClock(gateway: Gateway, signal: AbortSignal): Promise<void> {
  const { agent } = gateway;
  let unlock: (() => void) | undefined;
  let lastProblem = "";
  while (!signal.aborted) {
    try {
      unlock ??= await tryLock(agent, serverLock(agent.workspace));
      await startDueJobs(gateway, new Date());
      lastProblem = "";
    } catch (error) {
      if (describe(error) !== lastProblem) gateway.log(`No job can run: ${describe(error)}`);
      lastProblem = describe(error);
    }
    await sleep(TICK_MS, undefined, { signal }).catch(() => {});
  }
  unlock?.();
}

export async function startDueJobs(gateway: Gateway, now: Date): Promise<void> {
  const { agent, conversations } = gateway;
  const file = scheduleFile(agent);
  const isDue = (job: Job): boolean => job.workspace === agent.workspace && new Date(job.due) <= now;
  const dueJobs = file.read().jobs.filter(isDue);
  dueJobs.sort((a, b) => Date.parse(a.due) - Date.parse(b.due));

  for (const { id, session } of dueJobs) {
    if (!isReady(gateway, session)) continue;
    if (await isLocked(agent, session)) continue; // a terminal has a run going there
    // The job is moved on before it runs, so a crash can cut it short but never repeat it. We look again under the
    // lock, because a second server may have taken it, or a message come in.
    const prompt = await file.change((schedule) => {
      const job = schedule.jobs.find((job) => job.id === id && isDue(job));
      if (!job || !isReady(gateway, session)) return undefined;
      const prompt = promptFor(job, now);
      advance(schedule, job, now);
      return prompt;
    });
    if (prompt) conversations.chat(session, prompt).catch((error) => gateway.log(`${id} failed: ${describe(error)}`));
  }
}

function isReady({ conversations, chats }: Gateway, session: string): boolean {
  if (conversations.running().includes(session)) return false;
  const home = chats.find((chat) => chat.userOf(session));
  // Its app is off, or its user is no longer allowed: the answer would reach nobody.
  if (!home && CHAT_SESSION.test(session)) return false;
  // The next prompt after a question is taken for the answer. But after /new, no answer will ever come.
  return home?.wasLeft(session) || !conversations.awaitsAnswer(session);
}
