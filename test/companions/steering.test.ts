import { expect, test } from "bun:test";
import { asks, KEY, says, stage, until } from "../helpers.ts";

test("steering lets the running call finish, skips the rest, and goes in before the next request", async () => {
  const scene = await stage(asks(["steer", {}], ["exec", { command: "touch later" }]));
  const agent = await scene.agent();
  const execute = () => `steered: ${agent.steer("s", "Use yarn.")}`;
  agent.tools.set("steer", { description: "", parameters: { type: "object" }, execute });
  expect((await scene.run({ agent })).of("steer")).toMatchObject([{ text: "Use yarn." }]);
  expect(scene.sent()).toMatch(/steered: true.*skipped.*Use yarn\./);
  expect([scene.has("later"), agent.steer("s", "Too late.")]).toEqual([false, false]);
});

test.each([
  ["an answer", says("Done."), "assistant"],
  ["a question", asks(["wait", { question: "Which?" }]), "observation"],
])("steering that arrives with %s is heard before the run ends", async (_, reply, moment) => {
  const scene = await stage(reply, says("Heard."));
  const onEvent = (event, run) => event.type === moment && run.steps === 1 && run.agent.steer("s", "One more thing.");
  expect((await scene.run({ hooks: { onEvent } })).final).toMatchObject({ status: "done", text: "Heard." });
  expect(scene.requests[1].messages.at(-1).content).toContain("One more thing.");
});

test("steering does not lift the limit on steps, and is kept for the next run", async () => {
  const scene = await stage(asks(["exec", { command: "true" }]));
  const onEvent = (event, run) => event.type === "observation" && run.agent.steer("s", "Late words.");
  expect((await scene.run({ maxSteps: 1, hooks: { onEvent } })).final).toMatchObject({ status: "stopped", steps: 1 });
  await scene.run();
  expect(scene.sent()).toContain("Late words.");
});

test("steering that arrives during an approval overtakes the call, even if it is approved", async () => {
  const scene = await stage();
  const approve = (_, run) => run.agent.steer("s", "Not that.");
  const [result] = await scene.results([["exec", { command: "touch ran" }]], { approve });
  expect([result.output, scene.has("ran")]).toEqual([expect.stringContaining("skipped"), false]);
});

const steers = (run) => void (run.steps <= 1 && run.agent.steer("s", `Use ${KEY}.`));
test.each([
  ["as the run begins", { onEvent: (event, run) => event.type === "user" && steers(run) }],
  ["while the system prompt is built", { systemPrompt: steers }],
  ["while another hook prepares the request", { beforeRequest: steers }],
])("steering that arrives %s is in the first request, masked", async (_, hooks) => {
  const scene = await stage();
  await scene.run({ hooks });
  expect(scene.requests.map(({ messages }) => messages.at(-1).content)).toEqual(["Use [key hidden]."]);
});

test("of two runs in one session, the one that is under way is steered", async () => {
  const scene = await stage();
  const agent = await scene.agent();
  let second = null;
  scene.replies.push(async (response) => {
    second = scene.run({ agent, prompt: "second" });
    await until(() => scene.read("../home/traces/s.jsonl").includes("second"));
    agent.steer("s", "For the first.");
    says("ok")(response);
  });
  const first = await scene.run({ agent });
  expect([first.of("steer").length, (await second).of("steer").length]).toEqual([1, 0]);
});

test("a run that failed before its first step takes no more messages", async () => {
  const scene = await stage();
  const agent = await scene.agent();
  scene.write(scene.sessionFile("s"), '{"version":2}\n');
  expect([(await scene.run({ agent })).final.status, agent.steer("s", "Hello?")]).toEqual(["failed", false]);
});

test("steering that arrives during a hook which was added for this run is in the first request", async () => {
  const scene = await stage();
  await scene.run({ hooks: { beforeRun: (run) => run.hooks.push({ beforeRequest: steers }) } });
  expect(scene.requests).toHaveLength(1);
  expect(scene.requests[0].messages.at(-1).content).toStartWith("Use ");
});
