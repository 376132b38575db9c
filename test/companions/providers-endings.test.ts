// Only a listed ending is a good one, on every protocol. After any other, no call runs.

import { expect, test } from "bun:test";
import { frame, says, sse } from "../helpers.ts";
import { anthropicEvents, READ_NOTE, responsesEvents, stageOn, streams, tagged } from "./providers-helpers.ts";

const CALL = { index: 0, id: "a", function: { name: READ_NOTE[0], arguments: JSON.stringify(READ_NOTE[1]) } };
const TURN = { text: "So", calls: [READ_NOTE] };

/** A reply with some text and a whole call, which ends with the given word. */
const ENDING_WITH = {
  chat: (word) => sse(frame({ content: "So", tool_calls: [CALL] }, word)),
  text: (word) => says(`So ${tagged(...READ_NOTE)}`, word),
  anthropic: (stop_reason) =>
    streams(anthropicEvents(TURN).with(-2, { type: "message_delta", delta: { stop_reason } })),
  responses(reason) {
    const ending = { type: "response.incomplete", response: { incomplete_details: { reason } } };
    return streams(responsesEvents(TURN).with(-1, ending));
  },
};

for (const [protocol, reply] of Object.entries(ENDING_WITH)) {
  test.each(["refusal", "a_new_word"])(`on ${protocol}, %s stops the run, is shown, and runs no call`, async (word) => {
    const scene = await stageOn(protocol, reply(word));
    const { of, final } = await scene.run();
    expect(final).toMatchObject({ status: "stopped", text: "So", fault: expect.stringContaining(word) });
    expect(of("observation")).toMatchObject([{ ran: false }]);
    expect((await scene.run()).final.status).toBe("done");
  });
}

test.each([
  ["a good word follows a bad one", frame({ tool_calls: [CALL] }, "content_filter") + frame({}, "stop")],
  ["the reply holds a refusal", frame({ refusal: "No.", tool_calls: [CALL] }, "stop")],
])("a call does not run if %s", async (_, frames) => {
  const { of, final } = await (await stageOn("chat", sse(frames))).run();
  expect([final.status, of("observation")[0].ran]).toEqual(["stopped", false]);
});

test("a response whose status is not completed is no success", async () => {
  const ending = { type: "response.completed", response: { status: "cancelled" } };
  const scene = await stageOn("responses", streams(responsesEvents({ text: "So" }).with(-1, ending)));
  expect((await scene.run()).final).toMatchObject({ status: "stopped", text: "So" });
});

test("another word for the length limit, in any case, becomes length", async () => {
  const scene = await stageOn("chat", says("So", "MAX_TOKENS"));
  expect((await scene.run()).of("assistant")).toMatchObject([{ finish: "length" }]);
});

test("a filtered reply that holds a call as text does not change the protocol", async () => {
  const scene = await stageOn("", says(tagged(...READ_NOTE), "content_filter"));
  expect([(await scene.run()).final.status, scene.protocols()]).toEqual(["stopped", ["chat"]]);
});
