import { expect, test } from "bun:test";
import { chmodSync } from "node:fs";
import { findSkills } from "../../agent-loop-mini.ts";
import { setEnv, stage } from "../helpers.ts";

test("code-review is on only where git is", async () => {
  const scene = await stage();
  const reason = async () => findSkills(await scene.agent()).find((skill) => skill.name === "code-review").off;
  setEnv({ PATH: scene.work });
  expect(await reason()).toBe("needs git");
  chmodSync(scene.write("git", ""), 0o755);
  expect(await reason()).toBeNull();
});
