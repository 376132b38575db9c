import { expect } from "bun:test";
import { AuthFailover, callModel, ModelError } from "../agent-loop-mini.ts";
import { asks, frame, KEY, refuses, says, sse } from "./helpers.ts";
import { hint, plainStage, rule, thrownBy } from "./rules.ts";

const keys = ["key-a-0123456789", "key-b-0123456789", "key-c-0123456789"];
const keysUsed = (scene) => scene.requests.map((request) => request.key[4]).join("");
const retriesOf = ({ of }) => of("retry").map(({ kind, waitMs }) => `${kind} ${waitMs}`);
const asksToWait = (status, seconds) => refuses(status, {}, { "retry-after": String(seconds) });

async function classify(status, body = "", headers = undefined) {
  const { run } = await (await plainStage()).idleRun();
  return run.agent.protocol(run, KEY, run).failure({ status, body, headers: headers && new Headers(headers) });
}

async function expectKinds(kinds, body) {
  for (const [status, kind] of Object.entries(kinds)) {
    expect((await classify(Number(status), body)).kind, `the kind of HTTP ${status} ${body ?? ""}`).toBeEqual(kind);
  }
}

rule("the status tells the kind of a failure", async () => {
  hint("Begin with classify. Look the status up in BY_STATUS.");
  await expectKinds({ 401: "auth", 402: "billing", 403: "auth", 408: "timeout", 429: "rate_limit" });
});

rule("any other 4xx is the request's fault, and all else is the server's", async () => {
  hint("A 200 gets here too, when a stream goes wrong after it began.");
  await expectKinds({ 400: "request", 404: "request", 499: "request", 500: "server", 529: "server", 200: "server" });
});

rule("an error's own code counts before the status, if it is one that we know", async () => {
  hint("The code is asObject(asObject(parseJson(body)).error).code. Look it up in BY_CODE first.");
  await expectKinds({ 429: "billing" }, '{"error":{"code":"insufficient_quota"}}');
  await expectKinds({ 400: "overflow" }, '{"error":{"code":"context_length_exceeded"}}');
  await expectKinds({ 429: "rate_limit" }, '{"error":{"code":"slow_down"}}');
});

rule("the message has the status and the server's own words, whatever shape the body has", async () => {
  hint("Use error.message if there is one, and else the whole body. parseJson and asObject never throw.");
  for (const body of [
    '{"error":{"message":"No such model."}}',
    '{"error":"No such model."}',
    "<p>No such model.</p>",
  ]) {
    const { message } = await classify(404, body);
    expect(message, `the message for ${body}`).toContain("404");
    expect(message, `the message for ${body}`).toContain("No such model.");
  }
});

rule("Retry-After is read as seconds, and ignored if it is no finite number above 0", async () => {
  hint('headers?.get("retry-after") is a string, or null. Mind that Number("Infinity") is a number.');
  expect((await classify(429, "", { "retry-after": "30" })).retryAfterMs, "for 30").toBeEqual(30_000);
  for (const text of ["", "0", "-1", "soon", "Infinity"]) {
    expect((await classify(429, "", { "retry-after": text })).retryAfterMs, `for "${text}"`).toBeUndefined();
  }
});

/** Benches the first of three keys, and checks for how long. */
function expectBench(failure, retriesUsed, ms) {
  const auth = new AuthFailover(keys);
  const [key] = auth.pool;
  const before = Date.now();
  auth.bench(key, failure, retriesUsed);
  const what = `readyAt, in ms from now, after ${JSON.stringify(failure)} and ${retriesUsed} retries`;
  expect(key.readyAt - before, what).toBeWithin(ms, ms + Date.now() - before + 1);
}

rule("a wrong key or an empty account is benched for long", () => {
  hint("In bench, key.readyAt is Date.now() plus LONG_BENCH_MS.");
  expectBench({ kind: "auth" }, 0, 600_000);
  expectBench({ kind: "billing", retryAfterMs: 5000 }, 0, 600_000);
});

rule("a limited key is benched for as long as the server says, or else for a doubling time", () => {
  hint("Use failure.retryAfterMs ?? backoff(retriesUsed + 1).");
  expectBench({ kind: "rate_limit", retryAfterMs: 30_000 }, 0, 30_000);
  expectBench({ kind: "rate_limit" }, 0, 1000);
  expectBench({ kind: "rate_limit" }, 2, 4000);
});

rule("a benched key keeps its failure, and goes to the end of the pool", () => {
  hint("Filter the key out of this.pool, and add it at the end.");
  const auth = new AuthFailover(keys);
  auth.bench(auth.pool[1], { kind: "auth" }, 0);
  const order = auth.pool.map((key) => key.index);
  expect(order, "the indexes in the pool, after benching key 1").toBeEqual([0, 2, 1]);
  expect(auth.pool[2].failure, "its failure").toBeEqual({ kind: "auth" });
});

rule("a request that works is sent once, with the first key", async () => {
  hint("callModel calls tryEachKey, which returns what askOnce(question, key.secret, run) resolves to.");
  const scene = await plainStage();
  expect((await scene.run({ keys })).final.text, "the ending's text").toBeEqual("ok");
  expect(keysUsed(scene), "the keys used").toBeEqual("a");
});

rule("each attempt is announced, with the key's index", async () => {
  hint('Before askOnce, emit { type: "request", step, model, key }.');
  const { of } = await (await plainStage()).run();
  const requests = of("request").map(({ step, model, key }) => ({ step, model, key }));
  expect(requests, "the request events").toBeEqual([{ step: 1, model: "test", key: 0 }]);
});

rule("a bad request fails at once, with its kind, the server's words and advice", async () => {
  hint("tryEachKey catches the ModelError and returns its failure. waitOrGiveUp then throws.");
  const scene = await plainStage(refuses(400, "No such model."));
  const { of, final } = await scene.run({ keys, retries: 4 });
  expect([keysUsed(scene), of("error")[0]?.kind], "the keys used, and the error's kind").toBeEqual(["a", "request"]);
  expect(final.text, "the error").toContain("No such model.");
  expect(final.text, "the error, which should have the advice in KINDS").toContain("LLM_MODEL");
});

rule("when a key is to blame, the next one is tried at once, and that uses up no retry", async () => {
  hint('If KINDS[kind].blame is "key", bench it and go on. Loop over a copy of the pool: bench reorders it.');
  const scene = await plainStage(refuses(401), refuses(429));
  const outcome = await scene.run({ keys, retries: 0 });
  expect([outcome.final.status, keysUsed(scene)], "the status, and the keys used").toBeEqual(["done", "abc"]);
  hint('Between two keys, emit { type: "retry", kind, message, waitMs: 0 }. Name a key by key.index.');
  expect(retriesOf(outcome), "the retry events").toBeEqual(["auth 0", "rate_limit 0"]);
  const indexes = outcome.of("request").map((event) => event.key);
  expect(indexes, "the keys in the request events").toBeEqual([0, 1, 2]);
});

rule("the key that works stays in use", async () => {
  hint("Call auth.bench(key, failure, retriesUsed) on the key that failed.");
  const scene = await plainStage(refuses(401), asks(["read_file", { path: "x" }]));
  await scene.run({ keys });
  expect(keysUsed(scene), "the keys used in two steps").toBeEqual("abb");
});

rule("when every key is wrong the call fails, and no retry is announced after the last", async () => {
  hint("After the loop, return auth.soonest().failure. Emit a retry only if a key is left to try.");
  const scene = await plainStage();
  scene.fallback = refuses(401);
  const outcome = await scene.run({ keys, retries: 4 });
  expect([keysUsed(scene), outcome.of("error")[0]?.kind], "the keys used, and the kind").toBeEqual(["abc", "auth"]);
  expect(retriesOf(outcome), "the retry events").toBeEqual(["auth 0", "auth 0"]);
});

rule("a key that is still benched is not tried", async () => {
  hint("Try only the keys whose readyAt is at most Date.now().");
  const scene = await plainStage(asksToWait(429, 900), asksToWait(429, 300));
  const agent = await scene.agent({ keys: keys.slice(0, 2) });
  await scene.run({ agent });
  const { of } = await scene.run({ agent });
  expect([keysUsed(scene), of("error")[0]?.kind], "keys used in two runs, and the kind").toBeEqual([
    "ab",
    "rate_limit",
  ]);
});

rule("a server's failure is tried again on the same key, after waits that double, until no retry is left", async () => {
  hint("Get the wait from waitOrGiveUp before you count it. With retries = 2, there are two waits and three attempts.");
  const scene = await plainStage();
  scene.fallback = refuses(503);
  const outcome = await scene.run({ keys, retries: 2 });
  expect(retriesOf(outcome), "the retry events").toBeEqual(["server 500", "server 1000"]);
  expect([outcome.final.status, keysUsed(scene)], "the status, and the keys used").toBeEqual(["failed", "aaa"]);
});

rule("with no key ready, the call waits for the one that is ready soonest", async () => {
  hint("Await sleep(waitMs, undefined, { signal: run.signal }) before the next round.");
  const scene = await plainStage(refuses(401), asksToWait(429, 1));
  const { final } = await scene.run({ keys: keys.slice(0, 2), retries: 1 });
  expect([final.status, keysUsed(scene)], "the status, and the keys used").toBeEqual(["done", "abb"]);
});

rule("a rate limit after a wait benches the key for longer", async () => {
  hint("Hand retriesUsed on, from callModel through tryEachKey to auth.bench.");
  const scene = await plainStage(refuses(503), refuses(429));
  const agent = await scene.agent({ retries: 1 });
  const counts = [];
  const bench = agent.auth.bench.bind(agent.auth);
  agent.auth.bench = (key, failure, retriesUsed) => counts.push(retriesUsed) && bench(key, failure, retriesUsed);
  await scene.run({ agent });
  expect(counts, "the retriesUsed that bench was given").toBeEqual([1]);
});

/** Cancels at the first retry event. */
function runToRetry(scene, options) {
  const cancel = new AbortController();
  const onEvent = (event) => event.type === "retry" && cancel.abort();
  return scene.run({ retries: 4, signal: cancel.signal, hooks: { onEvent }, ...options });
}

rule("a cancel cuts a wait short", async () => {
  hint("Emit the retry event first, and hand run.signal to sleep.");
  const outcome = await runToRetry(await plainStage(asksToWait(503, 60)));
  expect([outcome.final.status, retriesOf(outcome)], "the status, and retries").toBeEqual([
    "aborted",
    ["server 60000"],
  ]);
});

rule("after a cancel, no other key is tried", async () => {
  hint("Call run.signal.throwIfAborted() before you announce an attempt.");
  const { of } = await runToRetry(await plainStage(refuses(401)), { keys });
  expect(of("request").length, "the number of request events").toBeEqual(1);
});

rule("a wait of over a minute fails, and says in how many seconds to come back", async () => {
  hint("waitOrGiveUp throws this error. Hand it the whole failure, with its retryAfterMs.");
  const scene = await plainStage(asksToWait(503, 900), asksToWait(429, 900));
  expect((await scene.run({ retries: 4 })).final.text, "after a 503").toMatch(/(?<!\d)900(?!\d)/);
  expect((await scene.run({ retries: 4 })).final.text, "after a 429").toMatch(/(?<!\d)(89\d|90[01])(?!\d)/);
});

rule("a server's words are masked, and then shortened", async () => {
  hint("Make a copy of the failure whose message is brief(secrets.mask(message), 500). Mask first.");
  const page = `${KEY} `.repeat(100);
  const { of, final } = await (await plainStage(refuses(401, page), refuses(400, page))).run({ keys: [KEY, ...keys] });
  for (const text of [of("retry")[0].message, final.text]) {
    expect(text.length, "the length of the message").toBeLessThan(800);
    expect(text, "the message").not.toMatch(/sk-|789/);
  }
});

/** A run whose first attempt throws this. */
async function runThatThrows(error, options) {
  const scene = await plainStage();
  const agent = await scene.agent(options);
  const { protocol } = agent;
  agent.protocol = () => {
    agent.protocol = protocol;
    throw error;
  };
  return scene.run({ agent });
}

rule("an error that is no ModelError is a bug, and is not retried", async () => {
  hint("In your `catch`, throw the error again unless it is an instance of ModelError.");
  const { final } = await runThatThrows(new Error("My bug."), { retries: 4 });
  expect(final.text, "the ending's text").toBeEqual("My bug.");
});

rule("a failure's own advice comes before that of its kind", async () => {
  hint("Keep the failure's other fields when you mask its message.");
  const { final } = await runThatThrows(new ModelError({ kind: "request", message: "No.", advice: "Ask nicely." }));
  expect(final.text, "the error").toContain("Ask nicely.");
});

rule("a failure that the protocol has mended is tried again at once, at no cost", async () => {
  hint("If failure.mended is set, the wait is 0. That is not counted, so it works even with retries = 0.");
  const outcome = await runThatThrows(new ModelError({ kind: "request", message: "No.", mended: true }));
  expect([outcome.final.status, retriesOf(outcome)], "the status, and the retries").toBeEqual(["done", ["request 0"]]);
});

const TOO_LONG = refuses(400, { error: { code: "context_length_exceeded" } });
function dropOldest(run, overflowed) {
  if (overflowed && run.messages.length > 1) run.messages.shift();
}

rule("an overflow is tried again for as long as a hook makes the history shorter", async () => {
  hint("Await shortenHistory(run). If that is true, the wait is 0.");
  const scene = await plainStage(says("ok"));
  await scene.run();
  scene.fallback = TOO_LONG;
  const outcome = await scene.run({ hooks: { beforeRequest: dropOldest } });
  expect(retriesOf(outcome), "the retries, with two messages to drop").toBeEqual(["overflow 0", "overflow 0"]);
  expect(outcome.of("error")[0]?.kind, "the error's kind").toBeEqual("overflow");
});

rule("the history is shortened for no other failure, and not for an aside", async () => {
  hint('Call shortenHistory only if the kind is "overflow" and question.isAside is not set.');
  const scene = await plainStage(refuses(400), TOO_LONG);
  const messages = ["one", "two"].map((text) => ({ role: "user", text }));
  const { run } = await scene.idleRun({ messages, hooks: [{ beforeRequest: dropOldest }] });
  await thrownBy(() => callModel(run));
  await thrownBy(() => callModel(run, { system: "Summarise.", messages: [], tools: new Map(), isAside: true }));
  expect(run.messages.length, "the messages that are left").toBeEqual(2);
  hint("Hand `question` on to askOnce. It is not always the run.");
  expect(scene.requests[1].messages[0].content, "the aside's system prompt").toBeEqual("Summarise.");
});

// The rest is about lines that the exercise leaves in place.

rule("a new prompt forgives a wrong key, but not a rate limit", () => {
  const auth = new AuthFailover(keys.slice(0, 2));
  auth.bench(auth.pool[0], { kind: "rate_limit" }, 0);
  auth.bench(auth.pool[0], { kind: "billing" }, 0);
  auth.forgive();
  expect(auth.pool.map((key) => key.readyAt > 0)).toEqual([true, false]);
});

rule("a server that needs no key is asked without one", async () => {
  expect((await (await plainStage()).run({ keys: [] })).final.status).toBe("done");
});

rule("a key in the model's answer or arguments is hidden", async () => {
  const scene = await plainStage(asks(["read_file", { path: KEY }]), sse(frame({ content: KEY }, "stop")));
  const { events, final } = await scene.run();
  expect(final.text).toBe("[key hidden]");
  expect(JSON.stringify(events) + scene.read(scene.sessionFile("s"))).not.toContain(KEY);
});

rule("a key of under 12 characters is a placeholder, and is not hidden", async () => {
  const { secrets } = await (await plainStage()).agent({ keys: ["eleven-long", "twelve-chars"] });
  expect(secrets.mask("eleven-long twelve-chars")).toBe("eleven-long [key hidden]");
});

rule("of a text in pieces, only what may be the start of a key is held back", async () => {
  const { secrets } = await (await plainStage()).agent();
  const pieces = [`a ${KEY.slice(0, 5)}`, KEY.slice(5), " s", "o"];
  expect(pieces.map(secrets.masker())).toEqual(["a ", "[key hidden]", " ", "so"]);
});
