// A program that follows the user docs of a release keeps working. These tests use only what the README, the SKILL.md
// files and the experiments of 2ffefe7 and 89acff5 showed. What no doc showed may change.

import { expect, setDefaultTimeout, test } from "bun:test";
import { dirname } from "node:path";
import { createAgent, runEmbeddedAgent } from "../agent-loop-mini.ts";
import { asks, frame, KEY, refuses, SLOW, sse, stage } from "./helpers.ts";
import { openTerminal } from "./terminal.ts";

setDefaultTimeout(SLOW);

/** Saves an extension, and returns the flags that load it. */
const useOf = (scene, source) => ["--use", dirname(scene.write("mine/extension.ts", source))];

test("every event has the fields that it had", async () => {
  const thinks = sse(frame({ reasoning: "Hm.", content: "Half" }, "length"));
  const scene = await stage(refuses(503), asks(["exec", { command: "true" }]), thinks, refuses(400));
  const events = [...(await scene.run({ chunk: 50 })).events, ...(await scene.run()).events];
  const released = {
    user: "text",
    request: "step model key",
    retry: "kind message waitMs",
    text: "delta",
    reasoning: "delta",
    assistant: "text reasoning calls finish usage",
    tool_call: "id name args",
    observation: "id name ok output",
    block: "text",
    detail: "data",
    warning: "message",
    error: "message kind",
    final: "status text steps usage",
  };
  for (const [type, names] of Object.entries(released)) {
    expect(events.find((event) => event.type === type)).toContainKeys([...names.split(" "), "session", "time"]);
  }
});

test("every flag, setting and tool argument is still taken", async () => {
  const scene = await stage(
    asks(
      ["write_file", { path: "a", content: "one\ntwo\n" }],
      ["edit_file", { path: "a", old: "two", new: "2" }],
      ["read_file", { path: "a", offset: 2, limit: 1 }],
      ["exec", { argv: ["true"] }],
      ["save_memory", { text: "A fact.", layer: "long_term" }],
      ["wait", { question: "Which?" }],
    ),
  );
  const flags = "--session s --continue --workspace . --yes --use plan --max-steps 5 --chunk 50 --json --explain";
  const env = {
    LLM_EXTRA_BODY: '{"seed":1}',
    LLM_CONTEXT_TOKENS: "50000",
    LLM_IDLE_SECONDS: "50",
    LLM_RETRIES: "1",
    AGENT_TOOL_SECONDS: "50",
    AGENT_USE: "none",
  };
  const { code, of } = await scene.cli([...flags.split(" "), "go"], { env });
  expect([code, of("observation").filter((result) => !result.ok), scene.requests[0].seed]).toEqual([3, [], 1]);
  for (const flag of ["--skills", "--demo", "--help"]) expect((await scene.cli([flag])).code).toBe(0);
});

test("as a library it answers, denies risky tools, and has a session that can be read", async () => {
  const scene = await stage(asks(["exec", { command: "touch ran" }]));
  const { url: baseUrl, work: workspace, home } = scene;
  const agent = await createAgent({ baseUrl, model: "test", keys: [KEY], workspace, home });
  const { status, text } = await runEmbeddedAgent(agent, "Hello", { session: "mine" });
  const roles = agent.sessions.read("mine", console.warn).map((entry) => entry.role);
  await agent.close();
  expect([status, text, scene.has("ran")]).toEqual(["done", "ok", false]);
  expect(roles).toEqual(["user", "assistant", "tool", "assistant"]);
});

test("two runs in one session take turns", async () => {
  const agent = await (await stage()).agent();
  await Promise.all(["one", "two"].map((prompt) => runEmbeddedAgent(agent, prompt, { session: "s" })));
  const roles = agent.sessions.read("s", console.warn).map((entry) => entry.role);
  expect(roles).toEqual(["user", "assistant", "user", "assistant"]);
});

test("an extension can add a tool, deny a call and rewrite a result", async () => {
  const scene = await stage(asks(["shout", { text: "hi" }], ["exec", { command: "true" }]));
  const source = `export default function (agent, core) {
    agent.tools.set("shout", {
      description: "Say a text loudly.",
      parameters: core.fields({ text: { type: "string" } }),
      execute: ({ text }) => text.toUpperCase(),
    });
    agent.hooks.push({ beforeTool: (call) => (call.name === "exec" ? "No commands today." : undefined) });
    agent.hooks.push({ afterTool: (_call, result) => result.output.replace("HI", "HI!") });
  }`;
  const { of } = await scene.cli([...useOf(scene, source), "--json", "go"]);
  expect(of("observation").map((result) => result.output)).toEqual([
    "HI!",
    expect.stringContaining("No commands today."),
  ]);
});

test("an extension can reshape run.messages before a request", async () => {
  const scene = await stage(asks(["exec", { command: "echo long" }]));
  function withoutOutput(message) {
    if (message.role !== "tool") return message;
    return { ...message, toolResults: message.toolResults.map((result) => ({ ...result, output: "[dropped]" })) };
  }
  function beforeRequest(run) {
    run.messages = run.messages.map(withoutOutput);
  }
  await scene.run({ hooks: { beforeRequest } });
  expect(scene.requests[1].messages.at(-1).content).toBe("[dropped]");
});

test("an extension can wrap agent.fetch, whose body is JSON text, and speak through agent.log", async () => {
  const scene = await stage(refuses(429));
  const source = `export default (agent) => {
    const send = agent.fetch;
    agent.fetch = async (url, init) => {
      const response = await send(url, init);
      if (response.status !== 429) return response;
      agent.log("Asking the small model.");
      return send(url, { ...init, body: JSON.stringify({ ...JSON.parse(init.body), model: "small" }) });
    };
  };`;
  const { stdout, stderr } = await scene.cli([...useOf(scene, source), "go"]);
  expect([stdout, scene.requests[1].model]).toEqual(["ok\n", "small"]);
  expect(stderr).toContain("Asking the small model.");
});

test("an extension can add a slash command", async () => {
  const scene = await stage();
  const source = `export default (agent) => void agent.commands.set("tools", {
    description: "List the tools.", execute: () => "The model may call: " + [...agent.tools.keys()].join(", ") });`;
  const terminal = openTerminal(scene, useOf(scene, source));
  await terminal.say("/tools", "read_file");
  expect(terminal.output()).toContain("The model may call: ");
});

test("a detail event of an extension's own is a stop of --explain", async () => {
  const scene = await stage();
  const source = `export default (agent) => void agent.hooks.push({
    beforeRequest(run) {
      // My own words.
      run.emit({ type: "detail", label: "My stop", data: "My data" });
    },
  });`;
  const { stderr } = await scene.cli([...useOf(scene, source), "--explain", "go"]);
  expect(stderr).toMatch(/My stop.*My own words.*My data/s);
});
