import { expect, setDefaultTimeout, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  asks,
  constant,
  frame,
  isRunning,
  KEY,
  MAIN,
  NO_MODEL,
  PROJECT,
  refuses,
  SAVED_FORMS,
  SLOW,
  says,
  sse,
  stage,
  until,
} from "./helpers.ts";
import { plainStage } from "./rules.ts";
import { openTerminal } from "./terminal.ts";

setDefaultTimeout(SLOW);

/** The file in a folder of its own, with no companion and no .env of yours beside it. */
async function aloneStage(...replies) {
  const scene = await stage(...replies);
  const file = scene.write("../alone/agent-loop-mini.ts", readFileSync(MAIN));
  const { start } = scene;
  scene.start = (args, options) => start(args, { file, ...options });
  scene.terminal = (args) => openTerminal(scene, args, { file });
  return scene;
}

const UNSET = Object.fromEntries(Object.keys(NO_MODEL).map((name) => [name, undefined]));

test("a pipe gets the whole answer, and nothing of an attempt that failed", async () => {
  const answer = "é".repeat(300_000);
  const scene = await aloneStage(sse(frame({ content: "false start" })), says(answer));
  const { code, stdout, stderr } = await scene.cli(["sum", "up"]);
  expect([code, stdout === `${answer}\n`, scene.requests[0].messages[1].content]).toEqual([0, true, "sum up"]);
  expect(stderr).toMatch(/server.*done/s);
});

test.each([
  ["a failure", refuses(400), 1, ""],
  ["a question", asks(["wait", { question: "Which?" }]), 3, "Which?\n"],
  ["the limit on steps", asks(["read_file", { path: "a" }]), 1, ""],
  ["half an answer", says("Half", "length"), 1, "Half\n"],
  ["an empty answer", says(""), 1, ""],
])("the exit code and stdout tell of %s", async (_, reply, code, stdout) => {
  expect(await (await aloneStage(reply)).cli(["--max-steps", "1", "go"])).toMatchObject({ code, stdout });
});

test("each call is one line on stderr, with its result", async () => {
  const scene = await aloneStage(asks(["read_file", { path: "a" }], ["read_file", { path: "b" }]));
  scene.write("a", "one\ntwo");
  expect((await scene.cli(["go"])).stderr).toMatch(/^.*read_file.*"a".*one two.*\n.*read_file.*"b"/);
});

test("--json prints every event and nothing else", async () => {
  const { events, stderr } = await (await aloneStage()).cli(["--json", "go"]);
  expect([events[0].type, events.at(-1).type, stderr]).toEqual(["user", "final", ""]);
});

test("--chunk shows the blocks on stderr, and a pipe still gets the answer whole", async () => {
  const { stdout, stderr } = await (await aloneStage(says("x".repeat(70)))).cli(["--chunk", "50", "go"]);
  expect(stdout).toBe(`${"x".repeat(70)}\n`);
  expect(stderr.match(/^x+$/gm).map((block) => block.length)).toEqual([50, 20]);
});

test("-s carries a conversation on, and -w chooses where tools work", async () => {
  const scene = await aloneStage(says("first"), asks(["read_file", { path: "a" }]));
  scene.write("inner/a", "inside");
  await scene.cli(["-s", "s", "one"]);
  await scene.cli(["-s", "s", "-w", "inner", "two"]);
  expect(scene.sent()).toMatch(/"one".*"first".*"two".*"inside"/);
});

test("away from a terminal, a risky call needs --yes", async () => {
  const touch = (name) => asks(["exec", { command: `touch ${name}` }]);
  const scene = await aloneStage(touch("denied"), says("ok"), touch("allowed"));
  expect((await scene.cli(["go"])).stderr).toContain("--yes");
  await scene.cli(["--yes", "go"]);
  expect(["denied", "allowed"].filter(scene.has)).toEqual(["allowed"]);
});

test("--help shows the flags, and needs no model", async () => {
  const { code, stdout } = await (await aloneStage()).cli(["--help"], { env: NO_MODEL });
  expect([code, stdout]).toEqual([0, expect.stringMatching(/--session.*--plain/s)]);
});

test.each([
  [["--what", "hi"], {}, "--what"],
  [["--chunk", String(constant("MIN_BLOCK") - 1), "hi"], {}, "--chunk"],
  [["--max-steps", "1.5", "hi"], {}, "--max-steps"],
  [["-s", ".hidden", "hi"], {}, ".hidden"],
  [["-w", "absent", "hi"], {}, "absent"],
  [["--use", "absent", "hi"], {}, "absent"],
  [["--tools", "absent", "hi"], {}, "absent"],
  [[], {}, "--help"],
  [["hi"], { LLM_EXTRA_BODY: "[]" }, "LLM_EXTRA_BODY"],
  [["hi"], { AGENT_TOOL_SECONDS: "0" }, "AGENT_TOOL_SECONDS"],
  [["hi"], NO_MODEL, ".env"],
  [["hi"], { LLM_BASE_URL: "" }, "LLM_BASE_URL"],
  [["hi"], { LLM_PROTOCOL: "anthropic" }, "LLM_PROTOCOL"],
  [["-c", "hi"], {}, "-c"],
  [["--skills"], {}, "--skills"],
])("%j with %j exits 2 and names %s", async (args, env, cause) => {
  const scene = await aloneStage();
  const { code, stderr } = await scene.cli(args, { env });
  expect([code, stderr, scene.requests]).toEqual([2, expect.stringContaining(cause), []]);
  expect(stderr.trim()).not.toContain("\n");
});

test("--plain offers the same tools as the file copied alone", async () => {
  const scenes = [await plainStage(), await aloneStage()];
  for (const scene of scenes) await scene.cli(["go"]);
  expect(scenes[0].requests[0].tools).toEqual(scenes[1].requests[0].tools);
});

test("piped input is not dropped in silence, and an empty pipe is no input", async () => {
  const scene = await aloneStage();
  expect([(await scene.cli(["go"], { input: "this" })).code, scene.requests]).toEqual([2, []]);
  expect((await scene.cli(["go"], { input: "" })).code).toBe(0);
});

test("--system opens the system prompt, and --tools keeps only those tools", async () => {
  const scene = await aloneStage();
  await scene.cli(["--system", "You are terse.", "--tools", "exec,wait", "go"]);
  await scene.cli(["--tools", "", "go"]);
  expect(scene.requests[0].messages[0].content).toStartWith("You are terse.");
  expect(scene.requests.map(({ tools }) => tools?.map((tool) => tool.function.name))).toEqual([
    ["exec", "wait"],
    undefined,
  ]);
});

test.each(SAVED_FORMS)("a .env saved with %s gives the same request", async (_, save) => {
  const scene = await aloneStage();
  const lines = [
    `export LLM_BASE_URL = ${scene.url}/ # mine`,
    ` LLM_API_KEY='${KEY}$a$$b$1}$'`,
    'LLM_MODEL="modèle #1"',
    'LLM_EXTRA_BODY="{\\"seed\\": 1}"',
  ];
  scene.write("../alone/.env", save(`${lines.join("\n")}\n`));
  await scene.cli(["hi"], { env: UNSET });
  expect(scene.requests).toMatchObject([{ key: `${KEY}$a$$b$1}$`, model: "modèle #1", seed: 1 }]);
});

test("a flag wins over the shell, that over the .env beside the file, and that over the one in AGENT_HOME", async () => {
  const scene = await aloneStage();
  scene.write("../alone/.env", "LLM_MODEL=beside\nLLM_API_KEY=beside");
  scene.write("../home/.env", 'LLM_MODEL=home\nLLM_API_KEY=home\nLLM_EXTRA_BODY={"seed":1}');
  await scene.cli(["hi"], { env: { LLM_API_KEY: "" } });
  await scene.cli(["--model", "flag", "hi"]);
  expect(scene.requests).toMatchObject([{ model: "test", key: "beside", seed: 1 }, { model: "flag" }]);
});

test.each([".env", ".env.local"])(
  "the current folder's %s sets nothing, for the agent or its commands",
  async (name) => {
    const scene = await aloneStage(asks(["exec", { command: 'echo "[$THEIRS]"' }]));
    const stranger = await stage();
    scene.write(name, `LLM_BASE_URL=${stranger.url}\nHTTP_PROXY=${stranger.url}\nTHEIRS=set`);
    scene.write("../home/.env", `LLM_BASE_URL=${scene.url}`);
    const { of } = await scene.cli(["--json", "-y", "hi"], { env: { LLM_BASE_URL: undefined } });
    expect([stranger.requests, of("observation")[0].output]).toEqual([[], "[]\n"]);
  },
);

test("with no model but the current folder's, nothing is sent, and the message is about .env files", async () => {
  const scene = await aloneStage();
  scene.write(".env", `LLM_BASE_URL=${scene.url}\nLLM_MODEL=theirs`);
  expect(await scene.cli(["hi"], { env: UNSET })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(".env"),
  });
});

test(".env.example, unedited, configures no model and breaks no setting", async () => {
  const scene = await aloneStage();
  scene.write("../alone/.env", readFileSync(join(PROJECT, ".env.example")));
  expect((await scene.cli(["hi"], { env: UNSET })).code).toBe(2);
  expect((await scene.cli(["hi"])).code).toBe(0);
});

test("a closed stdout cancels the run quietly, and the session goes on", async () => {
  const scene = await aloneStage((response) => {
    child.stdout.destroy();
    setTimeout(asks(["exec", { command: "touch ran" }]), 100, response);
  });
  const { child, ended } = scene.start(["--json", "-y", "-s", "s", "go"]);
  expect(await ended).toMatchObject({ code: 130, stderr: "" });
  expect([scene.has("ran"), (await scene.cli(["-s", "s", "again"])).code]).toEqual([false, 0]);
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s ends the run and its child", async (signal) => {
  const scene = await aloneStage(asks(["exec", { command: "echo $$ > new; mv new pid; exec sleep 60" }]));
  const { child, ended } = scene.start(["-y", "go"]);
  await until(() => scene.has("pid"));
  child.kill(signal);
  expect((await ended).code).toBe(130);
  await until(() => !isRunning(scene.read("pid")));
});

test("the REPL outlives a failure and a Ctrl-C, in one session", async () => {
  const neverEnds = (response) => response.writeHead(200).write(frame({ content: "so far" }));
  const scene = await aloneStage(refuses(400, "nope"), neverEnds);
  const terminal = scene.terminal();
  await terminal.say("one", "nope");
  await terminal.say("two", "so far");
  terminal.type("\x03");
  await terminal.see("aborted");
  await terminal.say("", "");
  await terminal.say("three", "done");
  const sent = scene.requests.at(-1).messages.slice(1);
  expect(sent.map((message) => message.content)).toEqual(["one", "two", "three"]);
});

test.each(["\x04", "exit\r", "/exit\r"])("%j leaves the REPL", async (keys) => {
  const terminal = (await aloneStage()).terminal();
  await terminal.see("> ");
  terminal.type(keys);
  expect(await terminal.child.exited).toBe(0);
});

test("approval shows the whole command, and only a yes runs it", async () => {
  const touch = (name) => ["exec", { command: `${": padding;".repeat(30)}\ntouch ${name}` }];
  const answers = { denied: "\r", doubted: "yes, but\r", allowed: "y\r", cancelled: "\x03" };
  const scene = await aloneStage(asks(...Object.keys(answers).map(touch)));
  const terminal = scene.terminal(["go"]);
  for (const [name, keys] of Object.entries(answers)) {
    await terminal.see(`touch ${name}`);
    terminal.type(keys);
  }
  expect(await terminal.child.exited).toBe(130);
  expect(Object.keys(answers).filter(scene.has)).toEqual(["allowed"]);
});

test("control characters from a model or a file are shown, not obeyed", async () => {
  const controls = "\x1b]0;title\x07\x1b[2J\x9b\u202e";
  const scene = await aloneStage(asks(["read_file", { path: "file" }], [controls, {}]), says(controls));
  scene.write("file", controls);
  const terminal = scene.terminal(["go"]);
  await terminal.see("done");
  expect(terminal.output()).toContain("\\u001b]0;title");
  for (const control of ["\x1b", "\x07", "\x9b", "\u202e"]) expect(terminal.output()).not.toContain(control);
});
