import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Makes one call in a run of its own, with a new agent, and returns the result. */
export async function use(scene, name, args, options) {
  const [result] = await scene.results([[name, args]], options);
  return result;
}

export const bytesOf = (scene, path) => readFileSync(join(scene.work, path));
export const numbered = (count) => Array.from({ length: count }, (_, at) => `row ${at + 1} of the ledger\n`).join("");
