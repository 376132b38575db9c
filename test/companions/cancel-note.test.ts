import { expect, test } from "bun:test";
import { frame, sse, stage } from "../helpers.ts";

test("a cancel leaves what the model had said, any steering, and a note", async () => {
  const scene = await stage((response) => response.writeHead(200).write(frame({ content: "First, I will" })));
  const cancel = new AbortController();
  const onEvent = (event, run) => {
    if (event.type !== "text") return;
    run.agent.steer("s", "Keep the logs.");
    cancel.abort();
  };
  await scene.run({ prompt: "Delete the build folder.", signal: cancel.signal, hooks: { onEvent } });
  await scene.run({ prompt: "Hello." });
  expect(scene.sent()).toMatch(/Delete the build.*First, I will.*Keep the logs.*cancelled.*Hello/);
});

test("a cancel keeps nothing of an attempt that had already failed", async () => {
  const scene = await stage(sse(frame({ content: "A false start" })));
  const cancel = new AbortController();
  await scene.run({ signal: cancel.signal, hooks: { onEvent: (event) => event.type === "retry" && cancel.abort() } });
  expect(scene.read(scene.sessionFile("s"))).toContain("cancelled");
  expect(scene.read(scene.sessionFile("s"))).not.toContain("false start");
});

test("a cancel that comes after the answer leaves no note", async () => {
  const scene = await stage();
  const cancel = new AbortController();
  const { final } = await scene.run({ signal: cancel.signal, hooks: { beforeEnd: () => cancel.abort() } });
  expect([final.status, scene.read(scene.sessionFile("s")).includes("cancelled")]).toEqual(["done", false]);
});
