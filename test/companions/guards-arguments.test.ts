import { expect, test } from "bun:test";
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { repairFields } from "../../skills/companions/guards/arguments.ts";
import { validateAll } from "../../skills/shared/schema.ts";
import { asks, stage } from "../helpers.ts";
import { use } from "./guards-helpers.ts";
import { labelsOf } from "./skill-helpers.ts";

const SCHEMA = {
  required: ["path"],
  properties: {
    path: { type: "string" },
    offset: { type: "integer", minimum: 1 },
    count: { type: "integer", minimum: 1 },
    all: { type: "boolean" },
    sizes: { type: "array", items: { type: "number" } },
    note: { type: ["string", "null"] },
  },
};
test.each([
  [{ offset: "41" }, { offset: 41 }],
  [{ all: "True" }, { all: true }],
  [{ sizes: '[1, "2.5"]' }, { sizes: [1, 2.5] }],
  [{ offset: null, all: "" }, {}],
  [{ offset: "0" }, {}],
])("the arguments %j can mean only %j", (written, meant) => {
  expect(repairFields(written, SCHEMA)).toEqual(meant);
});

test.each([{ path: "41" }, { path: null }, { note: null }, { count: 0 }, { offset: "1.5" }, { all: "1" }])(
  "the arguments %j are left as they are",
  (written) => expect(repairFields(written, SCHEMA)).toEqual(written),
);

test.each([
  [{ a: [1, "2"] }, { properties: { a: { items: { type: "integer" } } } }, "x.a[]"],
  [1.5, { type: ["integer", "null"] }, "integer or null"],
  [2, { maximum: 1 }, "at most 1"],
])("%j does not fit %j", (value, schema, message) => {
  expect(() => validateAll(value, schema, "x")).toThrow(message);
});

test("a tool and the approval get the mended arguments, and the history keeps what the model wrote", async () => {
  const scene = await stage();
  const approve = (call) => Array.isArray(call.args.argv);
  expect((await use(scene, "exec", { argv: '["echo","hi"]' }, { approve })).output).toBe("hi\n");
  expect(JSON.parse(scene.requests[1].messages[2].tool_calls[0].function.arguments).argv).toBe('["echo","hi"]');
});

test.each([
  { command: "echo", argv: ["hi"] },
  { command: "echo", argv: ["echo", "hi"] },
  { command: "echo hi", argv: ["echo", "hi"] },
])("%j is one command, and --explain is told that it was mended", async (args) => {
  const outcome = await (await stage(asks(["exec", args]))).run();
  expect([outcome.of("observation")[0].output, labelsOf(outcome).includes("mended call")]).toEqual(["hi\n", true]);
});

test.each([
  ["9.41\u202fAM.txt", "9.41 AM.txt"],
  ["cafe\u0301/menu", "café/menu"],
  ["Ann’s list", "Ann's list"],
])("the file %j is read, edited and written as %j", async (name, path) => {
  const scene = await stage();
  scene.write(name, "one\n");
  expect((await use(scene, "read_file", { path })).output).toBe("one\n");
  await use(scene, "edit_file", { path, old: "one", new: "two" });
  expect(scene.read(name)).toBe("two\n");
  await use(scene, "read_file", { path });
  await use(scene, "write_file", { path, content: "three\n" });
  expect([scene.read(name), readdirSync(scene.work).length]).toEqual(["three\n", 1]);
});

test("a new name is taken as meant, and one that looks like two files finds neither", async () => {
  const scene = await stage();
  scene.write("a–b", "dash");
  await use(scene, "write_file", { path: "a-b", content: "hyphen" });
  expect([scene.read("a–b"), scene.read("a-b")]).toEqual(["dash", "hyphen"]);
  expect((await use(scene, "read_file", { path: "a—b" })).ok).toBe(false);
});

test("a look-alike name is no way round an approval, or out of the workspace", async () => {
  const scene = await stage();
  scene.write(".env", "hush");
  symlinkSync(scene.write("../outside", "hush"), join(scene.work, "a\u202fb"));
  const reads = ["．env", ".ｅnv", "a b"].map((path) => ["read_file", { path }]);
  const results = await scene.results(reads, { approve: () => false });
  expect(results.map((result) => result.ok)).toEqual([false, false, false]);
  expect(scene.sent()).not.toContain("hush");
});
