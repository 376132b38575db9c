// A cron line names times on the wall clock, by five fields:
//
//   minute  hour  day of the month  month  day of the week
//   30      9     *                 *      mon-fri            at 09:30 on working days
//   */15    8-17  1,15              *      *                  each quarter hour from 08:00 to 17:45, twice a month

const HOUR_MS = 3_600_000;
const DAYS_TO_SEARCH = 8 * 366; // February 29 can be eight years away
const RANGE = /^(?:\*|(?<first>\w+)(?:-(?<last>\w+))?)(?:\/(?<step>[1-9]\d*))?$/;

type Field = { name: string; min: number; max: number; words?: string[] };
const FIELDS: Field[] = [
  { name: "minute", min: 0, max: 59 },
  { name: "hour", min: 0, max: 23 },
  { name: "day of the month", min: 1, max: 31 },
  { name: "month", min: 1, max: 12, words: "jan feb mar apr may jun jul aug sep oct nov dec".split(" ") },
  { name: "day of the week", min: 0, max: 7, words: "sun mon tue wed thu fri sat".split(" ") }, // 7 is Sunday too
];

type Cron = { minutes: number[]; hours: number[]; isOn(day: Date): boolean };

/** The first time after `after` that the line names, in this machine's time zone. */
export function nextCronTime(line: string, after: Date): Date {
  const cron = parseCron(line);
  for (let ahead = 0; ahead < DAYS_TO_SEARCH; ahead++) {
    const noon = new Date(after.getFullYear(), after.getMonth(), after.getDate() + ahead, 12);
    if (!cron.isOn(noon)) continue;
    const later = timesOn(noon, cron).filter((time) => time > after.getTime());
    if (later.length > 0) return new Date(Math.min(...later));
  }
  throw new Error(`The cron line "${line}" never comes true: that month has no such day.`);
}

// When the clocks change, Date does what a daily job needs: a skipped 02:30 becomes 03:30, and a 01:30 that happens
// twice is the first. Only a job that runs in every hour wants the second as well.
function timesOn(day: Date, { hours, minutes }: Cron): number[] {
  const times: number[] = [];
  for (const hour of hours) {
    for (const minute of minutes) {
      const time = new Date(day).setHours(hour, minute);
      times.push(time);
      const happensTwice = new Date(time + HOUR_MS).getHours() === hour;
      if (happensTwice && hours.length === 24) times.push(time + HOUR_MS);
    }
  }
  return times;
}

export function parseCron(line: string): Cron {
  const texts = line.trim().toLowerCase().split(/\s+/);
  if (texts.length !== FIELDS.length) {
    throw new Error(`A cron line has five fields (minute hour day month weekday), and "${line}" has ${texts.length}.`);
  }
  const [minutes, hours, dates, months, weekdays] = FIELDS.map((field, at) => parseField(texts[at], field));
  // An old rule of cron's: if both kinds of day are given, either one is enough.
  const eitherWillDo = !texts[2].startsWith("*") && !texts[4].startsWith("*");

  function isOn(day: Date): boolean {
    if (!months.includes(day.getMonth() + 1)) return false;
    const isDate = dates.includes(day.getDate());
    const isWeekday = weekdays.some((weekday) => weekday % 7 === day.getDay());
    return eitherWillDo ? isDate || isWeekday : isDate && isWeekday;
  }
  return { minutes, hours, isOn };
}

/** "1,10-14/2" is 1, 10, 12 and 14. */
function parseField(text: string, field: Field): number[] {
  const values = new Set<number>();
  for (const range of text.split(",")) {
    const parts = RANGE.exec(range)?.groups;
    if (!parts) throw new Error(`The cron ${field.name} "${text}" is not like *, 5, 1-5, 1,3 or */10.`);
    const first = parts.first ? parseValue(parts.first, field) : field.min;
    let last = parts.first && !parts.step ? first : field.max;
    if (parts.last) last = parts.last === "sun" && first > 0 ? field.max : parseValue(parts.last, field);
    if (last < first) throw new Error(`The cron ${field.name} "${range}" runs backwards.`);
    const step = Number(parts.step ?? 1);
    if (step > field.max + 1) throw new Error(`The cron ${field.name} cannot go in steps of ${step}. Use every.`);
    for (let value = first; value <= last; value += step) values.add(value);
  }
  return [...values];
}

function parseValue(text: string, { name, min, max, words = [] }: Field): number {
  const value = words.includes(text) ? min + words.indexOf(text) : Number(text);
  if (value >= min && value <= max) return value;
  throw new Error(`The cron ${name} must be from ${min} to ${max}, not ${text}.`);
}
