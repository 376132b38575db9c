import { expect, test } from "bun:test";
import { asks, KEY, SLOW, says, setEnv, stage } from "../helpers.ts";

const use = ["evaluator"];

test("a failed check goes back to the model, and a mended run ends as done", async () => {
  setEnv({ AGENT_VERIFY: "cat proof" });
  const scene = await stage(says("Done!"), asks(["write_file", { path: "proof", content: "" }]), says("Now it is."));
  const { of, final } = await scene.run({ use });
  expect(scene.requests[1].messages.at(-1).content).toMatch(/not met.*proof/s);
  expect([final.status, of("notice").at(-1).message]).toEqual([
    "done",
    expect.stringMatching(/steps 3, failed calls 0.*passed/),
  ]);
});

test.each(["false", "sleep 30"])(
  "when `%s` never passes, the model is sent back twice, and the run is not done",
  async (command) => {
    setEnv({ AGENT_VERIFY: command });
    expect((await (await stage()).run({ use, toolSeconds: 0.2 })).final).toMatchObject({ status: "stopped", steps: 3 });
  },
);

test("without a command, a judge with no tools decides, and only a clear PASS passes", async () => {
  setEnv({ AGENT_VERIFY: "" });
  const scene = await stage(
    says("a"),
    says("FAIL: it would not pass"),
    says("b"),
    says("PASS or FAIL? FAIL."),
    says("c"),
    says("**PASS** fine"),
  );
  expect((await scene.run({ use, prompt: "the-goal" })).final).toMatchObject({ status: "done", text: "c" });
  expect([scene.requests[1].tools, scene.requests[1].messages[1].content]).toEqual([
    undefined,
    expect.stringContaining("the-goal"),
  ]);
});

test.each([
  ["<think>Would it FAIL?</think>PASS It is met.", "stop", "done"],
  ["Verdict: passed.", "stop", "done"],
  ["<think>PASS, I think", "stop", "stopped"],
  ["PASS, except that", "length", "failed"],
])("after the verdict %p, which ends in %s, the run is %s", async (verdict, finish, status) => {
  setEnv({ AGENT_VERIFY: "" });
  const scene = await stage();
  scene.fallback = (response, request) => (request.tools ? says("Done.") : says(verdict, finish))(response);
  expect((await scene.run({ use })).final.status).toBe(status);
});

test("a check's output reaches the model without colour codes or keys", async () => {
  setEnv({ AGENT_VERIFY: "cat log; false" });
  const scene = await stage();
  scene.write("log", `\x1b[31m${KEY.slice(0, 9)}\x1b[0m${KEY.slice(9)}\n`.repeat(1000));
  await scene.run({ use });
  expect(scene.sent()).toContain("[key hidden]");
  expect(scene.sent()).not.toMatch(/sk-te|56789|\[31m/);
});

test(
  "polling is not taken for a cycle",
  async () => {
    setEnv({ AGENT_VERIFY: "true" });
    const scene = await stage(...Array(6).fill(asks(["exec", { command: "sleep 1.05" }])));
    expect((await scene.run({ use })).final.status).toBe("done");
  },
  SLOW,
);

test.each([
  ["every call failed", 4, (step) => ["read_file", { path: `absent${step}` }]],
  ["a cycle of 2", 6, (step) => ["exec", { command: `echo ${step % 2}` }]],
])("a run is stopped when %s", async (reason, steps, call) => {
  const scene = await stage();
  scene.fallback = (response) => asks(call(scene.requests.length))(response);
  expect((await scene.run({ use })).final).toMatchObject({
    status: "stopped",
    steps,
    text: expect.stringContaining(reason),
  });
});
