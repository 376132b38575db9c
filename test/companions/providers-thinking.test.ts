// What looks like an answer and is not: thinking in tags, and a call that the server did not read.

import { expect, test } from "bun:test";
import { callAsJson, joined, PROTOCOLS, READ_NOTE, stageOn, tagged, trickles } from "./providers-helpers.ts";

test.each(["think", "thinking", "reasoning"])("a thought in <%s> stays out of the answer and blocks", async (tag) => {
  const written = `\n<${tag}>Is 2 < 3?</${tag}>\n\nYes.`;
  const scene = await stageOn("chat", trickles(written));
  const { of, final } = await scene.run({ chunk: 50 });
  expect(joined(of("reasoning"))).toBe("Is 2 < 3?");
  expect(of("block")).toMatchObject([{ text: "Yes." }]);
  expect(final.text).toBe("Yes.");

  await scene.run();
  expect(scene.body().messages[2]).toEqual({ role: "assistant", content: written });
});

test.each(PROTOCOLS)("tagged thinking is kept apart on %s", async (protocol) => {
  const scene = await stageOn(protocol, { text: "<think>Let me count.</think>Four." });
  const { of, final } = await scene.run();
  expect([joined(of("text")), final.text]).toEqual(["Four.", "Four."]);
});

test.each(["Counting\n</think>\n\nFour.", "Let me count.</think>Four."])(
  "the answer in %j is its end",
  async (text) => {
    const scene = await stageOn("chat", { text });
    expect((await scene.run()).final.text).toBe("Four.");
  },
);

test.each(["Write <think>this</think> first.", "It ends with `</think>`, always.", "<thin", "<b>bold</b>"])(
  "%j is all answer",
  async (text) => {
    const scene = await stageOn("chat", trickles(text));
    const { of, final } = await scene.run();
    expect([joined(of("text")), final.text]).toEqual([text, text]);
  },
);

test("a reply that is all thought gets a warning", async () => {
  const scene = await stageOn("chat", { text: "<think>And then, and then" });
  const { of, final } = await scene.run();
  expect(final.text).toBe("");
  expect(of("warning")[0].message).toContain("no answer");
});

test.each([
  ["chat", tagged(...READ_NOTE)],
  ["chat", '[TOOL_CALLS][{"name": "read_file"}]'],
  ["responses", callAsJson(...READ_NOTE)],
  ["anthropic", "<function=read_file></function>"],
])("on %s, %j is not run, and the warning names the setting", async (protocol, text) => {
  const scene = await stageOn(protocol, { text });
  const { of } = await scene.run();
  expect(of("tool_call")).toEqual([]);
  expect(of("warning")[0].message).toContain("LLM_PROTOCOL=text");
});

test.each([
  "Calls go in <tool_call> tags.",
  callAsJson("Ada Lovelace", {}),
  `<think>${tagged(...READ_NOTE)}</think>No.`,
])("%j gets no warning", async (text) => {
  const scene = await stageOn("chat", { text });
  expect((await scene.run()).of("warning")).toEqual([]);
});
