// `bun run rebuild`, as a learner uses it: in a copy of the project with no git, no key and no install.

import { expect, setDefaultTimeout, test } from "bun:test";
import { cpSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { readExercises } from "../../skills/learn/exercises/exercise.ts";
import { find, putBack, takeOut, toLines } from "../../skills/learn/exercises/source.ts";
import { MAIN, PROJECT, SLOW, seeded } from "../helpers.ts";
import { readersCopy } from "../repository/shell.ts";

setDefaultTimeout(SLOW);

const ORIGINAL = readFileSync(MAIN, "utf8");
const exercises = readExercises();
const memory = exercises.find(({ section }) => section === 9);
const SAVE_STUB = /throw new Error\("MemoryStore.save is.*/;
const withCrlf = (text) => text.replaceAll("\n", "\r\n");
/** Edits of the learner's own: one far from §9, and one in it. */
const withOwnEdits = (text) => text.replace("\n", "\n// Mine.\n").replace("USER.md", "ME.md");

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

/** Opens §9, gives `save` this body, and checks it. */
async function checkSave(body) {
  const { rebuild, edit } = await learner();
  rebuild("9");
  edit((text) => text.replace(SAVE_STUB, body));
  return rebuild("check");
}

test("the list has §2 to §10, and says which to do first, or which is open", async () => {
  const { rebuild } = await learner();
  const { output } = rebuild();
  const sections = Array.from(output.matchAll(/^ *(\d+) +\d+ min/gm), ([, section]) => Number(section));
  expect(sections.toSorted((a, b) => a - b)).toEqual([2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect(output).toContain(`first: bun run rebuild ${sections[0]}`);
  rebuild("4");
  expect(rebuild().output).toMatch(/^ *4 .*\(open\)$/m);
});

for (const { section, holes, commands, test: testFile } of exercises) {
  test(`§${section} opens, fails its first rule with a hint, and goes back byte for byte`, async () => {
    const { rebuild, read, path } = await learner();
    const { mode } = statSync(path);
    const places = [...rebuild(section).output.matchAll(/agent-loop-mini.ts:(\d+) +(?:\w+\.)?(\w+)/g)];
    const lines = read().split("\n");
    expect(places).toHaveLength(holes.length);
    for (const [, line, name] of places) expect(lines[line - 1]).toContain(name);
    expect(lines.filter((line) => line.length > 120 && !ORIGINAL.includes(line))).toEqual([]);
    const failure = /^0 of \d+ rules pass.*Rule: .*is not written yet.*Hint: /ms;
    expect(rebuild("check")).toEqual({ code: 1, output: expect.stringMatching(failure) });
    expect([rebuild("undo").code, read() === ORIGINAL, statSync(path).mode]).toEqual([0, true, mode]);
  });

  test(`the commands that follow §${section} run every function that the learner wrote`, async () => {
    const { edit, run } = await learner();
    const lines = toLines(ORIGINAL);
    for (const { name } of holes) {
      const { body } = find(lines, name === "SSEParser" ? "SSEParser.push" : name);
      lines.splice(body, 0, `      fs.writeSync(2, "ran ${name};");\n`);
    }
    edit(() => lines.join(""));
    const output = commands.map((command) => run(command).output).join();
    expect(holes.map(({ name }) => name).filter((name) => !output.includes(`ran ${name};`))).toEqual([]);
    expect(output).toContain("[done");
  });

  test(`each rule of §${section} that is about the learner's code has a hint`, () => {
    const [learners] = readFileSync(join(PROJECT, testFile), "utf8").split("// The rest ");
    const [, ...rules] = learners.split(/^ *rule\(/m);
    expect(rules.length).toBeGreaterThan(10);
    expect(rules.filter((text) => !/^ *hint\(/m.test(text))).toEqual([]);
  });
}

test("a different right answer passes, and is told what to run and which exercise is next", async () => {
  const { rebuild, edit } = await learner();
  rebuild("9");
  const answers = {
    save: `const words = text.split(/\\s/).filter(Boolean);
      if (words.length === 0) throw new Error("Empty.");
      if (fs.existsSync(this.path(layer)) && !isUtf8(fs.readFileSync(this.path(layer)))) throw new Error("Not UTF-8.");
      appendLine(this.path(layer), ["-", ...words].join(" "));
      flushFile(this.path(layer));
      return "It is in " + this.path(layer);`,
    recall: `return ["USER", "MEMORY", localDate(-1), localDate()]
      .map((name) => run.agent.quoteFile(join(this.folder, name + ".md"), run) ?? "").join("\\n").trim();`,
    quoteFile: `if (!fs.existsSync(path)) return;
      try { return "# " + basename(path) + "\\n" + readText(path); } catch (error) { run.warn(describe(error)); }`,
  };
  edit((text) =>
    text.replace(/throw new Error\("(?:\w+\.)?(\w+) is not written yet."\);/g, (_, name) => answers[name]),
  );
  const { code, output } = rebuild("check");
  expect([code, output]).toEqual([0, expect.stringMatching(/All \d+ rules pass/)]);
  expect(output).toContain(memory.commands[0]);
  expect(output).toContain(`bun run rebuild ${exercises[exercises.indexOf(memory) + 1].section}`);
});

test("a wrong answer is shown what was expected, what came, and what it printed in that rule", async () => {
  const { output } = await checkSave('console.log("saving", text); appendLine(this.path("user"), "- " + text);');
  expect(output).toMatch(/1 of \d+ rules.*its own file.*Expected: "- Uses Postgres\\n"\s+Received: .*saving Uses/s);
  expect(output).not.toContain("saving Likes tea");
});

test.each([
  ["loops for ever", "while (true);", /Rule: save writes.*never ends.*Hint: appendLine/s],
  ["does not parse", "if (;", /error: .*agent-loop-mini.ts:\d+/s],
  ["throws", "text.missing.field;", /missing.*thrown at agent-loop-mini.ts:\d+/s],
  ["exits", "process.exit(0);", /Rule: save writes.*process.exit/s],
])("code that %s fails, and the check says so", async (_, body, message) => {
  expect(await checkSave(body)).toEqual({ code: 1, output: expect.stringMatching(message) });
});

test("while one exercise is open, nothing but undo changes the file", async () => {
  const { rebuild, read, edit } = await learner();
  expect(rebuild("check").code).toBe(1);
  rebuild("9");
  edit((text) => text.replace(SAVE_STUB, "// My attempt."));
  const attempt = read();
  expect(["9", "2", "99", "undo 2 3"].map((words) => rebuild(words).code)).toEqual([0, 1, 1, 1]);
  expect(read() === attempt).toBe(true);
});

test("each attempt is saved under a name of its own, and a second undo changes nothing", async () => {
  const { rebuild, read, edit } = await learner();
  const files = ["// First.", "// Second."].map((attempt) => {
    rebuild("9");
    edit((text) => text.replace(SAVE_STUB, attempt));
    return /\.rebuild\/\S+/.exec(rebuild("undo").output)[0];
  });
  expect(rebuild("undo").output).toContain("nothing changed");
  expect(files.map((file) => /\/\/ (First|Second)\./.exec(read(file))[1])).toEqual(["First", "Second"]);
  expect(read() === ORIGINAL).toBe(true);
});

test("after a crash in the middle of undo, or with the file deleted, undo still ends well", async () => {
  const { rebuild, read, edit, folder, path } = await learner();
  rebuild("9");
  edit((text) => text.replace(SAVE_STUB, "// My attempt."));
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
  ["deleted the contracts", (text) => text.replace(/^ *\/\/ YOUR TURN\n( *\/\/.*\n)*/gm, "")],
  ["left a syntax error", (text) => text.replace(SAVE_STUB, "if (text) {{ (")],
  ["put a comment at the margin", (text) => text.replace(SAVE_STUB, "\n// At the margin.\n")],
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
  ["renamed a function", (text) => text.replace("function quoteFile", "function mine")],
  ["deleted a closing brace", (text) => text.replace(/(save is not written yet.*\n).*\n/, "$1")],
  ["left a stray brace", (text) => text.replace(SAVE_STUB, "\n  }\n    return;")],
])("when the learner has %s, the section goes back and edits outside it stay", (_, change) => {
  const { source, extent } = putBack(`// Mine.\n${change(opened)}`, ORIGINAL, memory);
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
  for (let round = 0; round < 300; round++) {
    const exercise = random.pick(exercises);
    const typed = random.mutate("if (a) {\n    b();\n  }", ["}", "\n}\n", "\n  }\n", "{", "`", "\n", "\nf() {\n"]);
    const attempt = takeOut(ORIGINAL, exercise.holes).replace(/throw .* is not written yet.*/, typed);
    expect(putBack(attempt, ORIGINAL, exercise).source === ORIGINAL, typed).toBe(true);
  }
});
