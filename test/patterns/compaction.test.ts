import { expect, test } from "bun:test";
import { asks, frame, refuses, says, sse, stage } from "../helpers.ts";
import { compactCommand } from "./commands.ts";

const use = ["compaction"];

/** A model with a window of so many bytes, that reads twenty large files. */
async function longTask(window, summary = says("THE-GIST")) {
  const scene = await stage();
  let read = 0;
  scene.refused = 0;
  scene.fallback = (response, request) => {
    if (JSON.stringify(request).length > window) return ++scene.refused && refuses(400, "prompt is too long")(response);
    if (!request.tools) return summary(response);
    if (read === 20) return says("finished")(response);
    asks(["read_file", { path: scene.write(`f${read}`, `text-${read++}- ${"word ".repeat(800)}`) }])(response);
  };
  return scene;
}

test("a long run stays in its window and keeps its task, and the disk keeps everything", async () => {
  const scene = await longTask(32_000);
  const { final, of } = await scene.run({
    use,
    contextTokens: 8000,
    prompt: "the-task",
    extraBody: { tool_choice: "auto" },
  });
  expect([final.text, scene.refused, of("compaction").length > 1]).toEqual(["finished", 0, true]);
  expect(of("text").map((event) => event.delta)).toEqual(["finished"]);
  expect(scene.requests.filter((request) => !request.tools && request.tool_choice)).toEqual([]);
  await scene.run({ use, contextTokens: 8000 });
  expect(scene.sent()).toMatch(/THE-GIST.*the-task.*text-19-/);
  expect([scene.sent(), scene.read(scene.sessionFile("s"))].map((text) => text.includes("text-0-"))).toEqual([
    false,
    true,
  ]);
});

test("a window smaller than configured is survived", async () => {
  const scene = await longTask(20_000);
  expect([(await scene.run({ use })).final.text, scene.refused > 0]).toEqual(["finished", true]);
});

/** A model with a window of so many bytes. Whatever it is asked, it names every fact that it was sent. */
function remembering(window) {
  return (response, request) => {
    const sent = JSON.stringify(request);
    if (sent.length > window) return refuses(413)(response);
    says([...new Set(sent.match(/FACT\d+/g))].join(" ") || "none")(response);
  };
}

async function withFacts(count) {
  const scene = await stage();
  for (let number = 0; number < count; number++)
    await scene.run({ prompt: `${"word ".repeat(400)} FACT${number} ${"word ".repeat(400)}` });
  return scene;
}

test.each([
  ["known", 3000],
  ["smaller than configured", 128_000],
])("a history far longer than a window that is %s is summarised whole, in parts", async (_, contextTokens) => {
  const scene = await withFacts(12);
  scene.fallback = remembering(12_000);
  const { final } = await scene.run({ use, contextTokens });
  expect(new Set(final.text.match(/FACT\d+/g)).size).toBe(12);
});

test.each([
  ["known", 8000],
  ["smaller than configured", 128_000],
])(
  "a prompt too long for a window that is %s is left out, and the rest stays word for word",
  async (_, contextTokens) => {
    const scene = await withFacts(4);
    const before = scene.requests.at(-1).messages;
    scene.fallback = remembering(32_000);
    const refused = await scene.run({ use, contextTokens, prompt: "giant ".repeat(10_000) });
    expect([refused.final.status, refused.of("notice").length]).toEqual(["failed", 1]);
    await scene.run({ use, contextTokens });
    expect(scene.requests.at(-1).messages.slice(0, -2)).toEqual(before);
  },
);

test.each([false, true])("no summary is made if a later hook makes room (only on overflow: %p)", async (waits) => {
  const scene = await withFacts(6);
  scene.fallback = remembering(12_000);
  function beforeRequest(run, overflowed) {
    if (overflowed || !waits) run.messages = run.messages.slice(-1);
  }
  const { final, of } = await scene.run({ use, contextTokens: waits ? 128_000 : 3000, hooks: { beforeRequest } });
  expect([final.status, of("compaction")]).toEqual(["done", []]);
});

test.each(["read", "sent"])("each summary points back to a skill that was %s, and to no other", async (how) => {
  const scene = await longTask(32_000);
  const [used, unused] = ["stock-take", "stock"].map((name) =>
    scene.write(`.agents/skills/${name}/SKILL.md`, "---\ndescription: Counts.\n---\nCount."),
  );
  if (how === "read") scene.replies.push(asks(["read_file", { path: ".agents/skills/stock-take/SKILL.md" }]));
  else await scene.run({ prompt: "/stock-take now", maxSteps: 1 });
  const { of } = await scene.run({ use, contextTokens: 8000 });
  const summary = scene.requests.at(-1).messages[1].content;
  expect([of("compaction").length > 1, summary.includes(used), summary.includes(unused)]).toEqual([true, true, false]);
});

test("a prompt that can never fit fails at once, and the next one works", async () => {
  const scene = await longTask(20_000);
  const { of } = await scene.run({ use, prompt: "word ".repeat(30_000) });
  expect([of("error")[0].kind, scene.requests.length]).toEqual(["overflow", 1]);
  expect((await scene.run({ use })).final.text).toBe("finished");
});

test.each([
  ["empty", says(""), "empty"],
  ["only a thought", says("<think>The user"), "empty"],
  ["cut", says("The user", "length"), "length"],
  ["filtered", says("The user", "content_filter"), "content_filter"],
  ["ended by an unknown word", says("The user", "aborted"), "aborted"],
])("a summary that is %s replaces nothing, and fails the run only once it overflows", async (_, summary, cause) => {
  const scene = await longTask(32_000, summary);
  const { final, of } = await scene.run({ use, contextTokens: 8000 });
  expect([of("warning").length, scene.refused, final.text]).toEqual([1, 1, expect.stringContaining(cause)]);
  expect(scene.read(scene.sessionFile("s"))).not.toContain("checkpoint");
});

test("the thought before a summary is not kept", async () => {
  const scene = await longTask(32_000, says("<think>Musing.</think>THE-GIST"));
  await scene.run({ use, contextTokens: 8000 });
  expect(scene.requests.at(-1).messages[1].content).toEndWith("\nTHE-GIST");
});

test("a result too large for the tail still reaches the model, without its middle", async () => {
  const scene = await stage(asks(["exec", { command: "cat big" }]), says("THE-GIST"));
  scene.write("big", `FIRST ${"word ".repeat(3000)} LAST`);
  await scene.run({ use, contextTokens: 4000 });
  expect(scene.requests.at(-1).messages.at(-1)).toMatchObject({
    role: "tool",
    content: expect.stringMatching(/^FIRST.*cut.*LAST$/s),
  });
});

test("a long request is not summarised again at every small step", async () => {
  const scene = await stage(...["a", "b", "c", "d"].map((path) => asks(["read_file", { path }])));
  scene.write("a", "word ".repeat(100));
  const { final } = await scene.run({ use, contextTokens: 2000, prompt: "word ".repeat(1500) });
  expect([final.status, scene.requests.filter((request) => !request.tools).length <= 2]).toEqual(["done", true]);
});

/** An answer for which the server says that it read so many tokens. */
function counted(tokens) {
  const usage = { prompt_tokens: tokens, completion_tokens: 1 };
  return sse(`${frame({ content: "noted" }, "stop")}data: ${JSON.stringify({ choices: [], usage })}\n\n`);
}

test.each([
  { tokens: 15_000, compactions: 1 },
  { tokens: 4000, compactions: 0 },
])("the server's count decides, also in the next agent: $tokens tokens", async ({ tokens, compactions }) => {
  const scene = await stage(counted(tokens));
  const options = { use, contextTokens: 16_000 };
  await scene.run({ ...options, prompt: "1 ".repeat(6000) });
  const { of } = await scene.run({ ...options, prompt: "And now?" });
  expect(of("compaction")).toHaveLength(compactions);
});

test("in a small window, a model that follows the offsets sees every line of a file", async () => {
  const scene = await stage();
  const lines = Array.from({ length: 300 }, (_, number) => `line ${number} of the file, with some words after it`);
  scene.write("long", lines.join("\n"));
  let seen = "";
  scene.replies.push(asks(["read_file", { path: "long" }]));
  scene.fallback = (response, request) => {
    if (!request.tools) return says("THE-GIST")(response);
    const page = request.messages.at(-1).content;
    seen += page;
    const offset = /offset\D+(\d+)/.exec(page)?.[1];
    const reply = offset ? asks(["read_file", { path: "long", offset: Number(offset) }]) : says("finished");
    reply(response);
  };
  const { of } = await scene.run({ use, contextTokens: 4096 });
  expect(of("compaction")).not.toBeEmpty();
  expect(lines.filter((line) => !seen.includes(line))).toBeEmpty();
});

test("/compact summarises the whole conversation, and says so when there is none", async () => {
  const scene = await stage(says("an early answer"), says("THE-GIST"));
  const compact = await compactCommand(scene);
  expect(await compact()).toContain("nothing to summarise");
  await scene.run();
  expect(await compact()).toContain("Summarised 2");
  await scene.run();
  expect(scene.sent()).toContain("THE-GIST");
  expect(scene.sent()).not.toContain("an early answer");
});
