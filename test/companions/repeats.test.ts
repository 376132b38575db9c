import { expect, setDefaultTimeout, test } from "bun:test";
import { asks, SLOW, stage } from "../helpers.ts";

setDefaultTimeout(SLOW);

async function repeating(command, options = {}) {
  const scene = await stage();
  scene.fallback = asks(["exec", { command }]);
  return (await scene.run({ maxSteps: 4, ...options })).final;
}
const REPEATED = { status: "stopped", steps: 3, text: expect.stringContaining("repeated") };
const AT_THE_LIMIT = { steps: 4, text: expect.stringContaining("--max-steps") };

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
  const finals = await Promise.all([repeating("sleep 1.1"), repeating("sleep 1.1; false")]);
  expect(finals).toMatchObject([AT_THE_LIMIT, REPEATED]);
});

test("a slow approval does not make a stuck model look as if it were polling", async () => {
  expect(await repeating("echo same", { approve: () => Bun.sleep(1100).then(() => true) })).toMatchObject(REPEATED);
});

test("when the user speaks, the count starts again", async () => {
  const afterStep = (run) => void (run.steps === 2 && run.agent.steer("s", "Try that again."));
  expect(await repeating("echo same", { hooks: { afterStep } })).toMatchObject(AT_THE_LIMIT);
});
