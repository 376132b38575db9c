import { expect, test } from "bun:test";
import { asks, refuses, SLOW, says, stage } from "../helpers.ts";
import { openTerminal } from "../terminal.ts";
import { compactCommand } from "./commands.ts";

const use = ["plan", "compaction"];
const CREATE = ["plan", { action: "create", steps: ["Find\nit", "Mend it"] }];
const PLAN = "1. [done] Find it\n2. [pending] Mend it";

test("a plan belongs to its session, and survives a restart, a bad call and a compaction", async () => {
  const scene = await stage();
  const done = (step) => ["plan", { action: "update", step, status: "done" }];
  const results = await scene.results([CREATE, done(1), done(3), ["plan", { action: "create" }]], { use });
  expect(results.map((result) => result.ok)).toEqual([true, true, false, false]);
  scene.replies.push(refuses(413), says("A vague summary."));
  expect((await scene.run({ use, prompt: "more" })).final.status).toBe("done");
  expect(scene.requests.at(-1).messages[1].content).toEndWith(PLAN);
  const list = async (session) => (await scene.results([["plan", { action: "list" }]], { use, session }))[0].output;
  expect([await list("s"), await list("other")]).toEqual([PLAN, "There is no plan yet."]);
});

test("after /compact the plan is put back, once", async () => {
  const scene = await stage();
  await scene.results([CREATE], { use });
  scene.replies.push(says("A vague summary."));
  await (await compactCommand(scene))();
  await scene.run({ use });
  await scene.run({ use });
  expect(scene.sent().match(/\[pending\] Mend it/g)).toHaveLength(1);
});

test(
  "/undo takes back what that turn did to the plan",
  async () => {
    const tick = ["plan", { action: "update", step: 1, status: "done" }];
    const scene = await stage(asks(CREATE), says("ok"), asks(tick), says("ok"), asks(["plan", { action: "list" }]));
    const terminal = openTerminal(scene, ["--use", "plan"]);
    await terminal.say("make it", "[done");
    await terminal.say("tick one", "[done");
    await terminal.say("/undo", "Took back");
    await terminal.say("list it", "[done");
    expect(scene.requests.at(-1).messages.at(-1).content).toStartWith("1. [pending] Find it");
  },
  SLOW,
);

test("an argument that the tool does not take is refused by name", async () => {
  const scene = await stage();
  const call = ["plan", { action: "create", steps: ["Go"], title: "Trip" }];
  const [result] = await scene.results([call], { use: ["plan"] });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("title") });
});
