// Each experiment is run from the very text that a reader sees, with the commands that they would type.

import { expect, test } from "bun:test";
import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { readExperiments } from "../../skills/learn/experiments/experiment.ts";
import { SLOW } from "../helpers.ts";
import { readersCopy } from "./shell.ts";

const experiments = readExperiments();
const TOOL = "bun run try 1";
const UNDO_TOOL = "bun run try undo 1";

/** Every file's text, and every folder's name. */
function snapshot({ scene, folder }) {
  const paths = readdirSync(folder, { recursive: true }).sort();
  return paths.map((path) => (statSync(join(folder, path)).isFile() ? [path, scene.read(join(folder, path))] : path));
}

/** Follows the console block, and returns the lines that it promises and the screen does not have. */
async function missingLines({ transcript }, copy) {
  const after = (mark) => transcript.filter((line) => line.startsWith(mark)).map((line) => line.slice(mark.length));
  let screen = "";
  for (const command of after("$ ")) screen += await copy.runInTerminal(command, after("> "));
  const promised = transcript.filter((line) => !/^[$>] /.test(line));
  return promised.filter((line) => !screen.includes(line));
}

function editMainFile({ scene, folder }, edit) {
  const path = join(folder, "agent-loop-mini.ts");
  scene.write(path, edit(scene.read(path)));
}

test("there are eight to twelve experiments, numbered in order", () => {
  expect(experiments.length).toBeWithin(8, 13);
  expect(experiments.map(({ number }) => number)).toEqual(experiments.map((_, at) => at + 1));
});

for (const experiment of experiments) {
  const { number, title, transcript } = experiment;
  test(
    `experiment ${number}, "${title}", shows what it promises only while it is applied`,
    async () => {
      const copy = await readersCopy();
      const before = snapshot(copy);
      const applied = copy.run(`bun run try ${number}`);
      expect([applied.code, applied.output]).toEqual([0, expect.stringContaining(transcript.join("\n"))]);
      expect(await missingLines(experiment, copy)).toEqual([]);

      expect(copy.run(`bun run try undo ${number}`).code).toBe(0);
      expect(snapshot(copy)).toEqual(before);
      expect(await missingLines(experiment, copy)).not.toEqual([]);
    },
    SLOW,
  );
}

test(
  "with every experiment applied, the agent still writes, overwrites and edits a file",
  async () => {
    const { scene, folder, run } = await readersCopy();
    for (const { number } of experiments) run(`bun run try ${number}`);
    const write = (content) => `write_file {"path":"a.txt","content":"${content}"}`;
    const orders = [write("one"), write("two"), 'edit_file {"path":"a.txt","old":"wo","new":"hree"}'];
    run(`bun agent-loop-mini.ts --use puppet -y '${orders.join(" then ")}'`);
    expect(scene.read(join(folder, "a.txt"))).toBe("three");
  },
  SLOW,
);

test("an extension that an experiment makes has a SKILL.md", () => {
  const paths = experiments.flatMap(({ changes }) => changes.map((change) => change.path));
  const extensions = paths.filter((path) => path.endsWith("/extension.ts"));
  expect(paths).toEqual(expect.arrayContaining(extensions.map((path) => `${dirname(path)}/SKILL.md`)));
});

test(
  "all can be applied together, twice, and undone around a reader's own edits, in a file saved with CRLF",
  async () => {
    const copy = await readersCopy();
    const addOwnTool = (text) => text.replace(/const BUILT_IN_TOOLS.*/, "$&\r\n  // my own tool goes here");
    editMainFile(copy, (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`);
    const original = copy.scene.read(join(copy.folder, "agent-loop-mini.ts"));
    for (const { number } of [...experiments, ...experiments]) expect(copy.run(`bun run try ${number}`).code).toBe(0);
    expect(copy.run("bun run try").output.match(/\(applied\)/g)).toHaveLength(experiments.length);

    editMainFile(copy, addOwnTool);
    for (const { number } of experiments) expect(copy.run(`bun run try undo ${number}`).code).toBe(0);
    expect(copy.scene.read(join(copy.folder, "agent-loop-mini.ts"))).toBe(addOwnTool(original));
  },
  SLOW,
);

test(
  "where the lines have changed, it says which and touches nothing",
  async () => {
    const copy = await readersCopy();
    function expectRefusal(command, message) {
      const before = snapshot(copy);
      expect(copy.run(command)).toEqual({ code: 1, output: expect.stringMatching(message) });
      expect(snapshot(copy)).toEqual(before);
    }

    copy.run(TOOL);
    editMainFile(copy, (text) => text.replace("loudly", "in my own way"));
    expectRefusal(UNDO_TOOL, /agent-loop-mini.ts has changed.*loudly/s);

    editMainFile(copy, (text) => text.replace("await runTool(call, run)", "await myOwn(call, run)"));
    expectRefusal("bun run try 8", /has changed.*runTool/s);

    copy.run("bun run try 3");
    copy.scene.write(join(copy.folder, "skills/no-exec/extension.ts"), "// my own policy");
    expectRefusal("bun run try undo 3", /extension.ts has edits of yours/);
    expectRefusal("bun run try 99", /Give one number/);
  },
  SLOW,
);
