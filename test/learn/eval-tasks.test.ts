import { expect, setDefaultTimeout, test } from "bun:test";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { layOut } from "../../skills/learn/eval/scratch.ts";
import { asList, loadTasks, MAX_PROMPT_BYTES } from "../../skills/learn/eval/task.ts";
import TASKS from "../../skills/learn/eval/tasks.ts";
import { NO_MODEL, SLOW, stage } from "../helpers.ts";
import { evaluate } from "./eval-helpers.ts";

setDefaultTimeout(SLOW);

test("with no model, the puppet passes every bundled task by its solution", async () => {
  const { code, report } = await evaluate(await stage(), ["--puppet", "--trials", "1", "--jobs", "2"], NO_MODEL);
  expect([code, report.failures, report.variants[0].passed]).toEqual([0, [], TASKS.length]);
});

test("an agent that only repeats the prompt passes no bundled task", async () => {
  const { root } = await stage();
  const passed = TASKS.filter((task) => {
    const { workspace } = layOut(join(root, "place"), task);
    const read = (path) => task.files?.[path] ?? "";
    const sh = (command) => String(execFileSync("sh", ["-c", `(${command}) 2>&1; true`], { cwd: workspace }));
    return task.check({ answer: asList(task.prompt).at(-1), read, sh });
  });
  expect(passed).toEqual([]);
});

test.each([
  ["no check", "{ ...good, check: undefined }"],
  ["an empty list of prompts", "{ ...good, prompt: [] }"],
  ["a prompt that is too long", `{ ...good, prompt: "x".repeat(${MAX_PROMPT_BYTES + 1}) }`],
  ["a misspelt field", "{ ...good, file: {} }"],
  ["a file outside the workspace", '{ ...good, files: { "a/../../b": "" } }'],
  ["a setting that is no text", "{ ...good, env: { LLM_RETRIES: 1 } }"],
  ["fewer solutions than prompts", '{ ...good, prompt: ["a", "b"] }'],
  ["no solution for the puppet", "{ ...good, solution: undefined }"],
  ["the name of another", "good, good"],
])("a task with %s is refused by name", async (_, tasks) => {
  const good = '{ name: "culprit", prompt: "p", solution: "show", check() {} }';
  const file = (await stage()).write("tasks.ts", `const good = ${good}; export default [${tasks}];`);
  await expect(loadTasks(file, "", true)).rejects.toThrow("culprit");
});
