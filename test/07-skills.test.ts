import { expect } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { catalogLine, findSkills, loadExtension, readSkill } from "../agent-loop-mini.ts";
import { KEY, SAVED_FORMS, seeded } from "./helpers.ts";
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

async function read(content, hooks = {}) {
  const { agent, folder } = await withSkills({ "mine/SKILL.md": content });
  agent.hooks.push(hooks);
  return readSkill(folder("mine"), agent);
}

function expectBroken({ name, body, off, location }, cause) {
  expect({ name, body }, "the name, and no body").toBeEqual({ name: "mine" });
  expect(String(off), "why it is off").toContain(location);
  expect(String(off), "why it is off").toContain(cause);
}

rule("a SKILL.md gives a description and a body", async () => {
  hint("Begin with readSkill. text.split(LINE_OF_DASHES) gives what comes before the YAML, the YAML, and the body.");
  const { description, body, off } = await read(GOOD);
  expect({ description, body, off }).toBeEqual({ description: "Does it.", body: "The steps.\n", off: null });
});

rule("a skill knows its folder and its location", async () => {
  hint('The location is join(folder, "SKILL.md").');
  const { agent, folder } = await withSkills({ "mine/SKILL.md": GOOD });
  const skill = readSkill(folder("mine"), agent);
  expect([skill.folder, skill.location]).toBeEqual([folder("mine"), folder("mine/SKILL.md")]);
});

rule("a skill has the name that it gives, or else its folder's", async () => {
  hint('plainText(undefined) is "", so || basename(folder) does it.');
  expect([(await read(named('"given"'))).name, (await read(GOOD)).name], "the names").toBeEqual(["given", "mine"]);
});

rule("`front` has every value as it was written", async () => {
  hint("Drop the first item of yaml.split(YAML_KEY), and take the rest two at a time. Do not trim.");
  const { front } = await read("---\ndescription: 'd'\nmetadata:\n  a: 1\n---\n");
  expect(front, "front").toBeEqual({ description: " 'd'\n", metadata: "\n  a: 1\n" });
});

rule("a description may be quoted, or go on over several lines", async () => {
  hint("plainText does this for you.");
  for (const value of ['"one: two"', "'one: two'", "one:\n  two", ">-\n  one:\n  two", "|\n  one: two"]) {
    const { description } = await read(`---\ndescription: ${value}\nlicense: MIT\n---\n`);
    expect(description, `the description in ${JSON.stringify(value)}`).toBeEqual("one: two");
  }
});

rule("a SKILL.md reads the same however an editor saved it", async () => {
  hint("Read it with readText(location).");
  for (const [form, save] of SAVED_FORMS) {
    const { description } = await read(save("---\ndescription: Café 茶\n---\n"));
    expect(description, `the description in a file with ${form}`).toBeEqual("Café 茶");
  }
});

rule("a key in a SKILL.md is hidden", async () => {
  hint("Pass the whole text through agent.secrets.mask before you take it apart.");
  const { description, body } = await read(`---\ndescription: ${KEY}\n---\n${KEY}`);
  expect([description, body], "the description and the body").toBeEqual(["[key hidden]", "[key hidden]"]);
});

rule("a skill with no description is broken, and says where and why", async () => {
  hint("Return it with `off` set, and with no `body`. With no front matter at all, exec gives null.");
  for (const text of [BROKEN, "Only a body.", ""]) expectBroken(await read(text), "description");
});

rule("a skill that cannot be read is broken too", async () => {
  hint("Put the reading in a `try`, and describe(error) in `off`.");
  expectBroken(await read(Buffer.from([1, 0, 2])), "binary");
});

rule("onSkill may change a skill, and one that throws breaks it", async () => {
  hint("Call hooks.onSkill?.(skill) for each of agent.hooks, inside your `try`, once the description is set.");
  const turnOff = (skill) => Object.assign(skill, { off: `Not now: ${skill.description}` });
  expect((await read(GOOD, { onSkill: turnOff })).off, "off").toBeEqual("Not now: Does it.");
  expectBroken(await read(GOOD, { onSkill: () => expect.unreachable("My bug.") }), "My bug.");
});

rule("whatever a stranger wrote, the skill is either good or broken", async () => {
  hint("readSkill must never throw. A good skill has a body, and a broken one has `off`.");
  const { scene, agent, folder } = await withSkills();
  const random = seeded(3);
  for (let round = 0; round < 200; round++) {
    const text = random.mutate(named("a"), [..."\"':#>|\n -", "---\n", "\n__proto__: "]);
    scene.write(folder("mine/SKILL.md"), text);
    const { body, off } = readSkill(folder("mine"), agent);
    expect(body === undefined, `whether ${JSON.stringify(text)} has no body`).toBeEqual(off !== null);
  }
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

const SKILL = { name: "a", description: "Does it.", location: "/a/SKILL.md", front: {}, body: "", off: null };

rule("a catalog line has the name, the description and the location", () => {
  hint('xml("name", skill.name) makes one element. The line ends with "\\n".');
  const line = "<skill><name>a</name><description>Does it.</description><location>/a/SKILL.md</location></skill>\n";
  expect(catalogLine(SKILL)).toBeEqual(line);
});

rule("a description cannot close its own tag", () => {
  hint("xml() escapes its text.");
  expect(catalogLine({ ...SKILL, description: "</skill> & more" })).toContain("&lt;/skill&gt; &amp; more");
});

rule("a skill that is off, or only for the user, has no line", () => {
  hint('/true/i finds the word in front["disable-model-invocation"], however it was written.');
  const lineFor = (value) => catalogLine({ ...SKILL, front: { "disable-model-invocation": value } });
  expect(catalogLine({ ...SKILL, off: "It needs git." }), "the line of a skill that is off").toBeEqual("");
  for (const value of [" true\n", ' "True"\n']) expect(lineFor(value), `with ${JSON.stringify(value)}`).toBeEqual("");
  expect(lineFor(" false\n"), "with false").toContain("<skill>");
});

async function runWith(files) {
  const { scene, agent } = await withSkills(files);
  agent.system = "Be brief.";
  const warnings = (await scene.run({ agent })).of("warning").map((event) => event.message);
  return { warnings, prompt: scene.requests[0]?.messages[0].content ?? "(the model was not asked)" };
}

rule("the catalog says how to use a skill, and lists each without its body", async () => {
  hint("In skillCatalog, put CATALOG_INTRO first, and then the lines of run.skills between the two tags.");
  const { prompt } = await runWith({ "a/SKILL.md": GOOD, "b/SKILL.md": GOOD });
  expect(prompt, "the system prompt").toMatch(/read_file.*<available_skills>.*>a<.*>b<.*<\/available_skills>/s);
  expect(prompt, "the system prompt").not.toContain("The steps.");
});

rule("with nothing to offer, there is no catalog", async () => {
  hint('Join the lines first. If that is "", return "". A skill may have no line.');
  const { prompt } = await runWith({ "a/SKILL.md": BROKEN });
  expect(prompt, "the system prompt").not.toMatch(/read_file|available_skills/);
});

rule("the user is warned of each broken skill, and of no other", async () => {
  hint("For each of run.skills for which isBroken is true, pass its `off` to run.warn.");
  const { warnings } = await runWith({ "a/SKILL.md": BROKEN, "b/SKILL.md": GOOD });
  expect(warnings.length, "the number of warnings").toBeEqual(1);
  expect(warnings[0], "the warning").toContain("a/SKILL.md");
});

// The rest is about lines that the exercise leaves in place.

const LOGS = (word) => `export default async (agent) => { await null; agent.log("${word}"); };`;

rule("groups are searched three levels deep, and a skill's own folders are not", async () => {
  const paths = ["1/2/3/a", "1/2/3/4/too-deep", "b", "b/inside"];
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
    expect(await thrownBy(() => loadExtension(name, agent))).toContain("no extension of that name");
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
