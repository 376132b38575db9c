import { expect, test } from "bun:test";
import { asks, says, stage } from "./helpers.ts";

test("every event has a session and a time, and one final comes last", async () => {
  const { events, of } = await (await stage(asks(["exec", { command: "true" }]))).run();
  expect(events.every((event) => event.session === "s" && event.time > 0)).toBe(true);
  const types = events.map((event) => event.type).filter((type) => type !== "detail");
  expect(types.join(" ")).toBe("user request assistant tool_call observation request text assistant final");
  expect(of("final")).toHaveLength(1);
});

test("a hook's denial comes before approval, so the user is not asked", async () => {
  const scene = await stage();
  let asked = false;
  const options = { hooks: { beforeTool: () => "Not today." }, approve: () => (asked = true) };
  const [result] = await scene.results([["exec", { command: "touch ran" }]], options);
  expect([result.output, asked, scene.has("ran")]).toEqual(["Not run: Not today.", false, false]);
});

test("hooks add to the system prompt, send the model back, and stop a run", async () => {
  const scene = await stage(says("first"), asks(["exec", { command: "true" }]));
  const hooks = { systemPrompt: () => "EXTRA", beforeFinish: () => "Try again.", afterStep: async () => "Enough." };
  expect((await scene.run({ hooks })).final).toMatchObject({ status: "stopped", text: "Enough.", steps: 2 });
  expect(scene.sent()).toMatch(/EXTRA.*first.*Try again\./);
});

test("a watcher that throws is reported once, and the run goes on", async () => {
  const onEvent = () => {
    throw new Error("my bug");
  };
  const { of, final } = await (await stage()).run({ hooks: { onEvent } });
  expect([of("warning").map((event) => event.message), final.status]).toEqual([
    ["An event hook failed: my bug"],
    "done",
  ]);
});

test("a policy that throws denies the call", async () => {
  const scene = await stage();
  const hooks = { beforeTool: () => Promise.reject(new Error("my bug")) };
  const [result] = await scene.results([["exec", { command: "touch ran" }]], { hooks });
  expect([result.ok, scene.has("ran")]).toEqual([false, false]);
});

test("a hook that never answers cannot outlast a cancellation", async () => {
  const cancel = new AbortController();
  const beforeFinish = () => new Promise(() => cancel.abort());
  const { final } = await (await stage()).run({ hooks: { beforeFinish }, signal: cancel.signal });
  expect(final.status).toBe("aborted");
});
