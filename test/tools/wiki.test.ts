import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { stage } from "../helpers.ts";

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
