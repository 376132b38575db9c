import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { KEY, NO_MODEL, PROJECT, stage } from "../helpers.ts";

const file = join(PROJECT, "skills", "learn", "first-agent.ts");

const whole = (message) => (response) => response.end(JSON.stringify({ choices: [{ message }] }));
const answers = (content) => whole({ role: "assistant", content });
function asksFor(...calls) {
  const toCall = ([name, args], at) => ({ id: `c${at}`, function: { name, arguments: JSON.stringify(args) } });
  return whole({ role: "assistant", content: null, tool_calls: calls.map(toCall) });
}

test("with no model, the first agent runs the puppet's calls step by step, and a failure is a result", async () => {
  const scene = await stage();
  const prompt = 'read_file {"path":"a"} and exec {"command":"echo new text > a"} then read_file {"path":"a"}';
  const { stdout } = await scene.cli([prompt], { file, env: NO_MODEL });
  expect(stdout).toMatch(/ENOENT.*new text/s);
});

test("with a server, it sends the key, the tools and each result", async () => {
  const scene = await stage(asksFor(["read_file", { path: "a" }]), answers("I have read it."));
  scene.write("a", "text of a");
  const { stdout } = await scene.cli(["go"], { file, env: { LLM_API_KEY: `${KEY},another` } });
  const { key, tools, messages } = scene.requests[1];
  expect([stdout, key, tools.length, messages.at(-1).content]).toEqual(["I have read it.\n", KEY, 2, "text of a"]);
});

test("a real model cannot run a command, or read a hidden or outside file, unasked", async () => {
  const reads = [".secret", "../secret", "link"].map((path) => ["read_file", { path }]);
  const scene = await stage(asksFor(["exec", { command: "touch made" }], ...reads), answers("ok"));
  scene.write(".secret", "private words");
  symlinkSync(scene.write("../secret", "private words"), join(scene.work, "link"));
  await scene.cli(["go"], { file, input: "y\n" });
  const results = scene.requests[1].messages.slice(-4).map((message) => message.content);
  expect(results).toEqual(Array(4).fill("The user did not allow that."));
  expect(scene.has("made")).toBe(false);
});
