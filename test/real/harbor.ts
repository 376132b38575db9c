// The adapter under Harbor itself. Opt-in, since it needs `harbor`, an engine, npm's registry and an image with bash:
//
//   HARBOR_IMAGE=debian:stable-slim HARBOR_ENGINE=podman bun test ./test/real/harbor.ts
//
// The scripted model listens on loopback, so the task's container shares the host's network.

import { expect, setDefaultTimeout, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { frame, KEY, PROJECT, sse, stage } from "../helpers.ts";

const { HARBOR_IMAGE, HARBOR_ENGINE = "docker" } = process.env;
const check = test.if(Boolean(HARBOR_IMAGE && Bun.which("harbor")));
const VERIFY = '[ "$(cat /app/gate.txt)" = geese ] && reward=1 || reward=0\necho $reward > /logs/verifier/reward.txt\n';
setDefaultTimeout(10 * 60_000);

async function runHarbor(scene, instruction, args, settings = {}) {
  scene.write("task/instruction.md", instruction);
  scene.write("task/task.toml", 'version = "1.0"\n');
  scene.write("task/environment/Dockerfile", `FROM ${HARBOR_IMAGE}\nWORKDIR /app\n`);
  scene.write("task/environment/docker-compose.yaml", "services:\n  main:\n    network_mode: host\n");
  scene.write("task/tests/test.sh", `#!/bin/bash\n${VERIFY}`);
  const inherited = Object.entries(process.env).filter(([name]) => !/^(LLM|AGENT)_|_API_KEY$/.test(name));
  const quiet = { HARBOR_TELEMETRY: "0", LITELLM_LOCAL_MODEL_COST_MAP: "True", PYTHONDONTWRITEBYTECODE: "1" };
  const PYTHONPATH = join(PROJECT, "skills/learn/eval/harbor");
  const env = { ...Object.fromEntries(inherited), ...quiet, PYTHONPATH, ...settings };
  const command = ["harbor", "run", "-a", "mini_agent:MiniAgent", "-e", HARBOR_ENGINE, "-p", "task", ...args];
  await Bun.spawn(command, { cwd: scene.work, env, stdout: "inherit", stderr: "inherit" }).exited;
  const kept = (pattern) =>
    [...new Bun.Glob(`jobs/${pattern}`).scanSync({ cwd: scene.work, absolute: true })].map((path) =>
      readFileSync(path, "utf8"),
    );
  return { result: JSON.parse(kept("*/*/result.json")[0]), kept };
}

check("the puppet passes a task, and its session is kept (needs harbor and HARBOR_IMAGE)", async () => {
  const order = 'exec {"command":"echo \'geese\' > gate.txt"}';
  const { result, kept } = await runHarbor(await stage(), order, ["--ak", "flags=--use puppet"]);
  expect([result.exception_info, result.verifier_result.rewards.reward]).toEqual([null, 1]);
  expect(kept("*/*/agent/home/sessions/*.jsonl")[0]).toContain("gate.txt");
});

check("a model gets the key and the user's flags, and its tokens are reported (needs the same)", async () => {
  const usage = { prompt_tokens: 700, completion_tokens: 30, prompt_tokens_details: { cached_tokens: 500 } };
  const counted = (delta) => sse(`${frame(delta, "stop")}data: ${JSON.stringify({ choices: [], usage })}\n\n`);
  const exec = { name: "exec", arguments: JSON.stringify({ command: "echo geese > gate.txt; env" }) };
  const scene = await stage(
    counted({ tool_calls: [{ index: 0, id: "a", function: exec }] }),
    counted({ content: "Done." }),
  );
  scene.write("mine/extension.ts", 'export default (agent) => void agent.hooks.push({ systemPrompt: () => "Mine." });');
  const flags = `flags=--use ${join(scene.work, "mine")} --system @${scene.write("prompt.md", "- Be brief.\n")}`;
  const settings = { LLM_BASE_URL: scene.url, LLM_API_KEY: KEY, GEMINI_API_KEY: "other" };
  const { result, kept } = await runHarbor(scene, "- Mind the $geese.", ["-m", "test", "--ak", flags], settings);

  expect([result.exception_info, result.verifier_result.rewards.reward]).toEqual([null, 1]);
  expect(result.agent_result).toMatchObject({ n_input_tokens: 1400, n_output_tokens: 60, n_cache_tokens: 1000 });
  const [{ key, messages }] = scene.requests;
  expect([key, messages[1].content]).toEqual([KEY, "- Mind the $geese."]);
  expect(messages[0].content).toMatch(/^- Be brief\..*Mine\./s);
  expect(scene.sent()).not.toContain("API_KEY");
  expect(kept("**/*").join()).not.toContain(KEY);
});
