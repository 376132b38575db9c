// An exercise is a Markdown file in this folder, named like its section's test. It opens with a title, the minutes that
// it takes, the commands of a run that goes wrong, and what goes wrong. Then each function to write has a "## name",
// what must be true afterwards, and perhaps the code to start from.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Hole } from "./source.ts";

const EXERCISE_FILE = /^\d+-.*\.md$/;
const OPENING = /^# (?<title>.*?) \((?<minutes>\d+) minutes\)\s+```sh\n(?<commands>.*?)\n```\s+(?<trouble>.*\S)/s;
const PART = /^(?<name>\S+)\s+(?<task>.*?)(?:\s+```ts\n(?<stub>.*)\n```)?\s*$/s;

export type Exercise = {
  section: number;
  title: string;
  minutes: number;
  commands: string; // indented, to be shown
  problem: string; // the commands, and what goes wrong
  holes: Hole[];
  test: string;
};

export function readExercises(): Exercise[] {
  const names = readdirSync(import.meta.dirname).filter((name) => EXERCISE_FILE.test(name));
  return names.sort().map(readExercise);
}

function readExercise(name: string): Exercise {
  const text = readFileSync(join(import.meta.dirname, name), "utf8").replaceAll("\r\n", "\n");
  const [opening, ...parts] = text.trim().split(/^## /m);
  const found = OPENING.exec(opening)?.groups;
  if (!found) throw new Error(`${name} must open with a title, its minutes, a block of commands and what goes wrong.`);
  const commands = found.commands.replace(/^/gm, "  ");
  const problem = `Run this, and see it go wrong:\n${commands}\n${found.trouble}`;
  const holes = parts.map((part) => ({ ...PART.exec(part)?.groups }) as Hole);
  holes[0].task = `${problem}\n\n${holes[0].task}`;
  return {
    section: Number.parseInt(name, 10),
    title: found.title,
    minutes: Number(found.minutes),
    commands,
    problem,
    holes,
    test: `test/${basename(name, ".md")}.test.ts`,
  };
}
