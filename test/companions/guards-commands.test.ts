import { expect, setDefaultTimeout, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { tidy } from "../../skills/shared/tidy.ts";
import { asks, KEY, SLOW, says, stage } from "../helpers.ts";
import { use } from "./guards-helpers.ts";

setDefaultTimeout(SLOW);

test.each([
  ["\x1b[1;32mcompiled\x1b[0m 3 files\n", "compiled 3 files\n"],
  ["10%\r55%\r\x1b[K100%\n", "10%\n55%\n100%\n"],
  ["Ada,31\r,paid\r\n", "Ada,31\n,paid\n"],
])("the output %j is shown as %j, however often it comes", (printed, shown) => {
  expect(tidy(printed.repeat(5000))).toBe(shown.repeat(5000));
});

test("a line of nothing but carriage returns does not hang the agent", () => {
  expect(tidy(`${"\r".repeat(3e6)}\n`)).toHaveLength(3e6);
});

test("a script may write to /dev/stderr and /dev/stdout, wait for its children, and keep its exit status", async () => {
  const command = "echo one >/dev/stderr; echo two >/dev/stdout & wait; exit 4";
  const { ok, output } = await use(await stage(), "exec", { command });
  expect([ok, output]).toEqual([false, expect.stringMatching(/^one\ntwo\n.*4/s)]);
});

test("a key that colour codes have split is still masked", async () => {
  const scene = await stage();
  scene.write("log", `\x1b[31m${KEY.slice(0, 9)}\x1b[0m${KEY.slice(9)}`);
  expect((await use(scene, "exec", { command: "cat log; false" })).output).toStartWith("[key hidden]\n");
});

test.if(process.platform === "linux")("200 MB of colours, emoji and redrawn lines take under 120 MB", async () => {
  const scene = await stage();
  scene.write("line", "\x1b[32m👋 1%\r\x1b[0m👋 2%");
  const peaks = [];
  for (const command of ["echo hi", 'yes "$(cat line)" | head -c 200000000']) {
    const { child, ended } = scene.start(["-y", "go"]);
    scene.replies.push(asks(["exec", { command }]), (response) => {
      peaks.push(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1] / 1024);
      says("ok")(response);
    });
    await ended;
  }
  expect(scene.requests.at(-1).messages.at(-1).content).toStartWith("👋 1%\n👋 2%\n");
  expect(peaks[1] - peaks[0]).toBeLessThan(120);
});

test.each([
  ["NULs", "head -c 50000 /dev/zero"],
  ["over 10 MB of wide letters", "yes 茶茶茶 | head -c 15000000"],
])("output with %s is kept in a private file that read_file can read", async (_, command) => {
  const scene = await stage();
  const path = /read_file on (\S+)/.exec((await use(scene, "exec", { command })).output)[1];
  expect([(await use(scene, "read_file", { path })).ok, statSync(path).mode & 0o077]).toEqual([true, 0]);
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
  expect(result.ok).toBe(false);
});

test("a command gets the shell's variables, but no editor, no bot's token and nothing from a .env", async () => {
  const command = 'echo "[$DATABASE] [$LOCAL] [$OURS] $REGION $EDITOR [$TELEGRAM_BOT_TOKEN]"';
  const scene = await stage(asks(["exec", { command }]));
  scene.write(".env", "DATABASE=real\nREGION=north\n");
  scene.write(".env.local", "LOCAL=mine\n");
  scene.write("../home/.env", "OURS=setting\n");
  const env = { REGION: "south", EDITOR: "vi", TELEGRAM_BOT_TOKEN: "1:short" };
  const [{ output }] = (await scene.cli(["--json", "-y", "go"], { env })).of("observation");
  expect(output).toBe("[] [] [] south true []\n");
});
