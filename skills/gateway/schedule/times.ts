// When a job runs. Each function is told what time it is, so that a test can choose.

import { nextCronTime } from "./cron.ts";

const ISO_TIME = /^(?<day>\d{4}-\d\d-\d\d)[T ](?<time>\d\d:\d\d)(?<seconds>:\d\d(?:\.\d+)?)?(?<zone>Z|[+-]\d\d:\d\d)?$/;
const DRIFT_MS = 60_000; // a clock that is put right by this little must not make a job run twice
const WAYS = ["in", "at", "every", "cron"] as const;

export type When = { in?: number; at?: string; every?: number; cron?: string };

export function firstTime(when: When, now: Date): Date {
  const given = WAYS.filter((way) => when[way]);
  if (given.length !== 1) {
    const found = given.length > 0 ? `, not ${given.join(" and ")}` : "";
    throw new Error(`Give exactly one of in (seconds), at (an ISO time), every (seconds) and cron${found}.`);
  }
  if (when.cron) return nextCronTime(when.cron, now);
  const time = when.at ? parseTime(when.at) : new Date(now.getTime() + Number(when.in || when.every) * 1000);
  if (time <= now) throw new Error(`${showTime(time)} is in the past.`);
  return time;
}

/** Undefined for a job that runs once. Times that were missed are passed over, so they cost one run in all. */
export function nextTime({ every, cron }: When, due: Date, now: Date): Date | undefined {
  if (cron) return nextCronTime(cron, now);
  if (!every) return undefined;
  // Counting from when it was due, not from when it ran, keeps small delays from adding up.
  const everyMs = every * 1000;
  const missed = Math.floor((now.getTime() - due.getTime()) / everyMs);
  return new Date(due.getTime() + (missed + 1) * everyMs);
}

/** A time that was worked out while the clock was ahead is further off than the job allows. This finds it again. */
export function correctedTime(when: When, due: Date, now: Date): Date | undefined {
  if (!when.in && !when.every && !when.cron) return undefined; // a date that the user named stands
  const latest = firstTime(when, new Date(now.getTime() + DRIFT_MS));
  return due > latest ? firstTime(when, now) : undefined;
}

/** Date would take February 30 for March 2, so a time is real only if it survives the round trip. */
function parseTime(text: string): Date {
  const parts = ISO_TIME.exec(text.trim())?.groups;
  if (!parts) throw new Error(`"${text}" is not an ISO time. Write the local time as YYYY-MM-DDTHH:MM.`);
  const written = `${parts.day}T${parts.time}`;
  const time = new Date(`${written}${parts.seconds ?? ""}${parts.zone ?? ""}`);
  const isReal = time.toJSON() && new Date(`${written}Z`).toJSON()?.startsWith(written);
  if (!isReal) throw new Error(`"${text}" is not a real date and time.`);
  if (!parts.zone && !wallClock(time).startsWith(written)) {
    throw new Error(`There is no ${text} here: the clocks go forward past it.`);
  }
  return time;
}

/** As 2026-03-14T09:30:00, on this machine's clock. */
function wallClock(time: Date): string {
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace(/\.\d+Z$/, "");
}

export function showTime(time: Date): string {
  return `${time.toLocaleDateString("en", { weekday: "long" })} ${wallClock(time)}`;
}

/** The system prompt has no clock time, so that it can be cached. This is how the model learns it. */
export function tellTime(now: Date): string {
  const format = new Intl.DateTimeFormat("en", { timeZoneName: "longOffset" });
  const offset = format.formatToParts(now).find((part) => part.type === "timeZoneName")?.value;
  return `It is now ${showTime(now)} in ${format.resolvedOptions().timeZone} (${offset}).`;
}
