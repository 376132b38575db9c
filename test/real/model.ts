// Does each protocol work with a real server? Opt-in: bun run test:real. How well a model does is for `bun run eval`.

import { expect, setDefaultTimeout, test } from "bun:test";
import { readSettings } from "../../agent-loop-mini.ts";
import { NO_MODEL, stage } from "../helpers.ts";

const settings = readSettings();
if (!settings.model) throw new Error("These tests need a model. See .env.example.");

const MODEL_SETTINGS = Object.fromEntries(Object.entries(process.env).filter(([name]) => /^LLM_|_API_KEY$/.test(name)));
const SMALL_WINDOW = 8192;
setDefaultTimeout(30 * 60_000);

async function isOllama() {
  if (!settings.baseUrl) return settings.model.startsWith("ollama/");
  const response = await fetch(new URL("/", settings.baseUrl));
  return (await response.text()) === "Ollama is running";
}
const onOllama = await isOllama();

/** The model can only read, and only in the scene's folder. */
function ask(scene, prompt, env = {}) {
  const flags = ["--json", "--tools", "read_file", "--max-steps", "6", "--session", "real"];
  return scene.cli([...flags, prompt], { env: { ...NO_MODEL, ...MODEL_SETTINGS, ...env } });
}

for (const LLM_PROTOCOL of ["chat", "responses", "anthropic", "text"]) {
  const isServed = onOllama || LLM_PROTOCOL === (MODEL_SETTINGS.LLM_PROTOCOL || "chat");
  const check = test.if(isServed);
  const needs = isServed ? "" : " (needs Ollama, or this LLM_PROTOCOL)";

  check(`protocol ${LLM_PROTOCOL}: a tool is called, and its result is used${needs}`, async () => {
    const scene = await stage();
    scene.write("config.txt", "host = example.org\nport = 7351\n");
    const run = await ask(scene, "Call read_file on config.txt, and tell me the port.", { LLM_PROTOCOL });
    expect(run.of("observation")).toContainEqual(expect.objectContaining({ name: "read_file", ok: true }));
    expect(run.final).toMatchObject({ status: "done", text: expect.stringContaining("7351") });
  });

  // llama.cpp answers with its one model, whatever the name.
  test.if(onOllama)(`protocol ${LLM_PROTOCOL}: an unknown model fails at once, by name (needs Ollama)`, async () => {
    const LLM_MODEL = settings.baseUrl ? "no-such-model" : "ollama/no-such-model";
    const run = await ask(await stage(), "Say hello.", { LLM_PROTOCOL, LLM_MODEL });
    expect(run.of("error")).toMatchObject([{ kind: "request", message: expect.stringContaining("no-such-model") }]);
    expect(run.of("retry")).toBeEmpty();
  });
}

const checksKeys = settings.keys.length > 0 && !onOllama;
test.if(checksKeys)("server: a refused key is passed over (needs a key, and Ollama accepts any)", async () => {
  const LLM_API_KEY = ["not-a-real-key-000000", ...settings.keys].join();
  const run = await ask(await stage(), "Say hello.", { LLM_API_KEY });
  expect(run.of("retry")[0].kind).toBe("auth");
  expect(run.of("assistant")).not.toBeEmpty();
});

// Overflowing a large window on purpose would cost real money.
const canOverflow = settings.contextTokens <= SMALL_WINDOW && !onOllama;
test.if(canOverflow)("server: a session recovers from an overflow (needs a small window; Ollama trims)", async () => {
  const scene = await stage();
  const env = { LLM_CONTEXT_TOKENS: "1000000" };
  const flood = await ask(scene, "one two three four ".repeat(settings.contextTokens / 2), env);
  expect([flood.final.status, flood.of("error")[0].kind]).toEqual(["failed", "overflow"]);
  const next = await ask(scene, "Say hello.", env);
  expect(next.of("error")).toBeEmpty();
  expect(next.of("assistant")).not.toBeEmpty();
});
