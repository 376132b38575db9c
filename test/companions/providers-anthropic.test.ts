// Anthropic's Messages API.

import { expect, test } from "bun:test";
import { frame, KEY, sse } from "../helpers.ts";
import { anthropicEvents, complains, firstReply, READ_NOTE, stageOn, streams } from "./providers-helpers.ts";

const SEALED_CALL = { thought: "Look first.", seal: "seal-one", text: "Looking.", calls: [READ_NOTE] };
const STALE_SEAL = complains("A thinking block is bound to a different conversation.");
const whole = (content, stop_reason = "end_turn") => sse(JSON.stringify({ type: "message", content, stop_reason }));

test("a request has the key in its own header, a version, a limit that fits the window, and caching on", async () => {
  const scene = await stageOn("anthropic");
  await scene.run({ contextTokens: 8000 });
  const [{ path, headers, body }] = scene.requests;
  expect([path, headers["x-api-key"], headers.authorization]).toEqual(["/v1/messages", KEY, undefined]);
  expect(headers["anthropic-version"]).toBeString();
  expect(body).toMatchObject({ max_tokens: 2000, cache_control: { type: "ephemeral" } });
  expect(body.system).toContain(scene.work);
  expect(body.tools.find((tool) => tool.name === "read_file").input_schema.required).toContain("path");
});

test("arguments are asked for eagerly, until a gateway refuses that", async () => {
  const refusal = complains("tools.0.custom.eager_input_streaming: Extra inputs are not permitted");
  const scene = await stageOn("anthropic", refusal);
  expect((await scene.run({ retries: 0 })).final.status).toBe("done");
  expect(scene.requests.map(({ body }) => body.tools[0].eager_input_streaming)).toEqual([true, undefined]);
});

test("a result is not marked as an error because a later one failed with the same words", async () => {
  const scene = await stageOn("anthropic", { calls: [READ_NOTE, ["read_file", { path: "absent" }]] });
  await scene.run({ hooks: { afterTool: () => "The same words." } });
  expect(scene.body().messages[2].content).toMatchObject([{ is_error: false }, { is_error: true }]);
});

test("thinking goes back unaltered, and all results follow in one message", async () => {
  const calls = [READ_NOTE, ["read_file", { path: "absent" }]];
  const scene = await stageOn("anthropic", { ...SEALED_CALL, calls });
  await scene.run();
  const [, reply, results] = scene.body().messages;
  expect(reply.content).toMatchObject([
    { type: "thinking", thinking: "Look first.", signature: "seal-one" },
    { type: "text", text: "Looking." },
    { type: "tool_use", input: { path: "note" } },
    { type: "tool_use", input: { path: "absent" } },
  ]);
  expect(results.content).toMatchObject([{ content: "plums", is_error: false }, { is_error: true }]);
});

test("hidden thinking and the server's own tools go back in their places, and are not run", async () => {
  const blocks = [
    { type: "redacted_thinking", data: "opaque" },
    { type: "server_tool_use", id: "srv_1", name: "lookup", input: { query: "plums" } },
    { type: "thinking", thinking: "", signature: "seal-one" },
    { type: "tool_use", id: "toolu_a", name: "read_file", input: { path: "note" } },
  ];
  const scene = await stageOn("anthropic", whole(blocks, "tool_use"));
  expect((await scene.run()).of("tool_call")).toMatchObject([{ name: "read_file" }]);
  expect(scene.body().messages[1].content).toEqual(blocks);
});

test("blank text, and thinking that has no signature, are not sent back", async () => {
  const scene = await stageOn("anthropic", { thought: "Unsigned.", text: "\n\n", calls: [READ_NOTE] });
  await scene.run();
  expect(scene.body().messages[1].content).toMatchObject([{ type: "tool_use" }]);
});

test("a stale seal is dropped, and the seals that come after it go back", async () => {
  const scene = await stageOn("anthropic", SEALED_CALL, STALE_SEAL, { ...SEALED_CALL, seal: "seal-two" });
  expect((await scene.run({ retries: 0 })).final.status).toBe("done");
  expect(scene.sent().match(/seal-\w+/g)).toEqual(["seal-two"]);
});

test("a complaint about seals fails the run once there are none left to drop", async () => {
  const scene = await stageOn("anthropic", SEALED_CALL, STALE_SEAL, STALE_SEAL);
  expect((await scene.run()).final.status).toBe("failed");
  expect(scene.requests).toHaveLength(3);
});

test.each([
  ["has characters that Claude refuses", ["functions.read_file:0"]],
  ["repeats", ["call_0", "call_0"]],
])("another server's id that %s is replaced", async (_, ids) => {
  const call = { name: "read_file", arguments: '{"path":"note"}' };
  const replies = ids.map((id) => sse(frame({ tool_calls: [{ id, function: call }] }, "tool_calls")));
  const scene = await stageOn("chat", ...replies);
  await scene.run();
  scene.protocol = "anthropic";
  await scene.run();
  expect(scene.sent().match(/plums/g)).toHaveLength(ids.length);
});

test.each([
  [false, {}],
  [true, null],
])("a call with no input, in a reply whose cut is %p, has the arguments %p", async (isCut, args) => {
  expect((await firstReply("anthropic", { calls: [["f"]], isCut })).calls[0].args).toEqual(args);
});

test.each([
  ["refusal", "refusal"],
  ["model_context_window_exceeded", "length"],
  ["stop_sequence", "stop"],
])("the stop reason %s becomes %s", async (reason, finish) => {
  expect(await firstReply("anthropic", whole([{ type: "text", text: "So" }], reason))).toMatchObject({ finish });
});

test.each([
  [500, 590],
  [0, 100],
])("a last count of %i uncached tokens makes the input %i", async (input_tokens, input) => {
  const events = anthropicEvents({ text: "So" });
  events.at(-2).usage.input_tokens = input_tokens;
  expect((await firstReply("anthropic", streams(events))).usage).toEqual({ input, output: 7, cached: 60 });
});

test("an event of an unknown type is passed over", async () => {
  const events = anthropicEvents({ text: "Whole." }).toSpliced(4, 0, { type: "novelty" });
  expect((await firstReply("anthropic", streams(events))).text).toBe("Whole.");
});

test.each([
  ["an error", [{ type: "error", error: { type: "overloaded_error", message: "Busy" } }]],
  ["no ending", []],
])("a stream with %s fails, and its call does not run", async (_, ending) => {
  const begun = anthropicEvents({ calls: [READ_NOTE] }).slice(0, -2);
  const scene = await stageOn("anthropic", streams([...begun, ...ending]));
  const { of } = await scene.run({ retries: 0 });
  expect(of("error")).toMatchObject([{ kind: "server" }]);
  expect(of("tool_call")).toEqual([]);
});
