import { expect } from "bun:test";
import { readdirSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { applyEdit, clip, fields, holdsSecrets, MAX_OUTPUT, validate } from "../agent-loop-mini.ts";
import { asks, isRunning, KEY, setEnv, until } from "./helpers.ts";
import { hint, plainStage, rule, watchFlushes } from "./rules.ts";

const fail = (message) => () => {
  throw new Error(message);
};
const never = () => new Promise(() => {});
const RISKY = { risky: true };

/** Has the model call a tool that returns its text. `tool` changes that tool, and `setUp` the agent. */
async function callEcho({ tool, name = "echo", args = { text: "hi" }, setUp, hooks, signal, ...options } = {}) {
  const scene = await plainStage();
  const agent = await scene.agent(options);
  const echo = {
    description: "",
    parameters: fields({ text: { type: "string" } }),
    execute: ({ text }) => text,
    ...tool,
  };
  let ran = false;
  function execute(...all) {
    ran = true;
    return echo.execute(...all);
  }
  agent.tools.set("echo", { ...echo, execute });
  setUp?.(agent);
  const [{ id, ok, output, ...rest } = {}] = await scene.results([[name, args]], { agent, hooks, signal });
  return { id, name: rest.name, ok, output, ran, scene };
}

function expectSuccess({ ok, output }, expected) {
  expect({ ok, output }, "the result").toBeEqual({ ok: true, output: expected });
}

function expectRefusal({ ok, output, ran }, words = "") {
  expect({ ok, ran }, `the result, whose output is ${JSON.stringify(output)}`).toBeEqual({ ok: false, ran: false });
  expect(output, "the output").toContain(words);
}

rule("a call's result is what its tool returns", async () => {
  hint("Find the tool with toolNamed, await tool.execute(args, run, signal), and return { id, name, ok, output }.");
  expectSuccess(await callEcho(), "hi");
  expectSuccess(await callEcho({ tool: { execute: async () => "later" } }), "later");
});

rule("the result has the call's id and name", async () => {
  hint("The id is how the server pairs a result with its call.");
  const { id, name, scene } = await callEcho();
  const [call] = scene.requests[1].messages[2].tool_calls;
  expect({ id, name }).toBeEqual({ id: call.id, name: "echo" });
});

rule("a tool that throws gives a failed result, and the run goes on", async () => {
  hint("In runTool, catch the error. Set `ok` to false, and the output to describe(error).");
  const { ok, output } = await callEcho({ tool: { execute: fail("No paper.") } });
  expect({ ok, output }, "the result").toBeEqual({ ok: false, output: "No paper." });
});

rule("a value that is no string becomes JSON, and nothing becomes (no output)", async () => {
  hint("JSON.stringify(undefined) is undefined, so one || at the end covers both kinds of nothing.");
  expectSuccess(await callEcho({ tool: { execute: () => ({ n: 1 }) } }), '{"n":1}');
  expectSuccess(await callEcho({ tool: { execute: () => 0 } }), "0");
  expectSuccess(await callEcho({ tool: { execute: () => "" } }), "(no output)");
  expectSuccess(await callEcho({ tool: { execute: () => {} } }), "(no output)");
});

rule("a call to a tool that does not exist is told which ones do", async () => {
  hint("toolNamed(call.name, run.tools) throws the right error. Check the call inside runTool's `try`.");
  expectRefusal(await callEcho({ name: "fly" }), "read_file");
});

rule("arguments that were not JSON are refused", async () => {
  hint('call.args is null then. Throw an Error with the word "JSON" in it.');
  expectRefusal(await callEcho({ args: '{"text":' }), "JSON");
});

rule("arguments that do not fit the schema are refused", async () => {
  hint('validate(args, tool.parameters, "arguments") throws an error that says what to mend.');
  expectRefusal(await callEcho({ args: { text: 7 } }), "text must be of type string");
});

rule("arguments are repaired before they are validated, and the history keeps what the model wrote", async () => {
  hint("Go on with what run.agent.repairArgs(call.args, tool, run) returns. Do not assign it to call.args.");
  const setUp = (agent) => (agent.repairArgs = ({ text }) => ({ text: `repaired ${text}` }));
  const result = await callEcho({ args: { text: 7 }, setUp });
  expectSuccess(result, "repaired 7");
  const [call] = result.scene.requests[1].messages[2].tool_calls;
  expect(call.function.arguments, "the arguments in the next request").toBeEqual('{"text":7}');
});

rule("a string from beforeTool denies the call", async () => {
  hint("Await askHooks(run, (hooks) => hooks.beforeTool?.({ ...call, args }, run)), and throw what it gives.");
  expectRefusal(await callEcho({ hooks: { beforeTool: async ({ name }) => `No ${name} today.` } }), "No echo today.");
  expectRefusal(await callEcho({ hooks: { beforeTool: fail("My bug.") } }), "My bug.");
});

rule("a risky call runs only if it is approved", async () => {
  hint('Await run.agent.approve(…). If it says no, throw an Error with the word "approve" in it.');
  expectSuccess(await callEcho({ tool: RISKY, approve: async () => true }), "hi");
  expectRefusal(await callEcho({ tool: RISKY, approve: async () => false }), "approve");
});

rule("a call that is not risky needs no approval, and a function may decide which is", async () => {
  hint("If tool.risky is a function, call it with (args, run).");
  const options = { tool: { risky: ({ text }, run) => text === run.prompt }, approve: () => false };
  expectSuccess(await callEcho({ approve: () => false }), "hi");
  expectSuccess(await callEcho(options), "hi");
  expectRefusal(await callEcho({ ...options, args: { text: "go" } }), "approve");
});

rule("the hooks and the user see the repaired arguments, and the user the tool's preview", async () => {
  hint("Await tool.preview?.(args, run), and hand approve { ...call, args, preview }.");
  const seen = [];
  await callEcho({
    tool: { risky: true, preview: async ({ text }) => `Says ${text}` },
    setUp: (agent) => (agent.repairArgs = () => ({ text: "repaired" })),
    hooks: { beforeTool: ({ name, args }) => void seen.push(`hook: ${name} ${args.text}`) },
    approve: ({ name, args, preview }) => seen.push(`user: ${name} ${args.text}, ${preview}`),
  });
  expect(seen, "what each saw").toBeEqual(["hook: echo repaired", "user: echo repaired, Says repaired"]);
});

rule("nobody is asked about a call that cannot run", async () => {
  hint("Ask the user last: after validation, the hooks and the preview.");
  const approve = fail("The user was asked.");
  expectRefusal(await callEcho({ tool: RISKY, approve, args: {} }), "text is required");
  expectRefusal(await callEcho({ tool: RISKY, approve, hooks: { beforeTool: () => "Denied." } }), "Denied.");
  expectRefusal(await callEcho({ tool: { risky: true, preview: fail("Hopeless.") }, approve }), "Hopeless.");
});

rule("the session is flushed before a risky call runs", async () => {
  hint("Once the call is approved, call flushFile(run.agent.sessions.path(run.session)).");
  const flushed = watchFlushes();
  const execute = (_, { agent, session }) => flushed(agent.sessions.path(session));
  const { output } = await callEcho({ tool: { risky: true, execute } });
  expect(output, "what a power cut during the call would leave").toContain('"name":"echo"');
});

rule("once the run has ended or is cancelled, a call is not run, and nobody is asked", async () => {
  hint("Look at run.ending and run.signal.aborted first of all.");
  const cancel = new AbortController();
  for (const stop of [(run) => run.end("stopped", "Enough."), () => cancel.abort()]) {
    let asked = false;
    const hooks = { onEvent: ({ type }, run) => type === "tool_call" && stop(run) };
    expectRefusal(await callEcho({ tool: RISKY, hooks, signal: cancel.signal, approve: () => (asked = true) }));
    expect(asked, "whether the user was asked").toBeEqual(false);
  }
});

rule("a call is not run if the run was cancelled while the user was being asked", async () => {
  hint("After all the waiting, call run.signal.throwIfAborted().");
  const cancel = new AbortController();
  function approve() {
    cancel.abort();
    return true;
  }
  expectRefusal(await callEcho({ tool: RISKY, approve, signal: cancel.signal }));
});

rule("when the time is up, the tool's signal fires", async () => {
  hint("Get the signal from deadline(run.agent.toolSeconds, run.signal), and hand it to execute.");
  const execute = (_args, _run, signal) => new Promise((resolve) => signal.addEventListener("abort", resolve));
  const { ran } = await callEcho({ tool: { execute }, toolSeconds: 0.01 });
  expect(ran, "whether the tool ran").toBeEqual(true);
});

rule("a tool may set its own time limit, and is abandoned if it ignores its signal", async () => {
  hint("The limit is tool.seconds?.(args) ?? run.agent.toolSeconds. Await unlessAborted(signal, tool.execute(…)).");
  const { ok, output } = await callEcho({ tool: { execute: never, seconds: ({ text }) => text.length / 100 } });
  expect({ ok, output }, "the result").toBeEqual({ ok: false, output: "Timed out after 0.02 s." });
});

rule("the timer is cleared when the tool is done, or has thrown", async () => {
  hint("Call clearTimeout(timer) in a `finally`. A timer that is left keeps the process alive.");
  for (const finish of [() => "Done.", fail("Oops.")]) {
    let signal = null;
    function execute(_args, _run, given) {
      signal = given;
      return finish();
    }
    await callEcho({ tool: { execute }, toolSeconds: 0.05 });
    await Bun.sleep(60);
    expect(signal.aborted, "whether the signal fired later").toBeEqual(false);
  }
});

rule("each afterTool hook may replace the output that the last one left", async () => {
  hint('Loop over run.hooks yourself, since askHooks stops at the first string. Ask `typeof x === "string"`.');
  const setUp = (agent) => agent.hooks.push({ afterTool: (call, { output }) => `${call.name}: ${output}` });
  expectSuccess(await callEcho({ setUp, hooks: { afterTool: async (_, { output }) => `${output}!` } }), "echo: hi!");
  expectSuccess(await callEcho({ hooks: { afterTool: () => "" } }), "");
});

rule("afterTool sees a failure too", async () => {
  hint("Ask these hooks after the `catch`, and not inside the `try`.");
  const hooks = { afterTool: (_, { ok }) => `ok is ${ok}` };
  expect((await callEcho({ name: "fly", hooks })).output, "the output").toBeEqual("ok is false");
});

rule("if afterTool throws, the output that it might have hidden is withheld", async () => {
  hint("Give the hooks a `try` of their own, whose `catch` replaces the output.");
  const { output } = await callEcho({ args: { text: "private" }, hooks: { afterTool: fail("My bug.") } });
  expect(String(output), "the output").toContain("My bug.");
  expect(output, "the output").not.toContain("private");
});

rule("no preview, question, tool or afterTool hook that never answers can outlast a cancel", async () => {
  hint("Await each of the four through unlessAborted. The tool's signal must come from deadline(…, run.signal).");
  const ways = [
    (hang) => ({ tool: { risky: true, preview: hang } }),
    (hang) => ({ tool: RISKY, approve: hang }),
    (hang) => ({ tool: { execute: hang } }),
    (hang) => ({ hooks: { afterTool: hang } }),
  ];
  const calls = ways.map((way) => {
    const cancel = new AbortController();
    return callEcho({ ...way(() => new Promise(() => cancel.abort())), signal: cancel.signal });
  });
  for (const { name } of await Promise.all(calls)) expect(name, "the result's name").toBeEqual("echo");
});

rule("a key is hidden in an output, an error and what a hook wrote", async () => {
  hint("Mask once, at the very end of runTool.");
  for (const options of [{ tool: { execute: () => KEY } }, { tool: { execute: fail(KEY) } }]) {
    expect((await callEcho(options)).output, "the output").toBeEqual("[key hidden]");
  }
  expectSuccess(await callEcho({ hooks: { afterTool: () => KEY } }), "[key hidden]");
});

rule("a long output is cut to size, and only after keys are hidden", async () => {
  hint("Use clip(mask(output)). The other way round, half a key would not be recognised.");
  const { output } = await callEcho({ tool: { execute: () => KEY.repeat(5000) } });
  expect(output.length, "the output's length").toBeLessThanOrEqual(MAX_OUTPUT);
  expect(output.replaceAll("[key hidden]", ""), "what is left besides whole masks").not.toMatch(/sk-|89/);
});

// The rest is about lines that the exercise leaves in place.

const outputsOf = (results) => results.map((result) => result.output);
const exec = async (args, options) => (await (await plainStage()).results([["exec", args]], options))[0];

rule("clip keeps both ends, and leaves a text that fits alone", () => {
  expect([clip("0123456789", 10), clip("0123456789", 7, "…")]).toEqual(["0123456789", "012…789"]);
  expect(clip("👋".repeat(9), 7, "…").isWellFormed()).toBe(true);
});

rule("validate names the argument that does not fit, and what would", () => {
  const schema = fields({ n: { type: "integer", minimum: 1 } }, { tag: { enum: ["a", "b"] } });
  expect(() => validate({ n: 1, tag: "a" }, schema, "x")).not.toThrow();
  for (const [value, message] of [
    [[], "x must be of type object"],
    [{}, "x.n is required"],
    [{ n: 1.5 }, "x.n must be of type integer"],
    [{ n: 0 }, "x.n must be at least 1"],
    [{ n: 1, tag: "c" }, "x.tag must be one of: a, b"],
    [{ n: 1, size: 2 }, /x.size is unknown.*n, ?tag/],
  ]) {
    expect(() => validate(value, schema, "x")).toThrow(message);
  }
});

rule("only the tools that change something need approval", async () => {
  const scene = await plainStage();
  scene.write("a", "one");
  const calls = {
    write_file: { path: "a", content: "" },
    edit_file: { path: "a", old: "one", new: "" },
    exec: { command: "true" },
    read_file: { path: "a" },
    save_memory: { text: "A fact.", layer: "user" },
    wait: { question: "Which?" },
  };
  const results = await scene.results(Object.entries(calls), { approve: () => false });
  expect(results.filter(({ ok }) => ok).map(({ name }) => name)).toEqual(["read_file", "save_memory", "wait"]);
});

rule("wait ends the run with its question", async () => {
  const { final, of } = await (await plainStage(asks(["wait", { question: "Which?" }]))).run();
  expect([final.status, final.text, of("observation")[0].output]).toEqual([
    "waiting",
    "Which?",
    expect.stringContaining("answer"),
  ]);
});

rule("read_file gives the lines that were asked for, even of a file that is not UTF-8", async () => {
  const scene = await plainStage();
  scene.write("a", Buffer.from("one\ntwo\nthré\n", "latin1"));
  const pages = [{}, { offset: 2, limit: 1 }, { offset: 3 }, { offset: 4 }];
  const results = await scene.results(pages.map((page) => ["read_file", { path: "a", ...page }]));
  const pastTheEnd = expect.stringContaining("past the end");
  expect(outputsOf(results)).toEqual(["one\ntwo\nthr\ufffd\n", "two\n", "thr\ufffd\n", pastTheEnd]);
});

rule("read_file refuses what is missing, binary, huge or not a regular file", async () => {
  const scene = await plainStage();
  scene.write("binary", Buffer.from([1, 0, 2]));
  truncateSync(scene.write("huge", ""), 11e6);
  Bun.spawnSync(["mkfifo", join(scene.work, "pipe")]);
  const results = await scene.results(["absent", "binary", "huge", "pipe"].map((path) => ["read_file", { path }]));
  expect(outputsOf(results).join("\n")).toMatch(/no file.*\n.*is binary.*\n.*10 MB.*\n.*not a regular file/);
});

rule("a file of secrets is known by its name or its folder", () => {
  const secret = [".env", ".env.local", "id_rsa", "a.pem", "a.key", ".npmrc", ".git-credentials", ".aws/config"];
  const harmless = [".env.example", "id_rsa.pub", "environment", "keys.ts"];
  expect([...secret, ...harmless].filter((name) => holdsSecrets(`/project/${name}`))).toEqual(secret);
});

rule("reading a file of secrets needs approval, also through a link", async () => {
  const scene = await plainStage();
  symlinkSync(scene.write(".env", "private"), join(scene.work, "notes"));
  const calls = [".env", "notes"].map((path) => ["read_file", { path }]);
  expect(outputsOf(await scene.results(calls, { approve: () => false })).join()).not.toContain("private");
  expect(outputsOf(await scene.results(calls))).toEqual(["private", "private"]);
});

rule("file tools cannot leave the workspace by path or by link", async () => {
  const scene = await plainStage();
  const outside = scene.write("../work-2/note", "private");
  const links = { out: "../work-2", dangling: "../work-2/new", loop: "loop" };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(scene.work, name));
  for (const path of ["../work-2/note", outside, "out/note", "out/deep/new", "dangling", "dangling/file", "loop"]) {
    const results = await scene.results([
      ["read_file", { path }],
      ["write_file", { path, content: "" }],
      ["edit_file", { path, old: "private", new: "" }],
    ]);
    expect(results.filter((result) => result.ok)).toEqual([]);
  }
  expect([readdirSync(join(scene.root, "work-2")), scene.read(outside)]).toEqual([["note"], "private"]);
});

rule("a path that starts with ~ means the home folder, which is outside", async () => {
  const [result] = await (await plainStage()).results([["read_file", { path: "~/never-there" }]]);
  expect(result.output).toContain("outside the workspace");
});

rule("a working skill's folder may be read wherever it is, but not written to", async () => {
  const scene = await plainStage();
  const good = scene.write("../skills/good/SKILL.md", "---\ndescription: d\n---\n");
  const broken = scene.write("../skills/broken/SKILL.md", "No front matter.");
  const agent = await scene.agent();
  agent.skillFolders.push(join(scene.root, "skills"));
  const calls = [good, broken].map((path) => ["read_file", { path }]);
  const results = await scene.results([...calls, ["write_file", { path: good, content: "" }]], { agent });
  expect(results.map((result) => result.ok)).toEqual([true, false, false]);
});

rule("write_file makes the folders that it needs, and edit_file changes what it wrote", async () => {
  const scene = await plainStage();
  const results = await scene.results([
    ["write_file", { path: "a/b/c", content: "café" }],
    ["edit_file", { path: "a/b/c", old: "café", new: "tea" }],
  ]);
  expect(outputsOf(results).join()).toMatch(/5 bytes.*a\/b\/c.*a\/b\/c/);
  expect(scene.read("a/b/c")).toBe("tea");
});

rule("an edit is literal, keeps all other bytes, and replaces all from left to right", () => {
  expect(applyEdit(Buffer.from("\ufeffone\r\ntwo\r\n"), { old: "two", new: "$&" })).toBe("\ufeffone\r\n$&\r\n");
  expect(applyEdit(Buffer.from("aaaaa"), { old: "aa", new: "b", replace_all: true })).toBe("bba");
});

rule("an edit is refused if the match is missing or doubtful, or the file is not UTF-8", () => {
  const edit = (bytes, old) => () => applyEdit(Buffer.from(bytes), { path: "a", old, new: "X" });
  expect(edit("aaa", "b")).toThrow("is not in");
  expect(edit("aaa", "")).toThrow("is not in");
  expect(edit("aaa", "aa")).toThrow("more than once");
  expect(edit([0xe9, 0x61], "a")).toThrow("not UTF-8");
});

rule("exec takes a command for bash, or argv for no shell, and not both or neither", async () => {
  if (Bun.which("bash")) expect((await exec({ command: "echo a/{b,c}" })).output).toBe("a/b a/c\n");
  expect((await exec({ argv: ["echo", "$HOME;"] })).output).toBe("$HOME;\n");
  for (const args of [{}, { command: "true", argv: ["true"] }]) expect((await exec(args)).output).toContain("only one");
});

rule("a command that fails is a failure with its output, and gets no input", async () => {
  expect(await exec({ command: "cat; echo why >&2; exit 3" })).toMatchObject({
    ok: false,
    output: "why\n\n[exit status: 3]",
  });
  expect(await exec({ argv: ["no-such"] })).toMatchObject({ ok: false, output: expect.stringContaining("no-such") });
});

rule("a command's output is passed on as it comes, and a flood is held only in part", async () => {
  const { run } = await (await plainStage()).idleRun();
  let length = 0;
  const options = { signal: run.signal, onOutput: (text) => (length += text.length) };
  const output = await run.agent.runCommand(
    ["sh", "-c", "echo FIRST; yes | head -c 15000000; echo LAST"],
    run,
    options,
  );
  expect([length, output.slice(0, 5), output.slice(-5)]).toEqual([15_000_011, "FIRST", "LAST\n"]);
  expect(output.length).toBeWithin(10e6, 12e6);
});

rule("a command whose signal has fired is not started", async () => {
  const scene = await plainStage();
  const { run } = await scene.idleRun();
  await run.agent.runCommand(["touch", "ran"], run, { signal: AbortSignal.abort() }).catch(() => {});
  expect(scene.has("ran")).toBe(false);
});

rule("a time-out kills the whole process group, and keeps what was printed", async () => {
  const { output } = await exec({ command: "sleep 30 & echo $!; wait" }, { toolSeconds: 1 });
  expect(output).toMatch(/^\d+\n\n\[killed: Timed out/);
  await until(() => !isRunning(Number.parseInt(output, 10)));
});

rule("a background child does not hold the run up, and is spared when the run is cancelled later", async () => {
  const cancel = new AbortController();
  const scene = await plainStage(asks(["exec", { command: "sleep 30 & echo $!" }]), () => cancel.abort());
  const [result] = (await scene.run({ signal: cancel.signal })).of("observation");
  expect([result.ok, isRunning(result.output)]).toEqual([true, true]);
  process.kill(Number(result.output));
});

rule("a background child may go on printing, and does not keep the agent from exiting", async () => {
  const server = "(until [ -e go ]; do sleep 0.05; done; echo log && touch served; exec sleep 30) & echo $! > pid";
  const client = "touch go; until [ -e served ]; do sleep 0.05; done";
  const scene = await plainStage(asks(["exec", { command: server }], ["exec", { command: client }]));
  const { of } = await scene.cli(["--json", "-y", "go"]);
  process.kill(Number(scene.read("pid")));
  expect(of("observation").map((result) => result.ok)).toEqual([true, true]);
});

rule("a command gets the user's variables, but no key under any name", async () => {
  setEnv({ LLM_API_KEY: "short", COPY_OF_KEY: `x ${KEY}`, MY_OWN: "kept" });
  const { output } = await exec({ command: 'echo "$LLM_API_KEY|$COPY_OF_KEY|$MY_OWN"' });
  expect(output).toBe("||kept\n");
});
