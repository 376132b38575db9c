import { expect } from "bun:test";
import { statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createAgent, KEY_MASK, localDate, runEmbeddedAgent } from "../agent-loop-mini.ts";
import { asks, KEY, MAIN, refuses, says, setEnv } from "./helpers.ts";
import { hint, NOTHING_THROWN, plainStage, rule, thrownBy, watchFlushes } from "./rules.ts";

const systemPrompt = (scene) => scene.requests.at(-1)?.messages[0].content ?? "(the model was not asked)";
const conversation = (scene) =>
  scene.requests
    .at(-1)
    ?.messages.slice(1)
    .map((message) => message.content);
const isLocked = async (agent) => !(await agent.sessions.lock("s").catch(() => {}));

/** A run in which the very first thing, taking the lock, throws this. */
async function runThatThrows(error, { signal, ...options } = {}) {
  const scene = await plainStage();
  const agent = await scene.agent(options);
  agent.sessions.lock = () => Promise.reject(error);
  return scene.run({ agent, signal });
}

rule("the prompt is sent, and the loop's ending is the run's", async () => {
  hint("runInSession resolves to what runAgentLoop does.");
  const scene = await plainStage(says("Hello."));
  const { final } = await scene.run({ prompt: "Hi." });
  expect([final.status, final.text], "the ending").toBeEqual(["done", "Hello."]);
  expect(conversation(scene), "what followed the system prompt").toBeEqual(["Hi."]);
});

rule("the session's earlier messages are sent again", async () => {
  hint("The model is sent run.messages, which begin empty. Fill them before the prompt joins them.");
  const scene = await plainStage(says("Hello."));
  await scene.run({ prompt: "Hi." });
  await scene.run({ prompt: "Again." });
  expect(conversation(scene), "what followed the system prompt").toBeEqual(["Hi.", "Hello.", "Again."]);
});

rule("a run that throws ends as failed, and the caller gets no exception", async () => {
  hint("This is endingAfter. Whatever was thrown, it returns an Ending.");
  expect((await runThatThrows(new Error("Oops."))).final.status, "the status").toBeEqual("failed");
});

rule("a failure is also an error event, with the same text", async () => {
  hint("Watchers learn of it only through run.emit.");
  const { of, final } = await runThatThrows(new Error("Oops."));
  const messages = of("error").map((event) => event.message);
  expect(messages, "the messages of the error events").toBeEqual([final.text]);
});

rule("a cancelled run ends as aborted, and that is no error", async () => {
  hint("Look at run.signal.aborted first. The error itself may be of any kind.");
  const { of, final } = await runThatThrows(new Error("Oops."), { signal: AbortSignal.abort() });
  expect([final.status, of("error").length], "the status, and the number of errors").toBeEqual(["aborted", 0]);
});

rule("a failure's text gives the cause, with any key hidden", async () => {
  hint("describe(error) finds the cause. Pass it through run.agent.secrets.mask.");
  const { final } = await runThatThrows(new Error("Oops", { cause: new Error(`${KEY} is bad.`) }));
  expect(final.text, "the ending's text").toContain(`${KEY_MASK} is bad.`);
});

rule("the error event has a kind only if the model's server failed", async () => {
  hint("Ask `error instanceof ModelError`. Its kind is error.failure.kind.");
  const scene = await plainStage(refuses(401));
  expect((await scene.run()).of("error")[0].kind, "the kind after a 401").toBeEqual("auth");
  expect((await runThatThrows(new Error("Oops."))).of("error")[0].kind, "any other kind").toBeUndefined();
});

rule("an error from the disk, and no other, names the agent's home", async () => {
  hint("asObject(error).syscall is set only for an error from the system.");
  const home = "/the/home";
  const full = Object.assign(new Error("ENOSPC"), { syscall: "write" });
  expect((await runThatThrows(full, { home })).final.text, "when the disk is full").toContain(home);
  expect((await runThatThrows(new Error("Oops."), { home })).final.text, "any other time").not.toContain(home);
});

rule("the system prompt opens with agent.system, which the option `system` sets", async () => {
  hint("What the model is sent as its system prompt is run.system.");
  const scene = await plainStage();
  await scene.run({ system: "You review code." });
  expect(systemPrompt(scene), "the system prompt").toStartWith("You review code.");
});

rule("the system prompt says where and when the model is", async () => {
  hint("A model knows none of process.platform, localDate() and run.agent.workspace unless it is told.");
  const scene = await plainStage();
  await scene.run({ system: "Be brief." });
  for (const fact of [process.platform, localDate(), scene.work]) expect(systemPrompt(scene)).toContain(fact);
});

rule("the system prompt has the skills, the memory and what each hook adds", async () => {
  hint("Both memory.recall and a systemPrompt hook may give a promise.");
  const scene = await plainStage();
  scene.write(".agents/skills/a/SKILL.md", "---\ndescription: the-skill\n---\n");
  const agent = await scene.agent();
  agent.memory = { recall: async () => "the-memory" };
  agent.hooks.push({ systemPrompt: async () => "the-hook" });
  await scene.run({ agent, hooks: { systemPrompt: () => "the-other-hook" } });
  const parts = ["the-skill", "the-memory", "the-hook", "the-other-hook"];
  expect(
    parts.filter((part) => systemPrompt(scene).includes(part)),
    "the parts that were found",
  ).toBeEqual(parts);
});

rule("a part that has nothing to say leaves no trace", async () => {
  hint("Most hooks add nothing, and give undefined.");
  const scene = await plainStage();
  const agent = await scene.agent();
  await scene.run({ agent });
  const before = systemPrompt(scene);
  agent.hooks.push({ systemPrompt: () => undefined }, { systemPrompt: () => "" });
  await scene.run({ agent, session: "other" });
  expect(systemPrompt(scene), "the system prompt, with two such hooks more").toBeEqual(before);
  expect(before, "the system prompt").not.toContain("undefined");
});

rule("a key in the prompt or the system prompt is neither sent, shown nor stored", async () => {
  hint("A hook or a file may bring a key in, so mask the system prompt once it is whole.");
  const scene = await plainStage();
  const { events } = await scene.run({ prompt: `Is ${KEY} valid?`, hooks: { systemPrompt: () => KEY } });
  expect(conversation(scene), "the prompt as it was sent").toBeEqual([`Is ${KEY_MASK} valid?`]);
  expect(systemPrompt(scene), "the system prompt").toContain(KEY_MASK);
  expect(JSON.stringify(events) + scene.read(scene.sessionFile("s"))).not.toContain(KEY);
});

rule("a systemPrompt hook that never answers cannot outlast a cancel", async () => {
  hint("Await unlessAborted(run.signal, hooks.systemPrompt?.(run)).");
  const cancel = new AbortController();
  const hooks = { systemPrompt: () => new Promise(() => cancel.abort()) };
  expect((await (await plainStage()).run({ hooks, signal: cancel.signal })).final.status).toBeEqual("aborted");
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

rule("what is stored is private", async () => {
  const scene = await plainStage();
  await scene.run();
  for (const path of [scene.home, scene.sessionFile("s")]) expect(statSync(path).mode & 0o077).toBe(0);
});

rule("a prompt's origin is announced and saved with it", async () => {
  const scene = await plainStage();
  const agent = await scene.agent();
  const origin = { kind: "pipe", typed: "Sum up" };
  const { of } = await scene.run({ agent, origin });
  expect([of("user")[0], agent.sessions.read("s", console.warn)[0]]).toMatchObject([{ origin }, { origin }]);
});

rule("a run option that would be ignored is refused by its name", async () => {
  const scene = await plainStage();
  const agent = await scene.agent();
  for (const option of [{ system: "Be brief." }, { messages: [] }, { sesion: "s" }]) {
    expect(await thrownBy(() => runEmbeddedAgent(agent, "Hi.", option))).toContain(Object.keys(option)[0]);
  }
  expect(scene.requests).toEqual([]);
});

rule("a password in the server's address is neither shown nor stored", async () => {
  const scene = await plainStage();
  for (const password of ["short", "a-long-password"]) {
    const agent = await scene.agent({ baseUrl: scene.url.replace("//", `//me:${password}@`) });
    agent.fetch = () => Promise.reject(new Error("Down."));
    const { events, final } = await scene.run({ agent, prompt: `Is ${agent.baseUrl} up?` });
    expect(final.text).toContain("Down.");
    expect(JSON.stringify(events) + scene.read(scene.sessionFile("s"))).not.toContain(password);
  }
});

rule(
  "a program that names no home gets neither the user's memory nor their skills, but a memory of its own",
  async () => {
    const scene = await plainStage(asks(["save_memory", { text: "the-guest-note", layer: "user" }]));
    const notes = scene.write("../user/.agent-loop-mini/memory/USER.md", "the-user-note");
    scene.write("../user/.agents/skills/a/SKILL.md", "---\ndescription: the-user-skill\n---\n");
    const file = scene.write(
      "../program.ts",
      `import { createAgent, runEmbeddedAgent } from ${JSON.stringify(MAIN)};
    for (const options of [{}, {}, { workspace: "other" }, { home: process.env.HOME + "/.agent-loop-mini" }]) {
      await runEmbeddedAgent(await createAgent({ baseUrl: "${scene.url}", plain: true, ...options }), "Hi.");
    }`,
    );
    scene.write("other/file", "");
    await scene.cli([], { file });
    const told = scene.requests
      .slice(2)
      .map(({ messages }) => messages[0].content.match(/the-(user|guest)-\w+/g)?.sort());
    expect(told).toEqual([["the-guest-note"], undefined, ["the-user-note", "the-user-skill"]]);
    expect(scene.read(notes)).toBe("the-user-note");
  },
);

rule("on native Windows, no agent is built", async () => {
  const { platform } = process;
  Object.defineProperty(process, "platform", { value: "win32" });
  const building = thrownBy(() => createAgent({ plain: true }));
  Object.defineProperty(process, "platform", { value: platform });
  expect(await building).toContain("WSL");
});

rule("a bad workspace or session id, or a beforeRun hook, refuses a run before anything is written", async () => {
  const scene = await plainStage();
  const beforeRun = () => expect.unreachable("Not today.");
  expect(await thrownBy(() => scene.agent({ workspace: scene.write("a-file", "") }))).toContain("a-file");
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
  const agent = await createAgent({ plain: true, retries: undefined });
  const limits = ["contextTokens", "retries", "maxSteps", "idleSeconds", "toolSeconds"];
  expect(limits.filter((name) => !(agent[name] > 0))).toEqual([]);
  expect(agent).toMatchObject({ baseUrl: "", model: "", protocolName: "", chunk: 0, workspace: process.cwd() });
  expect([agent.keys, agent.extraBody, agent.commands.size, agent.log("Hi.")]).toEqual([[], {}, 0, undefined]);
});

rule("with no choices made, the agent has its own identity, and a command has the user's variables", async () => {
  setEnv({ MY_OWN: "kept" });
  const scene = await plainStage();
  const [result] = await scene.results([["exec", { command: "echo $MY_OWN" }]]);
  expect(result.output).toBe("kept\n");
  expect(systemPrompt(scene)).toStartWith((await scene.agent()).system);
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
  const file = scene.write("../copy/agent-loop-mini.ts", scene.read(MAIN));
  scene.write("../copy/skills/companions/mine/extension.ts", 'export default (agent) => (agent.model = "changed");');
  const copy = await import(file);
  expect((await copy.createAgent()).model).toBe("changed");
  expect((await copy.createAgent({ plain: true })).model).toBe("");
});

rule("a session that another writer holds is not touched", async () => {
  const scene = await plainStage();
  await (await scene.agent()).sessions.lock("s");
  expect((await scene.run()).final.status, "the status").toBeEqual("failed");
  expect(scene.has(scene.sessionFile("s")), "whether the session's file was begun").toBeEqual(false);
});

rule("the lock is held until the loop is over", async () => {
  const scene = await plainStage();
  const agent = await scene.agent();
  const beforeFinish = async () => ((await isLocked(agent)) ? undefined : Promise.reject(new Error("Not locked.")));
  expect((await scene.run({ agent, hooks: { beforeFinish } })).final.text, "the ending's text").toBeEqual("ok");
});

rule("the lock is given back however the run ends", async () => {
  const scene = await plainStage(says("ok"), refuses(400));
  scene.write(scene.sessionFile("newer"), '{"version":99}\n');
  const agent = await scene.agent();
  const sessions = { "an answer": "good", "a failed request": "refused", "a failed load": "newer" };
  for (const [ending, session] of Object.entries(sessions)) {
    await scene.run({ agent, session });
    expect(await thrownBy(() => agent.sessions.lock(session)), `locking after ${ending}`).toBe(NOTHING_THROWN);
  }
});

rule("a run that is cancelled before it begins saves nothing", async () => {
  const scene = await plainStage();
  await scene.run({ signal: AbortSignal.abort() });
  expect(scene.has(scene.sessionFile("s")), "whether the session's file was begun").toBeEqual(false);
});

rule("within a run each request extends the one before, even when memory changes", async () => {
  const scene = await plainStage(asks(["save_memory", { text: "A new fact.", layer: "user" }]));
  await scene.run();
  const [first, second] = scene.requests;
  expect(second.messages.slice(0, 2)).toEqual(first.messages);
});

for (const [ending, reply] of Object.entries({ "an answer": says("ok"), "a failure": refuses(400) })) {
  rule(`after ${ending}, afterRun may save a message, and then the session is flushed`, async () => {
    const scene = await plainStage(reply);
    const flushed = watchFlushes();
    await scene.run({ hooks: { afterRun: (run) => run.save({ role: "user", text: "Last words." }) } });
    expect(flushed(scene.sessionFile("s")), "what a power cut would leave").toContain("Last words.");
  });
}
