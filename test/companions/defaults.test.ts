import { expect, setDefaultTimeout, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { NO_MODEL, SLOW, stage } from "../helpers.ts";

setDefaultTimeout(SLOW);

const offered = (scene) => scene.requests.at(-1).tools.map((tool) => tool.function.name);

test.each([
  ["", ["calculator", "plan"]],
  ["none", ["plan"]],
  ["subagent", ["plan", "spawn_subagent"]],
])("with AGENT_USE=%s and --use plan, the model is offered %j", async (AGENT_USE, tools) => {
  const scene = await stage();
  await scene.cli(["--use", "plan", "go"], { env: { AGENT_USE } });
  expect(["calculator", "plan", "spawn_subagent"].filter((name) => offered(scene).includes(name))).toEqual(tools);
});

test("AGENT_USE takes no path", async () => {
  const { code, stderr } = await (await stage()).cli(["go"], { env: { AGENT_USE: "./local" } });
  expect([code, stderr]).toEqual([2, expect.stringContaining("AGENT_USE takes names")]);
});

test("a library gets the usual extensions, unless it gives a list of its own", async () => {
  const scene = await stage();
  const agents = [await scene.agent({ use: undefined }), await scene.agent({ use: [] })];
  expect(agents.map((agent) => agent.tools.has("calculator"))).toEqual([true, false]);
});

test("a usual extension that a fork has deleted is passed over", async () => {
  const scene = await stage();
  const file = scene.copyProject();
  rmSync(join(file, "../skills/tools/calculator"), { recursive: true });
  expect([(await scene.cli(["go"], { file })).code, offered(scene).includes("calculator")]).toEqual([0, false]);
});

test("with no model the demo runs, unless there is a prompt to answer", async () => {
  const scene = await stage();
  const options = { env: NO_MODEL, file: scene.copyProject() };
  expect(await scene.cli([], options)).toMatchObject({ code: 0, stderr: expect.stringContaining("scripted") });
  expect(await scene.cli(["hi"], options)).toMatchObject({ code: 2, stderr: expect.stringContaining("LLM_MODEL") });
});
