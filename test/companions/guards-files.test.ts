import { expect, test } from "bun:test";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { diff } from "../../skills/companions/guards/diff.ts";
import guards from "../../skills/companions/guards/extension.ts";
import { KEY, SAVED_FORMS, seeded, stage } from "../helpers.ts";

/** Makes one call in a run of its own, with a new agent, and returns the result. */
async function use(scene, name, args, options) {
  const [result] = await scene.results([[name, args]], options);
  return result;
}
const bytesOf = (scene, path) => readFileSync(join(scene.work, path));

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

test("a folder and a huge line each get a hint, and the lines after the huge one can be reached", async () => {
  const scene = await stage();
  scene.write("lib/data.json", `${"é".repeat(50_000)}\nnext\n`);
  expect((await use(scene, "read_file", { path: "lib" })).output).toContain("is a folder");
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
  await use(scene, "write_file", { path: "a", content: "zero\none\ntwo\nthree\nfour\n" });
  await use(scene, "edit_file", { path: "a", old: "two\nthree\n", new: "two\n3\n3b\n" });
  expect(scene.read("a")).toBe("zero\none\ntwo\r\n3\n3b\nfour\n");
});

test("a key's mask is not written over the key, and the other lines can still be edited", async () => {
  const scene = await stage();
  scene.write(".env", `TOKEN=${KEY}\nPORT=1\n`);
  const written = await use(scene, "write_file", { path: ".env", content: "TOKEN=[key hidden]\nPORT=2\n" });
  const edited = await use(scene, "edit_file", { path: ".env", old: "[key hidden]\nPORT=1", new: "x" });
  expect([written.output, edited.output].join()).toMatch(/real key.*cannot see/);
  await use(scene, "edit_file", { path: ".env", old: "PORT=1", new: "PORT=2" });
  expect(scene.read(".env")).toBe(`TOKEN=${KEY}\nPORT=2\n`);
});

test("a file that is not UTF-8 is said to be so, and its lost letters are not written back", async () => {
  const scene = await stage();
  const original = Buffer.from("José;5\n", "latin1");
  scene.write("a.csv", original);
  expect((await use(scene, "read_file", { path: "a.csv" })).output).toContain("not UTF-8");
  expect((await use(scene, "write_file", { path: "a.csv", content: "Jos\uFFFD;6\n" })).ok).toBe(false);
  expect(bytesOf(scene, "a.csv")).toEqual(original);
});

test("a change since the session read a file is not overwritten, even after an edit, until it is read again", async () => {
  const scene = await stage();
  const path = scene.write("menu", "soup\n");
  await use(scene, "read_file", { path: "menu" });
  appendFileSync(path, "tart\n");
  await use(scene, "edit_file", { path: "menu", old: "soup", new: "stew" });
  expect((await use(scene, "write_file", { path: "menu", content: "STEW\n" })).output).toContain("has changed");
  await use(scene, "read_file", { path: "menu" });
  await use(scene, "write_file", { path: "menu", content: "STEW\nTART\n" });
  await use(scene, "write_file", { path: "menu", content: "STEW\nTART\nTEA\n" });
  expect(scene.read("menu")).toBe("STEW\nTART\nTEA\n");
});

test("a file that appears while the approval waits is not overwritten", async () => {
  const scene = await stage();
  const approve = () => Boolean(scene.write("a", "the user's"));
  const result = await use(scene, "write_file", { path: "a", content: "the model's" }, { approve });
  expect([result.ok, scene.read("a")]).toEqual([false, "the user's"]);
});

test("approval is shown a diff with keys masked, and is not asked for a call that cannot work", async () => {
  const scene = await stage();
  scene.write("a", `${KEY}\nold\n`);
  const previews = [];
  const approve = (call) => void previews.push(call.preview);
  const calls = [
    ["edit_file", { path: "a", old: "absent", new: "x" }],
    ["write_file", { path: "../outside", content: "x" }],
    ["edit_file", { path: "a", old: "old", new: "new" }],
    ["write_file", { path: "a", content: "old\n" }],
    ["write_file", { path: "b", content: "fresh\n" }],
  ];
  await scene.results(calls, { approve });
  expect(previews).toEqual([
    "Edits a\n [key hidden]\n-old\n+new",
    "Overwrites a\n-[key hidden]\n old",
    "Creates b\n+fresh",
  ]);
});

test("an ambiguous edit names its lines, replace_all changes them all, and a miss shows the nearest", async () => {
  const scene = await stage();
  scene.write("a", "cat\r\ndog\r\n\r\n\r\ntimeout = 30\r\ncat\r\n");
  expect((await use(scene, "edit_file", { path: "a", old: "cat", new: "owl" })).output).toContain("lines 1, 6.");
  const miss = await use(scene, "edit_file", { path: "a", old: "timeout: 30", new: "" });
  expect(miss.output).toEndWith("from line 4:\n\ntimeout = 30\ncat");
  await use(scene, "edit_file", { path: "a", old: "cat", new: "$&\nowl", replace_all: true });
  expect(scene.read("a")).toBe("$&\r\nowl\r\ndog\r\n\r\n\r\ntimeout = 30\r\n$&\r\nowl\r\n");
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

test("a missing file's namesakes are suggested, and an edit that means to rename is told how", async () => {
  const scene = await stage();
  scene.write("docs/Plan.md", "a plan");
  scene.write("node_modules/other/plan.md", "not ours");
  const results = await scene.results([
    ["read_file", { path: "plan.md" }],
    ["edit_file", { path: "plan.md", old: "a", new: "the" }],
    ["read_file", { path: "nowhere.md" }],
    ["edit_file", { path: "docs/Plan.md", old: "Plan.md", new: "Goals.md" }],
  ]);
  expect(results.map((result) => result.output)).toEqual([
    "There is no file plan.md. Did you mean docs/Plan.md?",
    "There is no file plan.md. Did you mean docs/Plan.md?",
    "There is no file nowhere.md.",
    expect.stringContaining("exec with mv"),
  ]);
});
