// Real tasks for the model that the settings name, on the protocol that they name. Opt-in: bun run test:real
// The model's commands are approved without asking, in a scratch folder, and in the sandbox where bubblewrap exists.

import { afterAll, beforeAll, beforeEach, expect, setDefaultTimeout, test } from "bun:test";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { listen, PROJECT } from "../helpers.ts";
import {
  empty,
  eventsOf,
  HAS_BUBBLEWRAP,
  HOME,
  log,
  MAX_STEPS,
  put,
  ROOT,
  settings,
  TASK_MILLISECONDS,
  WORKSPACE,
} from "./scratch.ts";
import { TASKS } from "./tasks.ts";

// The prompt holds the bundled skills' paths, so the agent runs from a copy that is always in the same place.
const COPY = join(ROOT, "agent");
const MODEL_SETTINGS = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("LLM_")));
const SMALL_WINDOW = 8192;

setDefaultTimeout(TASK_MILLISECONDS);
beforeAll(() => {
  empty(ROOT);
  for (const name of ["agent-loop-mini.ts", "package.json", "skills"]) {
    cpSync(join(PROJECT, name), join(COPY, name), { recursive: true });
  }
});
beforeEach(() => {
  empty(WORKSPACE);
  empty(HOME);
});
afterAll(() => rmSync(ROOT, { recursive: true, force: true }));

async function isOllama() {
  if (!settings.baseUrl) return settings.model.startsWith("ollama/");
  const response = await fetch(new URL("/", settings.baseUrl));
  return (await response.text()) === "Ollama is running";
}
const onOllama = await isOllama();

function show(event) {
  if (event.type === "assistant" && event.text) log("says", event.text);
  if (event.type === "tool_call") log(event.name, event.args);
  if (event.type === "observation") log(event.ok ? "result" : "failure", event.output);
  if (event.message) log(event.type, event.message);
}

async function runAgent(prompt, { env = {}, flags = [] } = {}) {
  // A model may call any tool, and these tests reach no service but the model's.
  const OPEN_METEO_URL = await listen((_, response) => response.writeHead(503).end());
  const sandbox = HAS_BUBBLEWRAP ? ["--use", "sandbox"] : [];
  const agent = [process.execPath, join(COPY, "agent-loop-mini.ts"), "--json", "--yes", "--max-steps", `${MAX_STEPS}`];
  const command = [...agent, ...sandbox, ...flags, prompt];
  const events = [];
  for await (const event of eventsOf(command, { ...MODEL_SETTINGS, OPEN_METEO_URL, ...env })) {
    events.push(event);
    show(event);
  }
  const of = (type) => events.filter((event) => event.type === type);
  return { ...of("final")[0], of };
}

test.each(TASKS)("%s", async (_name, task) => {
  await task(async (prompt) => (await runAgent(prompt)).text);
});

for (const LLM_PROTOCOL of ["chat", "responses", "anthropic", "text"]) {
  const isServed = onOllama || LLM_PROTOCOL === (MODEL_SETTINGS.LLM_PROTOCOL || "chat");
  const check = test.if(isServed);
  const needs = isServed ? "" : " (needs Ollama, or this LLM_PROTOCOL)";

  check(`protocol ${LLM_PROTOCOL}: a tool is called, and its result is used${needs}`, async () => {
    put("config.txt", "host = example.org\nport = 7351\n");
    const run = await runAgent("Call read_file on config.txt, and tell me the port.", { env: { LLM_PROTOCOL } });
    expect(run.of("observation")).toContainEqual(expect.objectContaining({ name: "read_file", ok: true }));
    expect(run.status).toBe("done");
    expect(run.text).toContain("7351");
  });

  // llama.cpp answers with its one model, whatever the name.
  test.if(onOllama)(`protocol ${LLM_PROTOCOL}: an unknown model fails at once, by name (needs Ollama)`, async () => {
    const run = await runAgent("Say hello.", { env: { LLM_PROTOCOL, LLM_MODEL: "no-such-model" } });
    expect(run.of("error")).toMatchObject([{ kind: "request", message: expect.stringContaining("no-such-model") }]);
    expect(run.of("retry")).toBeEmpty();
  });
}

const checksKeys = settings.keys.length > 0 && !onOllama;
test.if(checksKeys)("server: a refused key is passed over (needs a key, and Ollama accepts any)", async () => {
  const LLM_API_KEY = ["not-a-real-key-000000", ...settings.keys].join();
  const run = await runAgent("Say hello.", { env: { LLM_API_KEY } });
  expect(run.of("retry")[0].kind).toBe("auth");
  expect(run.of("assistant")).not.toBeEmpty();
});

// Overflowing a large window on purpose would cost real money.
const canOverflow = settings.contextTokens <= SMALL_WINDOW && !onOllama;
test.if(canOverflow)("server: a session recovers from an overflow (needs a small window; Ollama trims)", async () => {
  const options = { flags: ["--session", "small"], env: { LLM_CONTEXT_TOKENS: "1000000" } };
  const flood = await runAgent("one two three four ".repeat(settings.contextTokens / 2), options);
  expect([flood.status, flood.of("error")[0].kind]).toEqual(["failed", "overflow"]);
  const next = await runAgent("Say hello.", options);
  expect(next.of("compaction")).not.toBeEmpty();
  expect(next.of("error")).toBeEmpty();
});
