// A cron line names times on the wall clock, by five fields:
//
//   minute  hour  day of the month  month  day of the week
//   30      9     *                 *      mon-fri            at 09:30 on working days
//   */15    8-17  1,15              *      *                  each quarter hour from 08:00 to 17:45, twice a month

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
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

const NICKNAMES: Record<string, string> = {
  "@hourly": "0 * * * *",
  "@daily": "0 0 * * *",
  "@midnight": "0 0 * * *",
  "@weekly": "0 0 * * sun",
  "@monthly": "0 0 1 * *",
  "@yearly": "0 0 1 jan *",
  "@annually": "0 0 1 jan *",
};

type Cron = { minutes: number[]; hours: number[]; isOn(day: Date): boolean };

/** The first time after `after` that the line names, in this machine's time zone. */
export function nextCronTime(line: string, after: Date): Date {
  const cron = parseCron(line);
  for (let ahead = 0; ahead < DAYS_TO_SEARCH; ahead++) {
    const noon = new Date(after.getFullYear(), after.getMonth(), after.getDate() + ahead, 12);
    if (!cron.isOn(noon)) continue;
    for (const start of hoursOn(noon, cron.hours)) {
      const minute = cron.minutes.find((minute) => start + minute * MINUTE_MS > after.getTime());
      if (minute !== undefined) return new Date(start + minute * MINUTE_MS);
    }
  }
  throw new Error(`The cron line "${line}" never comes true: that month has no such day.`);
}

// When each of these hours begins. If the clocks change, Date does what a daily job needs: a skipped 02:00 becomes
// 03:00, and a 01:00 that happens twice is the first. Only a job that runs in every hour wants the second as well.
function hoursOn(day: Date, hours: number[]): number[] {
  return hours.flatMap((hour) => {
    const start = new Date(day).setHours(hour);
    const happensTwice = new Date(start + HOUR_MS).getHours() === hour;
    return happensTwice && hours.length === 24 ? [start, start + HOUR_MS] : [start];
  });
}

function parseCron(line: string): Cron {
  const written = line.trim().toLowerCase();
  const texts = (written.startsWith("@") ? (NICKNAMES[written] ?? "") : written).split(/\s+/);
  if (texts.length !== FIELDS.length) {
    const nicknames = Object.keys(NICKNAMES).join(", ");
    throw new Error(`"${line}" is not five fields (minute hour day month weekday), nor one of ${nicknames}.`);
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
  return [...values].sort((a, b) => a - b);
}

function parseValue(text: string, { name, min, max, words = [] }: Field): number {
  const value = words.includes(text) ? min + words.indexOf(text) : Number(text);
  if (value >= min && value <= max) return value;
  throw new Error(`The cron ${name} must be from ${min} to ${max}, not ${text}.`);
}
