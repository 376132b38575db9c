// An exercise is a Markdown file in this folder, named like its section's test. It has a title with the minutes that it
// takes, a block of commands that run the learner's code, and a "## name" with a contract for each function to write.

import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { Hole } from "./source.ts";

const EXERCISE_FILE = /^\d+-.*\.md$/;
const OPENING = /^# (?<title>.*?) \((?<minutes>\d+) minutes\)\s+```sh\n(?<commands>.*?)\n```/s;
const PART = /^(?<name>\S+)\s+(?<contract>.*?)(?:\s+```ts\n(?<stub>.*)\n```)?\s*$/s;

export type Exercise = {
  section: number;
  title: string;
  minutes: number;
  commands: string[];
  holes: Hole[];
  test: string;
};

/** The shortest come first, and that is the order in which to do them. */
export function readExercises(): Exercise[] {
  const names = readdirSync(import.meta.dirname).filter((name) => EXERCISE_FILE.test(name));
  return names.map(readExercise).sort((a, b) => a.minutes - b.minutes || a.section - b.section);
}

function readExercise(name: string): Exercise {
  const text = readFileSync(join(import.meta.dirname, name), "utf8").replaceAll("\r\n", "\n");
  const [opening, ...parts] = text.trim().split(/^## /m);
  const { title, minutes, commands } = OPENING.exec(opening)?.groups ?? {};
  if (!commands) throw new Error(`${name} must open with a title, its minutes and a block of commands.`);
  return {
    section: Number.parseInt(name, 10),
    title,
    minutes: Number(minutes),
    commands: commands.split("\n"),
    holes: parts.map((part) => ({ ...PART.exec(part)?.groups }) as Hole),
    test: `test/${basename(name, ".md")}.test.ts`,
  };
}
