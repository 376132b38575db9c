// From a model's name to its server, its protocol and its key. No request here leaves the machine.

import { expect, test } from "bun:test";
import { switchModel } from "../../skills/companions/providers/find.ts";
import { KEY, refuses, setEnv } from "../helpers.ts";
import { KEYS, READ_NOTE, stageOffline } from "./providers-helpers.ts";

const OPENAI = "https://api.openai.com/v1/responses";
const ANTHROPIC = "https://api.anthropic.com/v1/messages";
const DEEPSEEK = "https://api.deepseek.com/chat/completions";
const GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions";
const OPENROUTER = "https://openrouter.ai/api/v1/chat/completions";
const OLLAMA = "http://localhost:11434/v1/chat/completions";

/** Where an agent with these options sends one prompt: the address, the model and the key. */
async function whereTo(options) {
  const scene = await stageOffline();
  await scene.run({ agent: await scene.agent(options) });
  return scene.meant()[0];
}

test.each([
  ["gpt-6", OPENAI, "gpt-6", KEYS.OPENAI_API_KEY],
  ["openai/gpt-6", OPENAI, "gpt-6", KEYS.OPENAI_API_KEY],
  ["claude-x", ANTHROPIC, "claude-x", KEYS.ANTHROPIC_API_KEY],
  ["anthropic/claude-x", ANTHROPIC, "claude-x", KEYS.ANTHROPIC_API_KEY],
  ["deepseek-flash", DEEPSEEK, "deepseek-flash", KEYS.DEEPSEEK_API_KEY],
  ["gemini-3", GEMINI, "gemini-3", KEYS.GEMINI_API_KEY],
  ["openrouter/openai/gpt-6", OPENROUTER, "openai/gpt-6", KEYS.OPENROUTER_API_KEY],
  ["ollama/deepseek-r1", OLLAMA, "deepseek-r1", undefined],
])("%s goes to %s as %s, with that provider's key", async (model, ...meant) => {
  expect(await whereTo({ model })).toEqual(meant);
});

test("a key and a protocol that are given win over the provider's", async () => {
  const meant = await whereTo({ model: "gpt-6", keys: [KEY], protocol: "chat" });
  expect(meant).toEqual(["https://api.openai.com/v1/chat/completions", "gpt-6", KEY]);
});

test("on the protocol anthropic, a name that tells no provider goes to Anthropic", async () => {
  expect(await whereTo({ model: "sonnet", protocol: "anthropic" })).toEqual([
    ANTHROPIC,
    "sonnet",
    KEYS.ANTHROPIC_API_KEY,
  ]);
});

test.each([
  ["https://api.openai.com/v1", KEYS.OPENAI_API_KEY],
  ["http://api.openai.com/v1", undefined],
  ["https://api.openai.com.invalid/v1", undefined],
  ["https://api.openai.co/v1", undefined],
])("with the base URL %s, the name is sent as it is, over chat, with the key %p", async (baseUrl, key) => {
  expect(await whereTo({ baseUrl, model: "openai/gpt-6" })).toEqual([
    `${baseUrl}/chat/completions`,
    "openai/gpt-6",
    key,
  ]);
});

test.each([
  ["gpt-6", KEYS.ANTHROPIC_API_KEY, "anthropic/NAME"],
  ["openai/gpt-6", KEYS.OPENROUTER_API_KEY, "openrouter/NAME"],
  ["deepseek-flash", KEYS.ANTHROPIC_API_KEY, "anthropic/NAME"],
  ["gpt-6", "sk-with-a-“quote", "LLM_API_KEY holds a character"],
])("%s is not sent the key %s", async (model, key, advice) => {
  const scene = await stageOffline();
  await expect(scene.agent({ model, keys: [KEY, key] })).rejects.toThrow(advice);
});

test("a provider with no key is refused, and its variable is named", async () => {
  const scene = await stageOffline();
  setEnv({ GEMINI_API_KEY: "" });
  await expect(scene.agent({ model: "gemini-3" })).rejects.toThrow("Set GEMINI_API_KEY");
});

test("a provider's variable may hold several keys, and is named when all are refused", async () => {
  const scene = await stageOffline(refuses(401), refuses(401));
  setEnv({ DEEPSEEK_API_KEY: "first, second" });
  const { final } = await scene.run({ agent: await scene.agent({ model: "deepseek-flash" }) });
  expect(scene.meant().map(([, , key]) => key)).toEqual(["first", "second"]);
  expect(final.text).toContain("Check DEEPSEEK_API_KEY.");
});

test("every provider's key is masked, in use or not", async () => {
  const scene = await stageOffline({ calls: [READ_NOTE] });
  scene.write("note", Object.values(KEYS).join("\n"));
  await scene.run({ agent: await scene.agent({ model: "deepseek-flash" }) });
  expect(scene.sent().match(/key hidden/g)).toHaveLength(5);
});

test("as a library, an agent heeds no LLM_ setting", async () => {
  setEnv({ LLM_BASE_URL: "https://elsewhere.invalid", LLM_API_KEY: KEY, LLM_PROTOCOL: "text" });
  const scene = await stageOffline();
  const agent = await scene.agent({ model: "gpt-6" });
  switchModel(agent, "anthropic/claude-x");
  await scene.run({ agent });
  expect(scene.meant()).toEqual([[ANTHROPIC, "claude-x", KEYS.ANTHROPIC_API_KEY]]);
});

test("Claude is asked to cache through OpenRouter, and other models are not", async () => {
  const scene = await stageOffline();
  for (const model of ["openrouter/anthropic/claude-x", "openrouter/openai/gpt-6"]) {
    await scene.run({ agent: await scene.agent({ model }) });
  }
  expect(scene.requests.map(({ body }) => body.cache_control)).toEqual([{ type: "ephemeral" }, undefined]);
});

test.each([
  ["gpt-6", ["gpt-7"], [OPENAI, "gpt-7", KEY]],
  ["gpt-6", ["claude-x"], [ANTHROPIC, "claude-x", KEYS.ANTHROPIC_API_KEY]],
  ["gpt-6", ["ollama/small"], [OLLAMA, "small", undefined]],
  ["gpt-6", ["deepseek/flash", "openai/gpt-7"], [OPENAI, "gpt-7", KEY]],
  ["openrouter/a/b", ["meta/llama"], [OPENROUTER, "meta/llama", KEY]],
  ["ollama/small", ["deepseek-r1"], [OLLAMA, "deepseek-r1", KEY]],
])("from %s, /model %j leads to %j: a given key stays with the first provider", async (model, names, meant) => {
  const scene = await stageOffline();
  const agent = await scene.agent({ model, keys: [KEY] });
  for (const name of names) switchModel(agent, name);
  await scene.run({ agent });
  expect(scene.meant()).toEqual([meant]);
});

test("with a base URL, /model sends any name as it is", async () => {
  const scene = await stageOffline();
  const agent = await scene.agent({ baseUrl: "https://openrouter.ai/api/v1", keys: [KEY] });
  switchModel(agent, "openai/gpt-6");
  await scene.run({ agent });
  expect(scene.meant()).toEqual([[OPENROUTER, "openai/gpt-6", KEY]]);
});

test("/model to a provider with no key changes nothing", async () => {
  const scene = await stageOffline();
  setEnv({ GEMINI_API_KEY: "" });
  const agent = await scene.agent({ model: "gpt-6" });
  expect(() => switchModel(agent, "gemini-3")).toThrow("GEMINI_API_KEY");
  await scene.run({ agent });
  expect(scene.meant()).toEqual([[OPENAI, "gpt-6", KEYS.OPENAI_API_KEY]]);
});
