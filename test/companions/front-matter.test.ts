import { expect, test } from "bun:test";
import { dirname } from "node:path";
import { findSkills } from "../../agent-loop-mini.ts";
import { parseValue } from "../../skills/companions/front-matter/yaml.ts";
import { SAVED_FORMS, seeded, setEnv, stage } from "../helpers.ts";
import { addSkill, systemPrompt } from "./skill-helpers.ts";

const skillNamed = async (scene, name) => findSkills(await scene.agent()).find((skill) => skill.name === name);
/** A whole document is what follows a key with nothing after it. */
const parseDocument = (yaml) => parseValue(`\n${yaml}\n`);

const SAMPLES = [
  ["a: plain: with a colon # and a comment", "plain: with a colon"],
  ["a: C# and https://x.test/#top", "C# and https://x.test/#top"],
  ["a: goes on\n  below", "goes on below"],
  ["a:\n  starts below", "starts below"],
  ["a: 'it''s # here'", "it's # here"],
  ['a: "say \\"hi\\"\\n\\u00e9"', 'say "hi"\né'],
  ['a: "Quoted" at the start', '"Quoted" at the start'],
  ["a: >-\n  one\n  two\n\n  three", "one two\nthree"],
  ["a: | # note\n  one: 1\n    # two", "one: 1\n  # two"],
  ["a: one\n作者: two", "one"],
  ["a: [file] [--force]", "[file] [--force]"],
  ["a:\n- x\n- 'y'", ["x", "y"]],
  ["# note\na:\n  # note\n  b:\n    - c: 1\n      d: 2", { b: [{ c: "1", d: "2" }] }],
  ['a:\n  {\n    "b": [x y, "z,",], # note\n    c: http://x.test, # ]\n  }', { b: ["x y", "z,"], c: "http://x.test" }],
];
test.each(SAMPLES)("the YAML %p is read as it is meant", (yaml, a) => {
  expect(parseDocument(`${yaml}\nz: end`)).toMatchObject({ a, z: "end" });
});

test.each(SAMPLES.filter(([, a]) => typeof a === "string"))("so is the description in %p", async (yaml, a) => {
  const scene = await stage();
  addSkill(scene, "mine", `${yaml.replace("a:", "description:")}\nz: end`, "Body\n---\nmore");
  expect(await skillNamed(scene, "mine")).toMatchObject({ description: a, body: "Body\n---\nmore" });
});

test("mutated YAML gives plain data, and never crashes or hangs the reader", () => {
  const random = seeded(3);
  const alphabet = [..."\"'[]{},:#>|\\\n -", "- ", ": ", "---\n", "__proto__: "];
  for (let round = 0; round < 4000; round++) {
    const value = parseDocument(random.mutate(`${random.pick(SAMPLES)[0]}\n${random.pick(SAMPLES)[0]}`, alphabet));
    expect(JSON.parse(JSON.stringify(value))).toEqual(value);
  }
});

test("a huge value breaks only its own skill", async () => {
  const scene = await stage();
  addSkill(scene, "huge", `description: d\nmetadata: ${"[".repeat(40_000)}`);
  const { of, final } = await scene.run();
  expect([final.status, of("warning")[0].message]).toEqual(["done", expect.stringMatching(/huge.*over 32000/)]);
});

test.each(SAVED_FORMS)("a SKILL.md saved with %s reads the same", async (_, save) => {
  const scene = await stage();
  const gate = "metadata:\n  openclaw:\n    requires:\n      bins:\n        - absent";
  scene.write(
    ".agents/skills/x/SKILL.md",
    save(`---\nname: "mine"\ndescription: >\n  Café\n  茶\n${gate}\n---\nBody\n`),
  );
  expect(await skillNamed(scene, "mine")).toMatchObject({ description: "Café 茶", off: "needs absent" });
});

test.each([
  ["openclaw: {requires: {bins: [sh], anyBins: [absent, sh], env: [PATH], unknown: [x]}}", null],
  ["openclaw: {requires: {bins: [absent], env: [ABSENT]}}", "needs absent, ABSENT"],
  ["openclaw: {requires: {anyBins: [absent, gone]}}", "needs absent or gone on the PATH"],
  ["openclaw: {always: true, requires: {bins: [absent]}}", null],
  ["openclaw: {always: true, os: [plan9]}", "needs plan9"],
  ["clawdbot: {requires: {bins: [absent]}}", "needs absent"],
])("the gate %s gives %p", async (gate, off) => {
  const scene = await stage();
  addSkill(scene, "gated", `description: d\nmetadata: {${gate}}`);
  await scene.run();
  expect([(await skillNamed(scene, "gated")).off, systemPrompt(scene).includes("gated")]).toEqual([off, !off]);
});

test("a command gets a variable that an open gate names", async () => {
  setEnv({ NEEDED: "token", SHUT: "no", OTHER: "no" });
  const scene = await stage();
  addSkill(scene, "open", "description: d\nmetadata: {openclaw: {requires: {env: [NEEDED]}}}");
  addSkill(scene, "shut", "description: d\nmetadata: {openclaw: {requires: {env: [SHUT], bins: [absent]}}}");
  const call = ["exec", { command: 'echo "$NEEDED$SHUT$OTHER"' }];
  const [result] = await scene.results([call], { commandEnv: { PATH: process.env.PATH } });
  expect(result.output).toBe("token\n");
});

test.each(["name", "path"])("an extension, chosen by %s, does not run if its gate is closed", async (how) => {
  const scene = await stage();
  const gate = "metadata: {openclaw: {requires: {bins: [absent]}}}";
  const folder = dirname(scene.write("../user/.agents/skills/mine/SKILL.md", `---\ndescription: d\n${gate}\n---\n`));
  scene.write(`${folder}/extension.ts`, 'export default () => Bun.write("ran", "");');
  const { code, stderr } = await scene.cli(["--use", how === "name" ? "mine" : folder, "go"]);
  expect([code, stderr, scene.has("ran")]).toEqual([2, "mine cannot start: needs absent\n", false]);
});
