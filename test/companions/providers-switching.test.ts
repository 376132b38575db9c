// The agent changes protocol by itself, when LLM_PROTOCOL is unset.

import { expect, test } from "bun:test";
import { complains, READ_NOTE, stageOn, tagged } from "./providers-helpers.ts";

const USE_RESPONSES = complains("This model is only supported in v1/responses and not in v1/chat/completions.");
const NO_TOOLS = complains("registry.ollama.ai/library/test:latest does not support tools");
const CALL_AS_TEXT = { text: tagged(...READ_NOTE) };

test.each([
  ["responses", 400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'."],
  ["text", 400, "test:latest does not support tools"],
  ["text", 500, "tools param requires --jinja flag"],
  ["text", 400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'],
  ["text", 404, "No endpoints found that support tool use"],
])("it changes to %s after HTTP %i %j, with one notice and at no cost in retries", async (to, status, words) => {
  const scene = await stageOn("", complains(words, status), { calls: [READ_NOTE] });
  const { of, final } = await scene.run({ retries: 0 });
  expect([final.status, scene.protocols()]).toEqual(["done", ["chat", to, to]]);
  expect(of("notice")).toMatchObject([{ message: expect.stringContaining(to) }]);
});

test("the change holds for that model's other sessions, and not for another model", async () => {
  const scene = await stageOn("", USE_RESPONSES);
  const agent = await scene.agent();
  await scene.run({ agent, session: "a" });
  await scene.run({ agent, session: "b" });
  agent.model = "other";
  await scene.run({ agent, session: "b" });
  expect(scene.protocols()).toEqual(["chat", "responses", "responses", "chat"]);
});

test("a step changes to no protocol twice, and the next prompt may try again", async () => {
  const scene = await stageOn("", USE_RESPONSES, NO_TOOLS, USE_RESPONSES, USE_RESPONSES);
  const agent = await scene.agent();
  expect((await scene.run({ agent })).final.status).toBe("failed");
  expect(scene.protocols()).toEqual(["chat", "responses", "text"]);
  expect((await scene.run({ agent })).final.status).toBe("done");
});

test("runs that meet one refusal together both change, and only one says so", async () => {
  const waiting = [];
  function refuseBoth(response) {
    waiting.push(response);
    if (waiting.length === 2) waiting.forEach(NO_TOOLS);
  }
  const scene = await stageOn("", refuseBoth, refuseBoth);
  const agent = await scene.agent({ retries: 0 });
  const runs = await Promise.all(["a", "b"].map((session) => scene.run({ agent, session })));
  expect(runs.map(({ final }) => final.status)).toEqual(["done", "done"]);
  expect(runs.flatMap(({ of }) => of("notice"))).toHaveLength(1);
});

test("a call written as text is dropped, and only its own session goes on over text", async () => {
  const dropped = { text: tagged("write_file", { path: "dropped", content: "x" }) };
  const scene = await stageOn("", dropped, CALL_AS_TEXT);
  const agent = await scene.agent({ retries: 0 });
  expect((await scene.run({ agent })).of("observation")).toMatchObject([{ output: "plums" }]);
  expect(scene.read(scene.sessionFile("s"))).not.toContain("dropped");
  await scene.run({ agent, session: "other" });
  expect(scene.protocols()).toEqual(["chat", "text", "text", "chat"]);
});

test("a resumed session whose calls were read from text changes again", async () => {
  const scene = await stageOn("", CALL_AS_TEXT, CALL_AS_TEXT, { text: "Read." }, CALL_AS_TEXT, CALL_AS_TEXT);
  await scene.run();
  const { of, final } = await scene.run();
  expect([final.status, of("observation").length]).toEqual(["done", 1]);
});

test("a model that has made a real call stays where it is, and a call as text stops the run", async () => {
  const scene = await stageOn("", { calls: [READ_NOTE] }, CALL_AS_TEXT);
  expect((await scene.run()).final.status).toBe("stopped");
  expect(scene.protocols()).toEqual(["chat", "chat"]);
});

test("a session is not left on text if the server will not have that", async () => {
  const scene = await stageOn("", CALL_AS_TEXT, USE_RESPONSES, CALL_AS_TEXT);
  expect((await scene.run()).final.status).toBe("stopped");
  expect(scene.protocols()).toEqual(["chat", "text", "responses"]);
});
