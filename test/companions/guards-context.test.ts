import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { SAVED_FORMS, stage } from "../helpers.ts";

const skill = (description) => `---\ndescription: ${description}\n---\nBody of ${description}`;
const systemPrompt = (scene) => scene.requests.at(-1).messages[0].content;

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

test("reading the skills again keeps what an extension did to them", async () => {
  const scene = await stage();
  for (const name of ["dropped", "altered"]) scene.write(`.agents/skills/${name}/SKILL.md`, skill(`${name}-skill`));
  const agent = await scene.agent();
  agent.skills = agent.skills.filter(({ name }) => name !== "dropped");
  agent.skills.find(({ name }) => name === "altered").description = "reworded-skill";
  scene.write(".agents/skills/added/SKILL.md", skill("added-skill"));
  await scene.run({ agent });
  expect(systemPrompt(scene).match(/\w+-skill\b/g)).toEqual(["reworded-skill", "added-skill"]);
});

test("a catalog that is too large is capped, with a warning", async () => {
  const scene = await stage();
  for (let count = 0; count < 40; count++) scene.write(`.agents/skills/s${count}/SKILL.md`, skill("long ".repeat(400)));
  expect((await scene.run()).of("warning")[0].message).toMatch(/\d+ skills were left out/);
  expect(systemPrompt(scene).length).toBeLessThan(26_000);
});

test.each(SAVED_FORMS.slice(0, 4))(
  "in a memory file saved with %s, a fact is corrected or forgotten",
  async (_, save) => {
    const scene = await stage();
    const file = scene.write(
      "../home/memory/USER.md",
      save("# Me\n- Lives in Berlin\n- Door code 4471\n- Likes figs\n"),
    );
    await scene.results([
      ["save_memory", { text: "Lives in Lisbon", layer: "user", replaces: "berlin" }],
      ["save_memory", { text: "", layer: "user", replaces: "Door code" }],
    ]);
    expect(await Bun.file(file).bytes()).toEqual(Buffer.from(save("# Me\n- Lives in Lisbon\n- Likes figs\n")));
  },
);

test("words that are in no line, or in several, change nothing", async () => {
  const scene = await stage();
  const file = scene.write("../home/memory/2020-01-01.md", "- Tea at four\n- Tea at five\n");
  const forget = (replaces) => ["save_memory", { text: "", layer: "today", replaces }];
  const results = await scene.results([forget("coffee"), forget("Tea"), forget("at five")]);
  expect([results.map((result) => result.ok), scene.read(file)]).toEqual([[false, false, true], "- Tea at four\n"]);
});
