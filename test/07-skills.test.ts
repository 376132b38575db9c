import { expect } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { catalogLine, findSkills, KEY_MASK, loadExtension, readSkill } from "../agent-loop-mini.ts";
import { constant, KEY, SAVED_FORMS, seeded } from "./helpers.ts";
import { hint, plainStage, rule, thrownBy } from "./rules.ts";

const GOOD = "---\ndescription: Does it.\n---\nThe steps.\n";
const BROKEN = "---\nlicense: MIT\n---\n";
const named = (name) => `---\nname: ${name}\ndescription: Does it.\n---\n`;

/** An agent whose workspace has these files under .agents/skills. */
async function withSkills(files = {}) {
  const scene = await plainStage();
  const folder = (name) => join(scene.work, ".agents/skills", name);
  for (const [path, content] of Object.entries(files)) scene.write(folder(path), content);
  const agent = await scene.agent();
  const found = () => findSkills(agent).map((skill) => basename(skill.folder));
  return { scene, agent, folder, found };
}

const SKILL = { name: "a", description: "Does it.", location: "/a/SKILL.md", front: "", body: "", off: null };

rule("a catalog line has the name, the description and the location", () => {
  hint("xml(tag, text) makes one element. Mind the line break at the end.");
  const line = "<skill><name>a</name><description>Does it.</description><location>/a/SKILL.md</location></skill>\n";
  expect(catalogLine(SKILL)).toBeEqual(line);
});

rule("a description cannot close its own tag", () => {
  hint("xml() escapes its text.");
  expect(catalogLine({ ...SKILL, description: "</skill> & more" })).toContain("&lt;/skill&gt; &amp; more");
});

rule("a skill that is off, or only for the user, has no line", () => {
  hint("fieldIn(front, name) gives a value without its quotes. It may still have capitals.");
  const lineFor = (value) => catalogLine({ ...SKILL, front: `disable-model-invocation:${value}` });
  expect(catalogLine({ ...SKILL, off: "It needs git." }), "the line of a skill that is off").toBeEqual("");
  for (const value of [" true\n", ' "True"\n']) expect(lineFor(value), `with ${JSON.stringify(value)}`).toBeEqual("");
  expect(lineFor(" false\n"), "with false").toContain("<skill>");
});

async function runWith(files, change = (_agent) => {}) {
  const { scene, agent } = await withSkills(files);
  change(agent);
  agent.system = "Be brief.";
  const warnings = (await scene.run({ agent })).of("warning").map((event) => event.message);
  return { warnings, prompt: scene.requests[0]?.messages[0].content ?? "(the model was not asked)" };
}

rule("the catalog lists each skill without its body", async () => {
  hint("The model must be told what to do with a skill's line, and CATALOG_INTRO does that.");
  const { prompt } = await runWith({ "a/SKILL.md": GOOD, "b/SKILL.md": GOOD });
  expect(prompt, "the system prompt").toMatch(/<available_skills>.*>a<.*>b<.*<\/available_skills>/s);
  expect(prompt, "the system prompt").not.toContain("The steps.");
});

rule("with nothing to offer, there is no catalog", async () => {
  hint('Join the lines first. If that is "", return "". A skill may have no line.');
  const { prompt } = await runWith({ "a/SKILL.md": BROKEN });
  expect(prompt, "the system prompt").not.toMatch(/read_file|available_skills/);
});

rule("a model that has no read_file is offered no skills", async () => {
  hint("It could not open one. run.tools says what it has.");
  const { prompt } = await runWith({ "a/SKILL.md": GOOD }, (agent) => agent.tools.delete("read_file"));
  expect(prompt, "the system prompt").not.toMatch(/read_file|SKILL\.md/);
});

rule("the user is warned of each broken skill, and of no other", async () => {
  hint("For each of run.skills for which isBroken is true, pass its `off` to run.warn.");
  const { warnings } = await runWith({ "a/SKILL.md": BROKEN, "b/SKILL.md": GOOD });
  expect(warnings.length, "the number of warnings").toBeEqual(1);
  expect(warnings[0], "the warning").toContain("a/SKILL.md");
});

rule("findSkills gives the skills of each folder, and of the groups in it, in order", async () => {
  hint("skillsUnder(agent.skillFolders) gives the folders. Hand each to readSkill.");
  const { found } = await withSkills({ "a/SKILL.md": GOOD, "group/b/SKILL.md": GOOD, "c/notes.md": "" });
  expect(found(), "the folders of the skills").toBeEqual(["a", "b"]);
});

rule("the first skill of a name wins", async () => {
  hint("Compare the skills' names, and not their folders'.");
  const { found } = await withSkills({ "a/SKILL.md": named("same"), "b/SKILL.md": named("same") });
  expect(found(), "the folders of the skills").toBeEqual(["a"]);
});

rule("a broken skill is listed, and does not hide a working one of its name", async () => {
  hint("A name is taken only by an earlier skill for which isBroken is false.");
  const { found } = await withSkills({ "a/SKILL.md": BROKEN, "b/SKILL.md": named("a") });
  expect(found(), "the folders of the skills").toBeEqual(["a", "b"]);
});

rule("a skill that has code is left out until that code is in use", async () => {
  hint("Pass over a folder if hasExtension(folder) and not agent.extensions.has(folder).");
  const { found, agent, folder } = await withSkills({ "a/SKILL.md": GOOD, "a/extension.ts": "" });
  expect(found(), "while it is not in use").toBeEqual([]);
  agent.extensions.add(folder("a"));
  expect(found(), "once it is in use").toBeEqual(["a"]);
});

rule("an extension in use is a skill wherever it lies, if it has a SKILL.md, and counts once", async () => {
  hint("Go through new Set([...skillsUnder(…), ...agent.extensions]), and ask hasSkillFile of each.");
  const { found, agent, scene, folder } = await withSkills({ "z/SKILL.md": BROKEN });
  for (const path of ["far/SKILL.md", "bare/extension.ts"]) agent.extensions.add(dirname(scene.write(path, GOOD)));
  agent.extensions.add(folder("z"));
  expect(found(), "the folders of the skills").toBeEqual(["z", "far"]);
});

// The rest is about lines that the exercise leaves in place.

async function read(content, hooks = {}) {
  const { agent, folder } = await withSkills({ "mine/SKILL.md": content });
  agent.hooks.push(hooks);
  return readSkill(folder("mine"), agent);
}

function expectBroken({ name, body, off, location }, cause = "") {
  expect({ name, body }, "the name, and no body").toBeEqual({ name: "mine" });
  expect(String(off), "why it is off").toContain(location);
  expect(String(off), "why it is off").toContain(cause);
}

rule("a SKILL.md gives a description and a body", async () => {
  const { description, body, off } = await read(GOOD);
  expect({ description, body, off }).toBeEqual({ description: "Does it.", body: "The steps.\n", off: null });
});

rule("a skill knows its folder and its location", async () => {
  const { agent, folder } = await withSkills({ "mine/SKILL.md": GOOD });
  const skill = readSkill(folder("mine"), agent);
  expect([skill.folder, skill.location]).toBeEqual([folder("mine"), folder("mine/SKILL.md")]);
});

rule("a skill has the name that it gives, or else its folder's", async () => {
  expect([(await read(named('"given"'))).name, (await read(GOOD)).name], "the names").toBeEqual(["given", "mine"]);
});

rule("`front` is the front matter as it was written, and the body may have lines of dashes too", async () => {
  const { front, body } = await read("---\ndescription: 'd'\nmetadata:\n  name: a\n---\none\n---\ntwo");
  expect([front, body]).toBeEqual(["description: 'd'\nmetadata:\n  name: a\n", "one\n---\ntwo"]);
});

rule("a description may be quoted, or go on over several lines", async () => {
  for (const value of ['"one: two"', "'one: two'", "one:\n  two", ">-\n  one:\n  two", "|\n  one: two"]) {
    const { description } = await read(`---\ndescription: ${value}\nlicense: MIT\n---\n`);
    expect(description, `the description in ${JSON.stringify(value)}`).toBeEqual("one: two");
  }
});

rule("a SKILL.md reads the same however an editor saved it", async () => {
  for (const [form, save] of SAVED_FORMS) {
    const { description } = await read(save("---\ndescription: Café 茶\n---\n"));
    expect(description, `the description in a file with ${form}`).toBeEqual("Café 茶");
  }
});

rule("a key in a SKILL.md is hidden", async () => {
  const { description, body } = await read(`---\ndescription: ${KEY}\n---\n${KEY}`);
  expect([description, body], "the description and the body").toBeEqual([KEY_MASK, KEY_MASK]);
});

rule("a skill with no description is broken, and says where", async () => {
  for (const text of [BROKEN, "Only a body.", ""]) expectBroken(await read(text));
});

rule("a skill that cannot be read is broken too", async () => {
  expectBroken(await read(Buffer.from([1, 0, 2])));
});

rule("onSkill may change a skill, and one that throws breaks it", async () => {
  const turnOff = (skill) => Object.assign(skill, { off: `Not now: ${skill.description}` });
  expect((await read(GOOD, { onSkill: turnOff })).off, "off").toBeEqual("Not now: Does it.");
  expectBroken(await read(GOOD, { onSkill: () => expect.unreachable("My bug.") }), "My bug.");
});

rule("whatever a stranger wrote, the skill is either good or broken", async () => {
  const { scene, agent, folder } = await withSkills();
  const random = seeded(3);
  for (let round = 0; round < 200; round++) {
    const text = random.mutate(named("a"), [..."\"':#>|\n -", "---\n", "\n__proto__: "]);
    scene.write(folder("mine/SKILL.md"), text);
    const { body, off } = readSkill(folder("mine"), agent);
    expect(body === undefined, `whether ${JSON.stringify(text)} has no body`).toBeEqual(off !== null);
  }
});

const LOGS = (word) => `export default async (agent) => { await null; agent.log("${word}"); };`;

rule("groups are searched MAX_GROUP_DEPTH levels deep, and a skill's own folders are not", async () => {
  const deepest = "1/".repeat(constant("MAX_GROUP_DEPTH"));
  const paths = [`${deepest}a`, `${deepest}group/too-deep`, "b", "b/inside"];
  const { found } = await withSkills(Object.fromEntries(paths.map((path) => [`${path}/SKILL.md`, GOOD])));
  expect(found()).toEqual(["a", "b"]);
});

rule("a SKILL.md that is a link can be read, unless what it leads to is no skill", async () => {
  const { scene, folder } = await withSkills();
  const calls = Object.entries({ good: GOOD, secret: "private" }).map(([name, text]) => {
    mkdirSync(folder(name), { recursive: true });
    symlinkSync(scene.write(`../${name}`, text), folder(`${name}/SKILL.md`));
    return ["read_file", { path: folder(`${name}/SKILL.md`) }];
  });
  expect((await scene.results(calls)).map((result) => result.ok)).toEqual([true, false]);
});

rule("skills come from the workspace, the user's home and beside the file, nearest first", async () => {
  const scene = await plainStage();
  scene.write(".agents/skills/near/SKILL.md", GOOD);
  scene.write("../user/.agents/skills/far/SKILL.md", GOOD);
  await scene.cli(["go"]);
  expect(scene.sent()).toMatch(/<name>near<.*<name>far<.*<name>code-review</);
});

rule("a name loads one of the user's extensions, or a bundled one", async () => {
  const scene = await plainStage();
  scene.write("../user/.agents/skills/mine/extension.ts", LOGS("mine loaded"));
  const { stderr } = await scene.cli(["--use", "mine,calculator", "go"]);
  expect([stderr, scene.requests[0].tools.at(-1).function.name]).toEqual([
    expect.stringContaining("mine loaded"),
    "calculator",
  ]);
});

rule("a workspace's code runs only when its path is given, and then once", async () => {
  const { agent, folder } = await withSkills({ "local/extension.ts": LOGS("loaded") });
  const log = [];
  agent.log = (line) => log.push(line);
  for (const name of ["local", folder("absent")]) {
    expect(await thrownBy(() => loadExtension(name, agent))).toContain(basename(name));
  }
  await loadExtension(folder("local"), agent);
  await loadExtension(folder("local"), agent);
  expect(log).toEqual(["loaded"]);
});

rule("a path may name a skill that is only text", async () => {
  const { scene, agent, found } = await withSkills();
  await loadExtension(dirname(scene.write("far/SKILL.md", GOOD)), agent);
  expect(found()).toEqual(["far"]);
});

rule("an extension that cannot start is named, and those before it are closed", async () => {
  const { agent, folder } = await withSkills({ "bad/extension.ts": 'export default () => Promise.reject("Oops.");' });
  let closed = false;
  agent.hooks.push({ onClose: () => (closed = true) });
  expect(await thrownBy(() => loadExtension(folder("bad"), agent))).toMatch(/bad.*Oops/);
  expect(closed).toBe(true);
});
