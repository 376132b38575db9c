// How each contender is installed, given its files, and started. Peers go in a scratch folder, never in package.json.

import { cpSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { FILES } from "./model.ts";

const PEERS = {
  openai: "7.79.0",
  ai: "7.1.5",
  "@ai-sdk/openai-compatible": "3.0.103",
  zod: "4.6.7",
  "@earendil-works/pi-coding-agent": "1.10.0",
};
const WINDOW = 100_000_000; // so that nobody compacts

function put(path, text) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
}
const jsonl = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const earlier = (total) =>
  Array.from({ length: total }, (_, at) => ({
    role: at % 2 ? "assistant" : "user",
    text: `An earlier message, number ${at}.`,
  }));

function piSession(total, cwd) {
  const timestamp = new Date(0).toISOString();
  const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0, cost: { total: 0 } };
  const reply = { api: "openai-completions", provider: "bench", model: "bench", usage, stopReason: "stop" };
  const entries = earlier(total).map(({ role, text }, at) => {
    const message = { role, content: [{ type: "text", text }], timestamp: 0, ...(role === "assistant" && reply) };
    return { type: "message", id: `m${at}`, parentId: at ? `m${at - 1}` : null, timestamp, message };
  });
  return jsonl([{ type: "session", version: 3, id: crypto.randomUUID(), timestamp, cwd }, ...entries]);
}

export function setUpClients(scratch, url, { withPeers }) {
  const [peers, work, home, piHome] = ["peers", "work", "home", "pi"].map((name) => join(scratch, name));
  cpSync(join(import.meta.dirname, "clients"), peers, { recursive: true });
  put(join(peers, "package.json"), JSON.stringify({ dependencies: withPeers ? PEERS : {} }));
  const install = Bun.spawnSync([process.execPath, "install", "--ignore-scripts"], { cwd: peers });
  if (!install.success) throw new Error(`The peers could not be installed: ${install.stderr}`);
  const provider = {
    baseUrl: url,
    api: "openai-completions",
    apiKey: "none",
    models: [{ id: "bench", contextWindow: WINDOW }],
  };
  put(join(piHome, "models.json"), JSON.stringify({ providers: { bench: provider } }));
  const pi = join(peers, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");

  const env = {
    ...{ PATH: process.env.PATH, HOME: scratch, AGENT_HOME: home, DO_NOT_TRACK: "1" },
    ...{ LLM_BASE_URL: url, LLM_MODEL: "bench", LLM_API_KEY: "bench-key-0123456789", LLM_CONTEXT_TOKENS: `${WINDOW}` },
    ...{ PI_CODING_AGENT_DIR: piHome, PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" },
  };

  /** Lays out fresh files for one run, and returns its arguments. */
  return function prepare(client, { history, skills = 0, flags = [] }) {
    for (const folder of [work, join(home, "sessions"), join(home, "traces")])
      rmSync(folder, { recursive: true, force: true });
    for (const [name, text] of FILES) put(join(work, name), text);
    for (let at = 0; at < skills; at++)
      put(join(work, `.agents/skills/s${at}/SKILL.md`), `---\ndescription: Does job ${at}.\n---\n`);
    let args = [join(peers, `${client}.mjs`)];
    if (client === "ours") {
      const messages = earlier(history ?? 0).map((message) => ({ ...message, calls: [] }));
      if (history) put(join(home, "sessions/s.jsonl"), jsonl([{ version: 1, workspace: work }, ...messages]));
      args = [
        join(import.meta.dirname, "../../agent-loop-mini.ts"),
        "-y",
        "-s",
        "s",
        "--max-steps",
        "9999",
        ...flags,
        "go",
      ];
    } else if (client === "pi") {
      if (history) put(join(work, "s.jsonl"), piSession(history, work));
      args = [pi, "--provider", "bench", "--model", "bench", "--session", join(work, "s.jsonl"), "-p", "go"];
    }
    return {
      args: ["--preload", join(peers, "peak.mjs"), ...args],
      cwd: work,
      env,
      tool: client === "pi" ? "read" : "read_file",
    };
  };
}
