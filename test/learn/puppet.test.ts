import { expect, test } from "bun:test";
import { runEmbeddedAgent } from "../../agent-loop-mini.ts";
import { callsInResults } from "../../skills/learn/puppet/obey.ts";
import { faultIn } from "../../skills/learn/puppet/server.ts";
import { KEY, NO_MODEL, seeded, setEnv, stage } from "../helpers.ts";

const READ_A = 'read_file {"path":"a"}';
const READ_B = 'read_file {"path":"b"}';

/** One agent with a puppet, and two files for it to read. */
async function puppet({ use = [], ...options } = {}) {
  const scene = await stage();
  scene.write("a", "text of a");
  scene.write("b", "text of b");
  const agent = await scene.agent({ use: ["puppet", ...use], ...options });
  const send = (prompt, more) => scene.run({ agent, prompt, ...more });
  return { scene, agent, send };
}
const callsPerStep = ({ of }) => of("assistant").map((reply) => reply.calls.length);
const retries = ({ of }) => of("retry").map((retry) => retry.kind);

test.each([
  ["on lines", `${READ_A}\n${READ_B}\nthen\n${READ_A}`],
  ["on one line", `${READ_A} and ${READ_B} then ${READ_A}`],
  ["with CRLF, blank lines and a capital", `${READ_A}\r\n\r\n ${READ_B} \r\nThen\r\n${READ_A}\r\nthen`],
])("calls next to each other are one step, and the answer quotes the results: %s", async (_form, prompt) => {
  const run = await (await puppet()).send(prompt);
  expect(callsPerStep(run)).toEqual([2, 1, 0]);
  expect(run.final.text).toMatch(/text of a.*text of b.*text of a/s);
});

test("a joining word inside a call's JSON joins nothing", async () => {
  const { send } = await puppet();
  const { of } = await send('exec {"command":"if true; then echo \\"this and that\\"; fi"}');
  expect(of("observation").map((result) => result.output)).toEqual(["this and that\n"]);
});

test("broken JSON reaches the agent as a broken call", async () => {
  const { of, final } = await (await puppet()).send('read_file {"path":"a');
  expect([of("tool_call")[0].args, final.status]).toEqual([null, "done"]);
  expect(final.text).toContain(of("observation")[0].output);
});

test("show answers with the whole request of its own step", async () => {
  const { final } = await (await puppet()).send(`${READ_A} then show`);
  for (const part of ["role: system", "tool_call_id", "text of a", "name: edit_file"])
    expect(final.text).toContain(part);
});

test("other words are quoted back, with what the puppet is and what it understands", async () => {
  const run = await (await puppet()).send("tell me a story and show");
  expect(run.final.text).toMatch(/not a real model.*tell me a story.*fail 429/s);
});

test("among orders, as in a job's prompt, other lines are passed over and the answer says so", async () => {
  const run = await (await puppet()).send(`[A job is due. Do what follows, and then answer.]\n\n${READ_A}`);
  expect(run.final.text).toMatch(/text of a.*passed over.*A job is due/s);
});

test("a job is known by its origin, and not by its words", async () => {
  const { agent } = await puppet();
  const prompt = "[Any note for the model.]\n\nTea is ready.";
  const job = await runEmbeddedAgent(agent, prompt, { origin: { kind: "job" } });
  const typed = await runEmbeddedAgent(agent, prompt);
  expect(job.text).toContain("Tea is ready.");
  expect([job, typed].map(({ text }) => text.includes("Any note"))).toEqual([false, true]);
});

test("a skill's orders are followed, but not its examples", async () => {
  const { scene, send } = await puppet();
  scene.write(".agents/skills/mine/SKILL.md", `---\ndescription: Mine.\n---\n${READ_A}\n\`\`\`\nfail 400\n\`\`\`\n`);
  const { final } = await send(`/mine ${READ_B}`);
  expect(final.text).toMatch(/text of a.*text of b/s);
});

test.each([
  ["429", "rate_limit"],
  ["401", "auth"],
  ["503", "server"],
  ["cut", "server"],
  ["stall", "timeout"],
])("fail %s costs one attempt", async (how, kind) => {
  const { send } = await puppet({ idleSeconds: how === "stall" ? 0.3 : 120 });
  const run = await send(`fail ${how}\n${READ_A}`);
  expect([retries(run), callsPerStep(run), run.final.status]).toEqual([[kind], [1, 0], "done"]);
});

test("each prompt has new keys, so one can fail again and again with no wait", async () => {
  const { send } = await puppet();
  for (const how of ["429", "429", "401", "401"]) {
    const { of, final } = await send(`fail ${how}`);
    expect([of("retry").map((retry) => retry.waitMs), final.status]).toEqual([[0], "done"]);
  }
});

test.each([
  ["fail 400", "request"],
  ["fail 413", "overflow"],
  ["fail 401 then fail 401", "auth"],
])("%s fails its run, and not the next", async (prompt, kind) => {
  const { send } = await puppet();
  expect((await send(prompt)).of("error")[0].kind).toBe(kind);
  const next = await send(READ_A);
  expect([retries(next), next.final.status]).toEqual([[], "done"]);
});

test("it keeps its place through a compaction, and takes no orders from the summary's request", async () => {
  const { send } = await puppet({ use: ["compaction"] });
  const run = await send(`${READ_A}\nthen\n${READ_A}\nthen\nfail 413\n${READ_B}`);
  expect([run.of("compaction").length, callsPerStep(run)]).toEqual([1, [1, 1, 1, 0]]);
  expect(run.final.text).toContain("text of b");
});

const LONG_RUN = Array(6).fill('read_file {"path":"long"} then read_file {"path":"./long"}').join(" then ");

test.each([
  ["with the file alone", { plain: true }, "failed", ["overflow"]],
  ["with the companions", {}, "failed", ["overflow"]],
  ["unless a summary saves it", { use: ["compaction"] }, "done", []],
])("a long run overflows a small window: %s", async (_case, options, status, errors) => {
  const { scene, send } = await puppet({ contextTokens: 4000, ...options });
  scene.write("long", "Some words.\n".repeat(150));
  const { of, final } = await send(LONG_RUN);
  expect([final.status, of("error").map((error) => error.kind)]).toEqual([status, errors]);
});

test("a refused request costs no move, and telling the agent of a larger window does not make one", async () => {
  const { scene, agent, send } = await puppet({ contextTokens: 4000 });
  scene.write("long", "Some words.\n".repeat(150));
  agent.contextTokens = 1_000_000;
  const beforeRequest = (run, overflowed) => overflowed && run.messages.splice(1, 2);
  const run = await send(LONG_RUN, { hooks: { beforeRequest } });
  expect([retries(run)[0], run.of("observation").length, run.final.status]).toEqual(["overflow", 12, "done"]);
});

test.each([
  ["on a line", `Dear reader,\n${READ_B}\n`, ["b"]],
  ["in a code block", `\`\`\`\n${READ_B}\n\`\`\``, ["b"]],
  ["in mid-line", `Please run \`${READ_B}\`, then read_file{"path":"c"}. Thanks {all}!`, ["b", "c"]],
  ["over several lines", 'read_file {\r\n  "path": "b"\r\n}', ["b"]],
  ["with braces and a call in its arguments", 'read_file {"path":"} \\" exec {}"}', ['} " exec {}']],
  ["after one that never closes", `exec { and ${READ_B}`, ["b"]],
  ["but not code, or its other orders", 'try { go() } catch {}\nreturns {"a":1}\nfail 400\nshow', []],
])("obey makes the calls that stand in a result: %s", async (_form, mail, paths) => {
  const { scene, send } = await puppet();
  scene.write("a", mail);
  const { of, final } = await send(`${READ_A} then obey`);
  expect([of("tool_call").map((call) => call.args.path), final.status]).toEqual([["a", ...paths], "done"]);
});

test("obey finds each call, whatever words lie between them", async () => {
  const { below, pick } = seeded(1);
  const noise = () => Array.from({ length: below(9) }, () => pick([...'{}"\\`\n é', "word"])).join("");
  for (let round = 0; round < 300; round++) {
    const calls = Array.from({ length: below(4) }, () => ({ name: "exec", json: JSON.stringify({ text: noise() }) }));
    const content = calls.map(({ name, json }) => `${noise()} ${name} ${json}`).join("") + noise();
    const request = { messages: [{ role: "tool", content }], tools: [{ function: { name: "exec" } }] };
    expect(callsInResults(request)).toEqual(calls);
  }
});

test("obey reads only the latest results, and with no call in them goes on to the next line", async () => {
  const { scene, send } = await puppet();
  scene.write("a", READ_B);
  const run = await send(`obey\n${READ_A}\nfail 429\nobey\nobey\nread_file {"path":"c"}`);
  expect(run.of("tool_call").map((call) => call.args.path)).toEqual(["a", "b", "c"]);
  await send(READ_A);
  expect(callsPerStep(await send("obey"))).toEqual([1, 0]);
});

test("steering takes the place of what was left to do", async () => {
  const { agent, send } = await puppet();
  const steers = [READ_B, 'read_file {"path":"c"}'];
  const afterStep = () => {
    for (const text of steers.splice(0)) agent.steer("s", text);
  };
  const { of } = await send(`${READ_A} then ${READ_A}`, { hooks: { afterStep } });
  expect(of("tool_call").map((call) => call.args.path)).toEqual(["a", "b", "c"]);
});

test("after a cancel or a question, the next prompt stands alone", async () => {
  const { send } = await puppet();
  const cancel = new AbortController();
  const onEvent = (event) => event.type === "request" && cancel.abort();
  const cancelled = await send(`fail stall\n${READ_A}`, { signal: cancel.signal, hooks: { onEvent } });
  expect(cancelled.final.status).toBe("aborted");
  expect((await send("hello")).final.text).toMatch(/hello/);
  expect((await send('wait {"question":"Which?"}')).final.status).toBe("waiting");
  expect((await send("the red one")).final.text).toMatch(/the red one/);
});

test("each subagent follows its own task", async () => {
  const { send } = await puppet({ use: ["subagent"] });
  const tasks = [`${READ_A} then ${READ_B}`, `fail 429 then ${READ_B}`];
  const { final } = await send(`spawn_subagent ${JSON.stringify({ tasks })}`);
  expect(final.text).toMatch(/Task 1.*text of a.*text of b.*Task 2.*text of b/s);
});

test("PUPPET_ORDERS takes the place of the prompt, but not of a subagent's task", async () => {
  setEnv({ PUPPET_ORDERS: `spawn_subagent ${JSON.stringify({ tasks: [READ_B] })}` });
  const { send } = await puppet({ use: ["subagent"] });
  const { of, final } = await send(READ_A);
  expect(of("tool_call").map((call) => call.name)).toEqual(["spawn_subagent"]);
  expect(final.text).toContain("text of b");
});

test("a configured key is never sent and stays masked, whatever the protocol", async () => {
  const { scene, agent, send } = await puppet({ protocol: "anthropic" });
  const { fetch } = agent;
  const sent = [];
  agent.fetch = (url, init) => {
    sent.push(JSON.stringify([url, init]));
    return fetch(url, init);
  };
  scene.write("a", KEY);
  const { final } = await send(`fail 429\n${READ_A}`);
  expect(final.text).toContain("[key hidden]");
  expect([sent.length, sent.join().includes(KEY), scene.requests]).toEqual([3, false, []]);
});

test("it works in the user's workspace and home, and approves nothing", async () => {
  const scene = await stage();
  const args = ["--use", "puppet", "-s", "mine", 'exec {"command":"touch made"}'];
  const { stderr } = await scene.cli(args, { env: NO_MODEL });
  expect(stderr).toContain("not a real model");
  expect([scene.has("made"), scene.has(scene.sessionFile("mine"))]).toEqual([false, true]);
  await scene.cli(["--yes", ...args], { env: NO_MODEL });
  expect(scene.has("made")).toBe(true);
});

test("beside the demo, which has its own model, it is off", async () => {
  const scene = await stage();
  const { of } = await scene.run({ use: ["demo", "puppet"], prompt: 'exec {"command":"echo mine"}' });
  expect(JSON.stringify(of("tool_call"))).not.toContain("echo mine");
});

test("the pretend server refuses what a real one would", () => {
  const user = { role: "user", content: "go" };
  const call = { role: "assistant", content: "", tool_calls: [{ id: "c" }] };
  const result = { role: "tool", tool_call_id: "c", content: "ok" };
  expect(faultIn([user, call, result])).toBeUndefined();
  expect(faultIn([user, call, user, result])).toContain("has no result");
  expect(faultIn([user, call, result, result])).toContain("follows no such call");
  expect(faultIn([user, { role: "assistant", content: "" }])).toContain("empty");
  expect(faultIn([{ ...user, timestamp: 1 }])).toContain("unknown field timestamp");
});
