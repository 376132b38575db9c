// Excel stores a date as a count of days, such as 45658.5. Only the cell's number format says that it is one.

const DAY_MS = 86_400_000;
const DAY_ZERO_1900 = Date.UTC(1899, 11, 30);
const DAY_ZERO_1904 = Date.UTC(1904, 0, 1);
const FALSE_LEAP_DAY = 60; // Excel counts a 29 February 1900, which never was

// Excel's built-in formats have an id and no code. These ids are dates and times.
const BUILT_IN_DATES = [14, 15, 16, 17, 18, 19, 20, 21, 22, 45, 47];
const EAST_ASIAN_DATES = [27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 50, 51, 52, 53, 54, 55, 56, 57, 58];
// The pieces of a format's code in which a letter does not stand for part of a date.
const QUOTED = /"[^"]*"/.source;
const DURATION = /\[h+\].*/.source;
const COLOUR_OR_LOCALE = /\[[^\]]*\]/.source;
const ESCAPED = /[\\_*]./.source;
const NOT_DATE_FIELDS = new RegExp([QUOTED, DURATION, COLOUR_OR_LOCALE, ESCAPED].join("|"), "gi");
const DATE_FIELD = /[ymdh]/i;

/** `code` is what the workbook defines for this id, if anything, such as "yyyy-mm-dd". */
export function isDateFormat(id: number, code: string | undefined): boolean {
  if (code === undefined) return BUILT_IN_DATES.includes(id) || EAST_ASIAN_DATES.includes(id);
  return DATE_FIELD.test(code.replace(NOT_DATE_FIELDS, ""));
}

/** As 2025-01-01, 12:00:00 or 2025-01-01T12:00:00. Workbooks from old Macs count from 1904. */
export function dateText(days: number, from1904: boolean): string {
  let dayZero = from1904 ? DAY_ZERO_1904 : DAY_ZERO_1900;
  if (!from1904 && days >= 1 && days < FALSE_LEAP_DAY) dayZero += DAY_MS;
  const seconds = Math.round((days * DAY_MS) / 1000);
  const moment = new Date(dayZero + seconds * 1000);
  if (Number.isNaN(moment.getTime())) return String(days);

  const [date, time] = moment.toISOString().replace(".000Z", "").split("T");
  if (days >= 0 && days < 1) return time;
  return time === "00:00:00" ? date : `${date}T${time}`;
}
