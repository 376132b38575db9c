import { expect, setDefaultTimeout, test } from "bun:test";
import { spawn } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { repairArgs } from "../../skills/companions/guards/arguments.ts";
import { asks, KEY, MAIN, SAVED_FORMS, SLOW, stage, until } from "../helpers.ts";

setDefaultTimeout(SLOW);

const SCHEMA = {
  required: ["path"],
  properties: {
    path: { type: "string" },
    offset: { type: "integer", minimum: 1 },
    count: { type: "integer", minimum: 1 },
    all: { type: "boolean" },
    sizes: { type: "array", items: { type: "number" } },
    note: { type: ["string", "null"] },
  },
};
test.each([
  [{ offset: "41" }, { offset: 41 }],
  [{ all: "True" }, { all: true }],
  [{ sizes: '[1, "2.5"]' }, { sizes: [1, 2.5] }],
  [{ offset: null, all: "" }, {}],
  [{ offset: "0" }, {}],
])("the arguments %j can mean only %j", (written, meant) => {
  expect(repairArgs(written, SCHEMA)).toEqual(meant);
});

test.each([{ path: "41" }, { path: null }, { note: null }, { count: 0 }, { offset: "1.5" }, { all: "1" }])(
  "the arguments %j are left as they are",
  (written) => expect(repairArgs(written, SCHEMA)).toEqual(written),
);

test("a tool and the approval get the mended arguments, and the history keeps what the model wrote", async () => {
  const scene = await stage();
  const approve = (call) => Array.isArray(call.args.argv);
  const [result] = await scene.results([["exec", { argv: '["echo","hi"]' }]], { approve });
  expect(result.output).toBe("hi\n");
  expect(JSON.parse(scene.requests[1].messages[2].tool_calls[0].function.arguments).argv).toBe('["echo","hi"]');
});

test("exec takes a time limit of its own, and a command that runs out of time is told so", async () => {
  const calls = [
    ["exec", { command: "sleep 0.5; echo built", timeout: 50 }],
    ["exec", { command: "sleep 50" }],
  ];
  const [longer, usual] = await (await stage()).results(calls, { toolSeconds: 0.2 });
  expect([longer.output, usual.output]).toEqual(["built\n", expect.stringContaining("give timeout")]);
});

test("output that is cut is kept for read_file, without keys or what a hook has hidden", async () => {
  const scene = await stage();
  scene.write("key", KEY);
  const hooks = { afterTool: (_, { output }) => output.replace("\n15001\n", "\n[private]\n") };
  const [cut] = await scene.results([["exec", { command: "seq 20000; cat key; seq 9000; exit 1" }]], { hooks });
  expect(cut.output).toEndWith("[exit status: 1]");
  const path = /read_file on (\S+)/.exec(cut.output)[1];
  const [middle] = await scene.results([["read_file", { path, offset: 15_000, limit: 2 }]]);
  expect(middle.output).toStartWith("15000\n[private]\n");
  expect(scene.read(path)).not.toContain(KEY);
});

test("a model that asks for the same long output again and again is stopped", async () => {
  const scene = await stage();
  scene.fallback = asks(["exec", { command: "seq 5000" }]);
  const { final } = await scene.run({ maxSteps: 10 });
  expect(final).toMatchObject({ status: "stopped", text: expect.stringContaining("repeated") });
});

test("only the latest outputs are kept, and the rest of AGENT_HOME stays out of reach", async () => {
  const scene = await stage();
  await scene.results(Array.from({ length: 23 }, (_, first) => ["exec", { command: `seq ${first} 5000` }]));
  expect(readdirSync(join(scene.home, "output"))).toHaveLength(20);
  const [result] = await scene.results([["read_file", { path: join(scene.home, "output/../sessions/s.jsonl") }]]);
  expect(result.output).toContain("outside the workspace");
});

test("a command gets the shell's variables and a skill's, but no other from .env, and no editor", async () => {
  const command = 'echo "[$DATABASE] [$LOCAL] [$BUILT] $REGION $NEEDED $EDITOR [$TELEGRAM_BOT_TOKEN]"';
  const scene = await stage(asks(["exec", { command }]));
  scene.write(".env", "DATABASE=real\nBUILT=$DATABASE-2\nREGION=north\nNEEDED=token\n");
  scene.write(".env.local", "LOCAL=mine\n");
  const gate = "metadata: {openclaw: {requires: {env: [NEEDED]}}}";
  scene.write(".agents/skills/api/SKILL.md", `---\ndescription: d\n${gate}\n---\n`);
  const env = { REGION: "south", EDITOR: "vi", TELEGRAM_BOT_TOKEN: "1:short" };
  const [{ output }] = (await scene.cli(["--json", "-y", "go"], { env })).of("observation");
  expect(output).toBe("[] [] [] south token true []\n");
});

test.each(SAVED_FORMS)("piped input saved with %s is read as a file is", async (_, save) => {
  const scene = await stage();
  await scene.cli([], { input: save("café\n茶") });
  expect(scene.requests[0].messages[1].content).toMatch(/^café *\n茶$/);
});

test("endless piped input is refused, and nothing is sent", async () => {
  const scene = await stage();
  const command = ["sh", "-c", 'yes | "$@"', "sh", process.execPath];
  const { code, stderr } = await scene.cli(["go"], { command });
  expect([code, stderr, scene.requests]).toEqual([2, expect.stringContaining("10 MB"), []]);
});

test("a silent pipe gets a hint, and Ctrl-C still ends the wait", async () => {
  const scene = await stage();
  const child = spawn(process.execPath, [MAIN, "go"], { cwd: scene.work, env: scene.env() });
  scene.children.push(child);
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  await until(() => stderr.includes("Waiting for piped input"));
  child.kill("SIGINT");
  await until(() => child.exitCode !== null);
  expect(child.exitCode).toBe(130);
});

test("-c passes over a Telegram chat", async () => {
  const scene = await stage();
  await scene.run({ session: "mine", prompt: "my words" });
  await scene.run({ session: "telegram-7", prompt: "their words" });
  await scene.cli(["-c", "again"]);
  expect(scene.requests.at(-1).messages[1].content).toBe("my words");
});
