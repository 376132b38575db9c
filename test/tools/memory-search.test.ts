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
