// The network may cut a reply anywhere, and a model may write anything, at any length.

import { expect, test } from "bun:test";
import { callModel, Run } from "../../agent-loop-mini.ts";
import { frame, SLOW, seeded, stage } from "../helpers.ts";
import { callAsJson, joined, READ_NOTE, tagged } from "./providers-helpers.ts";

const BARE = callAsJson(...READ_NOTE);
const CALLS = [BARE, `[${BARE}]`, tagged(...READ_NOTE), "<function=read_file></function>", 'read_file {"path":"a"}'];
const TAGS = ["<think>", "</think>", "<thinking>", "</thinking>", "<tool_call>", "</tool_call>", "<thi", "<"];
const MARKS = ["\n```json\n", "\n```\n", "`", "> ", "{", "}", "[", '"', "\n", "\n", "\r\n", " ", " ".repeat(120)];
const PARTS = [...CALLS, ...TAGS, ...MARKS, "Some words.", "ask", "☀️"];

/** Returns a function that has the model reply in the given pieces, and tells what came of them. */
async function readerOn(protocol) {
  const agent = await (await stage()).agent({ protocol });
  let count = 0;
  return async (pieces) => {
    const body = pieces.map((content) => frame({ content })).join("") + frame({}, "stop");
    agent.fetch = async () => new Response(body, { headers: { "content-type": "text/event-stream" } });
    agent.model = `model-${count++}`; // so that nothing is learnt from the reply before
    const events = [];
    const { text, answer, calls } = await callModel(new Run(agent, { hooks: [{ onEvent: (it) => events.push(it) }] }));
    const [shown, thought] = ["text", "reasoning"].map((type) => joined(events.filter((it) => it.type === type)));
    return { text, answer: answer ?? text, calls: calls.map(({ name, args }) => [name, args]), shown, thought };
  };
}

test.each(["chat", "text"])(
  "on %s, any split of a reply gives the same calls, prose and streamed text",
  async (on) => {
    const read = await readerOn(on);
    const { below, pick, split } = seeded(1);
    for (let round = 0; round < 300; round++) {
      const written = Array.from({ length: 1 + below(8) }, () => pick(PARTS)).join("");
      const { shown, ...whole } = await read([written]);
      // A thought with no opening tag is known only at its end, so some of it may have been shown before the answer.
      const endsWithAnswer = (text) => text.trimEnd().endsWith(whole.answer.trimEnd());
      const isAnswer = (text) =>
        written.includes("</think>") ? endsWithAnswer(text) : text.trimEnd() === whole.answer.trimEnd();
      expect(isAnswer(shown), JSON.stringify(written)).toBe(true);
      for (const most of [1, 12]) {
        const outcome = await read(split(written, most));
        expect({ ...outcome, shown: isAnswer(outcome.shown) }, JSON.stringify(written)).toEqual({
          ...whole,
          shown: true,
        });
      }
    }
  },
  SLOW,
);

// Each would take minutes, or overflow the stack, if any step looked back over all that came before.
const UNCLOSED = [
  '{"a":\n',
  "[",
  '"',
  " ",
  "\n",
  "```\n",
  "<tool_call>{",
  "<function=a>\n",
  "<think></think>",
  "<thi",
  "`",
  "</think> ",
];
test.each(UNCLOSED)(
  "a megabyte of %j is read, whole or in pieces",
  async (part) => {
    const read = await readerOn("text");
    const written = part.repeat(1e6 / part.length);
    expect(await read(written.match(/.{1,50}/gs))).toEqual(await read([written]));
  },
  SLOW,
);

test(
  "a call of several megabytes, after as long a thought, arrives whole in either form",
  async () => {
    const read = await readerOn("text");
    const content = "A line.\n".repeat(300_000).trim();
    const asXml = `<function=write_file>\n<parameter=content>\n${content}\n</parameter>\n</function>`;
    for (const call of [tagged("write_file", { content }), asXml]) {
      const { calls, answer } = await read([`<think>${content}</think>${call}`]);
      expect([answer.length, calls.length, calls[0]?.[1]?.content === content]).toEqual([0, 1, true]);
    }
  },
  SLOW,
);
