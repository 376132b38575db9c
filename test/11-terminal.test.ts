import { expect, onTestFinished, setDefaultTimeout, test } from "bun:test";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import {
  asks,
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

setDefaultTimeout(SLOW);

/** Runs the agent in a pseudo-terminal. `see` waits for text that has appeared since the last `see`. */
function openTerminal(scene, args = [], env = {}) {
  let [screen, seen] = ["", 0];
  const terminal = { cols: 100, rows: 30, data: (_, bytes) => (screen += Buffer.from(bytes)) };
  const child = Bun.spawn([process.execPath, MAIN, ...args], {
    cwd: scene.work,
    env: scene.env({ TERM: "xterm", ...env }),
    terminal,
  });
  onTestFinished(() => child.kill("SIGKILL"));
  const see = async (text) => {
    await until(() => screen.includes(text, seen));
    seen = screen.indexOf(text, seen) + text.length;
  };
  return { see, child, type: (keys) => child.terminal.write(keys), screen: () => screen };
}

test("a pipe gets the answer alone, and piped input joins the prompt", async () => {
  const scene = await stage(sse(frame({ content: "false start" })), says("é".repeat(300_000)));
  const { code, stdout, stderr } = await scene.cli(["sum", "up"], { input: "this" });
  expect([code, stdout === `${"é".repeat(300_000)}\n`, stderr.includes("server")]).toEqual([0, true, true]);
  expect(scene.requests[0].messages[1].content).toBe("sum up\n\nthis");
});

test("the exit code says how the run ended", async () => {
  const scene = await stage(refuses(400), asks(["wait", { question: "Which?" }]), asks(["exec", { command: "true" }]));
  expect((await scene.cli(["go"])).code).toBe(1);
  expect(await scene.cli(["go"])).toMatchObject({ code: 3, stdout: "Which?\n" });
  expect(await scene.cli(["--max-steps", "1", "go"])).toMatchObject({ code: 1, stdout: "" });
});

test.each([
  [["--what"], {}, "--what"],
  [["--chunk", "49"], {}, "--chunk"],
  [["--max-steps", "1.5"], {}, "--max-steps"],
  [["-s", ".hidden"], {}, ".hidden"],
  [["--use", "absent"], {}, "absent"],
  [[], { AGENT_USE: "./local" }, "AGENT_USE"],
  [[], { LLM_BASE_URL: "localhost:8080" }, "LLM_BASE_URL"],
  [[], { LLM_EXTRA_BODY: "[]" }, "LLM_EXTRA_BODY"],
  [[], { LLM_API_KEY: "“curly”" }, "LLM_API_KEY"],
  [[], { AGENT_TOOL_SECONDS: "0" }, "AGENT_TOOL_SECONDS"],
  [[], { LLM_MODEL: "" }, "LLM_MODEL"],
  [[], NO_MODEL, ".env"],
])("%j with %j exits 2 and names %s", async (args, env, cause) => {
  const scene = await stage();
  const { code, stderr } = await scene.cli([...args, "hi"], { env, file: scene.copyProject() });
  expect([code, stderr.includes(cause), stderr.trim().split("\n").length]).toEqual([2, true, 1]);
});

test.each(SAVED_FORMS)("a .env saved with %s gives the same request", async (_, save) => {
  const scene = await stage();
  const lines = [
    `export LLM_BASE_URL = ${scene.url}/ # mine`,
    ` LLM_API_KEY='${KEY}$a$$b$1}$'`,
    'LLM_MODEL="modèle #1"',
    'LLM_EXTRA_BODY={"seed": 1}',
  ];
  scene.write(".env", save(`${lines.join("\n")}\n`));
  await scene.cli(["hi"], { env: Object.fromEntries(Object.keys(NO_MODEL).map((name) => [name, undefined])) });
  expect(scene.requests).toMatchObject([{ key: `${KEY}$a$$b$1}$`, model: "modèle #1", seed: 1 }]);
});

test("the environment wins over ./.env, which wins over the one beside the file", async () => {
  const scene = await stage();
  const file = scene.copyProject();
  scene.write("../copy/.env", 'LLM_MODEL=beside\nLLM_API_KEY=beside\nLLM_EXTRA_BODY={"seed":1}');
  scene.write(".env", "LLM_MODEL=here$x\nLLM_API_KEY=here");
  await scene.cli(["hi"], { file, env: { LLM_API_KEY: "" } });
  expect(scene.requests).toMatchObject([{ model: "test", key: "here", seed: 1 }]);
});

test(".env.example, unedited, gives the demo", async () => {
  const scene = await stage();
  copyFileSync(join(PROJECT, ".env.example"), join(scene.work, ".env"));
  const { code, stderr } = await scene.cli([], { env: NO_MODEL, file: scene.copyProject() });
  expect([code, stderr.includes("scripted")]).toEqual([0, true]);
});

test("the file works alone in an empty folder, and -c carries on", async () => {
  const scene = await stage(says("first"));
  const file = join(scene.root, "agent-loop-mini.ts");
  copyFileSync(MAIN, file);
  await scene.cli(["-c", "one"], { file });
  await scene.cli(["-c", "two"], { file });
  expect(scene.sent()).toMatch(/"one".*"first".*"two"/);
  expect((await scene.cli([], { file, env: NO_MODEL })).code).toBe(2);
});

test("a closed stdout cancels the run quietly, and the session goes on", async () => {
  const scene = await stage((response) => {
    child.stdout.destroy();
    setTimeout(asks(["exec", { command: "touch ran" }]), 100, response);
  });
  const { child, ended } = scene.start(["--json", "-y", "-s", "s", "go"]);
  expect(await ended).toMatchObject({ code: 130, stderr: "" });
  expect([scene.has("ran"), (await scene.run()).final.status]).toEqual([false, "done"]);
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s ends the run and its child", async (signal) => {
  const scene = await stage(asks(["exec", { command: "echo $$ > new; mv new pid; exec sleep 60" }]));
  const { child, ended } = scene.start(["-y", "go"]);
  await until(() => scene.has("pid"));
  child.kill(signal);
  expect((await ended).code).toBe(130);
  await until(() => !isRunning(scene.read("pid")));
});

test("the REPL outlives a failure and a Ctrl-C, takes a paste as one prompt, and says how to resume", async () => {
  const scene = await stage(refuses(400, "nope"), (response) =>
    response.writeHead(200).write(frame({ content: "so far" })),
  );
  const { see, type, child } = openTerminal(scene, ["-s", "talk"]);
  for (const [keys, reply] of [
    ["/help\r", "/code-review"],
    ["/absent\r", "no skill"],
    ["one\r", "nope"],
  ]) {
    await see("> ");
    type(keys);
    await see(reply);
  }
  await see("> ");
  type("two\r");
  await see("waiting for the model");
  await see("so far");
  type("\x03");
  await see("aborted");
  await see("> ");
  type("a\rb\rc");
  await Bun.sleep(200);
  type("\r");
  await see("done");
  await see("> ");
  type("\x04");
  await see("-s talk");
  expect(await child.exited).toBe(0);
  expect(
    scene.requests
      .at(-1)
      .messages.slice(1)
      .map((message) => message.content),
  ).toEqual(["one", "two", "a\nb\nc"]);
});

test("approval shows the whole command, ignores what was typed ahead, and knows no, always and Ctrl-C", async () => {
  const touch = (name) => ["exec", { command: `${": padding;".repeat(30)}\ntouch ${name}` }];
  const scene = await stage((response) => {
    type("y\ry");
    setTimeout(
      asks(touch("denied"), touch("allowed"), touch("unasked"), ["write_file", { path: "late", content: "" }]),
      100,
      response,
    );
  });
  const { see, type, child } = openTerminal(scene, ["go"]);
  for (const [shown, keys] of [
    ["touch denied", "\r"],
    ["touch allowed", "a\r"],
    ["path: late", "\x03"],
  ]) {
    await see(shown);
    await see("Allow?");
    type(keys);
  }
  expect(await child.exited).toBe(130);
  expect(["denied", "allowed", "unasked", "late"].map(scene.has)).toEqual([false, true, true, false]);
});

test("control sequences never reach the screen, reasoning is dim, and NO_COLOR is respected", async () => {
  const nasty = "\x1b]0;title\x07\x1b[2J\x9b\u202e";
  const scene = await stage();
  scene.write("file", nasty);
  for (const NO_COLOR of ["", "1"]) {
    scene.replies.push(
      asks(["read_file", { path: "file" }], [nasty, {}]),
      sse(frame({ reasoning: "hmm", content: nasty }, "stop")),
    );
    const { see, screen } = openTerminal(scene, ["go"], { NO_COLOR });
    await see("[done");
    for (const raw of ["\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e"]) expect(screen()).not.toContain(raw);
    expect([screen().includes("\x1b[2mhmm"), screen().includes("\x1b")]).toEqual([!NO_COLOR, !NO_COLOR]);
  }
});
