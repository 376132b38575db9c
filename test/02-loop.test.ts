import { expect } from "bun:test";
import { asks, frame, KEY, refuses, says, sse } from "./helpers.ts";
import { hint, plainStage, rule } from "./rules.ts";

const ECHO = ["echo", { text: "hi" }];
const endingOf = ({ final }) => ({ status: final.status, text: final.text });

/** The model gives these replies, and has one tool, which returns its text. */
async function loopWith(...replies) {
  const scene = await plainStage(...replies);
  const agent = await scene.agent({ maxSteps: 5 });
  const echo = { description: "", parameters: {}, execute: ({ text }) => text };
  agent.tools.set("echo", echo);
  const saved = () => agent.sessions.read("s", () => {}).map(({ timestamp, ...message }) => message);
  const roles = () => saved().map((message) => message.role);
  return { scene, agent, echo, saved, roles, run: (options) => scene.run({ agent, ...options }) };
}

/** Adds fields to each reply, as another protocol might. */
function addToReplies(agent, fields) {
  const { protocol } = agent;
  agent.protocol = (...args) => {
    const exchange = protocol(...args);
    return { ...exchange, finish: () => ({ ...exchange.finish(), ...fields }) };
  };
}

const callThatEnds = (finish) =>
  sse(frame({ tool_calls: [{ index: 0, id: "a", function: { name: "echo", arguments: '{"text":"hi"}' } }] }, finish));

rule("a reply with no calls ends the run as done, with its text", async () => {
  hint("The loop must resolve to an Ending. considerAnswer sets run.ending, if no hook objects.");
  const { run } = await loopWith(says("Hello."));
  expect(endingOf(await run()), "the ending").toBeEqual({ status: "done", text: "Hello." });
});

rule("the reply is saved", async () => {
  hint("run.save writes a message to disk, and adds it to run.messages for you.");
  const { run, saved } = await loopWith(says("Hello."));
  await run();
  expect(saved().slice(1), "saved after the prompt").toBeEqual([{ role: "assistant", text: "Hello.", calls: [] }]);
});

rule("a call is run, and the model is asked again with its result", async () => {
  hint("The model sees only run.messages. Is its call there, and then the result? Is it asked again?");
  const { run, scene } = await loopWith(asks(ECHO), says("It said hi."));
  expect(endingOf(await run()), "the ending").toBeEqual({ status: "done", text: "It said hi." });
  expect(scene.requests[1].messages.at(-1).content, "the last message of the second request").toBeEqual("hi");
});

rule("the calls decide whether to go on, and the finish reason does not", async () => {
  hint("Servers are careless with reply.finish. What else in the reply tells you?");
  const { run } = await loopWith(callThatEnds("stop"), says("Bye.", "tool_calls"));
  expect(endingOf(await run()), "the ending").toBeEqual({ status: "done", text: "Bye." });
});

rule("a step is counted before the model is asked", async () => {
  hint("The request event reads run.steps, so count the step first.");
  const { of, final } = await (await loopWith()).run();
  expect([of("request")[0].step, final.steps], "run.steps at the request, and at the end").toBeEqual([1, 1]);
});

rule("the reply is announced, once it is saved", async () => {
  hint("A watcher may read the session as soon as it hears. Which must come first, then?");
  const { run, roles } = await loopWith(says("Hello."));
  const seen = [];
  const onEvent = ({ type, text, finish }) => type === "assistant" && seen.push({ text, finish, saved: roles() });
  await run({ hooks: { onEvent } });
  expect(seen, "at each assistant event").toBeEqual([{ text: "Hello.", finish: "stop", saved: ["user", "assistant"] }]);
});

rule("a call is announced before it runs, and its result once that is saved", async () => {
  hint('The order is: emit "tool_call", run the tool, save the result, emit "observation". Spread in the fields.');
  const { run, echo, roles } = await loopWith(asks(ECHO));
  const log = [];
  echo.execute = () => log.push("runs") && "out";
  function onEvent({ type, name, args, output }) {
    if (type === "tool_call") log.push(`tool_call ${name} ${args?.text}`);
    if (type === "observation") log.push(`observation ${output}, saved last: ${roles().at(-1)}`);
  }
  await run({ hooks: { onEvent } });
  expect(log, "what happened").toBeEqual(["tool_call echo hi", "runs", "observation out, saved last: tool"]);
});

rule("calls run one after another, each when all before it is on disk", async () => {
  hint("Use a plain `for` with `await`, and not Promise.all. Save each result inside that loop.");
  const { run, echo, roles } = await loopWith(asks(ECHO, ECHO));
  const onDisk = [];
  echo.execute = async () => onDisk.push(roles().join(" "));
  await run();
  expect(onDisk, "on disk as each call began").toBeEqual(["user assistant", "user assistant tool"]);
});

rule("a call that fails gets its result too, and the run goes on", async () => {
  hint("Treat a result whose `ok` is false like any other.");
  const { run, roles } = await loopWith(asks(["absent", {}], ECHO));
  expect((await run()).final.status, "the status").toBeEqual("done");
  expect(roles(), "what was saved").toBeEqual(["user", "assistant", "tool", "tool", "assistant"]);
});

rule("a tool can end the run, and the calls after it still get a result", async () => {
  hint("The `wait` tool sets run.ending. Look at that between steps, and not between calls.");
  const { run, roles } = await loopWith(asks(["wait", { question: "Which?" }], ECHO));
  expect(endingOf(await run()), "the ending").toBeEqual({ status: "waiting", text: "Which?" });
  expect(roles(), "what was saved").toBeEqual(["user", "assistant", "tool", "tool"]);
});

rule("a model that never stops asking is stopped after maxSteps", async () => {
  hint("Before each step, compare run.steps with run.agent.maxSteps. It is 5 here.");
  const { run, scene } = await loopWith(...Array.from({ length: 9 }, () => asks(ECHO)));
  const { final } = await run();
  expect([final.status, scene.requests.length], "the status, and the number of requests").toBeEqual(["stopped", 5]);
  expect(final.text, "the ending's text, which gives the reason").toBeTruthy();
});

rule("an answer at the last step that is allowed still counts", async () => {
  hint("The limit forbids one more step. It does not spoil the one that was taken.");
  const { run } = await loopWith(asks(ECHO), asks(ECHO), asks(ECHO), asks(ECHO), says("Just in time."));
  expect(endingOf(await run()), "the ending").toBeEqual({ status: "done", text: "Just in time." });
});

for (const finish of ["length", "content_filter", "MAX_TOKENS", "a_new_word"]) {
  rule(`an answer that finishes with "${finish}" is handed over with a warning, and is no success`, async () => {
    hint("faultIn finds the fault. Given one as its third argument, run.end warns the user too.");
    const outcome = await (await loopWith(says("Half", finish))).run();
    expect(endingOf(outcome), "the ending").toBeEqual({ status: "stopped", text: "Half" });
    expect(outcome.final.fault, "the ending's fault").toBeTruthy();
    expect(
      outcome.of("warning").map(({ message }) => message),
      "the warnings",
    ).toContain(outcome.final.fault);
  });
}

rule("the calls of a reply with a fault get a result, and do not run", async () => {
  hint("runTool refuses every call once run.ending is set. So when must you look for the fault?");
  const { final, of } = await (await loopWith(callThatEnds("content_filter"))).run();
  const outcome = { status: final.status, ran: of("observation").map(({ ran }) => ran) };
  expect(outcome, "the status, and whether each call ran").toBeEqual({ status: "stopped", ran: [false] });
});

rule("an empty answer is no success, and is not saved", async () => {
  hint("Save a reply only if text.trim() is not empty, or it has calls. Announce it either way.");
  const { run, roles } = await loopWith(says(" \n"));
  const { final, of } = await run();
  expect(roles(), "what was saved").toBeEqual(["user"]);
  expect([final.status, of("assistant").length], "the status, and the assistant events").toBeEqual(["stopped", 1]);
});

rule("where a reply has an `answer` apart from its text, that is the answer", async () => {
  hint('Use reply.answer ?? reply.text. With ||, an answer of "" would let the thought through.');
  const { run, agent } = await loopWith(says("<think>Hm.</think>Yes."), says("<think>Hm."));
  const fields = { answer: "Yes." };
  addToReplies(agent, fields);
  expect(endingOf(await run()), "the ending").toBeEqual({ status: "done", text: "Yes." });
  fields.answer = "";
  expect(endingOf(await run()), "with only a thought").toBeEqual({ status: "stopped", text: "" });
});

rule("a reply in which the protocol found a fault is no success", async () => {
  hint("faultIn knows about reply.fault too.");
  const { run, agent } = await loopWith();
  addToReplies(agent, { fault: "It is a call written as text." });
  expect((await run()).final.fault, "the ending's fault").toBeEqual("It is a call written as text.");
});

rule("a reply's echo is saved for the server, and kept out of the event", async () => {
  hint("Spreading the whole reply into the event takes `echo` along.");
  const { run, agent, saved } = await loopWith();
  addToReplies(agent, { echo: { seal: "abc" } });
  const { of } = await run();
  expect(saved()[1].echo, "the saved echo").toBeEqual({ seal: "abc" });
  expect(of("assistant")[0].echo, "the event's echo").toBeUndefined();
});

rule("beforeRequest is awaited before each request", async () => {
  hint("Await askHooks(run, (hooks) => hooks.beforeRequest?.(run, false)) before callModel.");
  const { run, scene } = await loopWith(asks(ECHO));
  async function beforeRequest(run, overflowed) {
    await Bun.sleep(1);
    run.system = `step ${run.steps}, overflowed: ${overflowed}`;
  }
  await run({ hooks: { beforeRequest } });
  const prompts = scene.requests.map(({ messages }) => messages[0].content.slice(0, 30));
  expect(prompts, "the system prompts").toBeEqual(["step 1, overflowed: false", "step 2, overflowed: false"]);
});

rule("a string from afterStep stops the run, once all the calls of the step have run", async () => {
  hint("askHooks gives the first string that any hook returns.");
  const { run } = await loopWith(asks(ECHO, ECHO));
  const afterStep = async ({ messages }) => `Enough, after ${messages.length - 2} results.`;
  const ending = endingOf(await run({ hooks: { afterStep } }));
  expect(ending, "the ending").toBeEqual({ status: "stopped", text: "Enough, after 2 results." });
});

const objectsToDraft = { beforeFinish: async (answer) => (answer === "Draft." ? "Add a test." : undefined) };

rule("an objection from beforeFinish sends the model back to work", async () => {
  hint("considerAnswer asks those hooks. After an objection, it leaves run.ending unset.");
  const { run, saved } = await loopWith(says("Draft."), says("Better."));
  expect(endingOf(await run({ hooks: objectsToDraft })), "the ending").toBeEqual({ status: "done", text: "Better." });
  expect(saved()[2], "the third message").toBeEqual({ role: "user", text: "Add a test.", source: "agent" });
});

rule("beforeFinish is not asked about half an answer", async () => {
  hint("Once a fault has ended the run, there is no answer left to consider.");
  const { run } = await loopWith(says("Draft.", "length"));
  expect(endingOf(await run({ hooks: objectsToDraft })), "the ending").toBeEqual({ status: "stopped", text: "Draft." });
});

rule("beforeEnd hears of each ending, and may clear it so that the loop goes on", async () => {
  hint("At the end of a step, if run.ending is set, call each hooks.beforeEnd?.(run). Then look at run.ending again.");
  const { run } = await loopWith(asks(ECHO), asks(["wait", { question: "Which?" }]), says("This."));
  const heard = [];
  function beforeEnd(run) {
    heard.push(run.ending?.status ?? "no ending");
    if (run.ending?.status === "waiting") run.ending = undefined;
  }
  await run({ hooks: { beforeEnd } });
  expect(heard, "the endings that the hook saw").toBeEqual(["waiting", "done"]);
});

rule("no hook can lift the limit on steps", async () => {
  hint("At the limit, return an Ending straight away, without calling beforeEnd.");
  const { run } = await loopWith();
  let endings = 0;
  function beforeEnd(run) {
    if (++endings < 9) run.ending = undefined;
  }
  const { final } = await run({ hooks: { beforeEnd } });
  expect([final.status, endings], "the status, and the calls of beforeEnd").toBeEqual(["stopped", 5]);
});

rule("an error from the model is left to the orchestrator", async () => {
  hint("Do not catch what callModel throws.");
  const { final, of } = await (await loopWith(refuses(400))).run();
  expect([final.status, of("error")[0]?.kind], "the status, and the error's kind").toBeEqual(["failed", "request"]);
});

rule("a cancelled run gives every call its result, and then stops at once", async () => {
  hint("runTool refuses a call after a cancel. run.signal.throwIfAborted() leaves the loop, but mind where.");
  const { run, echo, roles } = await loopWith(asks(ECHO, ECHO));
  const cancel = new AbortController();
  echo.execute = () => cancel.abort();
  const { final } = await run({ signal: cancel.signal, hooks: { afterStep: () => "Too late." } });
  expect(final.status, "the status").toBeEqual("aborted");
  expect(roles(), "what was saved").toBeEqual(["user", "assistant", "tool", "tool"]);
});

// The rest is about lines that the exercise leaves in place.

rule("the user is told of an objection", async () => {
  const { of } = await (await loopWith(says("Draft."))).run({ hooks: objectsToDraft });
  expect(String(of("notice")[0]?.message), "the notice").toContain("Add a test.");
});

rule("of several hooks, the first that gives a string wins", async () => {
  const { run, agent } = await loopWith(asks(ECHO));
  for (const answer of ["", true, "First.", "Second."]) agent.hooks.push({ afterStep: () => answer });
  expect((await run()).final.text, "the ending's text").toBeEqual("First.");
});

rule("a hook that never answers cannot outlast a cancel", async () => {
  const cancel = new AbortController();
  const beforeFinish = () => new Promise(() => cancel.abort());
  const { final } = await (await loopWith()).run({ hooks: { beforeFinish }, signal: cancel.signal });
  expect(final.status, "the status").toBeEqual("aborted");
});

rule("a key in what a hook says is hidden", async () => {
  const { final } = await (await loopWith(asks(ECHO))).run({ hooks: { afterStep: () => `Enough of ${KEY}.` } });
  expect(final.text).toStartWith("Enough");
  expect(final.text).not.toContain(KEY);
});

rule("the servers' words for a whole ending count in any case, and any other word is shown", async () => {
  const { run, scene } = await loopWith();
  for (const finish of ["STOP", "end_turn", "eos", "stop_sequence"]) {
    scene.replies.push(says("Whole.", finish));
    expect((await run()).final.status, finish).toBe("done");
  }
  scene.replies.push(says("Half", "stopped_early"));
  expect((await run()).final.fault).toContain("stopped_early");
});

rule("a call that came whole before the length limit runs", async () => {
  const { final, of } = await (await loopWith(callThatEnds("length"))).run();
  expect([of("observation")[0].output, final.status]).toEqual(["hi", "done"]);
});
