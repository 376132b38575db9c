import { expect, test } from "bun:test";
import { appendFileSync, rmSync } from "node:fs";
import { MAX_OUTPUT } from "../../agent-loop-mini.ts";
import { asks, refuses, SLOW, says, stage } from "../helpers.ts";
import { numbered, use } from "./guards-helpers.ts";

const READ = ["read_file", { path: "a" }];
const WRITE = ["write_file", { path: "a", content: "new\n" }];
const EDIT = ["edit_file", { path: "a", old: "row 1 ", new: "first row " }];
const write = (scene, options) => use(scene, ...WRITE, options);

async function withFile(text = numbered(3)) {
  const scene = await stage();
  scene.write("a", text);
  return scene;
}

/** A run in which a hook saves a new history, as /undo and a compaction do. */
function rewrite(scene, change) {
  const beforeRequest = (run) => run.save({ role: "checkpoint", messages: change(run.messages) });
  return scene.run({ hooks: { beforeRequest } });
}

test("a file is overwritten only once it has been read, unless it is empty", async () => {
  const scene = await withFile();
  expect((await write(scene)).ok).toBe(false);
  await use(scene, ...READ);
  expect([(await write(scene)).ok, (await write(await withFile(""))).ok]).toEqual([true, true]);
});

test("every page must have been read, in any order", async () => {
  const scene = await withFile(numbered(30));
  const page = (offset) => use(scene, "read_file", { path: "a", offset, limit: 10 });
  await page(21);
  await page(1);
  expect((await write(scene)).ok).toBe(false);
  await page(11);
  expect((await write(scene)).ok).toBe(true);
});

test("a line that was cut has not been seen", async () => {
  const scene = await withFile(`${"x".repeat(MAX_OUTPUT)}\nlast\n`);
  await scene.results([READ, ["read_file", { path: "a", offset: 2 }]]);
  expect((await write(scene)).ok).toBe(false);
});

test("a read in the same step as the write has not reached the model yet, but its own write has", async () => {
  const scene = await withFile();
  expect((await scene.results([READ, WRITE]))[1].ok).toBe(false);
  expect((await scene.results([WRITE, WRITE])).map((result) => result.ok)).toEqual([true, true]);
});

test("an edit does not count as seeing a file", async () => {
  const scene = await withFile();
  expect([(await use(scene, ...EDIT)).ok, (await write(scene)).ok]).toEqual([true, false]);
});

test("a change since the read is not overwritten, even after an edit, until it is read again", async () => {
  const scene = await withFile();
  await use(scene, ...READ);
  appendFileSync(`${scene.work}/a`, "tart\n");
  await use(scene, ...EDIT);
  expect((await write(scene)).ok).toBe(false);
  await use(scene, ...READ);
  expect((await write(scene)).ok).toBe(true);
});

test.each(["appears", "changes"])("a file that %s while the approval waits is not overwritten", async (what) => {
  const scene = what === "appears" ? await stage() : await withFile();
  await use(scene, ...READ);
  const result = await write(scene, { approve: () => Boolean(scene.write("a", "the user's")) });
  expect([result.ok, scene.read("a")]).toEqual([false, "the user's"]);
});

test.each([
  ["a read", [READ]],
  ["a write", [["exec", { command: "rm a" }], WRITE]],
])("%s that is no longer in the history does not count", async (_, calls) => {
  const scene = await withFile();
  await scene.results(calls);
  await rewrite(scene, (messages) => messages.slice(-1));
  expect((await write(scene)).ok).toBe(false);
});

test("a page that a compaction cut does not count, and one that it kept whole does", async () => {
  const [cut, kept] = [await withFile(numbered(500)), await withFile()];
  await kept.run({ prompt: "word ".repeat(3000) });
  const outcomes = [];
  for (const scene of [cut, kept]) {
    scene.replies.push(asks(READ), refuses(413), says("The gist."), asks(WRITE));
    const { of } = await scene.run({ use: ["compaction"] });
    outcomes.push([of("compaction").length, of("observation")[1].ok]);
  }
  expect(outcomes.flat()).toEqual([1, false, 1, true]);
});

test("a page does not count if a hook hid a part of it, and does if a hook only added to its end", async () => {
  const scene = await withFile();
  await use(scene, ...READ, { hooks: { afterTool: (_, { output }) => output.replace("row 2", "[private]") } });
  expect((await write(scene)).ok).toBe(false);
  await use(scene, ...READ, { hooks: { afterTool: (_, { output }) => `${output}[a note]` } });
  expect((await write(scene)).ok).toBe(true);
});

test(
  "a read counts in the session's next process, but not in another session, nor once the session is deleted",
  async () => {
    const scene = await withFile("new\n");
    scene.replies.push(asks(READ));
    await scene.cli(["-s", "s", "read"]);
    expect([(await write(scene, { session: "other" })).ok, (await write(scene)).ok]).toEqual([false, true]);
    rmSync(scene.sessionFile("s"));
    expect((await write(scene)).ok).toBe(false);
  },
  SLOW,
);
