import { expect, test } from "bun:test";
import { SSEParser } from "../agent-loop-mini.ts";
import { asks, frame, refuses, says, seeded, sse, stage } from "./helpers.ts";

const piece = (fields, name, json) => frame({ tool_calls: [{ ...fields, function: { name, arguments: json } }] });
const data = (payload) => `data: ${JSON.stringify(payload)}\n\n`;
const DONE = "data: [DONE]\n\n";
const firstReply = async (body) => (await (await stage(sse(body))).run({ retries: 0 })).of("assistant")[0];

const AWKWARD = `\ufeff: hello\n\nid: 1\ndata:\n\n${frame({ reasoning: "hm…" })}${frame({ content: "añ👋" })}\
event: message\ndata:{"choices":[{"delta":\ndata: {"content":"世界"}}]}\n\n${piece({ index: 0, id: "a" }, "wait", '{"quest')}\
${piece({ index: 0 }, undefined, 'ion":"é?"}')}data: [DONE]`;

test("the parser gives the same frames however the bytes are split, with any line ending", () => {
  const parse = (reads) => {
    const [decoder, parser] = [new TextDecoder(), new SSEParser()];
    return [...reads.flatMap((bytes) => parser.push(decoder.decode(bytes, { stream: true }))), ...parser.end()];
  };
  const expected = parse([Buffer.from(AWKWARD)]);
  expect(expected).toHaveLength(6);
  const random = seeded(1);
  for (let round = 0; round < 600; round++) {
    const bytes = Buffer.from(AWKWARD.replaceAll("\n", random.pick(["\n", "\r\n", "\r"])));
    expect(parse(random.split(bytes, random.pick([1, 3, 40])))).toEqual(expected);
  }
});

test("the reply and its deltas are the same however the bytes are split", async () => {
  const scene = await stage();
  const [agent, random] = [await scene.agent(), seeded(2)];
  const start = (stream) => {
    for (const read of random.split(Buffer.from(AWKWARD), random.pick([1, 5, 90]))) stream.enqueue(read);
    stream.close();
  };
  agent.fetch = async () => new Response(new ReadableStream({ start }));
  for (let round = 0; round < 30; round++) {
    const { of } = await scene.run({ agent });
    expect(of("assistant")).toMatchObject([
      { text: "añ👋世界", reasoning: "hm…", calls: [{ args: { question: "é?" } }] },
    ]);
    expect(
      of("text")
        .map((event) => event.delta)
        .join(""),
    ).toBe("añ👋世界");
  }
});

const [A, B] = ['{"n":1}', '{"n":2}'];
test.each([
  ["no index", piece({ id: "x" }, "f", A) + piece({ id: "y" }, "f", B)],
  ["no index and no id", piece({}, "f", '{"n"') + piece({}, "", ":1}") + piece({}, "f", B)],
  ["an index that is always 0", piece({ index: 0, id: "x" }, "f", A) + piece({ index: 0, id: "y" }, "f", B)],
  ["the same id", piece({ index: -1, id: "x" }, "f", A) + piece({ index: 1, id: "x" }, "f", { n: 2 })],
  [
    "a repeated id and name",
    piece({ index: 1, id: "x" }, "f", "{") +
      piece({ index: 2, id: "y" }, "f", B) +
      piece({ index: 1, id: "x" }, "f", '"n":1}'),
  ],
])("two calls with %s stay two", async (_, frames) => {
  const { calls } = await firstReply(frames + DONE);
  expect(calls).toMatchObject([
    { name: "f", args: { n: 1 } },
    { name: "f", args: { n: 2 } },
  ]);
  expect(calls[0].id).not.toBe(calls[1].id);
});

test.each([
  ["", "tool_calls", {}],
  ["null", "stop", {}],
  ["", "length", null],
  ['{"a":', "tool_calls", null],
  ["[1]", "tool_calls", null],
])("arguments %p with finish %s become %p", async (json, finish, args) => {
  expect((await firstReply(piece({ index: 0 }, "f", json) + frame({}, finish))).calls[0].args).toEqual(args);
});

test("parts, refusals, late text and late usage are all read", async () => {
  const parts = [
    { type: "thinking", thinking: [{ text: "so" }] },
    { type: "text", text: "a" },
  ];
  const usage = (total_tokens) => data({ usage: { prompt_tokens: 5, completion_tokens: 1, total_tokens } });
  const body = `${frame({ content: parts }) + usage(6)}data: ping\n\n${frame({ refusal: "b" }, "stop") + frame({ content: "c" }) + usage(9)}`;
  expect(await firstReply(body)).toMatchObject({ text: "abc", reasoning: "so", usage: { input: 5, output: 4 } });
});

test("a server that does not stream is understood", async () => {
  expect((await firstReply(JSON.stringify({ choices: [{ message: { content: "whole" } }] }, null, 1))).text).toBe(
    "whole",
  );
});

const HALF = frame({ content: "half" });
const hang = (first, repeated) => (response) => {
  response.writeHead(200).write(first);
  const timer = repeated && setInterval(() => response.write(repeated), 20);
  response.on("close", () => clearInterval(timer));
};
test.each([
  ["no ending", "server", sse(HALF)],
  ["a corrupt frame", "server", sse(`${HALF}data: {"choi\n\n${DONE}`)],
  ["an error in the stream", "server", sse(HALF + data({ error: { message: "oops" } }))],
  ["an error field", "server", sse(`${HALF}error: oops\n\n`)],
  ["only [DONE]", "server", sse(DONE)],
  ["a web page", "server", sse("<html>Hello</html>")],
  ["a reset", "server", (response) => response.writeHead(200).write(HALF, () => response.destroy())],
  ["silence", "timeout", hang(HALF)],
  ["endless comments", "timeout", hang(HALF, ": ping\n\n")],
  ["endless empty deltas", "timeout", hang(HALF, frame({}))],
])("after %s the attempt fails as %s, and leaves nothing", async (_, kind, reply) => {
  const scene = await stage(reply);
  expect((await scene.run({ idleSeconds: 0.3, retries: 0 })).of("error")).toMatchObject([{ kind }]);
  expect(scene.read(scene.sessionFile("s"))).not.toContain("half");
});

test("a server that stays open after [DONE] is not waited for", async () => {
  expect((await (await stage(hang(HALF + DONE))).run()).final.text).toBe("half");
});

test("a reply over 32 MB is refused, and not tried again", async () => {
  const scene = await stage(sse(`data: ${"x".repeat(34e6)}`));
  expect([(await scene.run()).final.text.includes("32 MB"), scene.requests.length]).toEqual([true, 1]);
});

test("stream_options is dropped for a server that names it", async () => {
  const scene = await stage(refuses(400, { error: { message: "Unknown", param: "stream_options" } }), says("fine"));
  expect((await scene.run({ retries: 0 })).final.text).toBe("fine");
  expect(scene.requests.map((request) => "stream_options" in request)).toEqual([true, false]);
});

test("reasoning and signatures go back only to the model that sent them", async () => {
  const detail = (fields) => frame({ reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }] });
  const thinking = frame({ reasoning_content: "Hm" }) + detail({ text: "H" }) + detail({ text: "m", signature: "S1" });
  const scene = await stage(sse(thinking + piece({ id: "a", extra_content: { seal: "S2" } }, "f", "{}") + DONE));
  await scene.run();
  expect(scene.requests[1].messages[2]).toMatchObject({
    reasoning_content: "Hm",
    reasoning_details: [{ text: "Hm", signature: "S1" }],
    tool_calls: [{ extra_content: { seal: "S2" } }],
  });
  await scene.run({ model: "other" });
  expect(scene.sent()).not.toMatch(/"reasoning|"S\d"/);
});

test("when a hook replaces or drops a message, the next request shows it; an edit in place is refused", async () => {
  const scene = await stage(asks(["exec", { command: "echo long-$((1+1))" }]), asks(["exec", { command: "true" }]));
  const beforeRequest = (run) => {
    if (run.steps < 3) return;
    const [result] = run.messages[2].toolResults;
    expect(() => Object.assign(result, { output: "" })).toThrow();
    run.messages[2] = { role: "tool", toolResults: [{ ...result, output: "short" }] };
  };
  expect((await scene.run({ hooks: { beforeRequest } })).final.status).toBe("done");
  expect(scene.requests.slice(1).map((request) => request.messages[3].content)).toEqual(["long-2\n", "short"]);
});
