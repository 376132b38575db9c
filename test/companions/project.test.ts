import { expect, test } from "bun:test";
import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { KEY, SAVED_FORMS, stage } from "../helpers.ts";
import { systemPrompt } from "./skill-helpers.ts";

const skill = (description) => `---\ndescription: ${description}\n---\nBody of ${description}`;

test("from a subfolder, each AGENTS.md down from the git root counts, and none above it", async () => {
  const scene = await stage();
  scene.write(".git", "gitdir: elsewhere");
  scene.write("../AGENTS.md", "stranger-rule");
  scene.write("AGENTS.md", "root-rule");
  scene.write("lib/deep/AGENTS.md", "deep-rule");
  await scene.run({ workspace: join(scene.work, "lib/deep") });
  expect(systemPrompt(scene).match(/\w+-rule/g)).toEqual(["root-rule", "deep-rule"]);
});

test("the git root's skills come before the bundled ones, and those in .claude after", async () => {
  const scene = await stage();
  scene.write(".git/HEAD", "");
  scene.write(".agents/skills/batch-weather/SKILL.md", skill("root-wins"));
  scene.write(".claude/skills/batch-weather/SKILL.md", skill("claude-loses"));
  scene.write("lib/.claude/skills/other/SKILL.md", skill("claude-found"));
  await scene.run({ workspace: join(scene.work, "lib") });
  expect(systemPrompt(scene).match(/(root|claude)-\w+/g)).toEqual(["root-wins", "claude-found"]);
});

test("a skill that is added, mended or removed during a conversation counts from the next prompt", async () => {
  const scene = await stage();
  const agent = await scene.agent();
  const file = scene.write(".agents/skills/new/SKILL.md", "no front matter");
  expect((await scene.run({ agent })).of("warning")[0].message).toContain(file);
  scene.write(file, skill("just-added"));
  await scene.run({ agent, prompt: "/new" });
  expect(scene.sent()).toContain("Body of just-added");
  rmSync(file);
  await scene.run({ agent });
  expect(systemPrompt(scene)).not.toContain("just-added");
});

test.each(SAVED_FORMS)("AGENTS.md saved with %s reaches the system prompt", async (_, save) => {
  const scene = await stage();
  scene.write("AGENTS.md", save("Répondez 简短\n"));
  await scene.run();
  expect(systemPrompt(scene)).toMatch(/^# AGENTS.md\nRépondez 简短$/m);
});

test("an AGENTS.md that is not UTF-8 is skipped, with the cause", async () => {
  const scene = await stage();
  scene.write("AGENTS.md", Buffer.from("café", "latin1"));
  expect((await scene.run()).of("warning")[0].message).toContain("UTF-8");
});

test.each([
  ["CLAUDE.md", true],
  [".cursorrules", true],
  ["../rules.md", true],
  [".env", false],
  ["../.config/hosts.yml", false],
  ["../../diary.md", false],
])("in a repository's subfolder, is an AGENTS.md that links to %s read? %p", async (target, isRead) => {
  const scene = await stage();
  scene.write(".git/HEAD", "");
  scene.write("lib/file", "");
  symlinkSync(scene.write(`lib/${target}`, "its-text"), join(scene.work, "lib/AGENTS.md"));
  const { of } = await scene.run({ workspace: join(scene.work, "lib") });
  expect([scene.sent().includes("its-text"), of("warning").length]).toEqual([isRead, isRead ? 0 : 1]);
});

test("a long AGENTS.md loses its middle, with a warning, and no part of a key shows at the cut", async () => {
  const scene = await stage();
  scene.write("AGENTS.md", `first ${`${KEY} `.repeat(4000)}last`);
  expect((await scene.run()).of("warning")[0].message).toContain("AGENTS.md is over 32000");
  expect(systemPrompt(scene)).toMatch(/first.*middle is cut.*last/s);
  expect(systemPrompt(scene)).not.toMatch(/sk-te|56789/);
});

test("a rule file that an extension adds stays, run after run, and has the last word", async () => {
  const scene = await stage();
  scene.write("AGENTS.md", "project-rule");
  const agent = await scene.agent();
  agent.ruleFiles.push(scene.write("mine.md", "own-rule"));
  await scene.run({ agent });
  await scene.run({ agent });
  expect(systemPrompt(scene).match(/\w+-rule/g)).toEqual(["project-rule", "own-rule"]);
});
