// What the tests share: a scratch folder, and a scripted model on loopback that is as strict as a real server.

import { expect, onTestFinished } from "bun:test";
import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createAgent, runEmbeddedAgent } from "../agent-loop-mini.ts";

export const PROJECT = resolve(import.meta.dirname, "..");
export const MAIN = join(PROJECT, "agent-loop-mini.ts");
export const KEY = "sk-test-key-0123456789";
export const SLOW = 60_000; // a generous limit for tests that start many processes
export const NO_MODEL = { LLM_BASE_URL: "", LLM_API_KEY: "", LLM_MODEL: "" };
// A `command` for scene.cli. A limit on the size of a file fails a write halfway, as a full disk does.
export const ON_A_FULL_DISK = ["sh", "-c", 'trap "" XFSZ; ulimit -f 16; exec "$@"', "sh", process.execPath];

/** A limit that the file does not export, such as `const MAX_REPLY = 32 * 1024 * 1024`. */
export function constant(name) {
  const [, product] = new RegExp(`const ${name} = ([\\d_ *]+);`).exec(fs.readFileSync(MAIN, "utf8"));
  return product.split("*").reduce((total, factor) => total * Number(factor.replaceAll("_", "")), 1);
}

export const skillFiles = () => [...new Bun.Glob("skills/**/SKILL.md").scanSync(PROJECT)].sort();

export const frame = (delta, finish_reason = null) =>
  `data: ${JSON.stringify({ choices: [{ delta, finish_reason }] })}\n\n`;
export const sse = (body) => (response) => response.writeHead(200).end(body);
export const says = (content, finish = "stop") => sse(frame({ content }, finish));
export const refuses =
  (status, body = {}, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));

let callCount = 0;
export const asks =
  (...calls) =>
  (response) => {
    const tool_calls = calls.map(([name, args], index) => {
      const json = typeof args === "string" ? args : JSON.stringify(args);
      return { index, id: `c${callCount++}`, function: { name, arguments: json } };
    });
    sse(frame({ tool_calls }, "tool_calls"))(response);
  };

/** Why a strict server would refuse these messages, if it would. */
export function faultIn(messages) {
  const allowed = /^(role|content|tool_calls|tool_call_id|reasoning(_content|_details)?)$/;
  const owed = [];
  for (const message of messages) {
    if (!Object.keys(message).every((key) => allowed.test(key))) return "an unknown field";
    if (message.role === "tool" ? owed.shift() !== message.tool_call_id : owed.length)
      return "an unpaired call or result";
    if (message.role === "assistant" && !message.content && !message.tool_calls?.length) return "an empty reply";
    if (message.tool_calls?.some((call) => call.function.arguments[0] !== "{")) return "arguments that are no object";
    owed.push(...(message.tool_calls ?? []).map((call) => call.id));
  }
  return owed.length ? "a call without a result" : undefined;
}

export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

export async function until(condition) {
  for (const deadline = Date.now() + 20_000; !(await condition()); await Bun.sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Never came true: ${condition}`);
  }
}

export function isRunning(pid) {
  const { stdout } = Bun.spawnSync(["sh", "-c", `cat /proc/${Number(pid)}/stat || ps -o stat= -p ${Number(pid)}`]);
  return stdout.length > 0 && !/\) Z |^Z/.test(stdout.toString());
}

/** Numbers from a seed, so that a failure can be repeated. */
export function seeded(seed) {
  let state = seed;
  const below = (limit) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (list) => list[below(list.length)];
  const split = (whole, most) => {
    const pieces = [];
    for (let at = 0; at < whole.length; at += pieces.at(-1).length) pieces.push(whole.slice(at, at + 1 + below(most)));
    return pieces;
  };
  const mutate = (text, alphabet) => {
    const characters = [...text];
    for (let edits = 1 + below(5); edits > 0; edits--) {
      characters.splice(below(characters.length), below(3), pick(alphabet).repeat(pick([0, 1, 1, 2, 300])));
    }
    return characters.join("");
  };
  return { below, pick, split, mutate };
}

/** Sets variables for the length of one test. */
export function setEnv(values) {
  const before = { ...process.env };
  Object.assign(process.env, values);
  onTestFinished(() => {
    for (const name of Object.keys(values)) {
      if (name in before) process.env[name] = before[name];
      else delete process.env[name];
    }
  });
}

/** The model gives `replies` in order, and after those `scene.fallback`. */
export async function stage(...replies) {
  const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "scene-")));
  const [work, home, user] = ["work", "home", "user"].map((name) => join(root, name));
  for (const folder of [work, user]) fs.mkdirSync(folder);
  const [requests, faults, children, agents] = [[], [], [], []];
  const url = await listen(async (request, response) => {
    const body = await request
      .toArray()
      .then((reads) => JSON.parse(Buffer.concat(reads)))
      .catch(() => {});
    if (!body) return response.destroy();
    requests.push({ ...body, key: request.headers.authorization?.slice("Bearer ".length) });
    if (faultIn(body.messages)) faults.push(faultIn(body.messages));
    await (replies.shift() ?? scene.fallback)(response, body);
  });
  onTestFinished(async () => {
    for (const child of children) child.kill("SIGKILL");
    for (const agent of agents) await agent.close();
    fs.rmSync(root, { recursive: true, force: true });
  });

  const outcome = (events) => {
    expect(faults[0], "what a strict server would refuse in the request").toBeUndefined();
    const of = (type) => events.filter((event) => event.type === type);
    return { events, of, final: of("final").at(-1) };
  };

  const scene = {
    ...{ root, work, home, user, url, requests, replies, children, fallback: says("ok") },
    sent: () => JSON.stringify(requests.at(-1).messages),
    has: (path) => fs.existsSync(resolve(work, path)),
    read: (path) => fs.readFileSync(resolve(work, path), "utf8"),
    sessionFile: (id) => join(home, "sessions", `${id}.jsonl`),
    write(path, content) {
      fs.mkdirSync(dirname(resolve(work, path)), { recursive: true });
      fs.writeFileSync(resolve(work, path), content);
      return resolve(work, path);
    },

    /** The agent as a library, in this process. With `plain: true` it has no companions. */
    async agent(options = {}) {
      const defaults = {
        baseUrl: url,
        model: "test",
        keys: [KEY],
        home,
        workspace: work,
        use: [],
        approve: () => true,
      };
      agents.push(await createAgent({ ...defaults, ...options }));
      return agents.at(-1);
    },
    async run({ prompt = "go", session = "s", signal, origin, hooks = {}, agent, ...options } = {}) {
      const events = [];
      const chosen = agent ?? (await scene.agent(options));
      const onEvent = (event) => events.push(event);
      await runEmbeddedAgent(chosen, prompt, { session, signal, origin, onEvent, hooks: [...chosen.hooks, hooks] });
      return outcome(events);
    },
    /** Has the model make these calls, and returns their results. */
    async results(calls, options = {}) {
      replies.push(asks(...calls));
      return (await scene.run(options)).of("observation");
    },

    /** The agent as a command, in a process of its own. Settings are given so that no .env of yours applies. */
    env: (extra = {}) => ({
      ...{ PATH: process.env.PATH, HOME: user, TMPDIR: root, AGENT_HOME: home },
      ...{ LLM_BASE_URL: url, LLM_API_KEY: KEY, LLM_MODEL: "test", ...extra },
    }),
    start(args, { env, input, file = MAIN, command = [process.execPath] } = {}) {
      const stdio = [input === undefined ? "ignore" : "pipe", "pipe", "pipe"];
      const child = spawn(command[0], [...command.slice(1), file, ...args], { cwd: work, env: scene.env(env), stdio });
      children.push(child);
      child.stdin?.end(input);
      const printed = { stdout: "", stderr: "" };
      for (const name of ["stdout", "stderr"])
        child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text));
      const ended = once(child, "close").then(([code]) => {
        const lines = args.includes("--json") ? printed.stdout.split("\n").slice(0, -1) : [];
        return { code, ...printed, ...outcome(lines.map((line) => JSON.parse(line))) };
      });
      return { child, printed, ended };
    },
    cli: (args, options) => scene.start(args, options).ended,
    /** A copy of the project to edit, and one with no .env beside it. */
    copyProject() {
      for (const name of ["agent-loop-mini.ts", "package.json", "skills"]) {
        fs.cpSync(join(PROJECT, name), join(root, "copy", name), { recursive: true });
      }
      return join(root, "copy", "agent-loop-mini.ts");
    },
  };
  return scene;
}

/** The same text as Windows editors and PowerShell save it. */
export const SAVED_FORMS = [
  ["UTF-8", (text) => text],
  ["a BOM and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
  ["spaces at the ends of lines", (text) => text.replaceAll("\n", "  \n")],
];
