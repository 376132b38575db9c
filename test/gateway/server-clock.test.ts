import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { startDueJobs } from "../../skills/gateway/server/clock.ts";
import { asks, PROJECT, SLOW, says, stage, until } from "../helpers.ts";
import { gatewayFor, held, serve } from "./server-helpers.ts";

setDefaultTimeout(SLOW);
const FILE = "../home/schedules.json";
const DUE = new Date("2026-03-14T09:30Z");

const storedJobs = (scene) => JSON.parse(scene.read(FILE)).jobs;

function storeJob(scene, changes = {}) {
  const job = { id: "job-1", prompt: "the-job", due: DUE, session: "s", workspace: scene.work, ...changes };
  scene.write(FILE, JSON.stringify({ version: 1, nextId: 2, jobs: [job] }));
}

async function tick(gateway, now = DUE) {
  await startDueJobs(gateway, now);
  await gateway.idle();
}

test("a job runs at its time and not before, in its session, and is told the time and how to say nothing", async () => {
  const scene = await stage();
  const gateway = await gatewayFor(scene);
  await gateway.conversations.chat("s", "earlier-words");
  storeJob(scene);
  await tick(gateway, new Date(DUE - 1));
  expect(scene.requests).toHaveLength(1);
  await tick(gateway);
  expect(scene.sent()).toMatch(/earlier-words.*It is now \w+ 2026-03-1.*GMT.*NO_REPLY.*the-job/);
  expect(storedJobs(scene)).toEqual([]);
});

test("stored version 1 jobs that were missed for a month each run once, and go on from now", async () => {
  const scene = await stage();
  const fixture = scene.read(join(PROJECT, "test/fixtures/schedules-v1.json"));
  scene.write(FILE, fixture.replaceAll("/home/ada/project", scene.work));
  const gateway = await gatewayFor(scene);
  const now = new Date("2026-04-14T10:10Z");
  await tick(gateway, now);
  await tick(gateway, now);
  expect(scene.requests).toHaveLength(3);
  const [heartbeat, review] = storedJobs(scene);
  expect([heartbeat.due, new Date(review.due) > now]).toEqual(["2026-04-14T10:30:00.000Z", true]);
});

test("a job waits while its session is running, is held by another process, or has asked a question", async () => {
  const question = held(asks(["wait", { question: "Which?" }]));
  const scene = await stage(question);
  const gateway = await gatewayFor(scene);
  storeJob(scene);
  const running = gateway.conversations.chat("s", "go");
  await startDueJobs(gateway, DUE);
  question.release();
  await running;
  await tick(gateway);
  await gateway.conversations.chat("s", "That one");
  const unlock = await gateway.agent.sessions.lock("s");
  await tick(gateway);
  expect([scene.requests.length, storedJobs(scene).length]).toEqual([2, 1]);
  unlock();
  await tick(gateway);
  expect(scene.sent()).toMatch(/Which\?.*That one.*the-job/);
});

test.each([{ workspace: "/another/folder" }, { session: "telegram-7" }])(
  "a job with %j is kept for a server that can deliver it",
  async (changes) => {
    const scene = await stage();
    storeJob(scene, changes);
    await tick(await gatewayFor(scene));
    expect([scene.requests.length, storedJobs(scene).length]).toEqual([0, 1]);
  },
);

test("two servers run a job once between them", async () => {
  const scene = await stage();
  storeJob(scene, { every: 3600 });
  const gateways = [await gatewayFor(scene), await gatewayFor(scene)];
  await Promise.all(gateways.map((gateway) => tick(gateway)));
  expect(scene.requests).toHaveLength(1);
});

test("a job's risky call is asked about, and denied as timed out if nobody answers", async () => {
  const scene = await stage(asks(["exec", { command: "touch a" }]));
  const gateway = await gatewayFor(scene, { approvalMs: 1 });
  storeJob(scene);
  await tick(gateway);
  expect(gateway.events.filter(({ type }) => type === "approval")).toHaveLength(1);
  expect([scene.has("a"), scene.sent()]).toEqual([false, expect.stringContaining("timed out")]);
});

test("deleting a conversation cancels its jobs", async () => {
  const scene = await stage();
  const { conversations } = await gatewayFor(scene);
  await conversations.chat("s", "go");
  storeJob(scene);
  await conversations.delete("s");
  expect(storedJobs(scene)).toEqual([]);
});

test("a job that a kill cut short is not repeated", async () => {
  const scene = await stage(() => {});
  storeJob(scene);
  const server = await serve(scene);
  await until(() => scene.requests.length === 1);
  await server.stop("SIGKILL");
  expect(storedJobs(scene)).toEqual([]);
});

test("the tool knows whether a server runs here, and that server finds a job that a terminal added", async () => {
  const scene = await stage();
  const server = await serve(scene);
  const list = async () => (await scene.results([["schedule", { action: "list" }]], { use: ["schedule"] }))[0].output;
  await until(async () => !(await list()).includes("No server"));
  await scene.results([["schedule", { action: "add", in: 0.01, prompt: "the-job" }]], { use: ["schedule"] });
  await until(() => scene.requests.at(-1).messages.at(-1).content.endsWith("\n\nthe-job"));
  await server.stop("SIGKILL");
  expect(await list()).toContain("No server is running");
});

test("a damaged file is reported and left alone, the server goes on, and mending it is enough", async () => {
  const scene = await stage(says("still here"));
  scene.write(FILE, "{torn");
  const { printed, chat } = await serve(scene);
  await until(() => printed.stderr.includes("schedules.json is damaged"));
  expect([(await chat("go")).at(-1).text, scene.read(FILE)]).toEqual(["still here", "{torn"]);
  storeJob(scene);
  await until(() => scene.sent().includes("the-job"));
});
