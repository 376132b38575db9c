// OpenAI's Responses API.

import { expect, test } from "bun:test";
import { KEY, refuses, sse } from "../helpers.ts";
import { complains, firstReply, READ_NOTE, responsesEvents, stageOn, streams } from "./providers-helpers.ts";

const SEALED_CALL = { thought: "Look first.", seal: "seal-one", text: "Looking.", calls: [READ_NOTE] };
const failsWith = (code) => ({ type: "response.failed", response: { error: { code, message: "Said why." } } });
const ends = (response) => streams([{ type: "response.completed", response }]);

test("a request asks the server to keep nothing, and leaves optional arguments optional", async () => {
  const scene = await stageOn("responses");
  await scene.run({ extraBody: { reasoning: { effort: "low" } } });
  const [{ path, headers, body }] = scene.requests;
  expect([path, headers.authorization]).toEqual(["/v1/responses", `Bearer ${KEY}`]);
  expect(body).toMatchObject({ store: false, reasoning: { effort: "low" }, input: [{ role: "user", content: "go" }] });
  expect(body.instructions).toContain(scene.work);
  expect(body.tools.find((tool) => tool.name === "read_file")).toMatchObject({ type: "function", strict: false });
});

test("a summary of the reasoning is asked for, until the server refuses that", async () => {
  const error = { message: "Your organization must be verified.", param: "reasoning.summary" };
  const scene = await stageOn("responses", refuses(400, { error }));
  const { final } = await scene.run({ retries: 0, extraBody: { reasoning: { effort: "low" } } });
  expect(final.status).toBe("done");
  expect(scene.requests.map(({ body }) => body.reasoning)).toEqual([
    { summary: "auto", effort: "low" },
    { effort: "low" },
  ]);
});

test("sealed reasoning goes back in its place, with the ids of the items that followed it", async () => {
  const scene = await stageOn("responses", SEALED_CALL);
  await scene.run();
  expect(scene.body().input.slice(1)).toMatchObject([
    { type: "reasoning", encrypted_content: "seal-one" },
    { type: "message", id: expect.stringMatching(/^msg_/) },
    { type: "function_call", id: expect.stringMatching(/^fc_/), arguments: '{"path":"note"}' },
    { type: "function_call_output", output: "plums" },
  ]);
});

test("another model gets neither the reasoning nor the ids that are tied to it", async () => {
  const scene = await stageOn("responses", SEALED_CALL);
  await scene.run();
  await scene.run({ model: "other" });
  expect(scene.sent()).toMatch(/Looking\..*plums/);
  expect(scene.body().input.filter((item) => item.id)).toEqual([]);
});

test("reasoning that the server cannot open is left out, and the run goes on", async () => {
  const scene = await stageOn("responses", SEALED_CALL, complains("The encrypted content could not be verified."));
  expect((await scene.run({ retries: 0 })).final.status).toBe("done");
  expect(scene.sent()).not.toContain("seal-one");
});

test("reasoning that nothing followed is not sent back", async () => {
  const events = responsesEvents({ text: "Half", isCut: true });
  const afterthought = { type: "response.output_item.done", item: { type: "reasoning", id: "rs_last" } };
  const scene = await stageOn("responses", streams(events.toSpliced(-1, 0, afterthought)));
  await scene.run();
  await scene.run();
  expect(scene.sent()).not.toContain("rs_last");
});

test("a message keeps its phase", async () => {
  const remark = { type: "message", role: "assistant", phase: "commentary", content: [{ text: "One moment." }] };
  const scene = await stageOn("responses", ends({ output: [remark] }));
  await scene.run();
  await scene.run();
  expect(scene.body().input[1]).toEqual(remark);
});

test.each([
  ["only in the last event", ends],
  ["in a reply that was not streamed", (response) => sse(JSON.stringify({ object: "response", ...response }))],
])("items that come %s are read", async (_, replyWith) => {
  const { response } = responsesEvents(SEALED_CALL).at(-1);
  const reply = await firstReply("responses", replyWith(response));
  expect(reply).toMatchObject({ text: "Looking.", calls: [{ args: { path: "note" } }] });
});

test("a call that the last event lists under a new id is still one call", async () => {
  const events = responsesEvents({ calls: [READ_NOTE] });
  const { response } = events.at(-1);
  response.output = [{ ...response.output[0], id: "fc_renamed" }];
  expect((await firstReply("responses", streams(events))).calls).toHaveLength(1);
});

test("a call that was cut before it was whole does not run", async () => {
  const half = { type: "response.function_call_arguments.delta", delta: '{"path":"no' };
  const ending = { type: "response.incomplete", response: { status: "incomplete", output: [] } };
  expect(await firstReply("responses", streams([half, ending]))).toMatchObject({ calls: [], finish: "incomplete" });
});

test("a refusal is shown, and a filtered reply says so", async () => {
  const response = { incomplete_details: { reason: "content_filter" } };
  const events = [
    { type: "response.refusal.delta", delta: "Not that." },
    { type: "response.incomplete", response },
  ];
  expect(await firstReply("responses", streams(events))).toMatchObject({ text: "Not that.", finish: "content_filter" });
});

test.each([
  ["a failed response", "server", { type: "response.failed", response: { error: { message: "Said why." } } }],
  ["a flat error", "overflow", { type: "error", code: "context_length_exceeded", message: "Said why." }],
  ["a rate limit", "rate_limit", failsWith("rate_limit_exceeded")],
  ["a refused prompt", "request", failsWith("invalid_prompt")],
  ["a breach of policy", "request", failsWith("bio_policy")],
  ["a nested error", "billing", { type: "error", error: { code: "insufficient_quota", message: "Said why." } }],
])("%s in the stream fails as %s, in the server's words", async (_, kind, event) => {
  const scene = await stageOn("responses", streams([event]));
  const { of } = await scene.run({ retries: 0 });
  expect(of("error")).toMatchObject([{ kind, message: expect.stringContaining("Said why.") }]);
});
