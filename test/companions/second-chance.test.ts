import { expect, test } from "bun:test";
import { asks, frame, says, sse, stage } from "../helpers.ts";

const SLIPS = [
  ["empty", says(" ")],
  ["only a thought", says("<think>Hm.</think>")],
];

test.each(SLIPS)("a reply that is %s is asked for once more", async (_, slip) => {
  const scene = await stage(slip, says("Here it is."));
  const { final, of } = await scene.run();
  expect([final.status, final.text, of("notice").length]).toEqual(["done", "Here it is.", 1]);
  expect(scene.requests[1].messages.at(-1).role).toBe("user");
});

test.each(SLIPS)("a second reply in a row that is %s stops the run", async (_, slip) => {
  expect((await (await stage(slip, slip)).run()).final).toMatchObject({ status: "stopped", steps: 2 });
});

test("after a step of work, the model gets another chance", async () => {
  const scene = await stage(says(""), asks(["exec", { command: "true" }]), says(""));
  expect((await scene.run()).final).toMatchObject({ status: "done", steps: 4 });
});

test.each(["length", "content_filter", "aborted"])(
  "an empty reply that ended in %s is not asked for again",
  async (finish) => {
    expect((await (await stage(says("", finish))).run()).final).toMatchObject({ status: "stopped", steps: 1 });
  },
);

test.each([
  ["length", true],
  ["tool_calls", false],
])("is a broken call that ended in %s told to send less? %p", async (finish, isTold) => {
  const half = { index: 0, id: "a", function: { name: "write_file", arguments: '{"path":"a","content":"Chapter' } };
  const { of } = await (await stage(sse(frame({ tool_calls: [half] }, finish)))).run();
  const isToldMore = of("observation")[0].output.includes("\n");
  expect([isToldMore, of("warning").length > 0]).toEqual([isTold, isTold]);
});
