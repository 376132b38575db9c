// What a task is, and how a file of them is read. A mistake in one is found here, before it can cost a token.

import { isAbsolute, normalize } from "node:path";
import { pathToFileURL } from "node:url";
import { asObject, describe, isObject, stat } from "../../../agent-loop-mini.ts";

export const MAX_PROMPT_BYTES = 100_000; // a prompt is an argument of a process, and Linux allows one 128 KB
const FIELDS = ["name", "files", "env", "prompt", "solution", "check"];

/** What a check is shown: the last answer, the workspace's files, and the output of a command that runs there. */
export type Effects = { answer: string; read(path: string): string; sh(command: string): string };
export type Task = {
  name: string;
  files?: Record<string, string>;
  env?: Record<string, string>;
  prompt: string | string[];
  solution?: string | string[];
  check(effects: Effects): unknown;
};

export const asList = <T>(value: T | T[] = []): T[] => (Array.isArray(value) ? value : [value]);

export async function loadTasks(file: string, only: string, needsSolutions: boolean): Promise<Task[]> {
  if (!stat(file)?.isFile()) throw new Error(`There is no file of tasks at ${file}.`);
  const { default: tasks } = await import(pathToFileURL(file).href).catch((error) => {
    throw new Error(`${file} cannot be loaded: ${describe(error)}`);
  });
  if (!Array.isArray(tasks)) throw new Error(`${file} must have a list of tasks as its default export.`);
  const names = new Set<string>();
  for (const [at, task] of tasks.entries()) {
    const { name } = asObject(task);
    if (typeof name !== "string" || !name) throw new Error(`Task ${at + 1} of ${file} has no name.`);
    const fault = names.has(name) ? "another task has that name" : faultIn(task);
    if (fault) throw new Error(`The task "${name}" is bad: ${fault}.`);
    names.add(name);
  }
  const chosen: Task[] = tasks.filter((task) => task.name.includes(only));
  if (chosen.length === 0) throw new Error(`${file} has no task${only && ` with "${only}" in its name`}.`);
  const unsolved = needsSolutions && chosen.find((task) => task.solution === undefined);
  if (unsolved)
    throw new Error(
      `The task "${unsolved.name}" has no solution for the puppet. Add one, or use a real model (LLM_MODEL).`,
    );
  return chosen;
}

function faultIn(task: Task): string | undefined {
  const { files = {}, env = {}, prompt, solution, check } = task;
  const prompts = asList(prompt);
  const unknown = Object.keys(task).find((field) => !FIELDS.includes(field));
  if (unknown) return `"${unknown}" is not one of ${FIELDS.join(", ")}`;
  if (typeof check !== "function") return "its check must be a function";
  if (prompts.length === 0 || !prompts.every(isWords)) return "its prompt must be a text, or a list of texts";
  if (prompts.some((text) => Buffer.byteLength(text) > MAX_PROMPT_BYTES)) return "a prompt is over 100 KB";
  const isSolved = asList(solution).length === prompts.length && asList(solution).every(isText);
  if (solution !== undefined && !isSolved) return "its solution must be one text for each prompt";
  if (!isTexts(env)) return "its env must map names to texts";
  if (!isTexts(files)) return "its files must map paths to texts";
  const outside = Object.keys(files).find((path) => isAbsolute(path) || normalize(path).split("/")[0] === "..");
  if (outside) return `its file ${outside} is outside the workspace`;
}

const isText = (value: unknown) => typeof value === "string";
const isWords = (value: unknown) => isText(value) && value.trim() !== "";
const isTexts = (value: unknown) => isObject(value) && Object.values(value).every(isText);
