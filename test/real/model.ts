// Real tasks for the model that the settings name, judged by their effects. Opt-in: bun run test:real
// The model's commands are approved without asking, in a scratch folder, and in the sandbox where bubblewrap exists.

import { afterAll, beforeEach, expect, setDefaultTimeout, test } from "bun:test";
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createAgent, onPath, readSettings, runEmbeddedAgent } from "../../agent-loop-mini.ts";
import { listen, setEnv } from "../helpers.ts";

const settings = readSettings();
if (!settings.model) throw new Error("These tests need a model. See .env.example.");
setDefaultTimeout(20 * 60_000);

// One path for every task, so that a slow server can reuse the prompt that it has cached.
const root = mkdtempSync(join(tmpdir(), "real-"));
const [workspace, home] = [join(root, "work"), join(root, "home")];
beforeEach(() => {
  rmSync(root, { recursive: true, force: true });
  mkdirSync(workspace, { recursive: true });
});
afterAll(() => rmSync(root, { recursive: true, force: true }));

function put(path, text) {
  mkdirSync(dirname(join(workspace, path)), { recursive: true });
  writeFileSync(join(workspace, path), text);
}
const read = (path) => (existsSync(join(workspace, path)) ? readFileSync(join(workspace, path), "utf8") : "");

async function ask(prompt, { session = undefined, ...options } = {}) {
  // A model may call any tool, and these tests reach no service but the model's.
  setEnv({ OPEN_METEO_URL: await listen((_, response) => response.writeHead(503).end()) });
  const use = [...settings.use, ...(onPath("bwrap") ? ["sandbox"] : [])];
  const agent = await createAgent({ ...settings, use, workspace, home, maxSteps: 6, approve: () => true, ...options });
  const events = [];
  agent.hooks.push({
    onEvent(event) {
      events.push(event);
      if (!/^(tool_call|observation|retry|error|compaction|final)$/.test(event.type)) return;
      console.log(
        `    ${JSON.stringify({ ...event, session: undefined, time: undefined, id: undefined }).slice(0, 240)}`,
      );
    },
  });
  const final = await runEmbeddedAgent(agent, prompt, { session });
  await agent.close();
  return { ...final, of: (type) => events.filter((event) => event.type === type) };
}

test("task: a file is written", async () => {
  await ask("Create a file named hello.txt containing the text: good morning");
  expect(read("hello.txt").trim()).toMatch(/^good morning\.?$/i);
});

test("task: a fact is read from a file", async () => {
  put("config.txt", "host = example.org\nport = 7351\n");
  expect((await ask("Read config.txt and tell me the port.")).text).toContain("7351");
});

test("task: a sum is worked out with the calculator", async () => {
  expect((await ask("What is 4831 * 277?")).text.replaceAll(",", "")).toContain("1338187");
});

test("task: a failing script is mended", async () => {
  put("greet.sh", "ecoh hello\n");
  await ask("The command `sh greet.sh` fails. Run it, then fix greet.sh so that it prints hello.");
  expect(read("greet.sh")).not.toContain("ecoh");
  const isolated = onPath("bwrap") ? ["bwrap", "--ro-bind", "/", "/", "--unshare-all"] : [];
  const [program, ...args] = [...isolated, "sh", "greet.sh"];
  expect(spawnSync(program, args, { cwd: workspace, encoding: "utf8" }).stdout).toBe("hello\n");
});

test("task: a fact is recalled in a new session", async () => {
  await ask("Remember this for later conversations: my cat is called Biscuit.");
  expect((await ask("What is my cat called?")).text).toContain("Biscuit");
});

const STAMP =
  "---\ndescription: Stamp the workspace.\n---\nCreate a file named stamp.txt containing the text: K7-approved\n";

test("task: a skill sent with /name is followed", async () => {
  put(".agents/skills/stamp/SKILL.md", STAMP);
  await ask("/stamp");
  expect(read("stamp.txt")).toContain("K7-approved");
});

test("task: a skill is found in the catalog and followed", async () => {
  put(".agents/skills/stamp/SKILL.md", STAMP);
  await ask("Stamp the workspace, using the stamp skill.");
  expect(read("stamp.txt")).toContain("K7-approved");
});

test.if(settings.keys.length > 0)("server: a refused key is passed over", async () => {
  const run = await ask("Say hello.", { keys: ["not-a-real-key-000000", ...settings.keys] });
  expect(run.of("retry")[0].kind).toBe("auth");
  expect(run.of("assistant")).not.toBeEmpty();
});

// Only for a small window: overflowing a large one on purpose would cost real money.
test.if(settings.contextTokens <= 8192)("server: an overflow is recognised, and the session recovers", async () => {
  const options = { session: "small", contextTokens: 1_000_000 };
  const flood = await ask("one two three four ".repeat(settings.contextTokens / 2), options);
  expect([flood.status, flood.of("error")[0].kind]).toEqual(["failed", "overflow"]);
  const next = await ask("Say hello.", options);
  expect(next.of("compaction")).not.toBeEmpty();
  expect(next.of("error")).toBeEmpty();
});
