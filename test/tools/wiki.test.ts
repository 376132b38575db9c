import { expect, test } from "bun:test";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { MAX_OUTPUT } from "../../agent-loop-mini.ts";
import { KEY, stage } from "../helpers.ts";

const wiki = (scene, ...list) =>
  scene.results(
    list.map((args) => ["wiki", args]),
    { use: ["wiki"] },
  );
const write = (page, content) => ({ action: "write", page, content });

test("pages are read, searched, indexed and linked, whoever wrote them", async () => {
  const scene = await stage();
  scene.write("../home/wiki/My Notes.md", "\ufeffSee [[billing service|billing]].\r\n");
  const [, ...results] = await wiki(
    scene,
    write("Billing Service", "# Billing\nRuns on [[数据库]]."),
    { action: "read", page: "billing-service" },
    { action: "search", query: "runs" },
    { action: "backlinks", page: "Billing service" },
    { action: "index" },
  );
  expect(results.map((result) => result.output)).toEqual([
    "# Billing\nRuns on [[数据库]].",
    "billing-service: Runs on [[数据库]].",
    "[[my-notes]]",
    "[[my-notes]] See [[billing service|billing]].\n[[billing-service]] Runs on [[数据库]].\nLinked to, but not written yet: 数据库",
  ]);
});

test("a rewrite keeps the old text, and a bad name or an empty page is refused", async () => {
  const scene = await stage();
  const results = await wiki(scene, write("a", "old"), write("A", "new"), write("../x", "y"), write("a", " "), {
    action: "read",
    page: "b",
  });
  expect(results.map((result) => result.ok)).toEqual([true, true, false, false, false]);
  const history = join(scene.home, "wiki/history");
  expect([
    scene.read("../home/wiki/a.md"),
    ...readdirSync(history).map((file) => scene.read(join(history, file))),
  ]).toEqual(["new", "old"]);
});

test("an argument that the tool does not take is refused by name", async () => {
  const scene = await stage();
  const call = ["wiki", { action: "write", page: "a", content: "b", append: true }];
  const [result] = await scene.results([call], { use: ["wiki"] });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("append") });
});

const read = (page, offset) => ({ action: "read", page, offset });

test("a page is rewritten only after all of it was read, as it now is", async () => {
  const scene = await stage();
  scene.write("../home/wiki/a.md", "word ".repeat(MAX_OUTPUT / 4)); // two pages
  const [blind, first] = await wiki(scene, write("a", "new"), read("a"));
  const [partial] = await wiki(scene, write("a", "new"), read("a", Number(/offset (\d+)/.exec(first.output)[1])));
  const [whole] = await wiki(scene, write("a", "new"));
  scene.write("../home/wiki/a.md", "the user's");
  const [stale] = await wiki(scene, write("a", "newer"));
  expect([blind, partial, whole, stale].map(({ ok }) => ok)).toEqual([false, false, true, false]);
});

test("a key shows neither whole nor in part, and its mask does not replace it", async () => {
  const scene = await stage();
  const text = `${"x".repeat(85)}${KEY} `.repeat(30);
  scene.write("../home/wiki/a.md", text);
  const shown = await wiki(scene, read("a"), { action: "index" }, { action: "search", query: "x" });
  expect(JSON.stringify(shown)).not.toMatch(/sk-|789/);
  await wiki(scene, write("a", shown[0].output));
  expect(scene.read("../home/wiki/a.md")).toBe(text);
});

test("a page that is a link to a file of secrets is neither shown nor replaced", async () => {
  const scene = await stage();
  scene.write("../home/wiki/other.md", "Hello");
  symlinkSync(scene.write(".env", "PASSWORD=hush"), join(scene.home, "wiki/a.md"));
  await wiki(scene, read("a"), { action: "index" }, { action: "search", query: "password" });
  await wiki(scene, write("a", "new"));
  expect([scene.sent().includes("hush"), scene.read(".env")]).toEqual([false, "PASSWORD=hush"]);
});
