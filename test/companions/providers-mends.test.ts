// Requests that are mended after a server has complained.

import { expect, test } from "bun:test";
import { frame, refuses, sse } from "../helpers.ts";
import { complains, READ_NOTE, stageOn } from "./providers-helpers.ts";

const MUST_ALTERNATE = complains("Template error: roles must alternate between user and assistant", 500);
const rolesIn = ({ messages }) => messages.map((message) => message.role).join(" ");
const callsAs = (id, name = "read_file") =>
  sse(frame({ tool_calls: [{ id, function: { name, arguments: '{"path":"note"}' } }] }, "tool_calls"));

test.each([
  ["chat", "stream_options"],
  ["anthropic", "cache_control"],
  ["responses", "include"],
])("on %s, %s is dropped for a server that names it, at no cost and from then on", async (protocol, param) => {
  const scene = await stageOn(protocol, refuses(400, { error: { message: "Unknown", param } }), { calls: [READ_NOTE] });
  expect((await scene.run({ retries: 0 })).final.status).toBe("done");
  expect(scene.requests.map(({ body }) => param in body)).toEqual([true, false, false]);
});

test("a mend for one model is not applied to the next", async () => {
  const scene = await stageOn("chat", { calls: [READ_NOTE] }, complains("reasoning_content must be passed back"));
  const agent = await scene.agent();
  await scene.run({ agent });
  agent.model = "other";
  await scene.run({ agent });
  expect(scene.sent()).not.toContain("reasoning_content");
});

test("a stale seal is dropped on chat too", async () => {
  const scene = await stageOn("chat", { seal: "seal-one", calls: [READ_NOTE] }, complains("Invalid `signature`"));
  expect((await scene.run({ retries: 0 })).final.status).toBe("done");
  expect(scene.sent()).not.toContain("seal-one");
});

test("a user who speaks twice in a row is joined into one, and the session keeps both", async () => {
  const scene = await stageOn("chat", refuses(400), MUST_ALTERNATE);
  await scene.run({ prompt: "one" });
  expect((await scene.run({ prompt: "two", retries: 0 })).final.status).toBe("done");
  expect(scene.body().messages.slice(1)).toEqual([{ role: "user", content: "one\n\ntwo" }]);
  expect(scene.read(scene.sessionFile("s"))).toMatch(/"one".*\n.*"two"/);
});

test("the model is given a turn between a result and the answer to a wait", async () => {
  const scene = await stageOn("chat", { calls: [["wait", { question: "Which?" }]] }, MUST_ALTERNATE);
  await scene.run();
  await scene.run({ prompt: "The left one." });
  expect(rolesIn(scene.body())).toBe("system user assistant tool assistant user");
});

test.each([
  ["chat", "Tool call id was abc but must have a length of 9."],
  ["chat", "Duplicate value for 'tool_call_id' in message 5"],
  ["responses", "Invalid 'input[1].call_id': string too long."],
])("on %s, calls get short ids of their own after %j", async (protocol, complaint) => {
  const scene = await stageOn("chat", callsAs("abc"), callsAs("abc"), { text: "Read." }, complains(complaint));
  await scene.run();
  scene.protocol = protocol;
  expect((await scene.run()).final.status).toBe("done");
  const ids = scene.sent().match(/(?<=call_id":")[a-z\d]{9}(?=")/g);
  expect(new Set(ids).size).toBe(2);
});

test("a name that the model invented does not strand the session", async () => {
  const complaint = complains("Invalid 'messages[2].tool_calls[0].function.name': string does not match pattern.");
  const scene = await stageOn("chat", callsAs("a", "files.read"), complaint);
  expect((await scene.run()).final.status).toBe("done");
  expect(scene.body().messages[2].tool_calls[0].function.name).toBe("files_read");
});

test("a server that wants reasoning beside every call is given an empty one", async () => {
  const scene = await stageOn("chat", { calls: [READ_NOTE] }, complains("reasoning_content must be passed back"));
  await scene.run();
  expect(scene.body().messages[2].reasoning_content).toBe("");
});

test("a complaint that its mend does not cure fails the run, without waiting", async () => {
  const scene = await stageOn("chat", MUST_ALTERNATE, MUST_ALTERNATE);
  expect((await scene.run()).of("error")).toMatchObject([{ kind: "request" }]);
  expect(scene.requests).toHaveLength(2);
});

test("runs that meet one refusal together each get a second try", async () => {
  const waiting = [];
  function refuseBoth(response) {
    waiting.push(response);
    if (waiting.length === 2) waiting.forEach(complains("No stream_options here."));
  }
  const scene = await stageOn("chat", refuseBoth, refuseBoth);
  const agent = await scene.agent();
  const runs = await Promise.all(["a", "b"].map((session) => scene.run({ agent, session })));
  expect(runs.map(({ final }) => final.status)).toEqual(["done", "done"]);
});
