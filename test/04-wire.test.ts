import { expect } from "bun:test";
import { callModel, KEY_MASK, SSEParser } from "../agent-loop-mini.ts";
import { constant, faultIn, frame, KEY, refuses, says, seeded, sse } from "./helpers.ts";
import { hint, plainStage, rule } from "./rules.ts";

// The parser: text in, frames out.

const data = (text) => ({ event: "", data: text });

function expectFrames(pieces, frames) {
  const parser = new SSEParser();
  const received = pieces.flatMap((piece) => parser.push(piece));
  expect(received, `the frames in ${pieces.map((piece) => JSON.stringify(piece)).join(" + ")}`).toBeEqual(frames);
}

rule("a data line and an empty line make a frame", () => {
  hint("Split the text into lines. Collect a frame's fields, and hand it over at an empty line.");
  expectFrames(["data: a\n\n"], [data("a")]);
});

rule("one piece may hold several frames", () => {
  hint("Start a new object for each frame.");
  expectFrames(["data: a\n\ndata: b\n\n"], [data("a"), data("b")]);
});

rule("a frame is held back until its empty line comes", () => {
  hint('"a\\n".split("\\n") ends with "", which is no empty line, but the start of a line that has not ended.');
  expectFrames(["data: a\n"], []);
  expectFrames(["data: a\n", "\n"], [data("a")]);
});

rule("a line may be cut anywhere", () => {
  hint("Keep what follows the last line break in a field, and put it before the next piece.");
  expectFrames(["da", "ta: he", "llo\n\n"], [data("hello")]);
});

rule("the value is all that follows the first colon, less one space", () => {
  hint("Find the first colon with indexOf. Do not trim.");
  expectFrames(['data: {"a":1}\n\n'], [data('{"a":1}')]);
  expectFrames(["data:a\n\n"], [data("a")]);
  expectFrames(["data:  a \n\n"], [data(" a ")]);
});

rule("several data lines are joined with a line break", () => {
  hint('Put "\\n" between them, and not before the first.');
  expectFrames(["data: a\ndata: b\n\n"], [data("a\nb")]);
});

rule("an event line names its own frame, and no later one", () => {
  hint('At each empty line, go back to { event: "", data: "" }, even if the frame had no data.');
  expectFrames(["event: start\ndata: a\n\ndata: b\n\n"], [{ event: "start", data: "a" }, data("b")]);
  expectFrames(["event: ping\n\ndata: a\n\n"], [data("a")]);
});

rule("other lines are ignored, and a frame with no data is dropped", () => {
  hint("Act only on the three names that you know, and only on the whole name.");
  expectFrames([": ping\n\n\nid: 7\ndatabase: x\ndata: a\n\ndata:\n\n"], [data("a")]);
});

rule("an error line makes an error frame", () => {
  hint("Set both fields of the frame. It still ends at the empty line.");
  expectFrames(["error: overloaded\n\n"], [{ event: "error", data: "overloaded" }]);
});

rule("a line may end with CRLF or CR too", () => {
  hint("When you split at all three kinds of line end, try CRLF before CR.");
  expectFrames(["data: a\r\ndata: b\r\n\r\n"], [data("a\nb")]);
  expectFrames(["data: a\r\r: ping\r"], [data("a")]);
});

rule("a CRLF that is cut in two is one line break", () => {
  hint("A CR at the very end of a piece may be half of a CRLF. Hold it back, or remember it.");
  expectFrames(["data: a\r", "\ndata: b\r\n\r\n"], [data("a\nb")]);
  expectFrames(["data: a\r", "", "\ndata: b\r\n\r\n"], [data("a\nb")]);
  expectFrames(["data: a\r", "\n", "\n"], [data("a")]);
});

rule("the frames are the same however the stream is cut", () => {
  hint("Follow these pieces by hand, and note what your fields hold after each.");
  const random = seeded(1);
  for (let round = 0; round < 300; round++) {
    const lineEnd = random.pick(["\n", "\r\n", "\r"]);
    const stream = ": hi\n\nevent: e\ndata: a\ndata: b\n\ndata:c\n\n: bye\n".replaceAll("\n", lineEnd);
    expectFrames(random.split(stream, random.pick([3, 20])), [{ event: "e", data: "a\nb" }, data("c")]);
  }
});

// The request: our messages in, the server's out.

const user = (text) => ({ role: "user", text });
const assistant = (...ids) => ({ role: "assistant", text: "", calls: ids.map((id) => ({ id, name: "f", args: {} })) });
const result = (id, output) => ({ role: "tool", toolResults: [{ id, name: "f", ok: true, output }] });

/** Returns a function that begins an exchange about some messages. Nothing is sent. */
async function exchanges() {
  const { run } = await (await plainStage()).idleRun();
  return (messages = []) => run.agent.protocol({ system: "", messages, tools: run.tools }, KEY, run);
}
const toWire = async (...messages) => (await exchanges())(messages).body.messages.slice(1);
const inBrief = (wire) => wire.map(({ role, tool_call_id: id, content }) => (id ? `${id}: ${content}` : role));

rule("a user's message goes out with its role and content, and nothing else", async () => {
  hint("In toWire, build a new object. A spread would let `source` and `timestamp` through.");
  const wire = await toWire({ ...user("Hi."), source: "agent", timestamp: 1 });
  expect(wire, "the wire messages").toBeEqual([{ role: "user", content: "Hi." }]);
});

rule("an answer goes out with no tool_calls field", async () => {
  hint("Some servers refuse an empty list of calls, so leave the field out.");
  const wire = await toWire({ role: "assistant", text: "Hello.", calls: [], echo: {} });
  expect(wire, "the wire messages").toBeEqual([{ role: "assistant", content: "Hello." }]);
});

rule("a call goes out with its arguments as JSON text", async () => {
  hint("callToWire makes one call.");
  const message = assistant("a", "b");
  message.calls[0].args = { n: 1 };
  message.calls[1].args = null;
  const [sent] = await toWire(message);
  expect(sent.tool_calls, "tool_calls").toBeEqual([
    { id: "a", type: "function", function: { name: "f", arguments: '{"n":1}' } },
    { id: "b", type: "function", function: { name: "f", arguments: "{}" } },
  ]);
});

rule("each result is a message of its own", async () => {
  hint("One of our tool messages has a list, toolResults. The wire has one message for each item.");
  const both = { role: "tool", toolResults: [...result("a", "A").toolResults, ...result("b", "B").toolResults] };
  expect((await toWire(assistant("a", "b"), both)).slice(1), "what follows the calls").toBeEqual([
    { role: "tool", tool_call_id: "a", content: "A" },
    { role: "tool", tool_call_id: "b", content: "B" },
  ]);
});

rule("a call that has no result gets one all the same", async () => {
  hint("Let the calls drive, and not the results: each call needs a message, whatever became of it.");
  const wire = inBrief(await toWire(assistant("a", "b"), result("a", "A"), user("Go on.")));
  expect(wire.join(" | "), "the wire messages, in brief").toMatch(/^assistant \| a: A \| b: (?!undefined).+ \| user$/);
});

rule("a result that follows no call is left out", async () => {
  hint("A damaged line may have taken the call away. Never push a result unless a call asks for it.");
  expect(inBrief(await toWire(user("Hi."), result("a", "A"))), "the wire messages, in brief").toBeEqual(["user"]);
});

rule("results come straight after their calls, in the order of the calls", async () => {
  hint("resultsByCall finds a call's result, wherever it stands.");
  const wire = await toWire(assistant("a", "b"), result("b", "B"), user("An aside."), result("a", "A"));
  expect(inBrief(wire), "the wire messages, in brief").toBeEqual(["assistant", "a: A", "b: B", "user"]);
});

rule("an id that is used again does not mix the results up", async () => {
  hint("An id alone does not name a call. resultsByCall goes by the call itself.");
  const wire = await toWire(assistant("a"), result("a", "one"), assistant("a"), result("a", "two"));
  expect(inBrief(wire), "the wire messages, in brief").toBeEqual(["assistant", "a: one", "assistant", "a: two"]);
});

rule("half an emoji is mended", async () => {
  hint("Call .toWellFormed() on each text and each output.");
  const wire = await toWire(user("\ud83d"), { ...assistant("a"), text: "\ud83d" }, result("a", "\ud83d"));
  const contents = wire.map((message) => message.content);
  expect(contents, "the contents").toBeEqual(["\ufffd", "\ufffd", "\ufffd"]);
});

rule("whichever messages were lost, a strict server takes the rest, and ours are not changed", async () => {
  hint("Each call needs exactly one result, straight after it. Build new objects, and leave `messages` alone.");
  const begin = await exchanges();
  const all = [user("Hi."), assistant("a", "b"), result("a", "A"), result("b", "B"), assistant("a"), result("a", "C")];
  const before = structuredClone(all);
  for (let bits = 0; bits < 2 ** all.length; bits++) {
    const messages = all.filter((_, at) => bits & (1 << at));
    expect(faultIn(begin(messages).body.messages), `the fault with ${JSON.stringify(messages)}`).toBeUndefined();
  }
  expect(all, "our messages afterwards").toBeEqual(before);
});

// The rest is about lines that the exercise leaves in place.

// The reply: the JSON of each frame in, one Reply out.

const delta = (fields) => ({ choices: [{ delta: fields, finish_reason: null }], usage: null });
const piece = (index, json, name) => delta({ tool_calls: [{ index, id: name, function: { name, arguments: json } }] });

async function read(...payloads) {
  const exchange = (await exchanges())();
  const shown = payloads.map((payload) => exchange.read(payload));
  return { shown, ...exchange.finish() };
}

rule("the pieces of content are returned to be shown, and add up to the text", async () => {
  const { shown, text } = await read(delta({ content: "Hel" }), delta({ content: "lo." }));
  expect({ shown, text }).toBeEqual({ shown: ["Hel", "lo."], text: "Hello." });
});

rule("a frame may lack any field", async () => {
  for (const payload of [{}, { choices: [] }, { choices: [{}] }, delta({ content: null, tool_calls: null })]) {
    const { shown, text } = await read(payload);
    expect({ shown, text }, `after ${JSON.stringify(payload)}`).toBeEqual({ shown: [""], text: "" });
  }
});

rule("the finish reason and the usage are kept, whatever comes after them", async () => {
  const usage = { choices: [], usage: { prompt_tokens: 7, completion_tokens: 2 } };
  const reply = await read({ choices: [{ finish_reason: "stop" }] }, usage, delta({}));
  expect([reply.finish, reply.usage], "the finish and the usage").toBeEqual(["stop", { input: 7, output: 2 }]);
});

rule("a call's arguments are glued together from their fragments", async () => {
  const { calls } = await read(piece(0, undefined, "f"), piece(0, '{"n'), piece(0, '":1}'));
  expect(calls, "the calls").toBeEqual([{ id: "f", name: "f", args: { n: 1 } }]);
});

rule("the pieces of several calls are told apart by their index", async () => {
  const pieces = [piece(0, '{"n":', "f"), piece(1, '{"n":', "g")].flatMap(({ choices }) => choices[0].delta.tool_calls);
  const { calls } = await read(delta({ tool_calls: pieces }), piece(1, "2}"), piece(0, "1}"));
  expect(calls, "the calls").toBeEqual([
    { id: "f", name: "f", args: { n: 1 } },
    { id: "g", name: "g", args: { n: 2 } },
  ]);
});

rule("arguments that are no JSON object are not repaired", async () => {
  for (const json of ['{"n":', "[1]"]) expect((await read(piece(0, json, "f"))).calls[0].args, json).toBeNull();
});

rule("calls with no id, or with the same one, each get an id of their own", async () => {
  for (const id of [undefined, "", "same"]) {
    const tool_calls = [0, 1].map((index) => ({ index, id, function: { name: "f", arguments: "{}" } }));
    const ids = (await read(delta({ tool_calls }))).calls.map((call) => call.id);
    expect(new Set(ids.filter(Boolean)).size).toBe(2);
  }
});

// The stream: bytes in, an ending out.

const HALF = frame({ content: "half" });
const WHOLE = frame({ content: "whole" }, "stop");
const DONE = "data: [DONE]\n\n";
const staysOpen = (text) => (response) => response.writeHead(200).write(text);
const deltasOf = ({ of }) => of("text").map((event) => event.delta);

/** Runs a prompt whose reply comes in exactly these reads. */
async function runWithReads(reads) {
  const scene = await plainStage();
  const agent = await scene.agent();
  async function* body() {
    for (const read of reads) yield Buffer.from(read);
  }
  agent.fetch = async () => ({ ok: true, status: 200, body: body() });
  return scene.run({ agent });
}

rule("the request asks for a stream with its usage, and offers the tools", async () => {
  const { url, headers, body } = (await exchanges())();
  expect([new URL(url).pathname, headers]).toEqual(["/chat/completions", { authorization: `Bearer ${KEY}` }]);
  expect(body).toMatchObject({ model: "test", stream: true, stream_options: { include_usage: true } });
  const readFile = { name: "read_file", description: expect.any(String), parameters: { required: ["path"] } };
  expect(body.tools.find((tool) => tool.function.name === "read_file")).toMatchObject({
    type: "function",
    function: readFile,
  });
});

rule("with no key and no tools, the request has neither", async () => {
  const scene = await plainStage();
  await scene.run({ keys: [], tools: [] });
  expect([scene.requests[0].key, scene.requests[0].tools]).toEqual([undefined, undefined]);
});

rule("words are shown as they come, and once only", async () => {
  const outcome = await runWithReads([frame({ content: "Hel" }), frame({}), frame({ content: "lo." }, "stop")]);
  expect(deltasOf(outcome)).toEqual(["Hel", "lo."]);
});

rule("the words of an aside are not shown", async () => {
  const { run } = await (await plainStage()).idleRun();
  const types = [];
  run.hooks.push({ onEvent: (event) => types.push(event.type) });
  const reply = await callModel(run, { system: "", messages: [], tools: new Map(), isAside: true });
  expect([reply.text, types.includes("text")]).toEqual(["ok", false]);
});

rule("a character that the network cut in two comes out whole", async () => {
  const bytes = Buffer.from(frame({ content: "añ👋世界" }, "stop"));
  expect((await runWithReads(Array.from(bytes, (byte) => [byte]))).final.text).toBe("añ👋世界");
});

rule("a key in the reply is hidden as it is shown, and one that came in pieces is hidden in the answer", async () => {
  expect(deltasOf(await runWithReads([frame({ content: KEY }, "stop")]))).toEqual([KEY_MASK]);
  const pieces = [frame({ content: KEY.slice(0, 9) }), frame({ content: KEY.slice(9) }, "stop")];
  expect((await runWithReads(pieces)).final.text).toBe(KEY_MASK);
});

rule("[DONE] with no finish reason is a whole ending, and does not replace a reason that was given", async () => {
  expect((await runWithReads([HALF, "data: ping\n\n", DONE])).final.status).toBe("done");
  expect((await runWithReads([frame({ content: "half" }, "length"), DONE])).final.status).toBe("stopped");
});

rule("a good ending does not undo a bad one, and [DONE] after JSON of an unknown shape is no ending", async () => {
  expect((await runWithReads([frame({ content: "half" }, "aborted"), WHOLE, DONE])).final.status).toBe("stopped");
  expect((await runWithReads([HALF, 'data: [{"error":{"code":500}}]\n\n', DONE])).final.status).toBe("failed");
});

rule("an error inside a choice makes the answer no success", async () => {
  const { final } = await runWithReads([HALF, 'data: {"choices":[{"error":{"code":502}}]}\n\n', DONE]);
  expect([final.status, final.text]).toEqual(["stopped", "half"]);
});

rule("content that is no text fails, and is not passed off as an answer", async () => {
  const { of } = await runWithReads([frame({ content: [{ type: "text", text: "Hi." }] }, "stop")]);
  expect(of("error")).toMatchObject([{ kind: "request" }]);
});

rule("a run's usage is the sum of its replies'", async () => {
  const counted = sse(`${WHOLE}data: {"usage":{"prompt_tokens":7,"completion_tokens":2}}\n\n`);
  const scene = await plainStage(counted, counted);
  const { final } = await scene.run({ hooks: { beforeFinish: (_, run) => (run.steps < 3 ? "Again." : undefined) } });
  expect(final.usage).toEqual({ input: 14, output: 4 });
});

rule("a ping is passed over, and the last frame may lack its empty line", async () => {
  expect((await runWithReads(["data: ping\n\n", WHOLE.trimEnd()])).final.text).toBe("whole");
});

rule("a reply that is one JSON object is read as one frame, unless its status is bad", async () => {
  const body = WHOLE.replace("data: ", "");
  expect((await runWithReads([body])).final.text).toBe("whole");
  expect((await (await plainStage(refuses(503, body))).run()).final.status).toBe("failed");
});

rule("a server that stays open after [DONE] is not waited for", async () => {
  expect((await (await plainStage(staysOpen(WHOLE + DONE))).run()).final.text).toBe("whole");
});

rule("a reply that is only a thought, or ends in a call written as text, is no answer if there are tools", async () => {
  const scene = await plainStage();
  for (const text of ['<tool_call>{"name":"exec"}</tool_call>\n', "<think>Hm.</think>"]) {
    scene.fallback = says(text);
    expect((await scene.run()).final).toMatchObject({ status: "stopped", text });
    expect((await scene.run({ tools: [] })).final.status).toBe("done");
  }
});

// The second column is what the error must quote.
for (const [mishap, cause, reply] of [
  ["a close in mid-reply", "", sse(HALF)],
  ["[DONE] that follows a frame of no known shape", "", sse(`${HALF}data: {"detail":"Oops."}\n\n${DONE}`)],
  ["[DONE] alone", "", sse(DONE)],
  ["an error object", "Oops.", sse(`${HALF}data: {"object":"error","message":"Oops."}\n\n${WHOLE}`)],
  ["a corrupt frame", "", sse(`${HALF}data: {"choi\n\n${WHOLE}`)],
  ["an error in the stream", "Oops.", sse(`${HALF}data: {"error":{"message":"Oops."}}\n\n${WHOLE}`)],
  ["an error line", "Oops.", sse(`${HALF}error: Oops.\n\n${WHOLE}`)],
  ["a web page", "<html>", sse("<html>Hello</html>")],
  ["frames under a bad status", "503", refuses(503, WHOLE + DONE)],
  ["a reset", "127.0.0.1", (response) => response.writeHead(200).write(HALF, () => response.destroy())],
]) {
  rule(`after ${mishap} the attempt fails as the server's fault, and leaves nothing`, async () => {
    const scene = await plainStage(reply);
    const { of } = await scene.run();
    expect(of("error")).toMatchObject([{ kind: "server", message: expect.stringContaining(cause) }]);
    expect(scene.read(scene.sessionFile("s"))).not.toContain("assistant");
  });
}

rule("silence fails as a timeout", async () => {
  const scene = await plainStage(staysOpen(HALF));
  expect((await scene.run({ idleSeconds: 0.1 })).of("error")).toMatchObject([{ kind: "timeout" }]);
});

rule("the limit is on silence, so a slow reply that keeps coming is whole", async () => {
  const scene = await plainStage();
  const agent = await scene.agent({ idleSeconds: 0.2 });
  async function* body(signal) {
    for (let count = 0; count < 25; count++) {
      yield Buffer.from(": ping\n\n");
      await Bun.sleep(10);
      signal.throwIfAborted();
    }
    yield Buffer.from(WHOLE);
  }
  agent.fetch = async (_url, { signal }) => ({ ok: true, body: body(signal) });
  expect((await scene.run({ agent })).final.text).toBe("whole");
});

rule("once a reply is in, its time limit is lifted", async () => {
  const scene = await plainStage();
  const agent = await scene.agent({ idleSeconds: 0.05 });
  let signal = null;
  agent.fetch = async (_url, init) => {
    signal = init.signal;
    return { ok: true, body: [Buffer.from(WHOLE)] };
  };
  await scene.run({ agent });
  await Bun.sleep(60);
  expect(signal.aborted).toBe(false);
});

rule("a cancel in mid-reply is no failure of the server, and is not retried", async () => {
  const cancel = new AbortController();
  const hooks = { onEvent: ({ type }) => type === "text" && cancel.abort() };
  const { of, final } = await (await plainStage(staysOpen(HALF))).run({ hooks, signal: cancel.signal, retries: 1 });
  expect([final.status, of("retry")]).toEqual(["aborted", []]);
});

rule("a reply over MAX_REPLY is refused as the request's fault", async () => {
  const { of } = await runWithReads([`data: ${"x".repeat(constant("MAX_REPLY"))}`]);
  expect(of("error")).toMatchObject([{ kind: "request" }]);
});
