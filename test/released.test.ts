// A program written against a release keeps working. These tests use only what the first release (2ffefe7) had, and
// pass on that commit too. When a release adds to the surface, add to them; never take anything away.

import { expect, setDefaultTimeout, test } from "bun:test";
import * as core from "../agent-loop-mini.ts";
import { asks, frame, refuses, SLOW, says, sse, stage } from "./helpers.ts";

setDefaultTimeout(SLOW);

const EXPORTS = {
  "agent-loop-mini.ts": `AuthFailover BlockChunker MemoryStore SSEParser SessionManager appendLine callModel clip
    createAgent describe historyJson isObject localDate locate onPath parseSkillFile readBytes readSettings readText
    runAgentLoop runEmbeddedAgent streamFromAPI toWire validate writeWhole`,
  "skills/tools/calculator/extension.ts": "calculate",
  "skills/tools/coding/files.ts": "findFiles listFolder matching search",
  "skills/patterns/compaction/extension.ts": "askModel transcript",
  "skills/learn/explain/extension.ts": "findStop linesOf stopAt",
  "skills/tools/mcp/client.ts": "connect",
  "skills/tools/memory-search/extension.ts": "rank",
  "skills/tools/office/create.ts": "createDocx createPptx createXlsx",
  "skills/tools/office/inspect.ts": "inspect",
  "skills/tools/office/xml.ts": "attributeOf escapeXml find parseXml",
  "skills/tools/office/zip.ts": "unzip zip",
  "skills/patterns/replay/record.ts": "record",
  "skills/patterns/replay/tape.ts": "VERSION portable readTape",
  "skills/tools/research/download.ts": "download isPublic",
  "skills/tools/research/extension.ts": "searchDuckDuckGo",
  "skills/tools/research/html.ts": "attribute decodeEntities decodePage readable",
  "skills/tools/sandbox/container.ts": "useContainer",
  "skills/gateway/server/conversations.ts": "Conversations",
  "skills/gateway/server/http.ts": "createHttpServer",
};

test.each(Object.entries(EXPORTS))("%s has every export that it had", async (file, names) => {
  const now = await import(`../${file}`);
  expect(names.split(/\s+/).filter((name) => !(name in now))).toEqual([]);
});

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

test("an extension that replaces the agent's parts, and asks the model a side question, still works", async () => {
  const scene = await stage(asks(["exec", { command: "ls" }]), says("a summary"), says("the end"));
  const agent = await scene.agent();
  agent.auth = new core.AuthFailover(["another-key-0123456789"]);
  agent.sessions = new core.SessionManager(scene.user);
  agent.memory = new core.MemoryStore(scene.user);
  agent.runCommand = async () => "ran elsewhere";
  agent.hooks.push({
    async beforeRequest(run) {
      if (!core.historyJson(run).includes('"content":"ran elsewhere"')) return;
      const aside = { ...run, agent: { ...run.agent, tools: new Map() }, system: "Summarise.", hooks: [] };
      const { reply } = await core.callModel(aside, { quiet: true });
      run.save({ role: "checkpoint", messages: [{ role: "user", text: reply.text }] });
    },
  });
  expect((await scene.run({ agent })).final.text).toBe("the end");
  expect(scene.requests[2]).toMatchObject({ key: "another-key-0123456789", messages: [{}, { content: "a summary" }] });
});

test("a model behind agent.fetch is given a chat request as text, and need not stream", async () => {
  const scene = await stage();
  const agent = await scene.agent();
  agent.fetch = async (url, { body }) => {
    const content = `${new URL(url).pathname} ${JSON.parse(body).messages.at(-1).content}`;
    return Response.json({ choices: [{ message: { content } }] });
  };
  expect((await scene.run({ agent, prompt: "hi" })).final.text).toBe("/chat/completions hi");
});

test("a program may build its own run, and call the loop or the stream itself", async () => {
  const scene = await stage(says("streamed"), asks(["exec", { command: "echo hi" }]), says("looped"));
  const run = {
    agent: await scene.agent(),
    session: "own",
    signal: new AbortController().signal,
    hooks: [],
    prompt: "go",
    system: "Be brief.",
    messages: [{ role: "user", text: "go" }],
    steps: 0,
    usage: { input: 0, output: 0 },
    emit() {},
    save: (message) => run.messages.push(message),
    end(status, text) {
      run.ending ??= { status, text };
    },
  };
  expect((await Array.fromAsync(core.streamFromAPI(run))).at(-1)).toMatchObject({ reply: { text: "streamed" } });
  expect(await core.runAgentLoop(run)).toEqual({ status: "done", text: "looped" });
  expect(scene.requests[2].messages.at(-1).content).toBe("hi\n");
});
