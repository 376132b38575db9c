import { join } from "node:path";
import { PROJECT } from "../helpers.ts";

const EVAL = join(PROJECT, "skills/learn/eval/eval.ts");

/** Starts eval, with its results in the scene's `out`. */
export const start = (scene, args, env = {}) =>
  scene.start(["--out", join(scene.work, "out"), ...args], { file: EVAL, env: { LLM_RETRIES: "0", ...env } });

/** `report` is what --json printed. */
export async function evaluate(scene, args, env) {
  const { code, stderr, events } = await start(scene, ["--json", ...args], env).ended;
  return { code, stderr, report: events[0] };
}

/** The flags for tasks t0, t1 and so on, which pass if the answer is "right". `more` is code for further fields. */
export function quiz(scene, count, more = "") {
  const task = `({ name: "t" + n, prompt: "task " + n, check: ({ answer }) => answer === "right", ${more} })`;
  const file = scene.write("quiz.ts", `export default Array.from({ length: ${count} }, (_, n) => ${task});`);
  return ["--tasks", file, "--trials", "1", "--no-sandbox"];
}

export function storedTrials(scene) {
  const lines = scene.read("out/results.jsonl").trim().split("\n");
  return lines.map((line) => JSON.parse(line)).filter((line) => line.outcome);
}
