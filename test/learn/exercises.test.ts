// `bun run rebuild`, as a learner uses it: in a copy of the project with no git, no key and no install.

import { expect, setDefaultTimeout, test } from "bun:test";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { readExercises } from "../../skills/learn/exercises/exercise.ts";
import { putBack, takeOut, textOf } from "../../skills/learn/exercises/source.ts";
import { MAIN, PROJECT, SLOW, seeded } from "../helpers.ts";
import { readersCopy } from "../repository/shell.ts";
import { ANSWERS } from "./exercises-answers.ts";

setDefaultTimeout(SLOW);

const ORIGINAL = readFileSync(MAIN, "utf8");
const exercises = readExercises();
const memory = exercises.find(({ section }) => section === 9);
const RECALL_STUB = /(?<=localDate\(daysAhead\)\.\s+)return "";/;
const withAnswer = (holes, bodies) =>
  takeOut(
    ORIGINAL,
    holes.map((hole) => ({ ...hole, stub: bodies[hole.name] })),
  );
const withCrlf = (text) => text.replaceAll("\n", "\r\n");
/** Edits of the learner's own: one far from §9, and one in it. */
const withOwnEdits = (text) => text.replace("\n", "\n// Mine.\n").replace('user: "USER.md"', 'user: "ME.md"');

async function learner() {
  const { scene, folder, run } = await readersCopy();
  cpSync(join(PROJECT, "test"), join(folder, "test"), { recursive: true });
  const path = join(folder, "agent-loop-mini.ts");
  return {
    folder,
    path,
    run,
    rebuild: (words = "") => run(`bun run rebuild ${words}`),
    read: (name = path) => scene.read(resolve(folder, name)),
    edit: (change) => scene.write(path, change(scene.read(path))),
  };
}

/** Opens §9, gives `recall` this body, and checks it. */
async function checkRecall(body) {
  const { rebuild, run, edit } = await learner();
  rebuild("9");
  edit((text) => text.replace(RECALL_STUB, body));
  return run("REBUILD_LIMIT_MS=2000 bun run rebuild check");
}

test("the list has §2 to §10 and the challenges, and says which to do next, or which is open", async () => {
  const { rebuild } = await learner();
  const { output } = rebuild();
  const sections = Array.from(output.matchAll(/^ *(\d+) +\d+ min/gm), ([, section]) => Number(section));
  expect(sections).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect(output.match(/(?<=--tasks )\S+/g).map((path) => existsSync(join(PROJECT, path)))).toEqual([true, true]);
  expect(output).toContain("bun run rebuild 2");
  rebuild("4");
  expect(rebuild().output).toMatch(/^ *4 .*\(open\)$/m);
  rebuild("undo");
  expect(rebuild().output, "to give up is not to finish").toBe(output);
});

const SIGNS_OF_SUCCESS = {
  2: /Permission is hereby/,
  3: /content: My name is Ann.*"type":"final"/s,
  4: /Permission is hereby/,
  5: /Permission is hereby/,
  6: /Permission is hereby/,
  7: /<name>code-review/,
  8: /tool_call_id/,
  9: /- Tea/,
  10: /(```.*){5}/s, // more fences than the answer has in its blocks and on stdout, so one was closed at a cut
};

for (const { section, holes, commands, test: testFile } of exercises) {
  test(`§${section} opens, fails a rule with a hint, and goes back byte for byte`, async () => {
    const { rebuild, read, path } = await learner();
    const { mode } = statSync(path);
    const places = [...rebuild(section).output.matchAll(/agent-loop-mini.ts:(\d+) +(?:\w+\.)?(\w+)/g)];
    const lines = read().split("\n");
    expect(places).toHaveLength(holes.length);
    for (const [, line, name] of places) expect(lines[line - 1]).toContain(name);
    expect(lines.filter((line) => line.length > 120 && !ORIGINAL.includes(line))).toEqual([]);
    const failure = /^\d+ of \d+ rules pass.*Rule: .*Hint: /ms;
    expect(rebuild("check")).toEqual({ code: 1, output: expect.stringMatching(failure) });
    expect([rebuild("undo").code, read() === ORIGINAL, statSync(path).mode]).toEqual([0, true, mode]);
  });

  test(`the run that opens §${section} goes wrong, and goes right on the original`, async () => {
    const { edit, run } = await learner();
    function goesRight(source) {
      edit(() => source);
      return SIGNS_OF_SUCCESS[section].test(run(`export LLM_RETRIES=1\n${commands}`).output);
    }
    expect([takeOut(ORIGINAL, holes), ORIGINAL].map(goesRight)).toEqual([false, true]);
  });

  test(`each rule of §${section} that is about the learner's code has a hint`, () => {
    const [learners] = readFileSync(join(PROJECT, testFile), "utf8").split("// The rest ");
    const [, ...rules] = learners.split(/^ *rule\(/m);
    expect(rules.length).toBeGreaterThan(10);
    expect(rules.filter((text) => !/^ *hint\(/m.test(text))).toEqual([]);
  });
}

for (const { section, holes } of exercises.filter(({ section }) => ANSWERS[section])) {
  test(`another answer to §${section} passes, is shown the original with its comments, and stays finished`, async () => {
    const { rebuild, edit } = await learner();
    rebuild(section);
    edit(() => withAnswer(holes, ANSWERS[section]));
    const { code, output } = rebuild("check");
    expect(code, output).toBe(0);
    for (const { name } of holes) expect(output).toContain(textOf(ORIGINAL, name));
    expect(output).toContain("  // ");
    rebuild("undo");
    expect(rebuild().output.match(/\d+(?= +\d+ min.*finished)/g)).toEqual([String(section)]);
    expect(rebuild().output).toContain(`bun run rebuild ${section === 2 ? 3 : 2}`);
  });
}

test("undo prints the lines that it took out, and not the exercise's own text", async () => {
  const { rebuild, edit } = await learner();
  rebuild("9");
  edit((text) => text.replace(RECALL_STUB, "// A fix that was pulled."));
  const { output } = rebuild("undo");
  expect([output.includes("// A fix that was pulled."), output.includes("Afterwards")]).toEqual([true, false]);
});

test("a wrong answer is shown what was expected, what came, and what it printed in that rule", async () => {
  const { output } = await checkRecall(`const names = fs.readdirSync(this.folder);
    console.log("files:", names.length);
    return names.length > 2 ? "note-1 note-2 note-3 note-4" : "stale";`);
  expect(output).toMatch(/1 of \d+ rules.*older notes fade.*Expected.*Received: "stale".*files: 2/s);
  expect(output).not.toContain("files: 4");
});

test.each([
  ["loops for ever", "while (true);", /Rule: recall gives.*never ends.*Hint: /s],
  ["does not parse", "if (;", /error: .*agent-loop-mini.ts:\d+/s],
  ["throws", "run.missing.field;", /missing.*thrown at agent-loop-mini.ts:\d+/s],
  ["exits", "process.exit(0);", /Rule: recall gives.*process.exit/s],
])("code that %s fails, and the check says so", async (_, body, message) => {
  expect(await checkRecall(body)).toEqual({ code: 1, output: expect.stringMatching(message) });
});

test("while one exercise is open, nothing but undo changes the file", async () => {
  const { rebuild, read, edit } = await learner();
  expect(rebuild("check").code).toBe(1);
  rebuild("9");
  edit((text) => text.replace(RECALL_STUB, "// My attempt."));
  const attempt = read();
  expect(["9", "2", "99", "undo 2 3"].map((words) => rebuild(words).code)).toEqual([0, 1, 1, 1]);
  expect(read() === attempt).toBe(true);
});

test("each attempt is saved under a name of its own, and a second undo changes nothing", async () => {
  const { rebuild, read, edit } = await learner();
  const files = ["// First.", "// Second."].map((attempt) => {
    rebuild("9");
    edit((text) => text.replace(RECALL_STUB, attempt));
    return /\.rebuild\/\S+/.exec(rebuild("undo").output)[0];
  });
  expect(rebuild("undo").output).toContain("nothing changed");
  expect(files.map((file) => /\/\/ (First|Second)\./.exec(read(file))[1])).toEqual(["First", "Second"]);
  expect(read() === ORIGINAL).toBe(true);
});

test("after a crash in the middle of undo, or with the file deleted, undo still ends well", async () => {
  const { rebuild, read, edit, folder, path } = await learner();
  rebuild("9");
  edit((text) => text.replace(RECALL_STUB, "// My attempt."));
  const [file] = /\.rebuild\/\S+/.exec(rebuild("undo").output);
  cpSync(path, join(folder, ".rebuild/open-9.ts")); // as if the last step had not happened
  expect([rebuild("undo").code, read() === ORIGINAL, read(file).includes("My attempt")]).toEqual([0, true, true]);
  rebuild("9");
  rmSync(path);
  expect([rebuild("undo").code, read() === ORIGINAL]).toEqual([0, true]);
});

test("a file with holes is never taken for the original", async () => {
  const { rebuild, folder } = await learner();
  rebuild("9");
  rmSync(join(folder, ".rebuild"), { recursive: true });
  expect(rebuild("9")).toEqual({ code: 1, output: expect.stringContaining("YOUR TURN") });
  expect(readdirSync(folder)).not.toContain(".rebuild");
});

test("a file saved as UTF-16 is refused with the cause, and its exercise stays open", async () => {
  const { rebuild, edit } = await learner();
  rebuild("9");
  edit((text) => Buffer.from(`\ufeff${text}`, "utf16le"));
  expect(rebuild("undo")).toEqual({ code: 1, output: expect.stringContaining("UTF-8") });
  expect(rebuild().output).toContain("(open)");
});

const opened = takeOut(ORIGINAL, memory.holes);

test.each([
  ["deleted the tasks", (text) => text.replace(/^ *\/\/ YOUR TURN\n( *\/\/.*\n)*/gm, "")],
  ["left a syntax error", (text) => text.replace(RECALL_STUB, "if (text) {{ (")],
  ["put a comment at the margin", (text) => text.replace(RECALL_STUB, "\n// At the margin.\n")],
  [
    "reformatted a signature",
    (text) => text.replace("save(text: string, layer: Layer): string {", "save(\n    t,\n  ) {"),
  ],
])("when the learner has %s, the functions go back and all other edits stay", (_, change) => {
  expect(change(opened)).not.toBe(opened);
  const { source, extent } = putBack(withOwnEdits(change(opened)), ORIGINAL, memory);
  expect([extent, source === withOwnEdits(ORIGINAL)]).toEqual(["functions", true]);
});

test.each([
  ["renamed a function", (text) => text.replace("recall(run: Run): string", "mine(run: Run): string")],
  ["deleted a closing brace", (text) => text.replace(/(return "Saved.";\n).*\n/, "$1")],
  ["left a stray brace", (text) => text.replace(RECALL_STUB, "\n  }\n    return;")],
])("when the learner has %s, the section goes back and edits outside it stay", (_, change) => {
  const attempt = change(opened).replace("flushFile(path);", "flushFile(path); // Mine too.");
  const { source, removed, extent } = putBack(`// Mine.\n${attempt}`, ORIGINAL, memory);
  expect(removed.join("")).toContain("// Mine too.");
  expect([extent, source === `// Mine.\n${ORIGINAL}`]).toEqual(["section", true]);
});

test("a BOM and CRLF stay, whether the file had them from the start or got them later", () => {
  const saved = `\ufeff${withCrlf(ORIGINAL)}`;
  expect(takeOut(saved, memory.holes) === `\ufeff${withCrlf(opened)}`).toBe(true);
  for (const original of [saved, ORIGINAL]) {
    expect(putBack(`\ufeff${withCrlf(opened)}`, original, memory).source === saved).toBe(true);
  }
});

test("whatever is typed into a hole, undo gives the original", () => {
  const random = seeded(1);
  for (let round = 0; round < 100; round++) {
    const exercise = random.pick(exercises);
    const typed = random.mutate("if (a) {\n    b();\n  }", ["}", "\n}\n", "\n  }\n", "{", "`", "\n", "\nf() {\n"]);
    const attempt = withAnswer(exercise.holes, { [random.pick(exercise.holes).name]: "TYPED" }).replace("TYPED", typed);
    expect(putBack(attempt, ORIGINAL, exercise).source === ORIGINAL, typed).toBe(true);
  }
});
