import { expect, test } from "bun:test";
import { refuses, says, stage } from "../helpers.ts";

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

test("an argument that the tool does not take is refused by name", async () => {
  const scene = await stage();
  const call = ["plan", { action: "create", steps: ["Go"], title: "Trip" }];
  const [result] = await scene.results([call], { use: ["plan"] });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("title") });
});
