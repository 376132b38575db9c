import { expect, setDefaultTimeout, test } from "bun:test";
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { MAIN, NO_MODEL, SLOW, stage } from "../helpers.ts";
import { openTerminal } from "../terminal.ts";

setDefaultTimeout(SLOW);

const PROVIDERS_KEYS = { ANTHROPIC_API_KEY: "a", GEMINI_API_KEY: "g", OPENAI_API_KEY: "o", OPENROUTER_API_KEY: "r" };
// A command that tells where a request would go, so that none is sent.
const WHERE = `export default (agent) => agent.commands.set("where", {
  execute: () => ["At", agent.baseUrl, agent.model, agent.keys, "over"].join(" "),
});`;

async function leave(terminal) {
  await terminal.say("/exit", "To resume");
  expect(await terminal.child.exited).toBe(0);
  return /To resume: (.*)/.exec(terminal.screen())[1];
}

async function whereIs(terminal) {
  await terminal.say("/where", " over");
  return /^At (.*) over/m.exec(terminal.screen())[1];
}

const runElsewhere = (scene, command, env) => openTerminal(scene, [], { env, shell: `cd / && ${command}` });

test("the command goes on with the same session, server and model, from any folder, and without --yes", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene, ["-y", "--use", "plan", "--tools", "exec", "-s-dashed"]);
  await terminal.say("/model it's-bigger", "now it's-bigger");
  await terminal.say("one");
  const command = await leave(terminal);
  expect(command).toEndWith(`--use plan --tools=exec --model 'it'\\''s-bigger' -s-dashed`);
  expect(command).not.toContain(" -y");
  await runElsewhere(scene, command, { LLM_BASE_URL: "", LLM_MODEL: "" }).say("two");
  expect(scene.sent()).toMatch(/"one".*"ok".*"two"/);
  expect(scene.requests.at(-1).model).toBe("it's-bigger");
});

test.each([
  ["openrouter/openai/gpt", [], "https://openrouter.ai/api/v1 openai/gpt first"],
  ["openrouter/openai/gpt", ["meta/llama"], "https://openrouter.ai/api/v1 meta/llama first"],
  ["gpt", ["anthropic/claude-a", "claude-b"], "https://api.anthropic.com/v1 claude-b a"],
  ["gemini-pro", ["gemma"], "https://generativelanguage.googleapis.com/v1beta/openai gemma first"],
])("begun on %s and switched to %j, it resumes at %s, also a second time", async (first, switches, expected) => {
  const scene = await stage();
  scene.write("where/extension.ts", WHERE);
  scene.write(join(scene.home, ".env"), "LLM_API_KEY=first\nLLM_MODEL=another");
  const env = { ...NO_MODEL, ...PROVIDERS_KEYS };
  let terminal = openTerminal(scene, ["--use", "./where", "--model", first], { env, file: scene.copyProject() });
  for (const name of switches) await terminal.say(`/model ${name}`, "The model is now");
  expect(await whereIs(terminal)).toBe(expected);
  for (let round = 0; round < 2; round++) {
    terminal = runElsewhere(scene, await leave(terminal), env);
    expect(await whereIs(terminal)).toBe(expected);
  }
});

test("an address with a password is not printed, and the command still works in the same shell", async () => {
  const scene = await stage();
  const env = { LLM_BASE_URL: `${scene.url}?token=hunter2` };
  const command = await leave(openTerminal(scene, [], { env }));
  expect(command).not.toContain("hunter2");
  await runElsewhere(scene, command, env).say("hello");
  expect(scene.requests).toHaveLength(1);
});

test("an installed copy names its command, and another copy names its file", async () => {
  const scene = await stage();
  const installed = join(scene.root, "bin", "agent-loop-mini");
  mkdirSync(dirname(installed));
  symlinkSync(MAIN, installed);
  const env = { PATH: `${dirname(installed)}:${process.env.PATH}` };
  const command = await leave(openTerminal(scene, [], { env, shell: "agent-loop-mini" }));
  expect(command).toContain(` agent-loop-mini -w ${scene.work} `);
  const file = scene.copyProject();
  expect(await leave(openTerminal(scene, [], { env, file }))).toContain(` ${file} -w `);
});

test("a runtime that is not the one on the PATH is named in full", async () => {
  const scene = await stage();
  const command = await leave(openTerminal(scene, [], { env: { PATH: scene.work } }));
  expect(command).toContain(` ${process.execPath} ${MAIN} `);
});

test("the puppet is brought back by --use, whatever model is configured", async () => {
  const scene = await stage();
  const command = await leave(openTerminal(scene, ["--use", "puppet"], { env: { LLM_BASE_URL: "" } }));
  expect(command).toMatch(/^\S+ \S+ -w \S+ --use puppet -s \S+$/);
});
