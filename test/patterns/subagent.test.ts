import { expect, test } from "bun:test";
import { ownSessions } from "../../skills/shared/sessions.ts";
import { asks, frame, refuses, says, sse, stage, until } from "../helpers.ts";

const use = ["subagent"];
const spawn = (...tasks) => asks(["spawn_subagent", { tasks }]);
const isChild = (request) => request.messages[1].content.startsWith("Your task");

test("tasks run three at a time, only their answers come back, in order, and their tokens count", async () => {
  const scene = await stage(spawn(..."abcde"));
  let active = 0;
  let most = 0;
  scene.fallback = async (response, request) => {
    const task = request.messages[1].content.at(-1);
    active++;
    most = Math.max(most, active);
    await until(() => most >= 3);
    active--;
    const usage = `data: {"usage":{"prompt_tokens":0,"completion_tokens":${isChild(request) ? 1000 : 0}}}\n\n`;
    const answer = sse(frame({ content: task.toUpperCase() }, "stop") + usage);
    const reply = task === "c" ? refuses(400, "no") : answer;
    reply(response);
  };
  const { of, final } = await scene.run({ use });
  expect(of("observation")[0].output).toMatch(/1\nA\n.*2\nB\n.*3\n\(failed\).*4\nD\n.*5\nE$/s);
  expect([most, Math.floor(final.usage.output / 1000)]).toEqual([3, 4]);
});

test("a child has no more rights, cannot spawn or wait, stays out of --json, and is not what -c resumes", async () => {
  const tries = asks(
    ["exec", { command: "touch ran" }],
    ["spawn_subagent", { tasks: ["x"] }],
    ["wait", { question: "?" }],
  );
  const scene = await stage(spawn("try"), tries, says("child"), says("parent"));
  const { of } = await scene.cli(["--json", "--use", "subagent", "top"]);
  expect(of("final")).toMatchObject([{ text: "parent" }]);
  expect(scene.requests[2].messages.filter(({ role }) => role === "tool")).toHaveLength(3);
  const offered = scene.requests[2].tools.map((tool) => tool.function.name);
  expect([scene.has("ran"), offered.includes("spawn_subagent"), offered.includes("wait")]).toEqual([
    false,
    false,
    false,
  ]);
  expect(scene.has("ran")).toBe(false);
  expect(Array.from(ownSessions(await scene.agent()), ({ id }) => id)).toEqual([of("final")[0].session]);
});

test("a child's answer that was cut is not passed off as whole", async () => {
  const { of } = await (await stage(spawn("write"), says("The first half", "length"))).run({ use });
  expect(of("observation")).toMatchObject([
    { ok: false, output: expect.stringMatching(/\(stopped\).*cut.*first half/) },
  ]);
});

test("cancelling the parent cancels its children, and starts no more", async () => {
  const scene = await stage(spawn(..."abcde"));
  const cancel = new AbortController();
  let hungUp = 0;
  scene.fallback = (response) => {
    response.on("close", () => hungUp++);
    if (scene.requests.length === 4) cancel.abort();
  };
  expect((await scene.run({ use, signal: cancel.signal })).final.status).toBe("aborted");
  await until(() => hungUp === 3);
  expect(scene.requests).toHaveLength(4);
});

test("an argument that the tool does not take is refused", async () => {
  const scene = await stage();
  const [result] = await scene.results([["spawn_subagent", { tasks: ["a"], model: "other" }]], { use });
  expect(result.output).toContain("model is unknown. It takes: tasks");
});

test("the time that the user takes to approve does not count against the parent's call", async () => {
  const scene = await stage(spawn("write"), asks(["write_file", { path: "made", content: "" }]), says("written"));
  const approve = () => Bun.sleep(1600).then(() => true);
  const { of } = await scene.run({ use, approve, toolSeconds: 1 });
  expect(of("observation")).toMatchObject([{ ok: true, output: "## Task 1\nwritten" }]);
  expect(scene.has("made")).toBe(true);
});

test("once the user steers, children change nothing, no more start, and the parent hears it", async () => {
  const scene = await stage(spawn(..."abcd"));
  const agent = await scene.agent({ use });
  scene.fallback = async (response, request) => {
    const isFirstStep = request.messages.length === 2;
    if (!isFirstStep) return says("stopped")(response);
    await until(() => scene.requests.length >= 4);
    agent.steer("s", "touch nothing");
    asks(["exec", { command: "touch ran" }])(response);
  };
  const { of } = await scene.run({ agent });
  expect(of("observation")[0].output).toContain("Task 4\n(not started)");
  expect(scene.has("ran")).toBe(false);
  expect(scene.requests.at(-1).messages.at(-1).content).toContain("touch nothing");
});
