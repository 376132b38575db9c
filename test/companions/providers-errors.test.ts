// What a failure is taken for, and what the user is told: the server's words, the address, and the cure.

import { expect, test } from "bun:test";
import { frame, listen, refuses, sse } from "../helpers.ts";
import { complains, DONE, data, PROTOCOLS, stageOn } from "./providers-helpers.ts";

async function errorAfter(reply, protocol = "chat") {
  const scene = await stageOn(protocol, reply);
  const { of } = await scene.run({ retries: 0 });
  return of("error")[0];
}

test.each([
  [400, '[{"error":{"details":[{"reason":"API_KEY_INVALID"}]}}]', "auth"],
  [403, "\n<html>Checking your browser</html>", "server"],
  [400, '{"error":{"message":"Your credit balance has run out."}}', "billing"],
  [429, '{"error":{"message":"Wait, or reduce the length of the prompt."}}', "rate_limit"],
  [500, '{"error":{"message":"The context size is exceeded."}}', "overflow"],
  [400, '{"error":{"message":"Together, input and max_tokens exceed context limit."}}', "overflow"],
  [400, '{"message":"Input is too long."}', "overflow"],
  [200, 'data: {"error":{"code":429,"message":"slow down"}}\n\n', "rate_limit"],
  [400, '[{"error":{"code":400,"message":"Please pass a valid API key"}}]', "auth"],
  [400, '{"error":{"message":"You have reached your specified API usage limits."}}', "billing"],
  [429, '{"error":{"code":"rate_limit_exceeded","message":"Request too large for m. Try again in 9s."}}', "overflow"],
  [413, "Too large", "overflow"],
  [402, '{"error":{"message":"Add credits, and try again in 5s."}}', "billing"],
  [403, '{"error":{"message":"Key limit exceeded","metadata":{"limit_source":"key"}}}', "billing"],
])("HTTP %i %p is %s", async (status, body, kind) => {
  expect(await errorAfter(refuses(status, body))).toMatchObject({ kind });
});

test("a flagged prompt fails at once, and no key is blamed", async () => {
  const scene = await stageOn("chat", complains('M requires moderation on P. Your input was flagged for "x".', 403));
  const { of, final } = await scene.run({ keys: ["first", "second"] });
  expect([of("error")[0].kind, scene.requests.length]).toEqual(["request", 1]);
  expect(final.text).not.toContain("LLM_API_KEY");
});

test("a 402 that says when to come back is a rate limit", async () => {
  const error = { message: "This would exceed your available credits given your current in-flight requests." };
  const { kind, message } = await errorAfter(refuses(402, { error }, { "retry-after": "120" }));
  expect([kind, message]).toEqual(["rate_limit", expect.stringContaining("Come back in 120 s")]);
});

test.each([
  [{ error: "Said why." }],
  [{ message: "Said why." }],
  [[{ error: { message: "Said why." } }]],
  [{ error: { metadata: { raw: "why." }, message: "Said" } }],
])("the server's words are taken out of %j", async (body) => {
  const { message } = await errorAfter(refuses(400, body));
  expect(message).toMatch(/^HTTP 400: Said:? why\. \(from \S+completions\) \(request\)/);
});

test.each([
  ["a date", () => refuses(429, {}, { "retry-after": new Date(Date.now() + 900_000).toUTCString() })],
  ["a delay in the body", () => refuses(429, [{ error: { details: [{ retryDelay: "900s" }] } }])],
])("a wait hint given as %s is heeded", async (_, reply) => {
  const { message } = await errorAfter(reply());
  expect(message).toMatch(/back in (8\d\d|900) s/);
});

test.each([
  ["chat", "responses", complains("For tools with this model, use /v1/responses.")],
  ["chat", "text", complains("tiny:1b does not support tools")],
  ["anthropic", "text", complains("Tools need the --jinja flag.", 500)],
  ["responses", "chat", refuses(404)],
  ["anthropic", "chat", refuses(404)],
])("on %s, a refusal that %s would cure names the setting", async (protocol, cure, reply) => {
  const { kind, message } = await errorAfter(reply, protocol);
  expect(kind).toBe("request");
  expect(message).toContain(`LLM_PROTOCOL=${cure}`);
});

test("an unknown protocol is refused, with the choices", async () => {
  const scene = await stageOn("chat");
  await expect(scene.agent({ protocol: "smoke-signals" })).rejects.toThrow(/chat, responses, anthropic, text/);
});

test.each([
  ["chat", "/", "/v1/chat/completions"],
  ["text", "/chat/completions/", "/v1/chat/completions"],
  ["responses", "/chat/completions?api-version=2", "/v1/responses?api-version=2"],
  ["anthropic", "/messages#top", "/v1/messages"],
])("on %s, a base URL that ends in %s reaches %s", async (protocol, ending, path) => {
  const scene = await stageOn(protocol);
  await scene.run({ baseUrl: scene.baseUrl + ending });
  expect(scene.requests[0].path).toBe(path);
});

test.each(PROTOCOLS)("on %s, a login in the base URL is sent as a header, and never shown", async (protocol) => {
  const scene = await stageOn(protocol, refuses(404));
  const { events } = await scene.run({ baseUrl: scene.baseUrl.replace("//", "//me:h%40sh@"), keys: [] });
  expect(scene.requests[0].headers.authorization).toBe(`Basic ${btoa("me:h@sh")}`);
  expect(JSON.stringify(events)).not.toMatch(/h(%40|@)sh/);
});

const HALF = frame({ content: "Half" });
test.each([
  ["a list", data([{ error: { message: "Said why." } }])],
  ["a choice", data({ choices: [{ delta: {}, error: { message: "Said why." } }] })],
  ["an object", data({ error: { message: "Said why." } })],
])("an error in %s fails the attempt, even if a good ending follows", async (_, error) => {
  expect((await errorAfter(sse(HALF + error + frame({}, "stop") + DONE))).message).toContain("Said why.");
});

test("[DONE] after a frame that means nothing to us is no good ending", async () => {
  expect(await errorAfter(sse(HALF + data({ code: 500, message: "Broke." }) + DONE))).toMatchObject({ kind: "server" });
});

test("an error gives the address that was tried, without its query", async () => {
  const scene = await stageOn("chat", refuses(404));
  const { final } = await scene.run({ baseUrl: `${scene.baseUrl}?token=hush` });
  expect(final.text).toContain(`${scene.baseUrl}/chat/completions`);
  expect(final.text).not.toContain("hush");
});

test.each([
  ["HTTP_PROXY", "refuses", (_, response) => response.writeHead(502).end()],
  ["HTTP_PROXY", "hangs up", (request) => request.socket.destroy()],
  ["HTTP_PROXY", "stays silent", () => {}],
  ["ALL_PROXY", "refuses", (_, response) => response.writeHead(502).end()],
])("when the proxy in %s %s, the error names that setting and not its password", async (name, _, handler) => {
  const scene = await stageOn("chat");
  const proxy = (await listen(handler)).replace("//", "//me:hush@");
  const { stderr } = await scene.cli(["go"], { [name]: proxy, LLM_RETRIES: "0", LLM_IDLE_SECONDS: "1" });
  expect(stderr).toMatch(new RegExp(`${name}.*NO_PROXY`));
  expect(stderr).not.toContain("hush");
});

test("a proxy that the server is exempt from is not mentioned", async () => {
  const scene = await stageOn("chat", complains("Said why."));
  const HTTP_PROXY = await listen((_, response) => response.writeHead(502).end());
  const { stderr } = await scene.cli(["go"], { HTTP_PROXY, NO_PROXY: "127.0.0.1" });
  expect(stderr).toContain("Said why.");
  expect(stderr).not.toContain("PROXY");
});
