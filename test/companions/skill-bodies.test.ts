import { expect, test } from "bun:test";
import { dirname } from "node:path";
import { PROJECT, stage } from "../helpers.ts";
import { addSkill } from "./skill-helpers.ts";

test("/name sends the body as it is written, the skill's folder, and the user's text", async () => {
  const scene = await stage();
  const folder = dirname(addSkill(scene, "writing/code-review", "description: d", "Mine: {baseDir} $& ($ARGUMENTS)"));
  const outcome = await scene.run({ prompt: "/code-review now $1" });
  const [, body, place, text] = scene.requests[0].messages[1].content.split("\n\n");
  expect([body, place, text]).toEqual([`Mine: ${folder} $& (now $1)`, expect.stringContaining(folder), "now $1"]);
  expect(outcome.events[0].type).toBe("user");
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

test.each(["/etc/hosts is what?", "/tmp is full, why?"])("%j is only a prompt", async (prompt) => {
  const scene = await stage();
  await scene.run({ prompt });
  expect(scene.requests[0].messages[1].content).toBe(prompt);
});

test("a broken skill does not hide a working one of the same name", async () => {
  const scene = await stage();
  addSkill(scene, "code-review", "license: MIT");
  const { of } = await scene.run({ prompt: "/code-review" });
  expect([of("warning").length, scene.requests[0].messages[1].content]).toEqual([1, expect.stringContaining(PROJECT)]);
});

test("a model that reads a skill is told its folder, and may then rewrite it", async () => {
  const scene = await stage();
  const path = addSkill(scene, "tidy", "description: d", "Run scripts/tidy.sh.");
  const [read] = await scene.results([["read_file", { path: ".agents/skills/tidy/SKILL.md" }]]);
  expect(read.output.split("\n").at(-1)).toContain(dirname(path));
  expect(await scene.results([["write_file", { path, content: "new" }]])).toMatchObject([{ ok: true }]);
});

test("a model reads a skill with its folder filled in, and a second time as it is written", async () => {
  const scene = await stage();
  const path = addSkill(scene, "tidy", "description: d", `Run \${CLAUDE_SKILL_DIR}/tidy.sh.`);
  const [first] = await scene.results([["read_file", { path }]]);
  expect(first.output).toContain(`Run ${dirname(path)}/tidy.sh.`);
  const [second] = await scene.results([["read_file", { path }]]);
  expect(second.output).toStartWith(scene.read(path));
  expect(await scene.results([["write_file", { path, content: "new" }]])).toMatchObject([{ ok: true }]);
});

test("$ARGUMENTS is what the user typed, without what was piped in", async () => {
  const scene = await stage();
  addSkill(scene, "ticket", "description: d", "Show <$ARGUMENTS>.");
  await scene.cli(["/ticket 58"], { input: "a log" });
  expect(scene.sent()).toMatch(/Show <58>.*a log/);
});
