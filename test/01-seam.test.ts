import { expect, test } from "bun:test";
import { dirname } from "node:path";
import { clip } from "../agent-loop-mini.ts";
import { asks, KEY, sse } from "./helpers.ts";
import { plainStage, skipWaits } from "./rules.ts";

const TRUE = ["exec", { command: "true" }];

test("every event has a session and a time, and they tell the story of the run", async () => {
  const { events } = await (await plainStage(asks(TRUE))).run();
  expect(events.every((event) => event.session === "s" && event.time > 0)).toBe(true);
  const types = events.map((event) => event.type).filter((type) => type !== "detail");
  expect(types.join(" ")).toBe("user request assistant tool_call observation request text assistant final");
});

test("hooks are called in the order in which the type Hooks lists them", async () => {
  const moments =
    "beforeRun systemPrompt beforeRequest repairArgs beforeTool afterTool afterStep beforeFinish beforeEnd afterRun";
  const called = new Set();
  const hooks = Object.fromEntries(moments.split(" ").map((name) => [name, () => void called.add(name)]));
  await (await plainStage(asks(TRUE))).run({ hooks });
  expect([...called].join(" ")).toBe(moments);
});

test("a watcher that throws is reported once, and the run goes on", async () => {
  const { of, final } = await (await plainStage()).run({ hooks: { onEvent: () => expect.unreachable("My bug.") } });
  expect(of("warning")).toMatchObject([{ message: expect.stringContaining("My bug.") }]);
  expect(final.status).toBe("done");
});

test("not even a watcher's failure comes after the final event", async () => {
  const onEvent = ({ type }) => type === "final" && expect.unreachable("My bug.");
  const { of, events } = await (await plainStage()).run({ hooks: { onEvent } });
  expect([of("warning"), events.at(-1).type]).toEqual([[], "final"]);
});

test("a run's first ending wins", async () => {
  const scene = await plainStage(asks(["wait", { question: "Which?" }]));
  const { final } = await scene.run({ hooks: { afterStep: () => "Enough." } });
  expect(final).toMatchObject({ status: "waiting", text: "Which?" });
});

test("a hook that is added to a run does not outlive it", async () => {
  const scene = await plainStage();
  const agent = await scene.agent();
  agent.hooks.push({ beforeRun: (run) => run.hooks.push({ systemPrompt: () => `Added for ${run.prompt}.` }) });
  await scene.run({ agent, prompt: "one" });
  await scene.run({ agent, prompt: "two" });
  expect(scene.sent().match(/Added for \w+/g)).toEqual(["Added for two"]);
});

test("what afterTool hides reaches neither the model, an event nor the disk", async () => {
  const scene = await plainStage(asks(["read_file", { path: "a" }]));
  scene.write("a", "Write to ann@example.org");
  const { events } = await scene.run({
    hooks: { afterTool: (_, { output }) => output.replace(/\S+@\S+/, "[address]") },
  });
  for (const text of [scene.sent(), JSON.stringify(events), scene.read(scene.sessionFile("s"))]) {
    expect([text.includes("[address]"), text.includes("ann@")]).toEqual([true, false]);
  }
});

test("beforeRequest may reshape what the model is sent, and the session keeps everything", async () => {
  const scene = await plainStage();
  await scene.run({ prompt: "one" });
  const beforeRequest = (run) => (run.messages = run.messages.slice(-1));
  await scene.run({ prompt: "two", hooks: { beforeRequest } });
  expect(scene.sent()).not.toContain('"one"');
  await scene.run({ prompt: "three" });
  expect(scene.sent()).toMatch(/"one".*"two".*"three"/);
});

test("an extension can speak another API, and shares the framing, the retries and the keys", async () => {
  const scene = await plainStage(sse('data: {"word":"Half"}\n\n'), sse('data: {"word":"Whole","last":true}\n\n'));
  const agent = await scene.agent({ retries: 1 });
  skipWaits();
  agent.protocol = ({ messages }, key) => {
    const reply = { text: "", reasoning: "", calls: [], finish: null, usage: null };
    return {
      url: scene.url,
      headers: { authorization: `Bearer ${key}` },
      body: { messages: [], question: messages.at(-1).text },
      read({ word, last }) {
        reply.text += word;
        if (last) reply.finish = "stop";
        return word;
      },
      finish: () => reply,
      failure: ({ body }) => ({ kind: "server", message: body }),
    };
  };
  expect((await scene.run({ agent, prompt: "Why?" })).final.text).toBe("Whole");
  expect(scene.requests[1]).toMatchObject({ question: "Why?", key: KEY });
});

test("memory can be replaced by any object with save and recall", async () => {
  const scene = await plainStage();
  const agent = await scene.agent();
  const notes = [];
  agent.memory = {
    save: async (text, layer) => `Kept ${notes.push(`${layer}: ${text}`)}.`,
    recall: () => notes.join(),
  };
  const [result] = await scene.results([["save_memory", { text: "Likes tea", layer: "user" }]], { agent });
  await scene.run({ agent, session: "new" });
  expect([result.output, scene.has("../home/memory")]).toEqual(["Kept 1.", false]);
  expect(scene.sent()).toContain("user: Likes tea");
});

test("an extension outside the project is handed the file's exports", async () => {
  const scene = await plainStage();
  const source = `export default (agent, core) => agent.tools.set("short", {
    description: "", parameters: core.fields({}), execute: () => core.clip("x".repeat(500), 60) });`;
  const use = [dirname(scene.write("../user/mine/extension.ts", source))];
  const [result] = await scene.results([["short", {}]], { use });
  expect(result.output).toBe(clip("x".repeat(500), 60));
});
