// The companion adds to the file and never stands in for it, so an edit to the file shows in the next run.

import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { refuses, SLOW, stage } from "../helpers.ts";
import { PROTOCOLS, stageOn } from "./providers-helpers.ts";

/** Runs a copy of the project in which each piece of the file's text is replaced. */
async function runEdited(scene, edits) {
  const command = await stage();
  const file = command.copyProject();
  for (const [old, fresh] of edits) {
    const source = readFileSync(file, "utf8");
    expect(source).toContain(old);
    writeFileSync(file, source.replace(old, fresh));
  }
  const env = { LLM_BASE_URL: scene.baseUrl, LLM_PROTOCOL: scene.protocol, LLM_RETRIES: "0" };
  return command.cli(["--json", "go"], { file, env });
}

test.each(PROTOCOLS)(
  "on %s, edits to toWire and to the request's body are sent",
  async (protocol) => {
    const scene = await stageOn(protocol);
    await runEdited(scene, [
      ['"user", content: message.text.toWellFormed()', '"user", content: "Edited words."'],
      ["{ model: agent.model,", "{ temperature: 0.25, model: agent.model,"],
    ]);
    expect(scene.body().temperature).toBe(0.25);
    expect(scene.sent()).toContain("Edited words.");
  },
  SLOW,
);

// Left to itself, the companion would take each of these for an overflow.
const error = { code: "mine", type: "also_mine", message: "The prompt is too long." };
test.each([
  ["STATUS", 413, ['413: "overflow"', '413: "timeout"']],
  ["BY_CODE", 400, ['insufficient_quota: "billing",', 'insufficient_quota: "billing", mine: "timeout",']],
  ["classify", 400, ["const kind = Object", 'const kind = body.includes("also_mine") ? "timeout" : Object']],
])(
  "an edit to %s decides the kind of a failure",
  async (_, status, edit) => {
    const scene = await stageOn("chat", refuses(status, { error }));
    expect((await runEdited(scene, [edit])).of("error")).toMatchObject([{ kind: "timeout" }]);
  },
  SLOW,
);
