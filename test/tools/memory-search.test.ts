import { expect, test } from "bun:test";
import { stage } from "../helpers.ts";

test("the best line comes first, in any script, and a bad file costs only itself", async () => {
  const scene = await stage();
  scene.write(
    "../home/memory/2020-01-01.md",
    "- the cat sleeps\n- the WiFi is Heron\n- the end\n- 项目的数据库很大\n- Привет, мир",
  );
  scene.write("../home/memory/bad.md", Buffer.from([0xc3, 0x28]));
  const calls = ["the wifi?", "数据库在哪里", "ПРИВЕТ", "absent"].map((query) => ["search_memory", { query }]);
  const results = await scene.results(calls, { use: ["memory-search"] });
  expect(results.map((result) => result.output.split("\n")[0].replace("2020-01-01.md: - ", ""))).toEqual([
    "the WiFi is Heron",
    "项目的数据库很大",
    "Привет, мир",
    "No matches.",
  ]);
});

test("an argument that the tool does not take is refused by name", async () => {
  const scene = await stage();
  const call = ["search_memory", { query: "tabs", layer: "user" }];
  const [result] = await scene.results([call], { use: ["memory-search"] });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("layer") });
});

const user = (text) => ({ role: "user", text });
const summary = (timestamp) => ({ ...user("The gist."), source: "agent", origin: { kind: "summary" }, timestamp });
const checkpoint = (...messages) => ({ role: "checkpoint", messages });
const ONCE = [user("code alpha"), user("code beta"), checkpoint(summary(1), user("code beta"))];
const TWICE = [...ONCE, user("code gamma"), checkpoint(summary(2))];

test.each([
  ["no summary", [user("code alpha")], []],
  ["one summary", ONCE, ["alpha"]],
  ["two summaries", TWICE, ["alpha", "beta", "gamma"]],
  ["the second summary undone", [...TWICE, checkpoint(summary(1), user("code beta"))], ["alpha"]],
  ["all of it undone", [...TWICE, checkpoint(user("A note."))], []],
  ["a turn undone before a summary", [user("code gamma"), checkpoint(), ...ONCE], ["alpha"]],
  [
    "a match in the middle of a long line",
    [user(`${"a ".repeat(900)}code alpha${" z".repeat(900)}`), ONCE[2]],
    ["alpha"],
  ],
])("with %s, it finds just what was replaced in this conversation", async (_, entries, found) => {
  const scene = await stage();
  const lines = (list) => [{ version: 1 }, ...list].map((entry) => `${JSON.stringify(entry)}\n`).join("");
  scene.write(scene.sessionFile("s"), lines(entries));
  scene.write(scene.sessionFile("other"), lines([user("code delta"), checkpoint(summary(1))]));
  const [{ output }] = await scene.results([["search_memory", { query: "code" }]], { use: ["memory-search"] });
  expect((output.match(/alpha|beta|gamma|delta/g) ?? []).sort()).toEqual(found);
});
