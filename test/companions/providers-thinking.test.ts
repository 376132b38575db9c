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

test.each(["Counting\n</think>\n\nFour.", "Counting\r\n</think> \r\nFour.", "```\n4\n```\n</think>\nFour."])(
  "the answer in %j is its end",
  async (text) => {
    const scene = await stageOn("chat", { text });
    expect((await scene.run()).final.text).toBe("Four.");
  },
);

test.each(["chat", "text"])(
  "on %s, the whole answer is shown after a thought with no opening tag",
  async (protocol) => {
    const scene = await stageOn(protocol, trickles('Say\n{"a": 1}? No.\n</think>\nFour plums'));
    expect(joined((await scene.run()).of("text"))).toEndWith("\nFour plums");
  },
);

test("once a model has left out the opening tag, its next thought stays out of the blocks", async () => {
  const scene = await stageOn(
    "chat",
    trickles("One\n</think>\nTwo."),
    trickles("Three\n</think>\nFour."),
    trickles("Five.</think>Six."),
  );
  const agent = await scene.agent({ chunk: 50 });
  await scene.run({ agent });
  const { of } = await scene.run({ agent });
  expect(of("block")).toMatchObject([{ text: "Four." }]);
  expect((await scene.run({ agent })).of("block")).toMatchObject([{ text: "Five.</think>Six." }]);
});

test.each([
  "Write <think>this</think> first.",
  "It ends with `</think>`, always.",
  "It ends so:\n```\n</think>\n```\nAlways.",
  "It ends so:\n~~~\n</think>\n~~~\nAlways.",
  "It ends so:\n````\n```\n</think>\n```\n````\nAlways.",
  "It ends so:\n\n    </think>\n\nAlways.",
  "Drop all up to </think>\nThen trim.",
  "First.\n</think> is the tag.",
  "Let me count.</think>Four.",
  "  <thin",
  "<b>bold</b>",
])("%j is all answer", async (text) => {
  const scene = await stageOn("chat", trickles(text));
  const { of, final } = await scene.run();
  expect([joined(of("text")), final.text]).toEqual([text, text]);
});

test("a reply that is all thought, twice, stops the run with a warning", async () => {
  const thought = { text: "<think>And then, and then" };
  const scene = await stageOn("chat", thought, thought);
  const { of, final } = await scene.run();
  expect(final).toMatchObject({ status: "stopped", text: "" });
  expect(of("warning")[0].message).toContain("empty");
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
