import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { MAX_OUTPUT } from "../../agent-loop-mini.ts";
import { BYTES_PER_TOKEN } from "../../skills/shared/model.ts";
import { asks, frame, refuses, SLOW, says, sse, stage, until } from "../helpers.ts";
import { serve } from "./server-helpers.ts";

setDefaultTimeout(SLOW);

test("reading a conversation gives the events that were streamed, with a terminal's runs in their places", async () => {
  const scene = await stage(asks(["read_file", { path: "absent" }]));
  const { chat, json } = await serve(scene);
  const streamed = (await chat("first")).filter(({ type }) => type !== "text");
  expect((await json("GET conversations/s")).events).toEqual(streamed);
  await scene.cli(["-s", "s", "second"]);
  await chat("third");
  const { events } = await json("GET conversations/s");
  expect(events.filter(({ type }) => type === "user").map(({ text }) => text)).toEqual(["first", "second", "third"]);
});

test("after a restart, each event cites the line that it cited before, or none", async () => {
  const scene = await stage(refuses(500), asks(["read_file", { path: "absent" }]), refuses(400));
  const first = await serve(scene);
  const streamed = (await first.chat("go")).filter(({ type }) => type !== "detail");
  await first.stop();
  const { events } = await (await serve(scene)).json("GET conversations/s");
  // Two lines emit a retry, and the trace does not say which.
  const known = streamed.map(({ type, source }) => (type === "retry" ? undefined : source));
  expect(events.map(({ source }) => source)).toEqual(known);
});

test("each request says what fills the window, and can be read whole", async () => {
  const scene = await stage(says("An answer."), asks(["read_file", { path: "big" }]));
  scene.write("big", "x".repeat(MAX_OUTPUT / 2));
  const { chat, json, api } = await serve(scene);
  await chat("first");
  const [before, after] = (await chat("second")).filter((event) => event.window);
  expect(after.window).toMatchObject({ instructions: before.window.instructions, tools: before.window.tools });
  expect(after.window.history).toBeGreaterThan(before.window.history);
  expect(after.window.fresh - MAX_OUTPUT / 2 / BYTES_PER_TOKEN).toBeWithin(0, 200);
  const { key: _key, ...sent } = scene.requests.at(-1);
  expect(await json(`GET requests/${after.number}`)).toEqual(sent);
  await api("DELETE conversations/s");
  expect((await api(`GET requests/${after.number}`)).status).toBe(404);
});

test("the window is measured by the server's own count, as compaction does, and marked only if that is on", async () => {
  const usage = `data: ${JSON.stringify({ choices: [], usage: { prompt_tokens: 9000, completion_tokens: 1 } })}\n\n`;
  const scene = await stage(sse(frame({ content: "ok" }, "stop") + usage));
  const windowIn = (events) => events.find((event) => event.window).window;
  const { chat } = await serve(scene);
  const { fresh } = windowIn(await chat("QUJD".repeat(3000)));
  const { limit, compactAt, ...parts } = windowIn(await chat("next"));
  expect(fresh).toBeWithin(3000, 3100);
  expect(Object.values(parts).reduce((sum, tokens) => sum + tokens)).toBeWithin(9000, 9200);
  expect(compactAt).toBeWithin(1, limit);
  const without = await serve(scene, { env: { AGENT_USE: "none" } });
  expect(windowIn(await without.chat("go", "other")).compactAt).toBeUndefined();
});

test("an approval and its decision cite their lines, and the comments above them", async () => {
  const { api, json, chat } = await serve(await stage(asks(["exec", { command: "true" }])));
  const running = chat("go");
  await until(async () => (await json("GET conversations/s")).approvals?.length);
  await api("POST approve", { id: (await json("GET conversations/s")).approvals[0].id, allow: true });
  const events = await running;
  for (const type of ["approval", "decision"]) {
    const { file, line, comment } = events.find((event) => event.type === type).source;
    const { firstLine, lines } = await json(`GET source/${encodeURIComponent(`${file}:${line}`)}`);
    expect(lines[line - firstLine]).toContain(`type: "${type}"`);
    expect(lines[line - firstLine - 1]).toEndWith(`// ${comment}`);
  }
});

test("an answer can be read while it arrives, and what a cancel cut short is kept across a restart", async () => {
  const scene = await stage((response) => response.writeHead(200).write(frame({ content: "So far" })));
  const first = await serve(scene);
  const running = first.chat("go");
  await until(async () => (await first.json("GET conversations/s")).draft?.text === "So far");
  await first.api("POST cancel", { session: "s" });
  expect((await running).at(-1)).toMatchObject({ status: "aborted", partial: "So far" });
  await first.stop();
  const { events } = await (await serve(scene)).json("GET conversations/s");
  expect(events.at(-1)).toMatchObject({ status: "aborted", partial: "So far" });
});

test("a conversation's title is the user's own words, not the skill that they called", async () => {
  const scene = await stage();
  scene.write(".agents/skills/greet/SKILL.md", "---\ndescription: Greets.\n---\nSay hello.");
  const { chat, json } = await serve(scene);
  await chat("/greet please");
  expect(await json("GET conversations")).toMatchObject([{ title: "/greet please" }]);
});

test("a request for a summary is shown as itself", async () => {
  const scene = await stage(says("word ".repeat(2000)), says("word ".repeat(2000)), refuses(413), says("A summary."));
  const { chat, json } = await serve(scene);
  await chat("first");
  await chat("second");
  const sent = (await chat("third")).filter((event) => event.window);
  expect(sent.map(({ data, window }) => [Boolean(data.isAside), window.tools > 0])).toEqual([
    [false, true],
    [true, false],
    [false, true],
  ]);
  const { key: _key, ...summaryRequest } = scene.requests[3];
  expect(await json(`GET requests/${sent[1].number}`)).toEqual(summaryRequest);
});

test("after the file is edited, each row cites the line that emits it, before a restart and after", async () => {
  const scene = await stage(asks(["read_file", { path: "absent" }]));
  const file = scene.copyProject();
  const project = join(file, "..");
  async function citedCall({ json }) {
    const { source } = (await json("GET conversations/s")).events.find(({ type }) => type === "tool_call");
    const { firstLine, lines, isEdited } = await json(`GET source/${encodeURIComponent(source.section)}`);
    expect(lines[source.line - firstLine]).toContain('type: "tool_call"');
    return { line: source.line, isEdited };
  }
  const first = await serve(scene, { project });
  scene.write(file, scene.read(file).replace("\n", "\n".repeat(38)));
  await first.chat("go");
  const before = await citedCall(first);
  await first.stop();
  const after = await citedCall(await serve(scene, { project }));
  expect([after.line - before.line, before.isEdited, after.isEdited]).toEqual([37, true, false]);
});
