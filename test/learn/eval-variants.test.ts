import { expect, setDefaultTimeout, test } from "bun:test";
import { dirname, join } from "node:path";
import { splitWords } from "../../skills/learn/eval/variant.ts";
import { KEY, SAVED_FORMS, SLOW, seeded, stage } from "../helpers.ts";
import { evaluate, quiz } from "./eval-helpers.ts";

setDefaultTimeout(SLOW);
const systemOf = (request) => request.messages[0].content;
const adding = (text) => `export default (agent) => void agent.hooks.push({ systemPrompt: () => "${text}" });`;

test("any words come back as they were, in each of the shell's ways to quote them", () => {
  const { below, pick } = seeded(3);
  const ways = [
    (word) => `'${word.replaceAll("'", "'\\''")}'`,
    (word) => `"${word.replace(/["\\$]/g, "\\$&")}"`,
    (word) => word.replace(/\W/g, "\\$&") || "''",
  ];
  for (let round = 0; round < 500; round++) {
    const word = () => Array.from({ length: below(6) }, () => pick([..."ab '\"\\$=\né"])).join("");
    const words = Array.from({ length: below(4) }, word);
    expect(splitWords(words.map((text) => pick(ways)(text)).join(" "))).toEqual(words);
  }
  expect(() => splitWords("--system 'open")).toThrow();
});

test("a variant has its own settings, a file's text and the user's extension, and no other variant does", async () => {
  const scene = await stage();
  const [, asWindowsSavesIt] = SAVED_FORMS[1];
  const prompt = scene.write("prompt.md", asWindowsSavesIt("- Be brief.\n- Be kind.\n"));
  scene.write(join(scene.user, ".agents/skills/own/extension.ts"), adding("My-own."));
  const variant = `b=LLM_MODEL=other LLM_API_KEY=${KEY}-b --system @${prompt} --use own`;
  await evaluate(scene, [...quiz(scene, 1), "a=", variant], { AGENT_USE: "own" });
  const [a, b] = scene.requests;
  expect([a.model, a.key, b.model, b.key]).toEqual(["test", KEY, "other", `${KEY}-b`]);
  expect(systemOf(a)).not.toMatch(/Be brief|My-own/);
  expect(systemOf(b)).toMatch(/^- Be brief\.\n- Be kind\..*My-own/s);
  for (const secret of [KEY, scene.root, scene.url]) expect(scene.read("out/results.jsonl")).not.toContain(secret);
});

test("another copy runs its own code, and not its own .env", async () => {
  const scene = await stage();
  const copy = scene.copyProject();
  scene.write(join(dirname(copy), ".env"), 'LLM_EXTRA_BODY={"temperature":2}');
  scene.write(join(dirname(copy), "skills/companions/extra/extension.ts"), adding("From-the-copy."));
  await evaluate(scene, [...quiz(scene, 1), `theirs=${copy}`]);
  expect(systemOf(scene.requests[0])).toContain("From-the-copy.");
  expect(scene.requests[0].temperature).toBeUndefined();
});

test.each([
  ["--no-such-flag", ["bad=--no-such-flag"]],
  ["nowhere", ["bad=--use ./nowhere"]],
  ["stray words", ["bad=--plain stray words"]],
  ["missing.md", ["bad=--system @missing.md"]],
  ["--workspace", ["bad=--workspace /"]],
  ["LLM_RETRIES", ["bad=LLM_RETRIES=many"]],
  ["nameless", ["nameless"]],
  ["good", ["good=--plain"]],
  ["--trials", ["--trials", "0"]],
  ["nothing-like-it", ["--only", "nothing-like-it"]],
])("a mistake is named before any request, and leaves no results: %s", async (cause, args) => {
  const scene = await stage();
  const { code, stderr } = await evaluate(scene, [...quiz(scene, 1), "good=", ...args]);
  expect(stderr).toContain(cause);
  expect([code, scene.requests.length, scene.has("out")]).toEqual([2, 0, false]);
});
