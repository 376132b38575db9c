import { expect, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { asks, PROJECT, SAVED_FORMS, SLOW, says, stage } from "../helpers.ts";

const FILE = "../home/tasks.json";
const tasks = (scene, ...list) =>
  scene.results(
    list.map((args) => ["tasks", args]),
    { use: ["daily"] },
  );
const add = (title, due) => ({ action: "add", title, due });

test("tasks are added, changed, completed and deleted, and the overdue come first", async () => {
  const results = await tasks(
    await stage(),
    ...[add("Someday"), add("Later", "2999-01-01"), add("Late", "2999-01-02"), add("Done"), add("Gone")],
    ...[
      { action: "update", id: 3, due: "2020-02-29", notes: "n" },
      { action: "complete", id: 4 },
      { action: "delete", id: 5 },
    ],
    ...[add("New"), { action: "list" }],
  );
  expect(results.at(-1).output.split("\n").slice(0, 4)).toEqual([
    "#3 [OVERDUE] Late (due 2020-02-29) · n",
    "#2 [open] Later (due 2999-01-01)",
    "#1 [open] Someday",
    "#6 [open] New",
  ]);
});

test("a date that is not real, a missing title or an unknown id saves nothing", async () => {
  const scene = await stage();
  const dates = ["2026-02-29", "2026-13-01", "tomorrow", "01/02/2026"].map((due) => add("x", due));
  const results = await tasks(scene, ...dates, add(" "), { action: "complete", id: 9 }, { action: "delete" });
  expect([results.some((result) => result.ok), scene.has(FILE)]).toEqual([false, false]);
});

test.each(SAVED_FORMS)("a version 1 list saved with %s opens whole", async (_, save) => {
  const scene = await stage();
  scene.write(FILE, save(scene.read(join(PROJECT, "test/fixtures/tasks-v1.json"))));
  const results = await tasks(scene, add("Next"), { action: "list" }, { action: "list", done: true });
  expect(results.map((result) => result.output).join()).toMatch(
    /#4.*passport \(due 2020-03-01\) · Two photos.*crème fraîche/s,
  );
});

test.each([
  "",
  '{"version":1,"ta',
  "[]",
  '{"version":2,"nextId":1,"tasks":[]}',
  '{"version":1,"nextId":1,"tasks":[7]}',
])("the file %p is reported and never overwritten", async (content) => {
  const scene = await stage();
  scene.write(FILE, content);
  expect([(await tasks(scene, add("x")))[0].output.includes("left as it is"), scene.read(FILE)]).toEqual([
    true,
    content,
  ]);
});

test(
  "four processes adding at once lose nothing",
  async () => {
    const scene = await stage();
    const tenMore = asks(...Array(10).fill(["tasks", add("x")]));
    scene.fallback = (response, { messages }) => (messages.length === 2 ? tenMore : says("ok"))(response);
    await Promise.all([1, 2, 3, 4].map(() => scene.cli(["--use", "daily", "go"])));
    expect(new Set(JSON.parse(scene.read(FILE)).tasks.map((task) => task.id)).size).toBe(40);
  },
  SLOW,
);

test("completing keeps the notes given with it, a linked file stays linked, and a long list comes in pages", async () => {
  const scene = await stage();
  const many = Array.from({ length: 80 }, (_, at) => ({ id: at + 1, title: "t", notes: "n".repeat(250) }));
  const real = scene.write("synced.json", JSON.stringify({ version: 1, nextId: 81, tasks: many }));
  mkdirSync(scene.home);
  symlinkSync(real, join(scene.home, "tasks.json"));
  const [, first] = await tasks(scene, { action: "complete", id: 1, notes: "paid" }, { action: "list" });
  expect(JSON.parse(scene.read(real)).tasks[0]).toMatchObject({ done: true, notes: "paid" });
  const pages = [first.output];
  for (let more = /offset: (\d+)/.exec(first.output); more; more = /offset: (\d+)/.exec(pages.at(-1))) {
    const [next] = await tasks(scene, { action: "list", offset: Number(more[1]) });
    pages.push(next.output);
  }
  expect([pages.length > 1, pages.join("\n").match(/^#/gm).length]).toEqual([true, 79]);
});

test("an argument that the tool does not take is refused by name", async () => {
  const scene = await stage();
  const call = ["tasks", { action: "add", title: "Call", date: "2030-01-01" }];
  const [result] = await scene.results([call], { use: ["daily"] });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("date") });
});
