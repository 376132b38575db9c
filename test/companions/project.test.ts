import { expect, test } from "bun:test";
import { rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { MAX_OUTPUT } from "../../agent-loop-mini.ts";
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

test("skills in .agents come first, then those in .claude, and the bundled ones last", async () => {
  const scene = await stage();
  scene.write(".git/HEAD", "");
  scene.write(".agents/skills/batch-weather/SKILL.md", skill("root-wins"));
  scene.write(".claude/skills/batch-weather/SKILL.md", skill("claude-loses"));
  scene.write("lib/.claude/skills/code-review/SKILL.md", skill("claude-found"));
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
  expect((await scene.run()).of("warning")[0].message).toContain("AGENTS.md");
  expect(systemPrompt(scene)).toMatch(/first.*middle is cut.*last/s);
  expect(systemPrompt(scene)).not.toMatch(/sk-te|56789/);
});

test("CLAUDE.md stands in where a folder has no AGENTS.md", async () => {
  const scene = await stage();
  scene.write(".git/HEAD", "");
  scene.write("CLAUDE.md", "root-rule");
  scene.write("lib/AGENTS.md", "lib-rule");
  scene.write("lib/CLAUDE.md", "unused-rule");
  await scene.run({ workspace: join(scene.work, "lib") });
  expect(systemPrompt(scene).match(/\w+-rule/g)).toEqual(["root-rule", "lib-rule"]);
});

const read = (path) => ["read_file", { path }];

test("deeper rules are named once in a session, and the page still counts as read", async () => {
  const scene = await stage();
  for (const path of ["apps/AGENTS.md", "apps/shop/CLAUDE.md", "apps/shop/a", "apps/shop/b"]) scene.write(path, "text");
  await scene.results([read("apps/shop/a"), read("apps/shop/b")]);
  const write = ["write_file", { path: "apps/shop/a", content: "new" }];
  expect(await scene.results([read("apps/shop/b"), write])).toMatchObject([{ output: "text" }, { ok: true }]);
  expect(scene.sent().match(/[\w/]+\/(AGENTS|CLAUDE)\.md/g)).toEqual(["apps/shop/CLAUDE.md", "apps/AGENTS.md"]);
});

test("a note that would cost the page its middle waits for the next read", async () => {
  const scene = await stage();
  const folder = Array(4).fill("d".repeat(200)).join("/");
  const long = "line\n".repeat(MAX_OUTPUT);
  scene.write(`${folder}/AGENTS.md`, "rule");
  const paths = [scene.write(`${folder}/long`, long), scene.write(`${folder}/short`, "text")];
  const [first, second] = await scene.results(paths.map(read));
  expect(first.output).toStartWith(long.slice(0, MAX_OUTPUT * 0.75));
  expect(second.output).toContain(`${folder}/AGENTS.md`);
});

test.each(["CLAUDE.md", "lib/AGENTS.md"])("%s is neither quoted nor named if it leads to secrets", async (name) => {
  const scene = await stage();
  scene.write("lib/a", "text");
  symlinkSync(scene.write(join(dirname(name), ".env"), "its-text"), join(scene.work, name));
  await scene.results([read("lib/a")]);
  expect(scene.sent()).not.toMatch(/its-text|AGENTS|CLAUDE/);
});
