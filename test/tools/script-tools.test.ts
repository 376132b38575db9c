import { expect, test } from "bun:test";
import { SAVED_FORMS, stage } from "../helpers.ts";

const use = ["script-tools"];
const SCRIPT = `#!/bin/sh
# Greet someone.
# @param WHO:string:A name: any
# @param times:int:How often (default: 2)
# @param LOUD:bool:Shout (default: False)
printf '%s|' "$WHO" "$times" "$LOUD"
`;

test.each(SAVED_FORMS)("a script saved with %s is a risky tool, and values stay text", async (_, save) => {
  const scene = await stage();
  scene.write("../home/tools/greet.sh", save(SCRIPT));
  const calls = [{ WHO: "$(touch ran); 'x'" }, {}, { WHO: "a", PATH: "/tmp" }].map((args) => ["greet", args]);
  const results = await scene.results(calls, { use });
  expect(results.map((result) => result.ok && result.output)).toEqual(["$(touch ran); 'x'|2|false|", false, false]);
  expect([scene.has("ran"), scene.requests[0].tools.at(-1).function.description]).toEqual([false, "Greet someone."]);
  expect((await scene.results([calls[0]], { use, approve: () => false }))[0].ok).toBe(false);
});

test.each(["A:list:x", "A", "PATH:string:x", "LD_PRELOAD:string:x", "BASH_ENV:string:x", "A:int:x (default: many)"])(
  "the header %p is refused with its file and line",
  async (header) => {
    const scene = await stage();
    const file = scene.write("../home/tools/bad.sh", `# Bad.\n# @param ${header}\n`);
    await expect(scene.agent({ use })).rejects.toThrow(`${file}:2: `);
  },
);

test("a script cannot replace a tool by accident", async () => {
  const scene = await stage();
  scene.write("../home/tools/exec.sh", "# Mine.\n");
  await expect(scene.agent({ use })).rejects.toThrow("Rename");
});

test("a script knows its own path, so that it can find the files beside it", async () => {
  const scene = await stage();
  const path = scene.write("../home/tools/where.sh", '# Where.\necho "$0"\n');
  expect(await scene.results([["where", {}]], { use })).toMatchObject([{ output: `${path}\n` }]);
});
