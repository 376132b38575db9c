import { expect, setDefaultTimeout, test } from "bun:test";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { MANY_CHARACTERS } from "../../skills/learn/eval/outcome.ts";
import { asText, reportOn } from "../../skills/learn/eval/report.ts";
import { MAX_ERRORS_IN_A_ROW } from "../../skills/learn/eval/schedule.ts";
import { asks, frame, NO_MODEL, PROJECT, refuses, SLOW, says, stage, until } from "../helpers.ts";
import { evaluate, quiz, start, storedTrials } from "./eval-helpers.ts";

setDefaultTimeout(SLOW);
const silence = () => {};
const outcomes = (scene) => storedTrials(scene).map(({ outcome }) => outcome);
const manual = readFileSync(join(PROJECT, "skills/learn/eval/SKILL.md"), "utf8");
const manualsTasks = (scene) => scene.write("my-tasks.ts", /```ts\n(.*?)```/s.exec(manual)[1]);

test("the manual's example compares two prompts, and the report leads to a failure's session and trace", async () => {
  const scene = await stage();
  const tasks = manualsTasks(scene);
  const work = asks(["exec", { command: "mv draft.txt final.txt; echo echo hello > hello.sh" }]);
  scene.fallback = (response, { messages }) => {
    if (!messages[0].content.startsWith("careful")) return says("No idea.")(response);
    return (messages.length === 2 ? work : says("It is 7351."))(response);
  };
  const variants = ["short", "careful"].map((name) => `${name}=--system @${scene.write(`${name}.md`, name)}`);
  const { code, report } = await evaluate(scene, ["--tasks", tasks, "--trials", "1", "--no-sandbox", ...variants]);
  expect([code, report.differing.length]).toEqual([0, 3]);
  expect(report.variants).toMatchObject([
    { name: "short", passed: 0, trials: 3, steps: 1, verdict: null },
    { name: "careful", passed: 3, trials: 3, steps: 2, verdict: "unclear" },
  ]);
  expect(report.failures[0].files).toHaveLength(2);
  for (const file of report.failures[0].files) {
    expect(scene.read(file)).toContain("No idea.");
    expect(asText(report)).toContain(file);
  }
});

test("the manual's example runs with no model too", async () => {
  const scene = await stage();
  const { report } = await evaluate(scene, ["--tasks", manualsTasks(scene), "--trials", "1"], NO_MODEL);
  expect(report.variants).toMatchObject([{ passed: 3, trials: 3 }]);
});

test("a --plain failure has a session and a trace too, and results shared without them name none", async () => {
  const scene = await stage(says("wrong"));
  const { report } = await evaluate(scene, [...quiz(scene, 1), "a=--plain"]);
  const [session, trace] = report.failures[0].files.map((file) => scene.read(file));
  expect(session).toContain("wrong");
  expect(JSON.parse(trace.trim().split("\n").at(-1))).toMatchObject({ type: "final", text: "wrong" });

  scene.write("shared/results.jsonl", scene.read("out/results.jsonl"));
  const { code, stdout } = await start(scene, ["--report", join(scene.work, "shared")], NO_MODEL).ended;
  expect([code, stdout.includes("0/1"), stdout.includes(join("shared", "trials"))]).toEqual([0, true, false]);
});

test("every trial has the same system prompt, and nothing that the user or another trial left", async () => {
  const scene = await stage(asks(["save_memory", { text: "A-note", layer: "user" }], ["exec", { command: "touch x" }]));
  scene.write(join(scene.home, "memory/USER.md"), "- Private\n");
  scene.write(join(scene.root, ".git/HEAD"), "");
  scene.write(join(scene.root, "AGENTS.md"), "Private");
  const args = quiz(scene, 1, 'check: ({ sh }) => sh("ls; exit 1") === ""');
  await evaluate(scene, [...args, "--trials", "2"]);
  await evaluate(scene, [...args, "--trials", "3"]);
  const prompts = new Set(scene.requests.map(({ messages }) => messages[0].content));
  expect([prompts.size, outcomes(scene)]).toEqual([1, ["fail", "pass", "pass"]]);
  expect([...prompts][0]).not.toContain("Private");
});

test.each([
  ["error", "a busy server", [refuses(429)]],
  ["error", "a server that dies halfway", [asks(["exec", { command: "true" }]), refuses(503)]],
  ["error", "a first request that is refused", [refuses(404)]],
  ["fail", "a later request that is refused", [asks(["exec", { command: "true" }]), refuses(400)]],
  ["fail", "a right answer that was cut", [says("right", "length")]],
  ["fail", "an agent that crashes", [asks(["exec", { command: "kill -9 $PPID" }])]],
])("it is scored as %s: %s", async (outcome, _, replies) => {
  const scene = await stage(...replies);
  const { code } = await evaluate(scene, quiz(scene, 1));
  expect([code, outcomes(scene)]).toEqual([outcome === "error" ? 1 : 0, [outcome]]);
});

test("at the time limit, a silent server is an error, and a model that goes on and on fails", async () => {
  const scene = await stage(silence, (response) => response.write(frame({ content: "a ".repeat(MANY_CHARACTERS) })));
  await evaluate(scene, [...quiz(scene, 2), "--jobs", "2", "--seconds", "3", "a=--plain"]);
  expect(outcomes(scene).sort()).toEqual(["error", "fail"]);
});

test("a check that throws is a failure, and its words are shown", async () => {
  const scene = await stage();
  const { stderr } = await evaluate(scene, quiz(scene, 1, 'async check() { throw new Error("Oh-dear"); }'));
  expect([outcomes(scene), stderr.includes("Oh-dear")]).toEqual([["fail"], true]);
});

test("errors in a row end the run, and are tried again when it is carried on", async () => {
  const scene = await stage();
  const args = quiz(scene, MAX_ERRORS_IN_A_ROW + 1);
  scene.fallback = refuses(503);
  expect([(await evaluate(scene, args)).code, scene.requests.length]).toEqual([1, MAX_ERRORS_IN_A_ROW]);
  scene.fallback = says("right");
  const { code, report } = await evaluate(scene, args);
  expect([code, report.variants[0]]).toMatchObject([0, { passed: MAX_ERRORS_IN_A_ROW + 1, errors: 0 }]);
});

test("Ctrl-C keeps the finished trials, scores no other, and leaves the run fair", async () => {
  const scene = await stage(says("right"), says("right"), silence);
  const args = [...quiz(scene, 2), "--trials", "2"];
  const { child, ended } = start(scene, [...args, "a=", "b="]);
  await until(() => scene.requests.length === 3);
  expect((await evaluate(scene, args)).code, "a second run on the same results").toBe(2);
  child.kill("SIGINT");
  expect((await ended).code).toBe(130);
  expect(storedTrials(scene).map(({ variant, task }) => variant + task)).toEqual(["at0", "bt0"]);

  const { report } = await evaluate(scene, [...args, "--only", "t0", "c=", "b="]);
  expect(report.variants.map(({ name, trials }) => name + trials)).toEqual(["c2", "b2", "a1"]);
});

test("results are not mixed with those of another model, variant, code or file of tasks", async () => {
  const scene = await stage();
  scene.write("mine/extension.ts", "export default () => {};");
  const variant = `a=--use ${join(scene.work, "mine")}`;
  const args = [...quiz(scene, 1), "--out", join(scene.work, "mine/results")];
  const codeOf = async (more, env) => (await evaluate(scene, [...args, more], env)).code;
  expect([await codeOf(variant), await codeOf(variant)]).toEqual([0, 0]);
  expect([await codeOf("b=", { LLM_MODEL: "other" }), await codeOf(`${variant} --plain`)]).toEqual([2, 2]);
  scene.write("mine/notes.md", "new");
  expect(await codeOf(variant)).toBe(2);
  quiz(scene, 2);
  expect([await codeOf("b="), scene.requests.length]).toEqual([2, 1]);
});

test("an edit to a variant's code ends the run, and the trials before it are kept", async () => {
  const scene = await stage((response) => {
    scene.write("mine/extension.ts", "export default () => {}; // edited");
    says("right")(response);
  });
  scene.write("mine/extension.ts", "export default () => {};");
  const { code } = await evaluate(scene, [...quiz(scene, 2), `a=--use ${join(scene.work, "mine")}`]);
  expect([code, outcomes(scene)]).toEqual([2, ["pass"]]);
});

test("with no model named, the agent gets the prompt and the puppet alone gets the solution", async () => {
  const scene = await stage();
  const args = quiz(scene, 1, 'solution: "show", check: ({ answer }) => /task 0/.test(answer)');
  const { report } = await evaluate(scene, args, NO_MODEL);
  expect([report.model, outcomes(scene), scene.requests.length]).toEqual(["puppet", ["pass"], 0]);
});

const sandboxed = (args) => args.filter((flag) => flag !== "--no-sandbox");
const hasSandbox = Bun.spawnSync(["sh", "-c", "bwrap --unshare-all --ro-bind / / true"]).success;

test.if(hasSandbox)("neither a model's command nor a check's can leave the workspace (needs bubblewrap)", async () => {
  const scene = await stage();
  const script = `touch ${join(scene.work, "escaped")} 2>/dev/null; echo ran`;
  scene.replies.push(asks(["exec", { command: `echo '${script}' > run.sh; sh run.sh` }]));
  await evaluate(scene, [...sandboxed(quiz(scene, 1, 'check: ({ sh }) => sh("sh run.sh") === "ran\\n"')), "a=--plain"]);
  expect([outcomes(scene), scene.has("escaped")]).toEqual([["pass"], false]);
});

test("where no sandbox works, nothing runs", async () => {
  const scene = await stage();
  chmodSync(scene.write("bin/bwrap", "#!/bin/sh\nexit 1\n"), 0o755);
  const env = { PATH: `${join(scene.work, "bin")}:${process.env.PATH}`, AGENT_SANDBOX: "bwrap" };
  const { code, stderr } = await evaluate(scene, sandboxed(quiz(scene, 1)), env);
  expect([code, stderr.includes("--no-sandbox"), scene.requests.length]).toEqual([2, true, 0]);
});

test("results of version 1 open whole, even after a torn line, and those of a newer version are refused", async () => {
  const scene = await stage();
  const stored = readFileSync(join(PROJECT, "test/fixtures/results-v1.jsonl"), "utf8");
  scene.write("results.jsonl", `${stored}{"variant":"new","ta`);
  expect(reportOn(scene.work).variants).toMatchObject([
    { name: "old", passed: 1, trials: 7, errors: 1, tokens: 109, verdict: null },
    { name: "new", passed: 7, trials: 7, errors: 1, tokens: 109, verdict: "better" },
  ]);
  scene.write("results.jsonl", stored.replaceAll('"version":1', '"version":2'));
  expect(() => reportOn(scene.work)).toThrow();
});
