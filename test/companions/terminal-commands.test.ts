import { expect, setDefaultTimeout, test } from "bun:test";
import { appendFileSync } from "node:fs";
import { asks, frame, SLOW, says, sse, stage } from "../helpers.ts";
import { openTerminal } from "../terminal.ts";

setDefaultTimeout(SLOW);

const conversation = (scene) => scene.requests.at(-1).messages.slice(1);
const texts = (scene) => conversation(scene).map((message) => message.content);

test("/help lists commands and skills, /new starts afresh, and leaving says how to resume", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene, ["-y", "--use", "plan"]);
  await terminal.say("/help", "/code-review");
  await terminal.say("one");
  await terminal.say("/new", "This is a new session");
  await terminal.say("/model bigger", "now bigger");
  await terminal.say("two");
  await terminal.say("/exit", "To resume");
  expect(await terminal.child.exited).toBe(0);
  expect(texts(scene)).toEqual(["two"]);
  expect(scene.requests.at(-1).model).toBe("bigger");
});

test("/sessions lists them, and /resume shows the last exchange and goes on from it", async () => {
  const scene = await stage(says("Lisbon"), says("By train"));
  await scene.run({ session: "trip", prompt: "Where to?" });
  await scene.run({ session: "trip", prompt: "And how?" });
  const terminal = openTerminal(scene, ["-s", "tirp"]);
  await terminal.see("This is a new session, tirp.");
  await terminal.say("/sessions", "/resume ID");
  expect(terminal.screen()).toMatch(/trip +\d{4}-\d\d-\d\d \d\d:\d\d +Where to\?/);
  await terminal.say("/resume absent", "There is no session absent");
  await terminal.say("/resume trip", "By train");
  expect(terminal.screen()).toContain("session trip.\nYou: And how?\nBy train");
  await terminal.say("When?");
  expect(texts(scene)).toEqual(["Where to?", "Lisbon", "And how?", "By train", "When?"]);
});

test("a resumed session shows the answer without the model's thought", async () => {
  const scene = await stage(says("<think>Let me ponder.</think>Lisbon"));
  await scene.run({ session: "trip", prompt: "Where to?" });
  const terminal = openTerminal(scene, ["-c"]);
  await terminal.see("> ");
  expect(terminal.screen()).toContain("You: Where to?\nLisbon\n");
});

test("/undo takes the plan back too", async () => {
  const plan = (args) => [asks(["plan", args]), says("ok")];
  const list = () => plan({ action: "list" });
  const tick = plan({ action: "update", step: 1, status: "done" });
  const scene = await stage(...plan({ action: "create", steps: ["Pack"] }), ...tick, ...list(), ...list());
  const terminal = openTerminal(scene, ["--use", "plan"]);
  await terminal.say("make a plan");
  await terminal.say("tick it off");
  await terminal.say("/undo", "Took back");
  await terminal.say("show it");
  expect(texts(scene).at(-1)).toBe("1. [pending] Pack");
  await terminal.say("/undo", "Took back");
  await terminal.say("/undo", 'Took back "make a plan"');
  await terminal.say("show it");
  expect(texts(scene).at(-1)).toBe("There is no plan yet.");
});

test("/compact summarises, and the next request begins with the summary", async () => {
  const scene = await stage(says("one ".repeat(500)), says("two ".repeat(500)), says("They counted."));
  const terminal = openTerminal(scene);
  await terminal.say("first");
  await terminal.say("second");
  await terminal.say("/compact", "ummarised");
  await terminal.say("third");
  expect(texts(scene)[0]).toContain("They counted.");
});

test("a session from a newer version is refused, and the conversation goes on", async () => {
  const scene = await stage();
  scene.write(scene.sessionFile("future"), '{"version":99}\n');
  const terminal = openTerminal(scene, ["-s", "future"]);
  await terminal.see("future.jsonl");
  await terminal.say("/undo", "future.jsonl");
  await terminal.say("/new", "new session");
  await terminal.say("hello");
  expect(scene.read(scene.sessionFile("future"))).toBe('{"version":99}\n');
});

test("/undo takes back whole turns, one after another and from behind a summary, but no file", async () => {
  const scene = await stage(says("1"), asks(["write_file", { path: "made", content: "" }]), says("2"));
  await scene.run({ prompt: "one" });
  await scene.run({ prompt: "two" });
  const later = [
    { role: "user", text: "steering", source: "steer" },
    { role: "user", text: "a note", source: "agent" },
    { role: "checkpoint", messages: [{ role: "user", text: "[A summary of the conversation so far]" }] },
  ];
  for (const entry of later) appendFileSync(scene.sessionFile("s"), `${JSON.stringify(entry)}\n`);

  const terminal = openTerminal(scene, ["-s", "s"]);
  await terminal.say("three");
  await terminal.say("/undo", 'Took back "three"');
  await terminal.say("/undo", 'Took back "two". Only the conversation is undone: changes to files are not.');
  await terminal.say("four");
  expect(texts(scene)).toEqual(["one", "1", expect.stringContaining('write_file {"path":"made"'), "four"]);
  expect(scene.has("made")).toBe(true);

  const again = openTerminal(scene, ["-s", "s"]);
  await again.say("/undo", 'Took back "four"');
  await again.say("/undo", 'Took back "one"');
  await again.say("/undo", "nothing to undo");
  await terminal.say("five");
  expect(texts(scene)).toEqual([expect.stringContaining("made"), "five"]);
  expect(scene.read(scene.sessionFile("s"))).toContain("steering");
});

test("after /undo the model is told of the risky calls that ran, a subagent's too, and of no others", async () => {
  const touch = (name) => ["exec", { command: `touch ${name}` }];
  const calls = asks(
    touch("own"),
    touch("denied"),
    ["read_file", { path: "own" }],
    ["spawn_subagent", { tasks: ["t"] }],
  );
  const scene = await stage(calls, asks(touch("childs")));
  await scene.run({ use: ["subagent"], approve: ({ args }) => args.command !== "touch denied" });
  const terminal = openTerminal(scene, ["-s", "s"]);
  await terminal.say("/undo", "Took back");
  await terminal.say("next");
  expect(texts(scene)[0].match(/touch \w+|read_file/g)).toEqual(["touch own", "touch childs"]);
});

test("/usage adds up the session, earlier processes too, and says how full the window is", async () => {
  const counts = 'data: {"usage":{"prompt_tokens":3000,"completion_tokens":100}}\n\n';
  const scene = await stage(sse(frame({ content: "ok" }, "stop") + counts));
  const usage = { input: 500, output: 50, cached: 500 };
  const finishedRun = [{ type: "user" }, { type: "assistant", usage }, { type: "final", usage }];
  const crashedRun = finishedRun.slice(0, -1);
  const trace = [...finishedRun, ...crashedRun].map((event) => JSON.stringify(event));
  scene.write(`${scene.home}/traces/s.jsonl`, trace.join("\n"));
  const terminal = openTerminal(scene, ["-s", "s"], { env: { LLM_CONTEXT_TOKENS: "31000" } });
  await terminal.say("more");
  await terminal.say("/usage", "The window: 3,100 of 31,000 tokens (10%).");
  expect(terminal.screen()).toContain("4,000 tokens in (25% cached), 200 out.");
  await terminal.say("/undo", "Took back");
  await terminal.say("/usage", "The window: about");
});

test("/compact says so when compaction is not loaded", async () => {
  const scene = await stage();
  await openTerminal(scene, [], { env: { AGENT_USE: "none" } }).say("/compact", "--use compaction");
  expect(scene.requests).toEqual([]);
});

test("a user's skill wins over a command of its name, for as long as it is there", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene);
  await terminal.say("/model", "The model is test");
  const path = scene.write(".agents/skills/model/SKILL.md", "---\ndescription: Models data.\n---\nDraw the tables.");
  await terminal.say("/model orders");
  expect(texts(scene)[0]).toMatch(/Draw the tables.*orders/s);
  await Bun.file(path).delete();
  await terminal.say("/model", "The model is test");
});
