import { expect } from "bun:test";
import { statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createAgent, localDate, runEmbeddedAgent } from "../agent-loop-mini.ts";
import { asks, KEY, refuses, says, setEnv } from "./helpers.ts";
import { hint, plainStage, rule, thrownBy, watchFlushes } from "./rules.ts";

const systemPrompt = (scene) => scene.requests.at(-1)?.messages[0].content ?? "(the model was not asked)";
const conversation = (scene) =>
  scene.requests
    .at(-1)
    ?.messages.slice(1)
    .map((message) => message.content);
const isLocked = async (agent) => !(await agent.sessions.lock("s").catch(() => {}));

/** A run in which the very first thing, taking the lock, throws this. */
async function runThatThrows(error, options = {}) {
  const scene = await plainStage();
  const agent = await scene.agent();
  agent.sessions.lock = () => Promise.reject(error);
  return scene.run({ agent, ...options });
}

rule("a run that throws ends as failed, and the caller gets no exception", async () => {
  hint('Begin with endingAfter. It returns { status: "failed", text }.');
  expect((await runThatThrows(new Error("Oops."))).final.status, "the status").toBeEqual("failed");
});

rule("a failure is also an error event, with the same text", async () => {
  hint('In endingAfter, call run.emit({ type: "error", message }).');
  const { of, final } = await runThatThrows(new Error("Oops."));
  const messages = of("error").map((event) => event.message);
  expect(messages, "the messages of the error events").toBeEqual([final.text]);
});

rule("a cancelled run ends as aborted, and that is no error", async () => {
  hint("Look at run.signal.aborted first. The error itself may be of any kind.");
  const { of, final } = await runThatThrows(new Error("Oops."), { signal: AbortSignal.abort() });
  expect([final.status, of("error").length], "the status, and the number of errors").toBeEqual(["aborted", 0]);
});

rule("the prompt is sent, and the loop's ending is the run's", async () => {
  hint("In runInSession: save the prompt, await buildSystemPrompt(run), and return what runAgentLoop(run) gives.");
  const scene = await plainStage(says("Hello."));
  const { final } = await scene.run({ prompt: "Hi." });
  expect([final.status, final.text], "the ending").toBeEqual(["done", "Hello."]);
  expect(conversation(scene), "what followed the system prompt").toBeEqual(["Hi."]);
});

rule("the session's earlier messages are sent again", async () => {
  hint("Set run.messages = sessions.load(run) before you save the prompt.");
  const scene = await plainStage(says("Hello."));
  await scene.run({ prompt: "Hi." });
  await scene.run({ prompt: "Again." });
  expect(conversation(scene), "what followed the system prompt").toBeEqual(["Hi.", "Hello.", "Again."]);
});

rule("a session that another writer holds is not touched", async () => {
  hint("Await sessions.lock(run.session, run.signal) before you load or save anything.");
  const scene = await plainStage();
  await (await scene.agent()).sessions.lock("s");
  expect((await scene.run()).final.status, "the status").toBeEqual("failed");
  expect(scene.has(scene.sessionFile("s")), "whether the session's file was begun").toBeEqual(false);
});

rule("the lock is held until the loop is over", async () => {
  hint("Inside `try`, write `return await`. Without the await, `finally` runs while the loop is still going.");
  const scene = await plainStage();
  const agent = await scene.agent();
  const beforeFinish = async () => ((await isLocked(agent)) ? undefined : Promise.reject(new Error("Not locked.")));
  expect((await scene.run({ agent, hooks: { beforeFinish } })).final.text, "the ending's text").toBeEqual("ok");
});

rule("the lock is given back however the run ends", async () => {
  hint("Put all that follows the lock in a `try`, and unlock in its `finally`.");
  const scene = await plainStage(says("ok"), refuses(400));
  scene.write(scene.sessionFile("newer"), '{"version":99}\n');
  const agent = await scene.agent();
  const sessions = { "an answer": "good", "a failed request": "refused", "a failed load": "newer" };
  for (const [ending, session] of Object.entries(sessions)) {
    await scene.run({ agent, session });
    expect(await thrownBy(() => agent.sessions.lock(session)), `locking after ${ending}`).toContain("nothing was");
  }
});

rule("a run that is cancelled before it begins saves nothing", async () => {
  hint("Hand run.signal to sessions.lock.");
  const scene = await plainStage();
  await scene.run({ signal: AbortSignal.abort() });
  expect(scene.has(scene.sessionFile("s")), "whether the session's file was begun").toBeEqual(false);
});

for (const [ending, reply] of Object.entries({ "an answer": says("ok"), "a failure": refuses(400) })) {
  rule(`after ${ending}, afterRun may save a message, and then the session is flushed`, async () => {
    hint("Give the loop a `finally` of its own. In it, call each hooks.afterRun?.(run), and then flushFile.");
    const scene = await plainStage(reply);
    const flushed = watchFlushes();
    await scene.run({ hooks: { afterRun: (run) => run.save({ role: "user", text: "Last words." }) } });
    expect(flushed(scene.sessionFile("s")), "what a power cut would leave").toContain("Last words.");
  });
}

rule("a failure's text gives the cause, with any key hidden", async () => {
  hint("describe(error) finds the cause. Pass it through run.agent.secrets.mask.");
  const { final } = await runThatThrows(new Error("Oops", { cause: new Error(`${KEY} is bad.`) }));
  expect(final.text, "the ending's text").toContain("Oops: [key hidden] is bad.");
});

rule("the error event has a kind only if the model's server failed", async () => {
  hint("Ask `error instanceof ModelError`. Its kind is error.failure.kind.");
  const scene = await plainStage(refuses(401));
  expect((await scene.run()).of("error")[0].kind, "the kind after a 401").toBeEqual("auth");
  expect((await runThatThrows(new Error("Oops."))).of("error")[0].kind, "any other kind").toBeUndefined();
});

rule("an error from the disk, and no other, points to AGENT_HOME", async () => {
  hint("asObject(error).syscall is set only for an error from the system.");
  const scene = await plainStage();
  const { final } = await scene.run({ home: join(scene.write("file", ""), "home") });
  expect(final.text, "when the home cannot be made").toContain("AGENT_HOME");
  expect((await runThatThrows(new Error("Oops."))).final.text, "any other time").not.toContain("AGENT_HOME");
});

rule("the system prompt opens with agent.system, which the option `system` sets", async () => {
  hint("Join the parts with blank lines, and assign that to run.system.");
  const scene = await plainStage();
  await scene.run({ system: "You review code." });
  expect(systemPrompt(scene), "the system prompt").toStartWith("You review code.\n\n");
});

rule("the system prompt says where and when the model is", async () => {
  hint("A model knows none of process.platform, localDate() and run.agent.workspace unless it is told.");
  const scene = await plainStage();
  await scene.run({ system: "Be brief." });
  for (const fact of [process.platform, localDate(), scene.work]) expect(systemPrompt(scene)).toContain(fact);
});

rule("skills, rule files, memory and the hooks' texts follow, in that order", async () => {
  hint("Await memory.recall(run) and each hooks.systemPrompt?.(run): either may be a promise.");
  const scene = await plainStage();
  scene.write(".agents/skills/a/SKILL.md", "---\ndescription: the-skill\n---\n");
  const agent = await scene.agent({ system: "the-identity" });
  agent.ruleFiles.push(scene.write("RULES.md", "the-rules"));
  agent.memory = { recall: async () => "the-memory" };
  agent.hooks.push({ systemPrompt: async () => "the-first-hook" });
  await scene.run({ agent, hooks: { systemPrompt: () => "the-second-hook" } });
  const parts = systemPrompt(scene).match(/the-(identity|skill|rules|memory|\w+-hook)/g);
  const expected = ["the-identity", "the-skill", "the-rules", "the-memory", "the-first-hook", "the-second-hook"];
  expect(parts, "the parts that were found").toBeEqual(expected);
});

rule("an empty part leaves no gap", async () => {
  hint('Filter out "" and undefined before you join.');
  const scene = await plainStage();
  await scene.run({ system: "Be brief.", hooks: { systemPrompt: () => undefined } });
  expect(systemPrompt(scene), "the system prompt").not.toMatch(/\n\n\n|undefined|\n\n$/);
});

rule("a key in the prompt or the system prompt is neither sent, shown nor stored", async () => {
  hint("Mask run.prompt before you save it, and the system prompt once it is joined.");
  const scene = await plainStage();
  const { events } = await scene.run({ prompt: `Is ${KEY} valid?`, hooks: { systemPrompt: () => KEY } });
  expect(conversation(scene), "the prompt as it was sent").toBeEqual(["Is [key hidden] valid?"]);
  expect(systemPrompt(scene).slice(-40), "the end of the system prompt").toContain("[key hidden]");
  expect(JSON.stringify(events) + scene.read(scene.sessionFile("s"))).not.toContain(KEY);
});

rule("a systemPrompt hook that never answers cannot outlast a cancel", async () => {
  hint("Await unlessAborted(run.signal, hooks.systemPrompt?.(run)).");
  const cancel = new AbortController();
  const hooks = { systemPrompt: () => new Promise(() => cancel.abort()) };
  expect((await (await plainStage()).run({ hooks, signal: cancel.signal })).final.status).toBeEqual("aborted");
});

rule("within a run each request extends the one before, even when memory changes", async () => {
  hint("Build the system prompt once, before the loop.");
  const scene = await plainStage(asks(["save_memory", { text: "A new fact.", layer: "user" }]));
  await scene.run();
  const [first, second] = scene.requests;
  expect(second.messages.slice(0, 2)).toEqual(first.messages);
});

// The rest is about lines that the exercise leaves in place.

rule("a run opens with one user event, and closes with the final event that it resolves to", async () => {
  const scene = await plainStage();
  const events = [];
  const final = await runEmbeddedAgent(await scene.agent(), "Hi.", { onEvent: (event) => events.push(event) });
  expect(events[0]).toMatchObject({ type: "user", text: "Hi." });
  expect(events.filter(({ type }) => type === "final")).toEqual([events.at(-1)]);
  expect(final).toEqual({ ...events.at(-1), time: expect.any(Number) });
});

rule("onEvent hears its own run alone", async () => {
  const agent = await (await plainStage()).agent();
  const sessions = new Set();
  await runEmbeddedAgent(agent, "Hi.", { session: "a", onEvent: (event) => sessions.add(event.session) });
  await runEmbeddedAgent(agent, "Hi.", { session: "b" });
  expect([...sessions]).toEqual(["a"]);
});

rule("the trace has every event but deltas and details, and what is stored is private", async () => {
  const scene = await plainStage();
  const { events } = await scene.run();
  const trace = join(scene.home, "traces/s.jsonl");
  const lines = scene.read(trace).trim().split("\n");
  expect(lines.map((line) => JSON.parse(line))).toEqual(events.filter(({ type }) => !/^(text|detail)$/.test(type)));
  for (const path of [scene.home, trace, scene.sessionFile("s")]) expect(statSync(path).mode & 0o077).toBe(0);
});

rule("a bad workspace or session id, or a beforeRun hook, refuses a run before anything is written", async () => {
  const scene = await plainStage();
  const beforeRun = () => expect.unreachable("Not today.");
  expect(await thrownBy(() => scene.agent({ workspace: scene.write("a-file", "") }))).toContain("not a folder");
  expect(await thrownBy(() => scene.run({ session: "../up" }))).toContain("../up");
  expect(await thrownBy(() => scene.run({ hooks: { beforeRun } }))).toContain("Not today.");
  expect(scene.has(scene.home)).toBe(false);
});

rule("the workspace is known by its real path", async () => {
  const scene = await plainStage();
  symlinkSync(scene.work, join(scene.root, "link"));
  expect((await scene.agent({ workspace: join(scene.root, "link") })).workspace).toBe(scene.work);
});

rule("a risky call is denied unless `approve` is given", async () => {
  const scene = await plainStage();
  const [result] = await scene.results([["exec", { command: "touch ran" }]], { approve: undefined });
  expect([result.ok, scene.has("ran")]).toEqual([false, false]);
});

rule("`tools` names the only tools to start with, and an unknown name is an error", async () => {
  const scene = await plainStage();
  await scene.run({ tools: ["read_file"] });
  expect(scene.requests[0].tools.map((tool) => tool.function.name)).toEqual(["read_file"]);
  expect(await thrownBy(() => scene.agent({ tools: ["read_flie"] }))).toContain("read_flie");
});

rule("a change to one agent's tool leaves another agent's alone", async () => {
  const scene = await plainStage();
  (await scene.agent()).tools.get("exec").risky = false;
  expect((await scene.agent()).tools.get("exec").risky).toBe(true);
});

rule("the settings reach the request, and have their defaults", async () => {
  const scene = await plainStage();
  await scene.run({ model: "mine", extraBody: { seed: 1 } });
  expect(scene.requests[0]).toMatchObject({ model: "mine", seed: 1, key: KEY });
  const defaults = { baseUrl: "", model: "", protocolName: "", contextTokens: 128_000, retries: 4, maxSteps: 50 };
  const agent = await createAgent({ plain: true, retries: undefined });
  expect(agent).toMatchObject({ ...defaults, idleSeconds: 120, toolSeconds: 120, chunk: 0, workspace: process.cwd() });
  expect([agent.keys, agent.extraBody, agent.commands.size, agent.steer("s", "Hi.")]).toEqual([[], {}, 0, false]);
});

rule("with no choices made, the agent has its own identity, and a command has the user's variables", async () => {
  setEnv({ MY_OWN: "kept" });
  const scene = await plainStage();
  const [result] = await scene.results([["exec", { command: "echo $MY_OWN" }]]);
  expect([result.output, systemPrompt(scene)]).toEqual(["kept\n", expect.not.stringMatching(/^OS:/)]);
});

rule("`chunk` turns the blocks on", async () => {
  const scene = await plainStage();
  expect((await scene.run()).of("block")).toEqual([]);
  expect((await scene.run({ chunk: 50 })).of("block")).toMatchObject([{ text: "ok" }]);
});

rule("a new prompt asks the server again after a key was refused", async () => {
  const scene = await plainStage(refuses(401));
  const agent = await scene.agent();
  await scene.run({ agent });
  expect((await scene.run({ agent })).final.status).toBe("done");
});

rule("extensions load in order, then onStart is called, and close calls every onClose", async () => {
  const scene = await plainStage();
  const log = [];
  const use = ["a", "b"].map((name) => {
    const source = `export default ({ log, hooks }) => {
      log("${name}");
      hooks.push({ onStart: () => log("start"), onClose() { log("close"); throw new Error("Oops."); } });
    };`;
    return join(scene.write(`${name}/extension.ts`, source), "..");
  });
  await (await scene.agent({ use, log: (line) => log.push(line) })).close();
  expect(log).toEqual(["a", "b", "start", "start", "close", "close"]);
});

rule("the companions beside the file load, unless the agent is plain", async () => {
  const scene = await plainStage();
  const file = scene.write(
    "../copy/agent-loop-mini.ts",
    scene.read(join(import.meta.dirname, "../agent-loop-mini.ts")),
  );
  scene.write("../copy/skills/companions/mine/extension.ts", 'export default (agent) => (agent.model = "changed");');
  const copy = await import(file);
  expect((await copy.createAgent()).model).toBe("changed");
  expect((await copy.createAgent({ plain: true })).model).toBe("");
});
