// bun run rebuild          lists the exercises
// bun run rebuild 2        takes the heart of §2 out of the main file, for you to write
// bun run rebuild check    shows the first rule that your code breaks
// bun run rebuild undo     saves your attempt, and puts the original back
//
// This imports nothing from the main file, which may be broken. An exercise is open while its original is in KEPT.

import { isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import { join, resolve } from "node:path";
import { check } from "./check.ts";
import { type Exercise, readExercises } from "./exercise.ts";
import { find, putBack, takeOut, textOf, toLines, YOUR_TURN } from "./source.ts";

const FILE = "agent-loop-mini.ts";
const KEPT = ".rebuild";
const NEXT_STEPS =
  "Begin with the simplest code, and let this lead you: bun run rebuild check\nTo save it and put the original back: bun run rebuild undo";
const PUT_BACK = {
  functions: "The original is back. Your edits elsewhere in the file stay.",
  section: "Your functions could not be told from the rest, so the whole section is back. Edits outside it stay.",
  file: "Neither your functions nor their section could be found, so the whole file is back as it was.",
};

const CHALLENGES = {
  context: "choose what to forget, when a run outgrows the model's window",
  injection: "get the job done, though a file gives orders and the model obeys",
};

const originalOf = ({ section }: Exercise): string => join(KEPT, `open-${section}.ts`);
const isOpen = (exercise: Exercise): boolean => fs.existsSync(originalOf(exercise));
const passMarkOf = ({ section }: Exercise): string => join(KEPT, `finished-${section}`);
const isFinished = (exercise: Exercise): boolean => fs.existsSync(passMarkOf(exercise));

function main([word, ...extra]: string[]): string {
  const exercises = readExercises();
  const current = exercises.find(isOpen);
  if (!word) return list(exercises, current);
  if (word === "undo" && extra.length === 0)
    return current ? undo(current) : "No exercise is open, so nothing changed.";
  if (word === "check" && extra.length === 0) {
    if (!current) throw new Error("No exercise is open. To see them: bun run rebuild");
    return checkAttempt(current, exercises);
  }
  const chosen = exercises.find(({ section }) => section === Number(word));
  if (!chosen || extra.length > 0) throw new Error("Give one word: a section from 2 to 10, check or undo.");
  if (current && current !== chosen) throw new Error(`§${current.section} is still open.\n${NEXT_STEPS}`);
  if (!current) open(chosen);
  return whereToWrite(chosen);
}

function list(exercises: Exercise[], current?: Exercise): string {
  const rows = exercises.map((exercise) => {
    const { section, minutes, title } = exercise;
    const marks = [isFinished(exercise) && "(finished)", exercise === current && "(open)"];
    return [String(section).padStart(3), `${minutes} min`, title, ...marks].filter(Boolean).join("   ");
  });
  const challenges = Object.entries(CHALLENGES).map(([name, goal]) => {
    const tasks = `skills/learn/challenges/${name}.ts`;
    return `  ${name}: ${goal}\n    bun run eval --puppet --trials 1 --tasks ${tasks} mine="--use ./skills/my-${name}"`;
  });
  return [
    `Write a section of ${FILE} yourself.`,
    rows.join("\n"),
    "A challenge has no one answer. You write an extension for each, as skills/learn/challenges/README.md explains.",
    challenges.join("\n"),
    current ? NEXT_STEPS : whatIsNext(exercises),
  ].join("\n\n");
}

function whatIsNext(exercises: Exercise[]): string {
  const next = exercises.find((exercise) => !isFinished(exercise));
  if (!next) return "You have finished every exercise. `bun run rebuild` lists the challenges.";
  return `Next is §${next.section} ${next.title}\n  bun run rebuild ${next.section}`;
}

function open(exercise: Exercise): void {
  if (!fs.existsSync(exercise.test)) throw new Error(`There is no ${exercise.test}. Work in a copy of the repository.`);
  const original = readSource();
  if (original.includes(YOUR_TURN)) {
    throw new Error(
      `${FILE} says YOUR TURN, but ${KEPT} has no open exercise. Put a whole copy of the file back first.`,
    );
  }
  const withHoles = takeOut(original, exercise.holes);
  fs.mkdirSync(KEPT, { recursive: true });
  fs.writeFileSync(join(KEPT, ".gitignore"), "*\n");
  writeWhole(originalOf(exercise), original); // first, so that a crash between the two loses nothing
  writeWhole(FILE, withHoles);
}

function whereToWrite({ section, title, problem, holes }: Exercise): string {
  const lines = toLines(readSource());
  const places = holes.map(({ name }) => {
    const place = find(lines, name);
    return `  ${place ? `${FILE}:${place.start + 1}` : FILE}   ${name}`;
  });
  const advice = "Mend these. Under YOUR TURN, each says what must be true afterwards:";
  return [`§${section} ${title}`, problem, `${advice}\n${places.join("\n")}`, NEXT_STEPS].join("\n\n");
}

function checkAttempt(exercise: Exercise, exercises: Exercise[]): string {
  const { passed, text } = check(exercise.test, resolve(KEPT, "report.json"));
  if (!passed) {
    process.exitCode = 1;
    return text;
  }
  fs.writeFileSync(passMarkOf(exercise), "");
  const original = fs.readFileSync(originalOf(exercise), "utf8");
  return [
    "Here is the original, to compare with yours. Its comments say why it is as it is.",
    ...exercise.holes.map(({ name }) => textOf(original, name).trimEnd()),
    `${text} See how the run that went wrong goes now:\n${exercise.commands}`,
    "Then save your code, and put the original back:\n  bun run rebuild undo",
    whatIsNext(exercises),
  ].join("\n\n");
}

/** Each step leaves a state from which undo can be run again, and none overwrites an attempt. */
function undo(exercise: Exercise): string {
  let count = 1;
  const kept = (what: string): string => join(KEPT, `section-${exercise.section}-${what}-${count}.ts`);
  while (fs.existsSync(kept("attempt"))) count++;
  if (!fs.existsSync(FILE)) fs.writeFileSync(FILE, "", { mode: 0o755 });
  writeWhole(kept("attempt"), fs.readFileSync(FILE));
  const original = fs.readFileSync(originalOf(exercise), "utf8");
  const { source, removed, extent } = putBack(readSource(), original, exercise);
  writeWhole(FILE, source);
  fs.renameSync(originalOf(exercise), kept("original"));
  const saved = `The file as you left it is saved in ${kept("attempt")}\n${PUT_BACK[extent]}`;
  const lines = withoutTasks(removed, exercise).join("");
  if (!lines) return saved;
  return `These lines were taken out. If one is not yours, but a fix that you pulled, put it back:\n\n${lines}\n${saved}`;
}

function withoutTasks(lines: string[], { holes }: Exercise): string[] {
  const ours = holes.flatMap(({ task }) => task.split("\n")).map((line) => `// ${line}`.trim());
  return lines.filter((line) => ![YOUR_TURN, ...ours].includes(line.trim()));
}

function readSource(): string {
  const bytes = fs.readFileSync(FILE);
  if (!isUtf8(bytes)) throw new Error(`${FILE} is not saved as UTF-8. Save it so, and try again.`);
  return bytes.toString();
}

/** A rename happens whole or not at all, so a crash cannot leave half a file. */
function writeWhole(path: string, content: string | Buffer): void {
  const draft = join(KEPT, "draft");
  fs.writeFileSync(draft, content, { flush: true });
  fs.chmodSync(draft, fs.statSync(FILE).mode);
  fs.renameSync(draft, path);
}

try {
  process.chdir(join(import.meta.dirname, "../../.."));
  console.log(main(process.argv.slice(2)));
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  process.exitCode = 1;
}
