// The dialects of chat completions.

import { expect, test } from "bun:test";
import { frame, refuses, says, sse, stage } from "../helpers.ts";
import { DONE, data, firstReply, stageOn } from "./providers-helpers.ts";

const piece = (fields, name, json) => frame({ tool_calls: [{ ...fields, function: { name, arguments: json } }] });
const replyTo = (body) => firstReply("chat", sse(body));
const FIRST = '{"n":1}';
const SECOND = '{"n":2}';

test.each([
  ["no index", [piece({ id: "x" }, "f", FIRST), piece({ id: "y" }, "f", SECOND)]],
  ["no index and no id", [piece({}, "f", '{"n"'), piece({}, "", ":1}"), piece({}, "f", SECOND)]],
  ["an index of always 0", [piece({ index: 0, id: "x" }, "f", FIRST), piece({ index: 0, id: "y" }, "f", SECOND)]],
  ["the same id", [piece({ index: -1, id: "x" }, "f", FIRST), piece({ index: 1, id: "x" }, "f", { n: 2 })]],
  [
    "a repeated id and name",
    [
      piece({ index: 1, id: "x" }, "f", "{"),
      piece({ index: 2, id: "y" }, "f", SECOND),
      piece({ index: 1, id: "x" }, "f", '"n":1}'),
    ],
  ],
])("two calls with %s stay two", async (_, frames) => {
  const { calls } = await replyTo(frames.join("") + DONE);
  expect(calls).toMatchObject([
    { name: "f", args: { n: 1 } },
    { name: "f", args: { n: 2 } },
  ]);
  expect(calls[0].id).not.toBe(calls[1].id);
});

test.each([
  ["", "tool_calls", {}],
  ["null", "stop", {}],
  ["", "length", null],
])("arguments %p with finish %s become %p", async (json, finish, args) => {
  const { calls } = await replyTo(piece({ index: 0 }, "f", json) + frame({}, finish));
  expect(calls[0].args).toEqual(args);
});

test("a list of parts, a refusal, and text after the finish reason are all read", async () => {
  const parts = [
    { type: "thinking", thinking: [{ text: "so" }] },
    { type: "text", text: "a" },
  ];
  const frames = [
    frame({ content: parts }),
    "data: ping\n\n",
    frame({ refusal: "b" }, "stop"),
    frame({ content: "c" }),
  ];
  expect(await replyTo(frames.join(""))).toMatchObject({ text: "abc", reasoning: "so" });
});

const COUNTS = { prompt_tokens: 5, completion_tokens: 1 };
test.each([
  ["in Groq's own field", { x_groq: { usage: COUNTS } }, { input: 5, output: 1 }],
  ["inside the choice", { choices: [{ usage: { ...COUNTS, cached_tokens: 2 } }] }, { input: 5, output: 1, cached: 2 }],
  ["with DeepSeek's cache hits", { usage: { ...COUNTS, prompt_cache_hit_tokens: 3 } }, { input: 5, cached: 3 }],
  ["with reasoning only in the total", { usage: { ...COUNTS, total_tokens: 9 } }, { input: 5, output: 4 }],
])("counts %s replace earlier ones", async (_, payload, usage) => {
  const earlier = data({ usage: { prompt_tokens: 2, completion_tokens: 0 } });
  const reply = await replyTo(earlier + frame({ content: "a" }, "stop") + data(payload));
  expect(reply.usage).toMatchObject(usage);
});

test.each(["application/json", "text/event-stream"])(
  "a reply that is sent whole, as %s, is understood",
  async (type) => {
    const message = { content: "data: whole", tool_calls: [{ id: "x", function: { name: "f", arguments: FIRST } }] };
    const body = `\n \n${JSON.stringify({ choices: [{ message, finish_reason: "stop" }] }, null, 1)}\n`;
    const reply = await firstReply("chat", refuses(200, body, { "content-type": type }));
    expect(reply).toMatchObject({ text: "data: whole", calls: [{ id: "x", args: { n: 1 } }] });
  },
);

test("a stream that is labelled as JSON is read as a stream", async () => {
  const reply = refuses(200, frame({ content: "a" }) + frame({ content: "b" }, "stop"), {
    "content-type": "text/json",
  });
  expect((await firstReply("chat", reply)).text).toBe("ab");
});

test("a whole reply that breaks off is a failure", async () => {
  const scene = await stageOn("chat", sse('{"choices":[{"message":{"content":"half'));
  expect((await scene.run({ retries: 0 })).of("error")).toMatchObject([{ kind: "server" }]);
});

test.each(["error", "insufficient_system_resource", "network_error"])("a finish of %s is a failure", async (finish) => {
  const scene = await stageOn("chat", says("half", finish));
  const { of } = await scene.run({ retries: 0 });
  expect(of("error")).toMatchObject([{ kind: "server" }]);
  expect(scene.read(scene.sessionFile("s"))).not.toContain("half");
});

test.each(["model_length", "max_tokens"])("a finish of %s is a cut reply", async (finish) => {
  expect(await firstReply("chat", says("half", finish))).toMatchObject({ finish: "length" });
});

test.each([
  [{ reasoning: "Hm", reasoning_content: "" }, { reasoning: "Hm" }],
  [{ reasoning: "Hm", reasoning_content: "Hm" }, { reasoning_content: "Hm" }],
  [{ reasoning_content: "" }, { reasoning_content: "" }],
  [{ reasoning_content: null }, {}],
])("beside a call, reasoning that came as %j goes back as %j", async (came, goesBack) => {
  const scene = await stageOn("chat", sse(frame(came) + piece({ id: "a" }, "f", "{}") + DONE));
  await scene.run();
  const { reasoning, reasoning_content } = scene.body().messages[2];
  expect({ reasoning, reasoning_content }).toEqual(goesBack);
});

test("reasoning and signatures go back only to the model that sent them", async () => {
  const detail = (fields) => frame({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
  const thinking = frame({ reasoning_content: "Hm" }) + detail({ text: "H" }) + detail({ text: "m", signature: "S1" });
  const scene = await stage(sse(thinking + piece({ id: "a", extra_content: { seal: "S2" } }, "f", "{}") + DONE));
  await scene.run();
  expect(scene.requests[1].messages[2]).toMatchObject({
    reasoning_content: "Hm",
    reasoning_details: [{ text: "Hm", signature: "S1" }],
    tool_calls: [{ extra_content: { seal: "S2" } }],
  });
  await scene.run({ model: "other" });
  expect(scene.sent()).not.toMatch(/"reasoning|"S\d"/);
});
