// Ollama trims a long prompt in silence. The stand-in here does so in the same way.

import { expect, test } from "bun:test";
import { callModel, Run } from "../../agent-loop-mini.ts";
import { frame, stage } from "../helpers.ts";
import { data } from "./providers-helpers.ts";

const GUESS = "A guess from half a prompt.";
const PICTURE_TOKENS = 256;
const PICTURE = /(data:image\/\w+;base64,)?R0lG[\w+/=]+/g;

/** A digit is a token, and so are four of any other character. */
function tokensIn({ tools, messages }) {
  const parts = messages.flatMap(({ content, images = [] }) => [content, ...images]).flat();
  const texts = parts.map((part) => part.text ?? part.image_url?.url ?? part);
  const text = (JSON.stringify(tools ?? "") + texts.join(" ")).replace(PICTURE, "0".repeat(PICTURE_TOKENS));
  const digits = text.replace(/\D/g, "").length;
  return digits + Math.ceil((text.length - digits) / 4);
}

/** `halves` is what versions from 0.32 do. `deltas` are the replies to prompts that fit, and after those it says ok. */
async function stageOllama({ halves = false, fingerprint = "fp_ollama", deltas = [] } = {}) {
  const scene = await stage();
  const ollama = { window: 4096, isLoaded: false, paths: [] };

  function complete(body) {
    const { window } = ollama;
    const delta = tokensIn(body) > window ? { content: GUESS } : (deltas.shift() ?? { content: "ok" });
    // The oldest messages go first. The system prompt and the last message stay, and are cut if they must be.
    while (tokensIn(body) > window && body.messages.length > 2) body.messages.splice(1, 1);
    const afterCut = halves ? window / 2 + 2 : window;
    const usage = { prompt_tokens: tokensIn(body) > window ? afterCut : tokensIn(body), completion_tokens: 9 };
    return new Response(frame(delta, "stop") + data({ system_fingerprint: fingerprint, usage }));
  }

  function chat(body) {
    if (body.messages.some(({ content }) => typeof content !== "string")) return { error: "cannot unmarshal array" };
    const isRefused = body.truncate === false && tokensIn(body) > ollama.window;
    return isRefused ? { error: "the input length exceeds the context length" } : { prompt_eval_count: tokensIn(body) };
  }

  // It stands behind `agent.fetch` from the start, so a real Ollama on this machine is never asked.
  globalThis.standInForOllama = async (url, init) => {
    const { pathname } = new URL(url);
    ollama.paths.push(pathname);
    const models =
      ollama.isLoaded && !ollama.hidesWindow ? [{ name: "small:latest", context_length: ollama.window }] : [];
    if (pathname === "/api/ps") return Response.json({ models });
    ollama.isLoaded = true;
    return pathname === "/api/chat" ? Response.json(chat(JSON.parse(init.body))) : complete(JSON.parse(init.body));
  };
  scene.write("../ollama/extension.ts", "export default (agent) => { agent.fetch = globalThis.standInForOllama; };");
  const { agent } = scene;
  scene.agent = ({ use = [], ...options } = {}) =>
    agent({ baseUrl: "http://ollama.invalid/v1", model: "small", ...options, use: [`${scene.root}/ollama`, ...use] });
  return { scene, ollama };
}

test("a model named ollama/ is loaded first, so that the first prompt is sized by its window", async () => {
  const { scene, ollama } = await stageOllama();
  const agent = await scene.agent({ baseUrl: undefined, model: "ollama/small" });
  expect([agent.contextTokens, ollama.paths]).toEqual([4096, ["/api/ps", "/api/chat", "/api/ps"]]);
});

test("at a base URL, the window is learnt from the first reply, and the user is told once", async () => {
  const { scene } = await stageOllama();
  const agent = await scene.agent();
  const runs = [await scene.run({ agent }), await scene.run({ agent })];
  expect(agent.contextTokens).toBe(4096);
  expect(runs.flatMap(({ of }) => of("notice"))).toMatchObject([{ message: expect.stringContaining("4096") }]);
});

test("if Ollama does not tell its window, the user is told so once", async () => {
  const { scene, ollama } = await stageOllama();
  ollama.hidesWindow = true;
  const agent = await scene.agent();
  const runs = [await scene.run({ agent }), await scene.run({ agent })];
  expect(runs.map(({ of, final }) => [final.status, of("notice").length])).toEqual([
    ["done", 1],
    ["done", 0],
  ]);
});

test("no other server gets an extra request", async () => {
  const { scene, ollama } = await stageOllama({ fingerprint: "fp_other" });
  await scene.run();
  expect(ollama.paths).toEqual(["/v1/chat/completions"]);
});

test("a smaller window that the user gave still counts", async () => {
  const { scene } = await stageOllama();
  const agent = await scene.agent({ contextTokens: 3000 });
  expect([(await scene.run({ agent })).of("notice"), agent.contextTokens]).toEqual([[], 3000]);
});

test("the window follows a restart of Ollama, and ends with the model", async () => {
  const { scene, ollama } = await stageOllama();
  const agent = await scene.agent();
  await scene.run({ agent });
  ollama.window = 32768;
  await scene.run({ agent });
  expect(agent.contextTokens).toBe(32768);

  agent.model = "other";
  const atStart = [];
  await scene.run({ agent, hooks: { systemPrompt: () => void atStart.push(agent.contextTokens) } });
  expect(atStart).toEqual([128_000]);
});

const TOO_LONG = [
  ["long prose", { prompt: "Some words. ".repeat(2000) }],
  ["a prompt of digits", { prompt: "1234567890".repeat(500) }],
  ["a system prompt of digits", { system: "1234567890".repeat(500) }],
  ["digits on the protocol text", { prompt: "1234567890".repeat(500), protocol: "text" }],
];
for (const halves of [false, true]) {
  test.each(TOO_LONG)(`%s, cut to ${halves ? "half" : "all"} of the window, fails and names it`, async (_, options) => {
    const { scene } = await stageOllama({ halves });
    const { final } = await scene.run(options);
    expect(final).toMatchObject({ status: "failed", text: expect.stringContaining("4096") });
    expect(scene.read(scene.sessionFile("s"))).not.toContain(GUESS);
  });
}

test("when an old message of digits is dropped, the history is summarised and the guess is not used", async () => {
  const { scene } = await stageOllama({ deltas: [{ content: "1234567890".repeat(350) }] });
  await scene.run();
  const { of, final } = await scene.run({ use: ["compaction"], prompt: "More. ".repeat(100) });
  expect([final.text, of("compaction").length]).toEqual(["ok", 1]);
  expect(scene.read(scene.sessionFile("s"))).not.toContain(GUESS);
});

test("a prompt that only just fits is answered", async () => {
  const { scene, ollama } = await stageOllama();
  expect((await scene.run({ prompt: "1234567890".repeat(280) })).final.text).toBe("ok");
  expect(ollama.paths).toContain("/api/chat");
});

test("a picture counts by its tokens, and not by its bytes", async () => {
  const call = { index: 0, id: "a", function: { name: "read_image", arguments: '{"path":"a.gif"}' } };
  const { scene } = await stageOllama({ deltas: [{ tool_calls: [call] }] });
  scene.write("a.gif", `GIF89a${"pixels".repeat(9000)}`);
  const { of, final } = await scene.run({ use: ["vision"] });
  expect([of("observation")[0].ok, final.text]).toEqual([true, "ok"]);
});

test("the reply to a side request that was trimmed is refused as an overflow", async () => {
  const { scene } = await stageOllama({ halves: true });
  const run = new Run(await scene.agent(), {});
  const messages = [{ role: "user", text: "1234567890".repeat(500) }];
  const asking = callModel(run, { system: "Sum up.", messages, tools: new Map(), isAside: true });
  await expect(asking).rejects.toMatchObject({ failure: { kind: "overflow" } });
});
