import { expect, setSystemTime } from "bun:test";
import { callModel, KEY_MASK, ModelError } from "../agent-loop-mini.ts";
import { asks, constant, frame, KEY, refuses, says, sse } from "./helpers.ts";
import { hint, plainStage, rule, skipWaits, thrownBy } from "./rules.ts";

const keys = ["key-a-0123456789", "key-b-0123456789", "key-c-0123456789"];
const TOO_LONG_A_WAIT = (constant("MAX_WAIT_MS") / 1000) * 15; // in seconds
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
  hint("Begin with classify. Look the status up in STATUS.");
  await expectKinds({ 401: "auth", 402: "billing", 403: "auth", 408: "timeout", 413: "overflow", 429: "rate_limit" });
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
  hint("BY_CODE is a plain object, so it seems to have a `constructor`. Object.hasOwn knows better.");
  await expectKinds({ 429: "rate_limit" }, '{"error":{"code":"constructor"}}');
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

rule("a request that works is sent once, with the first key", async () => {
  hint("Now callModel. auth.next() gives a key, and askOnce makes one attempt with its secret.");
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

rule("a bad request fails at once, with its kind and the server's words", async () => {
  hint("failureIn turns what askOnce threw into a Failure, and lastWord turns that into the error to throw.");
  const scene = await plainStage(refuses(400, "No such model."));
  const { of, final } = await scene.run({ keys, retries: 4 });
  expect([keysUsed(scene), of("error")[0]?.kind], "the keys used, and the error's kind").toBeEqual(["a", "request"]);
  expect(final.text, "the error").toContain("No such model.");
});

rule("when a key is to blame, the next one is tried at once, and that uses up no retry", async () => {
  hint("KINDS says whether to bench the key. What is there to wait for, if auth.next() is ready?");
  const scene = await plainStage(refuses(401), refuses(429));
  const outcome = await scene.run({ keys, retries: 0 });
  expect([outcome.final.status, keysUsed(scene)], "the status, and the keys used").toBeEqual(["done", "abc"]);
  hint('Between two keys, emit { type: "retry", kind, message, waitMs: 0 }. Name a key by key.index.');
  expect(retriesOf(outcome), "the retry events").toBeEqual(["auth 0", "rate_limit 0"]);
  const indexes = outcome.of("request").map((event) => event.key);
  expect(indexes, "the keys in the request events").toBeEqual([0, 1, 2]);
});

rule("the key that works stays in use", async () => {
  hint("auth.bench moves the key that failed to the back.");
  const scene = await plainStage(refuses(401), asks(["read_file", { path: "x" }]));
  await scene.run({ keys });
  expect(keysUsed(scene), "the keys used in two steps").toBeEqual("abb");
});

rule("when every key is wrong the call fails, and no retry is announced after the last", async () => {
  hint("With every key benched for ever, msUntilReady(auth.next()) is NEVER. Give up before you announce.");
  const scene = await plainStage();
  scene.fallback = refuses(401);
  const outcome = await scene.run({ keys, retries: 4 });
  expect([keysUsed(scene), outcome.of("error")[0]?.kind], "the keys used, and the kind").toBeEqual(["abc", "auth"]);
  expect(retriesOf(outcome), "the retry events").toBeEqual(["auth 0", "auth 0"]);
});

rule("a key that is benched for long is not tried, even at the next prompt", async () => {
  hint("auth.next() gives a benched key if there is no other. Look at it before the first attempt too.");
  const scene = await plainStage(asksToWait(429, TOO_LONG_A_WAIT), asksToWait(429, TOO_LONG_A_WAIT));
  const agent = await scene.agent({ keys: keys.slice(0, 2) });
  await scene.run({ agent });
  const { of } = await scene.run({ agent });
  expect([keysUsed(scene), of("error")[0]?.kind], "keys used in two runs, and kind").toBeEqual(["ab", "rate_limit"]);
});

rule("a server's failure is tried again on the same key, after waits that double, until no retry is left", async () => {
  hint("With retries = 3, there are three waits and four attempts.");
  const waits = skipWaits();
  const scene = await plainStage();
  scene.fallback = refuses(503);
  const outcome = await scene.run({ keys, retries: 3 });
  expect([outcome.final.status, keysUsed(scene)], "the status, and the keys used").toBeEqual(["failed", "aaaa"]);
  expect(waits, "the calls of sleep").toBeEqual([waits[0], waits[0] * 2, waits[0] * 4]);
  expect(retriesOf(outcome), "the retry events").toBeEqual(waits.map((ms) => `server ${ms}`));
});

rule("a wait that doubles stops growing at MAX_WAIT_MS", async () => {
  hint("Only a wait that the server asks for can be too long. Your own is capped.");
  const waits = skipWaits();
  const scene = await plainStage();
  scene.fallback = refuses(503);
  await scene.run({ retries: 15 });
  expect([waits.length, waits.at(-1)], "the number of waits, and the last").toBeEqual([15, constant("MAX_WAIT_MS")]);
});

rule("no wait mends an empty account, whatever the server asks for", async () => {
  hint("Where KINDS says NEVER, that counts before retryAfterMs.");
  const waits = skipWaits();
  const { final } = await (await plainStage(asksToWait(402, 1))).run({ retries: 4 });
  expect([final.status, waits], "the status, and the waits").toBeEqual(["failed", []]);
});

rule("with no key ready, the call waits for the one that is ready soonest", async () => {
  hint("The wait is that of auth.next(), which need not be the key that just failed.");
  const waits = skipWaits();
  const scene = await plainStage(asksToWait(429, 2), refuses(401), asksToWait(429, 3));
  await scene.run({ keys, retries: 1 });
  expect([keysUsed(scene), waits], "the keys used, and the waits").toBeEqual(["abca", [2000]]);
});

rule("a rate limit that names no time benches the key for twice as long each time", async () => {
  hint("A key is benched for as long as you would otherwise wait.");
  const waits = skipWaits();
  await (await plainStage(refuses(429), refuses(429))).run({ retries: 2 });
  expect(waits, "the waits").toBeEqual([waits[0], waits[0] * 2]);
});

rule("two slow keys do not take turns for ever", async () => {
  hint("Each key is ready again by the time that the other fails, so no retry is used up. Count something else.");
  skipWaits();
  const scene = await plainStage();
  scene.fallback = (response) => {
    setSystemTime(Date.now() + 2000);
    (scene.requests.length < 50 ? asksToWait(429, 1) : says("For ever."))(response);
  };
  expect((await scene.run({ keys: keys.slice(0, 2), retries: 1 })).final.status, "the status").toBeEqual("failed");
});

/** Cancels at the first retry event. */
function runToRetry(scene, options) {
  const cancel = new AbortController();
  const onEvent = (event) => event.type === "retry" && cancel.abort();
  return scene.run({ retries: 4, signal: cancel.signal, hooks: { onEvent }, ...options });
}

rule("a cancel cuts a wait short", async () => {
  hint("Emit the retry event first, and hand run.signal to sleep.");
  const outcome = await runToRetry(await plainStage(asksToWait(503, 30)));
  expect([outcome.final.status, retriesOf(outcome)], "the status, and retries").toBeEqual([
    "aborted",
    ["server 30000"],
  ]);
});

rule("after a cancel, no other key is tried", async () => {
  hint("sleep throws once its signal has fired, even for a wait of 0.");
  const { of } = await runToRetry(await plainStage(refuses(401)), { keys });
  expect(of("request").length, "the number of request events").toBeEqual(1);
});

rule("a wait of over MAX_WAIT_MS fails, and says in how many seconds to come back", async () => {
  hint("lastWord says so, if you hand it the whole failure and the wait.");
  skipWaits();
  for (const status of [503, 429]) {
    const { final } = await (await plainStage(asksToWait(status, TOO_LONG_A_WAIT))).run({ retries: 4 });
    expect(final.text, `after a ${status}`).toContain(String(TOO_LONG_A_WAIT));
  }
});

rule("a server's words are masked, and then shortened", async () => {
  hint("Show only what failureIn gives, and never the error that you caught.");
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
  hint("failureIn throws such an error again. Let it.");
  const { final } = await runThatThrows(new Error("My bug."), { retries: 4 });
  expect(final.text, "the ending's text").toBeEqual("My bug.");
});

rule("a failure's own advice comes before that of its kind", async () => {
  hint("Throw what lastWord gives.");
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
  hint("shortenHistory asks the hooks, and tells you whether the next request will differ.");
  const scene = await plainStage(says("ok"));
  await scene.run();
  scene.fallback = TOO_LONG;
  const outcome = await scene.run({ hooks: { beforeRequest: dropOldest } });
  const lengths = scene.requests.slice(1).map(({ messages }) => messages.length - 1);
  expect(lengths, "the number of messages in each attempt").toBeEqual([3, 2, 1]);
  expect(outcome.of("error")[0]?.kind, "the error's kind").toBeEqual("overflow");
});

rule(
  "the history is shortened for no other failure, and not when the question is a request for a summary",
  async () => {
    hint("A hook shortens by asking for a summary, with question.isAside set. If that overflows, give up.");
    const scene = await plainStage(refuses(400), TOO_LONG);
    const messages = ["one", "two"].map((text) => ({ role: "user", text }));
    const { run } = await scene.idleRun({ messages, hooks: [{ beforeRequest: dropOldest }] });
    await thrownBy(() => callModel(run));
    await thrownBy(() => callModel(run, { system: "Summarise.", messages: [], tools: new Map(), isAside: true }));
    expect(run.messages.length, "the messages that are left").toBeEqual(2);
    hint("Hand `question` on to askOnce. It is not always the run.");
    expect(scene.requests[1].messages[0].content, "the second request's system prompt").toBeEqual("Summarise.");
  },
);

// The rest is about lines that the exercise leaves in place.

rule("a new prompt forgives an empty account, and the key that works stays in use", async () => {
  const scene = await plainStage(refuses(402), says("ok"), says("ok"), refuses(401));
  const agent = await scene.agent({ keys: keys.slice(0, 2) });
  for (let prompt = 0; prompt < 3; prompt++) await scene.run({ agent });
  expect(keysUsed(scene)).toBe("abbba");
});

rule("a server that needs no key is asked without one", async () => {
  expect((await (await plainStage()).run({ keys: [] })).final.status).toBe("done");
});

rule("a key in the model's answer or arguments is hidden", async () => {
  const scene = await plainStage(asks(["read_file", { path: KEY }]), sse(frame({ content: KEY }, "stop")));
  const { events, final } = await scene.run();
  expect(final.text).toBe(KEY_MASK);
  expect(JSON.stringify(events) + scene.read(scene.sessionFile("s"))).not.toContain(KEY);
});

rule("a key that is too short to be a real one is not hidden", async () => {
  const real = "k".repeat(constant("MIN_SECRET_LENGTH"));
  const placeholder = "p".repeat(real.length - 1);
  const { secrets } = await (await plainStage()).agent({ keys: [placeholder, real] });
  expect(secrets.mask(`${placeholder} ${real}`)).toBe(`${placeholder} ${KEY_MASK}`);
});
