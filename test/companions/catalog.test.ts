import { expect, test } from "bun:test";
import { NO_MODEL, SLOW, stage } from "../helpers.ts";
import { addSkill, systemPrompt } from "./skill-helpers.ts";

test.each([
  [128_000, 24_000],
  [8000, 8000],
])("in a window of %i tokens the catalog is capped at %i characters, with a warning", async (contextTokens, cap) => {
  const scene = await stage();
  for (let at = 10; at < 50; at++) addSkill(scene, `s${at}`, `description: ${"long ".repeat(400)}`, `body-${at}`);
  const { of } = await scene.run({ contextTokens, prompt: "/s49" });
  expect(of("warning")[0].message).toMatch(/\d+ skills were left out/);
  expect(
    systemPrompt(scene)
      .match(/<skill>.*\n/g)
      .join("").length,
  ).toBeWithin(cap - 1300, cap + 1);
  expect([systemPrompt(scene).includes("s49"), scene.sent().includes("body-49")]).toEqual([false, true]);
});

test("one huge skill does not crowd out the others", async () => {
  const scene = await stage();
  addSkill(scene, "a", `name: ${"x".repeat(25_000)}\ndescription: d`);
  addSkill(scene, "b", "description: the-small-one");
  await scene.run();
  expect(systemPrompt(scene)).toContain("the-small-one");
});

test(
  "--skills needs no model, and says on one line each why a skill is off",
  async () => {
    const scene = await stage();
    addSkill(scene, "gated", "description: |\n  one\n  two\nmetadata: {openclaw: {requires: {bins: [absent]}}}");
    addSkill(scene, "local", "description: d");
    scene.write(".agents/skills/local/extension.ts", "");
    const { code, stdout } = await scene.cli(["--skills"], { env: NO_MODEL });
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^gated +\(off: needs absent\) one two$/m)]);
    const { events: listed } = await scene.cli(["--skills", "--json"], { env: NO_MODEL });
    expect(Object.fromEntries(listed.map(({ name, off }) => [name, off]))).toMatchObject({
      calculator: null,
      plan: expect.stringContaining("--use plan "),
      local: expect.stringContaining(`--use ${scene.work}/.agents/skills/local `),
    });
  },
  SLOW,
);
