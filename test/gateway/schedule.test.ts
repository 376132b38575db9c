import { describe, expect, onTestFinished, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { correctedTime, firstTime, nextTime, showTime, tellTime } from "../../skills/gateway/schedule/times.ts";
import { asks, PROJECT, SAVED_FORMS, SLOW, seeded, stage } from "../helpers.ts";

setDefaultTimeout(SLOW);
const FILE = "../home/schedules.json";
const FIXTURE = join(PROJECT, "test/fixtures/schedules-v1.json");

function liveIn(zone) {
  const before = process.env.TZ ?? new Intl.DateTimeFormat().resolvedOptions().timeZone;
  process.env.TZ = zone;
  onTestFinished(() => {
    process.env.TZ = before;
  });
}

/** The first few times of a job that is added at `start` and always runs on time, in UTC. */
function timesOf(when, start, count) {
  const times = [firstTime(when, new Date(start))];
  while (times.length < count) times.push(nextTime(when, times.at(-1), times.at(-1)));
  return times.map((time) => time.toISOString().slice(0, 16));
}

const schedule = (scene, requests, options) => {
  const calls = requests.map((request) => ["schedule", request]);
  return scene.results(calls, { use: ["schedule"], ...options });
};

// In 2026, New York's clocks skip 02:00 to 03:00 on March 8, and repeat 01:00 to 02:00 on November 1.
describe("in New York", () => {
  test.each([
    ["a daily job keeps its wall time", "0 9 * * *", "2026-03-07T00:00Z", ["2026-03-07T14:00", "2026-03-08T13:00"]],
    ["a skipped time runs an hour on", "30 2 * * *", "2026-03-08T00:00Z", ["2026-03-08T07:30", "2026-03-09T06:30"]],
    ["a repeated time runs once", "30 1 * * *", "2026-11-01T00:00Z", ["2026-11-01T05:30", "2026-11-02T06:30"]],
    [
      "an hourly job runs in a repeated hour",
      "30 * * * *",
      "2026-11-01T05:00Z",
      ["2026-11-01T05:30", "2026-11-01T06:30"],
    ],
    [
      "an hourly job is not doubled by a skip",
      "30 * * * *",
      "2026-03-08T07:00Z",
      ["2026-03-08T07:30", "2026-03-08T08:30"],
    ],
    ["the 31st passes over short months", "0 9 31 * *", "2026-01-01T00:00Z", ["2026-01-31T14:00", "2026-03-31T13:00"]],
    ["February 29 waits for leap years", "0 9 29 feb *", "2026-01-01T00:00Z", ["2028-02-29T14:00", "2032-02-29T14:00"]],
    ["either kind of day will do", "0 9 1 * 7", "2026-03-28T00:00Z", ["2026-03-29T13:00", "2026-04-01T13:00"]],
    ["@daily is midnight", "@Daily", "2026-01-01T00:00Z", ["2026-01-01T05:00", "2026-01-02T05:00"]],
    ["@weekly is Sunday", "@weekly", "2026-01-01T00:00Z", ["2026-01-04T05:00", "2026-01-11T05:00"]],
    [
      "ranges take steps and names",
      "0 8-12/4 * * SAT-SUN",
      "2026-01-04T00:00Z",
      ["2026-01-04T13:00", "2026-01-04T17:00"],
    ],
  ])("%s", (_name, cron, start, expected) => {
    liveIn("America/New_York");
    expect(timesOf({ cron }, start, 2)).toEqual(expected);
  });

  test("every counts real seconds, across a change of the clocks and a month's end", () => {
    liveIn("America/New_York");
    const times = timesOf({ every: 86_400 }, "2026-10-30T13:00Z", 3);
    expect(times).toEqual(["2026-10-31T13:00", "2026-11-01T13:00", "2026-11-02T13:00"]);
  });

  test("at is local unless it names an offset, and the model is told the zone", () => {
    liveIn("America/New_York");
    const now = new Date("2026-03-01T00:00Z");
    expect(firstTime({ at: "2026-03-09 09:00" }, now).toISOString()).toBe("2026-03-09T13:00:00.000Z");
    expect(showTime(firstTime({ at: "2026-03-09T09:00:30+01:00" }, now))).toBe("Monday 2026-03-09T04:00:30");
    expect(tellTime(now)).toBe("It is now Saturday 2026-02-28T19:00:00 in America/New_York (GMT-05:00).");
  });

  test.each([
    [{}, /exactly one/],
    [{ in: 5, every: 60 }, /not in and every/],
    [{ in: -5 }, /in the past/],
    [{ at: "2026-01-01T09:00" }, /in the past/],
    [{ at: "tomorrow" }, /YYYY-MM-DD/],
    [{ at: "2026-04-31T09:00" }, /not a real date/],
    [{ at: "2026-03-08T02:30" }, /clocks go forward/],
    [{ cron: "0 9 * *" }, /five fields/],
    [{ cron: "@sometimes" }, /@daily/],
    [{ cron: "0 24 * * *" }, /hour must be from 0 to 23/],
    [{ cron: "*/0 * * * *" }, /minute/],
    [{ cron: "*/90 * * * *" }, /steps of 90/],
    [{ cron: "0 9 * * 5-1" }, /backwards/],
    [{ cron: "0 9 30 2 *" }, /never/],
  ])("%j is refused with its cause", (when, cause) => {
    liveIn("America/New_York");
    expect(() => firstTime(when, new Date("2026-03-01T00:00Z"))).toThrow(cause);
  });
});

test("missed times are passed over, and a late run does not shift those after it", () => {
  const next = nextTime({ every: 3600 }, new Date("2026-03-01T09:00Z"), new Date("2026-03-04T12:20Z"));
  expect(next.toISOString()).toBe("2026-03-04T13:00:00.000Z");
});

test("a cron line's next time is the first minute that it names, in whatever order its values are written", () => {
  liveIn("UTC");
  const { below } = seeded(21);
  for (let round = 0; round < 100; round++) {
    const minutes = [below(60), below(60), below(60)];
    const hours = [below(24), below(24)];
    const now = new Date(Date.UTC(2026, 0, 1) + below(1e9));
    const expected = new Date(Math.floor(now / 60_000 + 1) * 60_000);
    while (!minutes.includes(expected.getMinutes()) || !hours.includes(expected.getHours())) {
      expected.setMinutes(expected.getMinutes() + 1);
    }
    expect(firstTime({ cron: `${minutes} ${hours} * * *` }, now)).toEqual(expected);
  }
});

test("a time that was set while the clock was ahead is found again, but a clock put right repeats nothing", () => {
  liveIn("UTC");
  const corrected = (when, due) => correctedTime(when, new Date(due), new Date("2026-03-01T08:59:50Z"))?.toISOString();
  expect(corrected({ every: 60 }, "2027-03-01")).toBe("2026-03-01T09:00:50.000Z");
  expect(corrected({ in: 10 }, "2027-03-01")).toBe("2026-03-01T09:00:00.000Z");
  expect(corrected({ cron: "0 9 * * *" }, "2027-03-01")).toBe("2026-03-01T09:00:00.000Z");
  expect(corrected({ cron: "0 9 * * *" }, "2026-03-02T09:00Z"), "it has just run").toBeUndefined();
  expect(corrected({}, "2027-03-01"), "a date that the user named").toBeUndefined();
});

test("jobs are added, listed and cancelled, and each result tells the time and that no server runs", async () => {
  const results = await schedule(await stage(), [
    { action: "add", in: 600, prompt: "Water the fern" },
    { action: "add", every: 60, cron: "", prompt: "Check the oven" },
    { action: "cancel", id: "job-1" },
    { action: "list" },
  ]);
  for (const { output } of results) expect(output).toMatch(/No server is running.*It is now /s);
  expect(results.at(-1).output).toMatch(/^job-2 runs every 60 seconds.*Check the oven\nNo server/);
});

test("only adding needs approval, and nobody is asked about a job that cannot work", async () => {
  const previews = [];
  const approve = (call) => previews.push(call.preview) > 0;
  const requests = [
    { action: "add", at: "2001-01-01T09:00", prompt: "Too late" },
    { action: "add", in: 60 },
    { action: "add", every: 59, prompt: "Too often" },
    { action: "cancel", id: "job-9" },
    { action: "list" },
    { action: "add", in: 60, prompt: "Fine" },
  ];
  const results = await schedule(await stage(), requests, { approve });
  expect(results.map(({ ok }) => ok)).toEqual([false, false, false, false, true, true]);
  expect(results[0].output).toMatch(/in the past.*It is now/s);
  expect(previews).toEqual([expect.stringMatching(/once, on .*: Fine$/)]);
});

test.each(SAVED_FORMS)("a version 1 file saved with %s opens whole, in its own workspace only", async (_name, save) => {
  const scene = await stage();
  scene.write(FILE, save(scene.read(FIXTURE).replaceAll("/home/ada/project", scene.work)));
  const [added, listed] = await schedule(scene, [{ action: "add", in: 60, prompt: "New" }, { action: "list" }]);
  expect(added.output).toContain("job-5");
  expect(listed.output).toMatch(/café\. 🙂.*every 1800.*0 8 \* \* mon-fri.*New/s);
  const elsewhere = await schedule(scene, [{ action: "list" }, { action: "cancel", id: "job-1" }], {
    workspace: scene.user,
  });
  expect(elsewhere.map(({ output }) => output)).toEqual([
    expect.stringMatching("no jobs"),
    expect.stringMatching("no job"),
  ]);
});

test.each([
  ["torn", (text) => text.slice(0, 90)],
  ["empty", () => ""],
  ["newer", (text) => text.replace('"version": 1', '"version": 2')],
  ["badly edited", (text) => text.replace("0 8 *", "0 88 *")],
])("a file that is %s is reported, and never overwritten", async (_name, damage) => {
  const scene = await stage();
  const damaged = damage(scene.read(FIXTURE));
  scene.write(FILE, damaged);
  const results = await schedule(scene, [{ action: "add", in: 60, prompt: "p" }, { action: "list" }]);
  for (const { output } of results) expect(output).toContain("schedules.json is damaged or from a newer version");
  expect(scene.read(FILE)).toBe(damaged);
});

test("processes that add jobs at once lose none", async () => {
  const scene = await stage();
  const adds = Array.from({ length: 8 }, (_, at) => ["schedule", { action: "add", in: 600, prompt: `p${at}` }]);
  scene.fallback = asks(...adds);
  await Promise.all([1, 2, 3].map(() => scene.cli(["-y", "--use", "schedule", "--max-steps", "1", "go"])));
  const ids = JSON.parse(scene.read(FILE)).jobs.map(({ id }) => id);
  expect(new Set(ids).size).toBe(24);
});

test("the recipes in SKILL.md are calls that work", async () => {
  const scene = await stage();
  const recipes = scene.read(join(PROJECT, "skills/gateway/schedule/SKILL.md")).match(/(?<=^schedule )\{.*/gm);
  const results = await schedule(scene, recipes);
  expect(results.map(({ ok }) => ok)).toEqual([true, true]);
});
