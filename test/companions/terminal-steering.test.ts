import { expect, setDefaultTimeout, test } from "bun:test";
import { asks, frame, SLOW, says, stage, until } from "../helpers.ts";
import { openTerminal } from "../terminal.ts";

setDefaultTimeout(SLOW);

const touch = (name) => ["exec", { command: `touch ${name}` }];
const WAIT_FOR_GO = ["exec", { command: "touch began; until [ -e go ]; do sleep 0.05; done" }];
const lastMessage = (scene) => scene.requests.at(-1).messages.at(-1).content;

/** A reply that the model gives only once the test has made the file `go`. */
const onGo = (scene, reply) => async (response) => {
  await until(() => scene.has("go"));
  reply(response);
};

test.each([
  ["a conversation", []],
  ["a one-shot run", ["build"]],
])("in %s, a line typed during a command steers, and later calls are skipped", async (_, prompt) => {
  const scene = await stage(asks(WAIT_FOR_GO, touch("second")));
  const terminal = openTerminal(scene, ["-y", ...prompt]);
  if (prompt.length === 0) await terminal.say("build", "running");
  await until(() => scene.has("began"));
  terminal.type("use yarn\r");
  await terminal.see("» use yarn\r\n");
  scene.write("go", "");
  await terminal.see("[done");
  expect(lastMessage(scene)).toBe("use yarn");
  expect(scene.has("second")).toBe(false);
});

test("Esc cancels the run but an arrow does not, and the half-typed line begins the next prompt", async () => {
  const scene = await stage(asks(WAIT_FOR_GO));
  const terminal = openTerminal(scene, ["-y"]);
  await terminal.say("build", "running");
  terminal.type("hlf\x1b[D\x1b[Da\x1b[F");
  await terminal.see("» half");
  expect(terminal.screen()).not.toContain("aborted");
  terminal.type("\x1b");
  await terminal.see("[aborted");
  await terminal.say(" and half");
  expect(lastMessage(scene)).toEndWith("half and half");
});

test("an answer that arrives while the user types is not mixed with their line", async () => {
  const scene = await stage();
  scene.replies.push(async (response) => {
    await until(() => scene.has("go"));
    response.writeHead(200);
    for (const content of ["one ", "line\nand ", "another"]) response.write(frame({ content }));
    response.end(frame({}, "stop"));
  });
  const terminal = openTerminal(scene);
  await terminal.say("talk", "waiting for the model");
  terminal.type("my draft");
  await terminal.see("my draft");
  scene.write("go", "");
  await terminal.see("> my draft");
  expect(terminal.screen()).toMatch(/\n> talk\none line\nand another\n\[done.*\n> my draft$/);
});

test("a command typed during a run waits for its end, and the model never sees it", async () => {
  const scene = await stage();
  scene.replies.push(onGo(scene, says("ok")));
  const terminal = openTerminal(scene);
  await terminal.say("talk", "waiting for the model");
  terminal.type("/model bigger\r");
  await terminal.see("After this turn: /model bigger");
  scene.write("go", "");
  await terminal.see("The model is now bigger");
  expect(scene.requests).toHaveLength(1);
});

test("a line that begins with a folder's name steers, and is not kept back as a command", async () => {
  const scene = await stage();
  scene.replies.push(onGo(scene, says("ok")));
  const terminal = openTerminal(scene, ["talk"]);
  await terminal.see("waiting for the model");
  terminal.type("/tmp is full\r");
  await terminal.see("» /tmp is full\r\n");
  scene.write("go", "");
  await terminal.see("[done");
  expect(lastMessage(scene)).toBe("/tmp is full");
});

test("a one-shot run that ends gives back what was half typed", async () => {
  const scene = await stage();
  scene.replies.push(onGo(scene, says("ok")));
  const terminal = openTerminal(scene, ["talk"]);
  await terminal.see("waiting for the model");
  terminal.type("and also");
  await terminal.see("and also");
  scene.write("go", "");
  await terminal.see("Not sent: and also");
  expect(await terminal.child.exited).toBe(0);
});

test("approval shows the whole command, and knows no, yes, always and Ctrl-C", async () => {
  const long = (name) => ["exec", { command: `${": padding;".repeat(30)}\ntouch ${name}` }];
  const write = ["write_file", { path: "cancelled", content: "" }];
  const scene = await stage(asks(long("no"), long("yes"), long("always"), long("always"), write));
  const terminal = openTerminal(scene, ["go"]);
  const answers = { "│ touch no": "\r", "│ touch yes": "Y\r", "│ touch always": "a\r", " cancelled": "\x03" };
  for (const [shown, keys] of Object.entries(answers)) {
    await terminal.see(shown);
    await terminal.see("Allow?");
    terminal.type(keys);
    await terminal.see("→");
  }
  expect(await terminal.child.exited).toBe(130);
  expect(["no", "yes", "always", "cancelled"].filter(scene.has)).toEqual(["yes", "always"]);
});

test.each(["no, put it in b", "no overwriting", "yes, but in b"])("%j denies the call, and steers", async (words) => {
  const write = ["write_file", { path: "a", content: "keep\nnew\n" }];
  const scene = await stage(asks(["read_file", { path: "a" }]), asks(write, touch("second")));
  scene.write("a", "keep\nold\n");
  const terminal = openTerminal(scene, ["go"]);
  await terminal.see("Allow?");
  expect(terminal.screen()).toContain(" a\n keep\n-old\n+new\n");
  terminal.type(`${words}\r`);
  await terminal.see("[done");
  expect(lastMessage(scene)).toBe(words);
  expect(scene.read("a")).toBe("keep\nold\n");
  expect(terminal.screen()).not.toContain("exec needs");
});

test("a yes that was begun before the question is no answer to it, and is not lost", async () => {
  const scene = await stage();
  scene.replies.push(onGo(scene, asks(touch("ran"))));
  const terminal = openTerminal(scene, ["go"]);
  await terminal.see("waiting for the model");
  terminal.type("y");
  await terminal.see("» y");
  scene.write("go", "");
  await terminal.see("Allow?");
  terminal.type("es\r");
  await terminal.see("[done");
  expect(lastMessage(scene)).toBe("yes");
  expect(scene.has("ran")).toBe(false);
});

test("with TERM=dumb too, a yes that was typed ahead is no answer, and is not lost", async () => {
  const scene = await stage();
  scene.replies.push(onGo(scene, asks(touch("ran"))));
  const terminal = openTerminal(scene, ["go"], { env: { TERM: "dumb" } });
  await until(() => scene.requests.length === 1);
  terminal.type("yes\r");
  await terminal.see("yes");
  scene.write("go", "");
  await terminal.see("[done");
  expect(lastMessage(scene)).toBe("yes");
  expect(scene.has("ran")).toBe(false);
});

test("a line that a cancel overtakes goes with the next prompt, and the user is told", async () => {
  const scene = await stage(asks(WAIT_FOR_GO));
  const terminal = openTerminal(scene, ["-y"]);
  await terminal.say("build", "running");
  terminal.type("use yarn\r");
  await terminal.see("» use yarn\r\n");
  terminal.type("\x03");
  await terminal.see("Your message is kept");
  await terminal.say("again");
  expect(scene.sent()).toMatch(/use yarn.*again/);
});

test("once the earlier line is cleared, the question can be answered, also after a command", async () => {
  const scene = await stage();
  scene.replies.push(onGo(scene, asks(touch("ran"))));
  const terminal = openTerminal(scene);
  await terminal.say("go", "waiting for the model");
  terminal.type("hmm");
  await terminal.see("» hmm");
  scene.write("go", "");
  await terminal.see("Allow?");
  terminal.type("\x15/usage\r");
  await terminal.see("After this turn: /usage");
  terminal.type("y\r");
  await terminal.see("The window:");
  expect(scene.has("ran")).toBe(true);
});

test("always on a command allows that very command, and no other", async () => {
  const count = ["exec", { command: "echo x >> count" }];
  const scene = await stage(asks(count, count, touch("other")));
  const terminal = openTerminal(scene, ["go"]);
  await terminal.see("Allow?");
  terminal.type("a\r");
  await terminal.see("command: touch other");
  await terminal.see("Allow?");
  expect([scene.read("count"), scene.has("other")]).toEqual(["x\nx\n", false]);
});

test("always lasts from prompt to prompt, and ends with the session", async () => {
  const write = (path) => asks(["write_file", { path, content: `text of ${path}` }]);
  const scene = await stage(write("a"), says("ok"), write("b"), says("ok"), write("c"));
  const terminal = openTerminal(scene, ["-s", "first"]);
  await terminal.say("one", "Allow?");
  terminal.type("always\r");
  await terminal.see("[done");
  await terminal.say("two", "+text of b");
  await terminal.see("[done");
  await terminal.say("/new", "This is a new session");
  await terminal.say("/resume first", "Resuming");
  await terminal.say("three", "Allow?");
  expect(["a", "b", "c"].filter(scene.has)).toEqual(["a", "b"]);
});

test("a subagent's commands are shown, and the words after a no reach its parent", async () => {
  const spawn = asks(["spawn_subagent", { tasks: ["build"] }]);
  const scene = await stage(spawn, asks(touch("ran")), says("the child's words"));
  const terminal = openTerminal(scene, ["--use", "subagent", "go"]);
  await terminal.see("Allow?");
  expect(terminal.screen()).toMatch(/↳ \w+: exec touch ran\nA subagent's exec needs your approval/);
  terminal.type("no, do it yourself\r");
  await terminal.see("[done");
  expect(scene.sent()).toMatch(/"go".*the child's words.*no, do it yourself/);
  expect(scene.has("ran")).toBe(false);
});
