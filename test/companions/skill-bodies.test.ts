import { expect, test } from "bun:test";
import { dirname } from "node:path";
import { PROJECT, stage } from "../helpers.ts";
import { addSkill, labelsOf } from "./skill-helpers.ts";

test("/name sends the body as it is written, the skill's folder, and the user's text", async () => {
  const scene = await stage();
  const folder = dirname(addSkill(scene, "writing/code-review", "description: d", "Mine: {baseDir} $&"));
  const outcome = await scene.run({ prompt: "/code-review now $1" });
  const [, body, place, text] = scene.requests[0].messages[1].content.split("\n\n");
  expect([body, place, text]).toEqual([`Mine: ${folder} $&`, expect.stringContaining(folder), "now $1"]);
  expect([outcome.events[0].type, labelsOf(outcome).includes("skill sent")]).toEqual(["user", true]);
});

test.each([
  ["/absent", "no skill /absent"],
  ["/hidden x", "only for the model"],
  ["/gated", "needs absent"],
  ["/plan", "--use plan"],
])("%s is refused, with the reason", async (prompt, reason) => {
  const scene = await stage();
  addSkill(scene, "hidden", "description: d\nuser-invocable: false");
  addSkill(scene, "gated", "description: d\nmetadata: {openclaw: {requires: {bins: [absent]}}}");
  await expect(scene.run({ prompt })).rejects.toThrow(reason);
});

test("a path is only a prompt", async () => {
  const scene = await stage();
  await scene.run({ prompt: "/etc/hosts is what?" });
  expect(scene.requests[0].messages[1].content).toBe("/etc/hosts is what?");
});

test("a broken skill does not hide a working one of the same name", async () => {
  const scene = await stage();
  addSkill(scene, "batch-weather", "license: MIT");
  const { of } = await scene.run({ prompt: "/batch-weather" });
  expect([of("warning").length, scene.requests[0].messages[1].content]).toEqual([1, expect.stringContaining(PROJECT)]);
});

test("a model that reads a skill is told its folder, and may then rewrite it", async () => {
  const scene = await stage();
  const path = addSkill(scene, "tidy", "description: d", "Run scripts/tidy.sh.");
  const [read] = await scene.results([["read_file", { path: ".agents/skills/tidy/SKILL.md" }]]);
  expect(read.output).toStartWith(`[This skill's own files are in ${dirname(path)}:`);
  expect(await scene.results([["write_file", { path, content: "new" }]])).toMatchObject([{ ok: true }]);
});
