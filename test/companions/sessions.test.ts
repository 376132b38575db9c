import { expect, onTestFinished, setDefaultTimeout, setSystemTime, test } from "bun:test";
import { appendFileSync, readdirSync, readFileSync, renameSync, symlinkSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "../../agent-loop-mini.ts";
import { ownSessions } from "../../skills/shared/sessions.ts";
import { PROJECT, SLOW, says, stage, until } from "../helpers.ts";

setDefaultTimeout(SLOW);

const history = (scene) => scene.requests.at(-1).messages.slice(1);
const texts = (scene) => history(scene).map((message) => message.content);

test("a version 1 session opens whole, and is only added to", async () => {
  const scene = await stage();
  const stored = readFileSync(join(PROJECT, "test/fixtures/session-v1.jsonl"), "utf8");
  scene.write(scene.sessionFile("s"), stored);
  expect((await scene.agent()).sessions.read("s", expect.unreachable)).toHaveLength(9);
  await scene.run({ prompt: "tea" });
  expect(scene.sent()).toMatch(/3 files.*Rename the café one.*tea/);
  expect(scene.read(scene.sessionFile("s"))).toStartWith(stored);
});

test.each([
  '{"role":"assistant","text":"x","calls":[null]}',
  '{"role":"tool"}',
  '{"role":"user","text":7}',
  '{"role":"checkpoint","messages":[null]}',
])("the misshapen line %s costs only itself", async (line) => {
  const scene = await stage();
  await scene.run({ prompt: "one" });
  appendFileSync(scene.sessionFile("s"), `${line}\n`);
  expect((await scene.run({ prompt: "two" })).of("warning")[0].message).toContain("wrong shape");
  expect(texts(scene)).toEqual(["one", "ok", "two"]);
});

test("a hook that alters a saved message fails, and later runs get the message as it was", async () => {
  const scene = await stage();
  const agent = await scene.agent();
  const beforeRequest = (run) => Object.assign(run.messages[0], { text: "altered" });
  expect((await scene.run({ agent, prompt: "one", hooks: { beforeRequest } })).final.status).toBe("failed");
  await scene.run({ agent, prompt: "two" });
  expect(texts(scene)).toEqual(["one", "two"]);
});

test("the user's own sessions are this workspace's, and no subagent's, chat's or stray file", async () => {
  const scene = await stage();
  const headers = {
    old: {},
    new: {},
    other: { workspace: "/b" },
    child: { parent: "new" },
    chat: { channel: "telegram" },
    "telegram-7": {},
    "new (copy)": {},
  };
  for (const [at, [id, header]] of Object.entries(headers).entries()) {
    const file = scene.write(scene.sessionFile(id), JSON.stringify({ version: 1, workspace: scene.work, ...header }));
    utimesSync(file, at + 1, at + 1);
  }
  expect(Array.from(ownSessions(await scene.agent()), ({ id }) => id)).toEqual(["new", "old"]);
});

test("-c begins a session if there is none, and then carries it on", async () => {
  const scene = await stage();
  await scene.cli(["-c", "one"]);
  await scene.cli(["-c", "two"]);
  expect(texts(scene)).toEqual(["one", "ok", "two"]);
});

test("-c finds the session of a project that has moved, and left a link behind", async () => {
  const scene = await stage();
  await scene.run({ prompt: "one" });
  renameSync(scene.work, join(scene.root, "moved"));
  symlinkSync(join(scene.root, "moved"), scene.work);
  await scene.cli(["-c", "two"]);
  expect(texts(scene)).toEqual(["one", "ok", "two"]);
});

test("a session that goes on with another model gets one notice, which names both", async () => {
  const scene = await stage();
  const notices = async (model) => (await scene.run({ model })).of("notice").map(({ message }) => message);
  expect(await notices("small")).toEqual([]);
  expect(await notices("large")).toEqual([expect.stringMatching(/small.*large/)]);
  expect(await notices("large")).toEqual([]);
});

test("processes and runs within one take turns, over the claim of a holder that was killed", async () => {
  const scene = await stage(() => {});
  const { child, ended } = scene.start(["-s", "s", "doomed"]);
  await until(() => scene.requests.length);
  child.kill("SIGKILL");
  await ended;
  scene.fallback = (response, { messages }) => setTimeout(says(messages.at(-1).content), 30, response);
  const both = (name) => [scene.cli(["-s", "s", name]), scene.run({ prompt: name.toUpperCase() })];
  await Promise.all([..."abc"].flatMap(both));
  await scene.run({ prompt: "end" });
  expect(texts(scene).join("")).toMatch(/^doomed(?:(\w)\1){6}end$/);
  expect(readdirSync(join(scene.home, "locks"))).toEqual([]);
});

test.if(process.platform === "linux")("a claim whose pid now belongs to something else blocks no one", async () => {
  const scene = await stage();
  scene.write(`../home/locks/s@${process.ppid}@1@abcdefghi`, "");
  expect((await scene.run()).final.status).toBe("done");
});

test("a live holder is waited for, and then named", async () => {
  const scene = await stage();
  const unlock = await new SessionManager(scene.home).lock("s");
  const anHourPasses = () => setSystemTime(Date.now() + 3_600_000);
  onTestFinished(() => setSystemTime());
  const onEvent = (event) => event.type === "user" && setTimeout(anHourPasses);
  expect((await scene.run({ hooks: { onEvent } })).final.text).toContain(String(process.pid));
  unlock();
});

test("a cancel ends the wait, and leaves no claim", async () => {
  const scene = await stage();
  const unlock = await new SessionManager(scene.home).lock("s");
  const cancel = new AbortController();
  const onEvent = (event) => event.type === "user" && setTimeout(() => cancel.abort());
  expect((await scene.run({ signal: cancel.signal, hooks: { onEvent } })).final.status).toBe("aborted");
  unlock();
  expect(readdirSync(join(scene.home, "locks"))).toEqual([]);
});
