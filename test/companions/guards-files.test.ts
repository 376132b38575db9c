import { expect, test } from "bun:test";
import { KEY_MASK } from "../../agent-loop-mini.ts";
import { diff } from "../../skills/companions/guards/diff.ts";
import guards from "../../skills/companions/guards/extension.ts";
import { replaceKeepingEnds } from "../../skills/companions/guards/style.ts";
import { withPlainLineEnds } from "../../skills/shared/slices.ts";
import { asks, KEY, SAVED_FORMS, seeded, stage } from "../helpers.ts";
import { bytesOf, numbered, use } from "./guards-helpers.ts";
import { labelsOf } from "./skill-helpers.ts";

test.each([128_000, 4096])("in a window of %i tokens, read_file's pages add up to the file", async (contextTokens) => {
  const scene = await stage();
  const text = Array.from({ length: 1500 }, (_, at) => `línea ${at} 茶\n`).join("");
  scene.write("long", text);
  const pages = [];
  let offset = 1;
  while (offset) {
    const { output } = await use(scene, "read_file", { path: "long", offset }, { contextTokens });
    pages.push(output.replace(/\[.*\]$/, ""));
    offset = Number(/offset (\d+)/.exec(output)?.[1]);
  }
  expect(pages.join("")).toBe(text);
  expect(pages.filter((page) => Buffer.byteLength(page) > Math.min(16_000, contextTokens / 2))).toEqual([]);
});

test("a huge line is cut, and the lines after it can be reached", async () => {
  const scene = await stage();
  scene.write("lib/data.json", `${"é".repeat(50_000)}\nnext\n`);
  const { output } = await use(scene, "read_file", { path: "lib/data.json" });
  expect(output).toMatch(/^é+\n\[Line 1 has 50001 characters.*exec.*\n.*use offset 2\]$/);
});

test.each(SAVED_FORMS)("a file saved with %s, read and written back, changes only where asked", async (_, save) => {
  const scene = await stage();
  scene.write("a", save("port 8000\ncafé\n"));
  const { output } = await use(scene, "read_file", { path: "a" });
  await use(scene, "write_file", { path: "a", content: output.replace("8000", "9000") });
  expect(bytesOf(scene, "a")).toEqual(Buffer.from(save("port 9000\ncafé\n")));
});

test("one stray CRLF is neither spread nor lost, by a write or by an edit", async () => {
  const scene = await stage();
  scene.write("a", "one\ntwo\r\nthree\nfour\n");
  await use(scene, "read_file", { path: "a" });
  await use(scene, "write_file", { path: "a", content: "zero\none\ntwo\nthree\nfour\n" });
  await use(scene, "edit_file", { path: "a", old: "two\nthree\n", new: "two\n3\n3b\n" });
  expect(scene.read("a")).toBe("zero\none\ntwo\r\n3\n3b\nfour\n");
});

test("a key's mask is not written over the key, and the other lines can still be edited", async () => {
  const scene = await stage();
  scene.write("config", `TOKEN=${KEY}\nPORT=1\n`);
  await use(scene, "read_file", { path: "config" });
  const written = await use(scene, "write_file", { path: "config", content: "TOKEN=[key hidden]\nPORT=2\n" });
  const edited = await use(scene, "edit_file", { path: "config", old: "[key hidden]\nPORT=1", new: "x" });
  expect([written.ok, edited.ok]).toEqual([false, false]);
  await use(scene, "edit_file", { path: "config", old: "PORT=1", new: "PORT=2" });
  expect(scene.read("config")).toBe(`TOKEN=${KEY}\nPORT=2\n`);
});

test.each([
  [".env", "hush-hush", "TOKEN=h", "TOKEN=x"],
  ["config", KEY, "TOKEN=sk-t", "TOKEN=sk-x"],
])("an edit of %s does not tell a right guess at a secret from a wrong one", async (path, secret, ...guesses) => {
  const scene = await stage();
  scene.write(path, `TOKEN=${secret}\n`);
  const calls = guesses.map((old) => ["edit_file", { path, old, new: "" }]);
  const [right, wrong] = await scene.results(calls, { approve: () => false });
  expect([right.output, scene.sent().includes(secret)]).toEqual([wrong.output, false]);
});

test("an approved edit that misses shows no lines of a file of secrets", async () => {
  const scene = await stage();
  scene.write(".env", "TOKEN=hush\n");
  const { ok, output } = await use(scene, "edit_file", { path: ".env", old: "TOKEN: x", new: "" });
  expect([ok, output.includes("hush")]).toEqual([false, false]);
});

test("no part of a key shows where a long line is cut", async () => {
  const scene = await stage();
  const paths = [0, 7, 14].map((shift) => scene.write(`line${shift}`, "x".repeat(shift) + `${KEY} `.repeat(2000)));
  const calls = paths.map((path) => ["read_file", { path }]);
  const outputs = (await scene.results(calls)).map((result) => result.output);
  expect(outputs.filter((output) => /sk-te|56789/.test(output) || !output.includes("[key hidden]"))).toEqual([]);
});

test("a file that is not UTF-8 is said to be so, and its lost letters are not written back", async () => {
  const scene = await stage();
  const original = Buffer.from("José;5\n", "latin1");
  scene.write("a.csv", original);
  expect((await use(scene, "read_file", { path: "a.csv" })).output).toContain("not UTF-8");
  expect((await use(scene, "write_file", { path: "a.csv", content: "Jos\uFFFD;6\n" })).ok).toBe(false);
  expect(bytesOf(scene, "a.csv")).toEqual(original);
});

test("approval is shown a diff with keys masked, and is not asked for a call that cannot work", async () => {
  const scene = await stage();
  scene.write("a", `${KEY}\nold\n`);
  await use(scene, "read_file", { path: "a" });
  const previews = [];
  const approve = (call) => void previews.push(call.preview);
  const calls = [
    ["edit_file", { path: "a", old: "absent", new: "x" }],
    ["read_file", { path: ".env" }],
    ["write_file", { path: "../outside", content: "x" }],
    ["edit_file", { path: "a", old: "old", new: "new" }],
    ["write_file", { path: "a", content: "old\n" }],
    ["write_file", { path: "b", content: "fresh\n" }],
  ];
  await scene.results(calls, { approve });
  const diffs = previews.map((preview) => preview.split("\n").slice(1));
  expect(diffs).toEqual([[` ${KEY_MASK}`, "-old", "+new"], ["+fresh"]]);
});

test("an ambiguous edit names its lines, and replace_all changes them all", async () => {
  const scene = await stage();
  scene.write("a", "cat\r\ndog\r\n\r\n\r\ntimeout = 30\r\ncat\r\n");
  expect((await use(scene, "edit_file", { path: "a", old: "cat", new: "owl" })).output).toContain("lines 1, 6.");
  await use(scene, "edit_file", { path: "a", old: "cat", new: "$&\nowl", replace_all: true });
  expect(scene.read("a")).toBe("$&\r\nowl\r\ndog\r\n\r\n\r\ntimeout = 30\r\n$&\r\nowl\r\n");
});

test("whatever the line endings, replace_all changes the text as it was shown, and no other byte", () => {
  const random = seeded(9);
  const some = (count, pieces) => Array.from({ length: count }, () => random.pick(pieces)).join("");
  for (let round = 0; round < 1000; round++) {
    const text = some(20, ["a", "b", "\r\n", "a\n", "\rb"]);
    const view = withPlainLineEnds(text);
    const old = some(1 + random.below(3), ["a", "b", "\n"]);
    expect(withPlainLineEnds(replaceKeepingEnds(text, view, { old, new: "x\nx" }))).toBe(view.replaceAll(old, "x\nx"));
    expect(replaceKeepingEnds(text, view, { old: "a", new: "x" })).toBe(text.replaceAll("a", "x"));
  }
});

test("replace_all takes matches that overlap from left to right", async () => {
  const scene = await stage();
  scene.write("a", "one\r\n\r\n\r\ntwo");
  await use(scene, "edit_file", { path: "a", old: "\n\n", new: "\n", replace_all: true });
  expect(scene.read("a")).toBe("one\r\n\r\ntwo");
});

test("an edit of many places is shown once, and one that would fill the memory is refused", async () => {
  const scene = await stage();
  scene.write("a", "1,2\r\n".repeat(100_000));
  const previews = [];
  const edit = (text) => ["edit_file", { path: "a", old: ",", new: text, replace_all: true }];
  const [huge] = await scene.results([edit("x".repeat(1000)), edit(";")], {
    approve: (call) => previews.push(call.preview),
  });
  expect([huge.output, previews]).toEqual([expect.stringContaining("40 MB"), ["Edits a (matches: 100000)\n-,\n+;"]]);
  expect(scene.read("a")).toBe("1;2\r\n".repeat(100_000));
});

test("a very long `old` matches a file with CRLF", async () => {
  const scene = await stage();
  scene.write("a", `${numbered(10_000)}end\n`.replaceAll("\n", "\r\n"));
  await use(scene, "edit_file", { path: "a", old: numbered(10_000), new: "" });
  expect(scene.read("a")).toBe("end\r\n");
});

test("--explain hears of guards when it changes something, and not on the ordinary path", async () => {
  const scene = await stage();
  scene.write("crlf", "one\r\ntwo\r\n");
  async function labelsFor(...calls) {
    scene.replies.push(asks(...calls));
    return new Set(labelsOf(await scene.run()));
  }
  const ordinary = await labelsFor(
    ["write_file", { path: "a", content: "one\n" }],
    ["edit_file", { path: "a", old: "one", new: "1" }],
    ["read_file", { path: "a" }],
    ["exec", { command: "echo hi" }],
    ["save_memory", { text: "A fact", layer: "user" }],
  );
  const unusual = await labelsFor(
    ["edit_file", { path: "crlf", old: "one", new: "1" }],
    ["read_file", { path: "crlf", limit: 1 }],
    ["read_file", { path: "lib/a" }],
    ["exec", { command: "printf '1\\r\\n'" }],
    ["save_memory", { text: "A fact", layer: "user" }],
  );
  expect(unusual.difference(ordinary).size).toBe(5); // one for each call
});

test("an edit that spells out a carriage return is taken literally", async () => {
  const scene = await stage();
  scene.write("a", "one\r\ntwo\r\n");
  await use(scene, "edit_file", { path: "a", old: "\r", new: "", replace_all: true });
  expect(scene.read("a")).toBe("one\ntwo\n");
});

test("a diff, applied to the old text, gives the new", () => {
  const random = seeded(6);
  const someLines = () => Array.from({ length: random.below(30) }, () => `${random.pick([..."aaaaabc"])}\n`);
  for (let round = 0; round < 500; round++) {
    const [old, fresh] = [someLines(), someLines()];
    const rebuilt = [];
    let at = 0;
    for (const row of diff(old.join(""), fresh.join("")).split("\n")) {
      const jumpTo = Number(/^@@ line (\d+)/.exec(row)?.[1]);
      while (at < jumpTo - 1) rebuilt.push(old[at++]);
      if (/^[ -]/.test(row)) expect(old[at++]).toBe(`${row.slice(1)}\n`);
      if (/^[ +]/.test(row)) rebuilt.push(`${row.slice(1)}\n`);
    }
    expect([...rebuilt, ...old.slice(at)]).toEqual(fresh);
  }
});

test("a tool that an extension has changed is not judged by what the plain one would do", async () => {
  const scene = await stage();
  const agent = await scene.agent();
  agent.tools.set("edit_file", { ...agent.tools.get("edit_file"), execute: () => "Edited elsewhere." });
  const result = await use(scene, "edit_file", { path: "remote", old: "a", new: "b" }, { agent });
  expect(result.output).toBe("Edited elsewhere.");
});

test("guards runs the tool that it finds, so an edit to the plain one takes effect", async () => {
  const scene = await stage();
  scene.write("a", "text");
  const agent = await scene.agent();
  agent.tools.set("read_file", { description: "", parameters: { type: "object" }, execute: () => "1\n2\n" });
  guards(agent);
  const result = await use(scene, "read_file", { path: "a", limit: 1 }, { agent });
  expect(result.output).toBe("1\n[1 more lines: use offset 2]");
});

test("a missing file's namesakes are suggested, but for those in installed packages", async () => {
  const scene = await stage();
  scene.write("docs/Plan.md", "a plan");
  scene.write("node_modules/other/plan.md", "not ours");
  const { output } = await use(scene, "read_file", { path: "plan.md" });
  expect(output).toContain("docs/Plan.md");
  expect(output).not.toContain("node_modules");
});
