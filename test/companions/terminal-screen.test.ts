import { expect, setDefaultTimeout, test } from "bun:test";
import { asks, frame, isRunning, KEY, NO_MODEL, SLOW, says, sse, stage, until } from "../helpers.ts";
import { openTerminal } from "../terminal.ts";

setDefaultTimeout(SLOW);

const ESC = "\x1b";
const COLOUR = new RegExp(`${ESC}\\[\\d+m`);
const waitFor = (name) => `until [ -e ${name} ]; do sleep 0.05; done`;

test.each(["", "1"])("with NO_COLOR=%j, control characters are disarmed and reasoning is shown", async (NO_COLOR) => {
  const controls = "\x1b]0;title\x07\x1b[2J\x9b\u202e";
  const calls = asks(["exec", { command: `cat file; ${waitFor("go")} # ${controls}` }], [controls, {}]);
  const scene = await stage(calls, sse(frame({ reasoning: "hmm", content: `so ${controls}` }, "stop")));
  scene.write("file", `${controls} printed\n`);
  const terminal = openTerminal(scene, ["go"], { env: { NO_COLOR } });
  await terminal.see("Allow?");
  terminal.type("y\r");
  await terminal.see("printed");
  scene.write("go", "");
  await terminal.see("[done");
  const output = terminal.output();
  for (const control of ["\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e"]) expect(output).not.toContain(control);
  expect(terminal.screen()).toContain("\nhmm\nso ");
  if (NO_COLOR) expect(output).not.toMatch(COLOUR);
  else expect(output).toContain("\x1b[2mhmm");
});

test("a long command shows its time and its latest output, never part of a key, and leaves no status", async () => {
  const command = `seq 20; cat start; ${waitFor("more")}; cat rest; ${waitFor("go")}`;
  const scene = await stage(asks(["exec", { command }]));
  scene.write("start", `key: ${KEY.slice(0, 15)}`);
  scene.write("rest", `${KEY.slice(15)}\n`);
  const terminal = openTerminal(scene, ["-y", "go"], { columns: 40 });
  await until(() => /^… running exec.*… · \d+ s · Esc cancels\n +│ 19\n +│ 20\n +│ key: $/.test(terminal.screen()));
  for (const row of terminal.screen().split("\n")) expect(row.length).toBeLessThan(40);
  scene.write("more", "");
  await terminal.see("key: [key hidden]");
  scene.write("go", "");
  await terminal.see("[done");
  expect(terminal.output()).not.toContain(KEY.slice(0, 8));
  expect(terminal.screen()).toMatch(/^✓ exec .*\nok\n\[done/);
});

test("a key does not show in live output when the command has coloured a part of it", async () => {
  const scene = await stage(asks(["exec", { command: `cat coloured; ${waitFor("go")}` }]));
  scene.write("coloured", `key: \x1b[31m${KEY.slice(0, 3)}\x1b[0m${KEY.slice(3)}\n`);
  const terminal = openTerminal(scene, ["-y", "go"]);
  await terminal.see("│ key: [key hidden]");
  scene.write("go", "");
  await terminal.see("[done");
  expect(terminal.output()).not.toContain(KEY.slice(-8));
});

test("a call that worked is dim, and one that failed is not", async () => {
  const scene = await stage(asks(["exec", { command: "true" }], ["exec", { command: "false" }]), says("✓ all done"));
  const terminal = openTerminal(scene, ["-y", "go"]);
  await terminal.see("[done");
  expect(terminal.output()).toContain("\x1b[2m✓ exec");
  expect(terminal.screen()).toContain("\n✗ exec");
  for (const plain of ["✗ exec", "✓ all done"]) expect(terminal.output()).not.toContain(`\x1b[2m${plain}`);
});

test("a failed command shows both ends of its output, and one that worked only its line", async () => {
  const scene = await stage(asks(["exec", { command: "seq 500 600" }], ["exec", { command: "seq 100; false" }]));
  const terminal = openTerminal(scene, ["-y", "go"]);
  await terminal.see("[done");
  expect(terminal.screen()).toMatch(/^✓ exec .*\n✗ exec .*\n +│ 1\n +│ 2\n(.*\n)* +│ 99\n +│ 100\n/);
  expect(terminal.screen()).not.toContain("│ 50");
});

test("with -y, an edit shows the lines that it changes", async () => {
  const scene = await stage(asks(["edit_file", { path: "a", old: "old", new: "new" }]));
  scene.write("a", "keep\nold\n");
  const terminal = openTerminal(scene, ["-y", "go"]);
  await terminal.see("[done");
  expect(terminal.screen()).toMatch(/│ -old\n +│ \+new\n✓ edit_file/);
});

test("a warning that follows a thought begins a line of its own", async () => {
  const scene = await stage(sse(frame({ reasoning: "hmm" })), says("ok"));
  const terminal = openTerminal(scene, ["go"]);
  await terminal.see("[done");
  expect(terminal.screen()).toMatch(/^hmm\n↻ server/);
});

test("what a hook prints with console.log stays on the screen", async () => {
  const scene = await stage();
  const hook = 'export default (agent) => agent.hooks.push({ onEvent: ({ type }) => console.log("saw", type) });';
  scene.write("mine/extension.ts", hook);
  const terminal = openTerminal(scene, ["--use", "./mine", "go"]);
  await terminal.see("[done");
  expect(terminal.screen()).toContain("\nsaw request\n");
  expect(terminal.screen()).not.toContain("the model");
});

test("an edit to the file's display or its prompt takes effect", async () => {
  const scene = await stage();
  const file = scene.copyProject();
  scene.write(file, scene.read(file).replace('read("> "', 'read("you> "').replace("· steps:", "· rounds:"));
  const terminal = openTerminal(scene, [], { file });
  await terminal.say("hello", "rounds:");
  expect(terminal.screen()).toContain("you> hello\nok\n");
});

test("what an extension logs is coloured, and only once", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene, [], { env: NO_MODEL, file: scene.copyProject() });
  await terminal.see("\x1b[1mThis is the demo");
  expect(await terminal.child.exited).toBe(0);
  expect(terminal.output()).not.toContain("\x1b[1m\x1b[1m");
});

test("with TERM=dumb there is a conversation, with approvals and commands, and no escape sequence", async () => {
  const scene = await stage(asks(["exec", { command: "touch ran" }]));
  const terminal = openTerminal(scene, [], { env: { TERM: "dumb" } });
  await terminal.say("go", "Allow?");
  terminal.type("y\r");
  await terminal.see("[done");
  await terminal.say("/undo", "Took back");
  expect(scene.has("ran")).toBe(true);
  expect(terminal.output()).not.toContain(ESC);
});

test.each([
  ["in the background", 'set -m; "$@" & wait $!; echo "exit $?"'],
  ["into a pipe", '"$@" | cat; echo "exit $?"'],
])("a run %s leaves the keyboard alone", async (_, shell) => {
  const scene = await stage(says("the answer"));
  const terminal = openTerminal(scene, ["go"], { shell });
  await terminal.see("exit 0");
  expect(terminal.screen()).toContain("the answer\n");
  expect(terminal.output()).not.toContain("\x1b[?2004h");
});

test.each([
  ["it exits", "process.exit(0)"],
  ["it crashes", 'setTimeout(() => { throw new Error("a bug"); })'],
  ["it gets SIGTERM", 'process.kill(process.pid, "SIGTERM")'],
  ["it gets SIGQUIT", 'process.kill(process.pid, "SIGQUIT")'],
])("the terminal is put back as it was when %s", async (_, ending) => {
  const scene = await stage();
  const command = `{ description: "Ends.", execute() { ${ending}; } }`;
  scene.write("mine/extension.ts", `export default (agent) => agent.commands.set("end", ${command});`);
  const shell = 'stty -g > before; "$@"; stty -g > after; echo finished';
  const terminal = openTerminal(scene, ["--use", "./mine"], { shell });
  await terminal.say("/end", "finished");
  expect(scene.read("after")).toBe(scene.read("before"));
  expect(terminal.output().lastIndexOf("\x1b[?2004l")).toBeGreaterThan(terminal.output().lastIndexOf("\x1b[?2004h"));
});

test("closing the window ends the command in progress, and lets extensions clean up", async () => {
  const scene = await stage(asks(["exec", { command: "echo $$ > new; mv new pid; exec sleep 60" }]));
  const hook = 'export default (agent) => agent.hooks.push({ onClose: () => Bun.write("closed", "") });';
  scene.write("mine/extension.ts", hook);
  const terminal = openTerminal(scene, ["-y", "--use", "./mine"]);
  await terminal.say("go", "running");
  await until(() => scene.has("pid"));
  terminal.child.terminal.close();
  await terminal.child.exited;
  expect(scene.has("closed")).toBe(true);
  await until(() => !isRunning(scene.read("pid")));
});
