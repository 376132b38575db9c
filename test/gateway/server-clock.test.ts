import { expect, setDefaultTimeout, test } from "bun:test";
import { renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promptFor, scheduleFile } from "../../skills/gateway/schedule/jobs.ts";
import { startDueJobs, TICK } from "../../skills/gateway/server/clock.ts";
import { asks, PROJECT, refuses, SLOW, says, stage, until } from "../helpers.ts";
import { breakDisk, fakeTelegram, gatewayFor, held, serve } from "./server-helpers.ts";

setDefaultTimeout(SLOW);
TICK.ms = 50;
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
  await until(() => !scheduleFile(gateway.agent).read().started?.length);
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

test("a job waits while its session is running, or is held by another process", async () => {
  const answer = held(says("first"));
  const scene = await stage(answer);
  const gateway = await gatewayFor(scene);
  storeJob(scene);
  const running = gateway.conversations.chat("s", "go");
  await startDueJobs(gateway, DUE);
  answer.release();
  await running;
  const unlock = await gateway.agent.sessions.lock("s");
  await tick(gateway);
  expect([scene.requests.length, storedJobs(scene).length]).toEqual([1, 1]);
  unlock();
  await tick(gateway);
  expect(scene.sent()).toMatch(/first.*the-job/);
});

test("a job does not wait for an open question, which stays open until the user answers", async () => {
  const scene = await stage(asks(["wait", { question: "Which?" }]));
  const gateway = await gatewayFor(scene);
  const { conversations } = gateway;
  await conversations.chat("s", "go");
  storeJob(scene);
  await tick(gateway);
  expect(scene.sent()).toMatch(/Which\?.*still open.*the-job/);
  expect(conversations.list()).toMatchObject([{ waiting: true, reminded: true }]);
  await conversations.chat("s", "That one");
  expect(conversations.list()).toEqual([{ session: "s", title: "go", running: false }]);
});

test.each([
  ["fails", refuses(400, { error: { message: "down for repairs" } }), "down for repairs"],
  ["is empty", says(""), "empty"],
  ["is cut", says("Your t", "length"), "length limit"],
])("if a job's answer %s, the conversation gets the job's own words and the cause", async (_how, reply, cause) => {
  const scene = await stage();
  scene.fallback = reply;
  const gateway = await gatewayFor(scene);
  storeJob(scene);
  await tick(gateway);
  const reminder = { type: "reminder", text: expect.stringMatching(new RegExp(`the-job.*${cause}`, "s")) };
  expect(gateway.events.at(-1)).toMatchObject(reminder);
  expect(gateway.conversations.read("s").events.at(-1)).toMatchObject(reminder);
  expect(gateway.conversations.list()).toMatchObject([{ reminded: true }]);
});

test.each([
  ["**NO_REPLY**.", ""],
  ["HEARTBEAT_OK", ""],
  ["HEARTBEAT_OK The fern is dry.", "The fern is dry."],
  ["The build is red. NO_REPLY", "The build is red."],
  ["`NO_REPLY`\n\nBut the disk is full.", "But the disk is full."],
])("of a job's answer %j, the user is shown %j", async (text, answer) => {
  const scene = await stage(says(text));
  const gateway = await gatewayFor(scene);
  storeJob(scene);
  await tick(gateway);
  expect(gateway.events.find(({ type }) => type === "assistant").answer).toBe(answer);
  expect(gateway.conversations.list()[0].reminded).toBe(answer ? true : undefined);
});

test("a user's message is no job however it begins, and an answer may tell them about NO_REPLY", async () => {
  const scene = await stage(says("A job answers NO_REPLY to stay silent.\nNO_REPLY"));
  const { conversations, events } = await gatewayFor(scene);
  await conversations.chat("s", promptFor({ id: "job-1", due: DUE, prompt: "What is NO_REPLY?" }, DUE));
  expect(events.filter(({ job }) => job)).toEqual([]);
  expect(events.find(({ type }) => type === "assistant").answer).toBe("A job answers NO_REPLY to stay silent.");
});

const write = (path) => asks(["write_file", { path, content: "seen" }]);

test.each([
  ["said nothing", [says("NO_REPLY")], false],
  [
    "only thought, and ran a command",
    [asks(["exec", { command: "true" }]), says("<think>Hm.</think>HEARTBEAT_OK")],
    false,
  ],
  ["failed to write a file", [write("../outside"), says("NO_REPLY")], false],
  ["wrote a file", [write("state"), says("NO_REPLY")], true],
  ["had news", [says("It is red. NO_REPLY")], true],
  ["asked a question", [asks(["wait", { question: "Which?" }])], true],
])("a job's run that %s stays on disk, and is sent again only if it matters", async (_, replies, isSent) => {
  const scene = await stage(says("NO_REPLY"), ...replies);
  const gateway = await gatewayFor(scene);
  gateway.agent.approve = () => true;
  await gateway.conversations.chat("s", "earlier-words");
  storeJob(scene);
  await tick(gateway);
  await gateway.conversations.chat("s", "later-words");
  expect(scene.sent()).toMatch(/earlier-words.*later-words/);
  expect(scene.sent().includes("the-job")).toBe(isSent);
  expect(scene.read(scene.sessionFile("s"))).toContain("the-job");
});

test("a silent run in which the user spoke is sent again", async () => {
  const scene = await stage();
  const gateway = await gatewayFor(scene);
  scene.fallback = says("NO_REPLY");
  scene.replies.push((response) => gateway.agent.steer("s", "my-own-words") && scene.fallback(response));
  storeJob(scene);
  await tick(gateway);
  await gateway.conversations.chat("s", "later-words");
  expect(scene.sent()).toMatch(/the-job.*my-own-words.*later-words/);
});

test("after the project is moved and a link is left behind, its jobs run, and can be listed and cancelled", async () => {
  const scene = await stage();
  storeJob(scene, { every: 60 });
  renameSync(scene.work, join(scene.root, "moved"));
  symlinkSync(join(scene.root, "moved"), scene.work);
  await tick(await gatewayFor(scene));
  expect(scene.sent()).toContain("the-job");
  const calls = [{ action: "list" }, { action: "cancel", id: "job-1" }].map((args) => ["schedule", args]);
  const [list] = await scene.results(calls, { use: ["schedule"] });
  expect([list.output.includes("the-job"), storedJobs(scene)]).toEqual([true, []]);
});

test("a repeating job goes on after the clock was set a year forward and back", async () => {
  const scene = await stage();
  const gateway = await gatewayFor(scene);
  storeJob(scene, { every: 60 });
  for (const now of ["2027-03-14T09:30Z", "2026-03-14T09:31Z", "2026-03-14T09:32Z"]) await tick(gateway, new Date(now));
  expect(scene.requests).toHaveLength(2);
});

test("jobs that are due together are taken in one write, and the server answers while they start", async () => {
  const scene = await stage();
  const gateway = await gatewayFor(scene);
  const job = { prompt: "p", cron: "* * * * *", due: DUE, workspace: scene.work };
  const jobs = Array.from({ length: 30 }, (_, at) => ({ ...job, id: `job-${at}`, session: `s${at}` }));
  scene.write(FILE, JSON.stringify({ version: 1, nextId: 30, jobs }));
  const begun = () => gateway.events.filter(({ type }) => type === "user").length;
  const firstChance = new Promise((resolve) => gateway.conversations.watch(resolve))
    .then(() => new Promise(setImmediate))
    .then(() => [begun(), JSON.parse(scene.read(FILE)).started]);
  await tick(gateway);
  const [begunByThen, takenByThen] = await firstChance;
  expect([begunByThen < 30, takenByThen.length, begun()]).toEqual([true, 30, 30]);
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

test("a job waits for the chat app that its session's header names", async () => {
  const scene = await stage();
  const gateway = await gatewayFor(scene);
  await gateway.conversations.send("s", "go", { header: { channel: "another-app" } });
  storeJob(scene);
  await tick(gateway);
  expect([scene.requests.length, storedJobs(scene).length]).toEqual([1, 1]);
});

test("two servers run a job once between them", async () => {
  const scene = await stage();
  storeJob(scene, { every: 3600 });
  const gateways = [await gatewayFor(scene), await gatewayFor(scene)];
  await Promise.all(gateways.map((gateway) => tick(gateway)));
  expect(scene.requests).toHaveLength(1);
});

test("a job's risky call is asked about, and denied as timed out if nobody answers", async () => {
  const scene = await stage(asks(["exec", { command: "touch a" }]));
  const gateway = await gatewayFor(scene, { patienceSeconds: 0.001 });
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

test.each(["SIGKILL", "SIGTERM"])("a job that %s cut short is not repeated, but told once", async (signal) => {
  const scene = await stage(() => {});
  const bot = await fakeTelegram();
  storeJob(scene, { session: "telegram-7" });
  const first = await serve(scene, { env: bot.env });
  await until(() => scene.requests.length === 1);
  await first.stop(signal);
  const second = await serve(scene, { env: bot.env });
  await bot.hears("the-job");
  await second.stop();
  await serve(scene, { env: bot.env });
  bot.write("/help");
  await bot.hears("/new");
  expect(bot.textsTo()).toEqual([expect.stringMatching(/the-job.*restarted/s), expect.anything()]);
  expect([scene.requests.length, storedJobs(scene)]).toEqual([1, []]);
});

test("a stored version 1 job that had started is told in the page", async () => {
  const scene = await stage();
  await scene.run();
  const fixture = scene.read(join(PROJECT, "test/fixtures/schedules-v1-started.json"));
  scene.write(FILE, fixture.replaceAll("/home/ada/project", scene.work));
  const { json } = await serve(scene);
  await until(async () => (await json("GET conversations"))[0].reminded);
  expect((await json("GET conversations/s")).events.at(-1).text).toMatch(/The tea is ready.*restarted/s);
  await json("POST seen/s");
  expect(await json("GET conversations")).toEqual([{ session: "s", title: "go", running: false }]);
});

test("a job that comes due while nothing can be stored runs when the disk is mended", async () => {
  const scene = await stage();
  storeJob(scene);
  const mend = breakDisk(scene);
  const { printed } = await serve(scene);
  await until(() => printed.stderr.includes("No job can run"));
  mend();
  await until(() => scene.requests.length === 1);
  expect(scene.sent()).toContain("the-job");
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
