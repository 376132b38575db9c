import { afterEach, expect, setSystemTime, test } from "bun:test";
import { asks, stage } from "../helpers.ts";

const MAX_STEPS = 4;
const REPEATED = { status: "stopped", steps: 3 };
const AT_THE_LIMIT = { status: "stopped", steps: MAX_STEPS };

const aMinutePasses = () => void setSystemTime(Date.now() + 60_000);
afterEach(() => setSystemTime());

async function repeating(command, options = {}) {
  const scene = await stage();
  scene.fallback = asks(["exec", { command }]);
  return (await scene.run({ maxSteps: MAX_STEPS, ...options })).final;
}

test("three steps with the same calls and results stop a run", async () => {
  expect(await repeating("echo same")).toMatchObject(REPEATED);
});

test("the order of a call's arguments makes no difference", async () => {
  const one = asks(["exec", { command: "true", timeout: 5 }]);
  const other = asks(["exec", { timeout: 5, command: "true" }]);
  expect((await (await stage(one, other, one)).run()).final).toMatchObject(REPEATED);
});

test("the same call with a new result is no repeat", async () => {
  expect(await repeating("echo x >> log; cat log")).toMatchObject(AT_THE_LIMIT);
});

test("a call that succeeds after a real wait is polling, and one that fails after it is not", async () => {
  const hooks = { afterTool: aMinutePasses };
  expect(await repeating("true", { hooks })).toMatchObject(AT_THE_LIMIT);
  expect(await repeating("false", { hooks })).toMatchObject(REPEATED);
});

test("a slow approval does not make a stuck model look as if it were polling", async () => {
  function approve() {
    aMinutePasses();
    return true;
  }
  expect(await repeating("echo same", { approve })).toMatchObject(REPEATED);
});

test("when the user speaks, the count starts again", async () => {
  const afterStep = (run) => void (run.steps === 2 && run.agent.steer("s", "Try that again."));
  expect(await repeating("echo same", { hooks: { afterStep } })).toMatchObject(AT_THE_LIMIT);
});
