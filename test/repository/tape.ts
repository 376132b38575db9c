// After a change to the system prompt or the default tools, record the shipped tape again: see skills/patterns/replay/SKILL.md.

import { expect, test } from "bun:test";
import { join } from "node:path";
import { NO_MODEL, PROJECT, stage } from "../helpers.ts";

test.if(Boolean(Bun.which("git")))("the real model's tape still matches what the agent sends (needs git)", async () => {
  const env = { ...NO_MODEL, AGENT_REPLAY: join(PROJECT, "skills/patterns/replay/assets/smollm3.jsonl") };
  const { final, of } = await (await stage()).cli(["--json", "--use", "replay"], { env });
  expect(of("warning")).toBeEmpty();
  expect(of("observation")[0].output).toBe("1338187");
  expect(final.text).toMatch(/1,?338,?187/);
});
