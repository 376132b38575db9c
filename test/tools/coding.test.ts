import { expect, setDefaultTimeout, test } from "bun:test";
import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { KEY, SLOW, stage } from "../helpers.ts";

setDefaultTimeout(SLOW);
const options = { use: ["coding"], approve: () => false };
const outputs = async (scene, ...calls) => (await scene.results(calls, options)).map((result) => result.output);

async function project() {
  const scene = await stage();
  for (const path of ["a.ts", "src/b é.ts", "src/deep/c.js", "build/d.ts", "node_modules/e.ts"])
    scene.write(path, "x\nNeedle\n");
  scene.write("binary", "Needle\0");
  symlinkSync(scene.write("../outside/secret.ts", "Needle"), join(scene.work, "link"));
  symlinkSync("../outside", join(scene.work, "folder-link"));
  return scene;
}

test("the three tools need no approval, and stay in the workspace", async () => {
  const scene = await project();
  expect(
    await outputs(
      scene,
      ["ls", { path: "src" }],
      ["glob", { pattern: "*.ts" }],
      ["glob", { pattern: "src/**/*.{js,md}" }],
    ),
  ).toEqual(["b é.ts\ndeep/", "a.ts\nbuild/d.ts\nsrc/b é.ts", "src/deep/c.js"]);
  const [found, ...refused] = await outputs(
    scene,
    ["grep", { pattern: "^needle", ignore_case: true }],
    ["ls", { path: ".." }],
    ["grep", { pattern: "N", path: "folder-link" }],
  );
  expect(found.split("\n")).toEqual([
    ...["a.ts", "build/d.ts", "src/b é.ts", "src/deep/c.js"].map((file) => `${file}:2: Needle`),
    "[Not searched (binary): binary]",
    "[Not searched (a link out of the workspace, or to nowhere): folder-link, link]",
  ]);
  for (const output of refused) expect(output).toContain(scene.work); // where to look instead
});

test.if(Boolean(Bun.which("git")))(
  "in a repository, ignored files are left out and its config runs nothing (needs git)",
  async () => {
    const scene = await project();
    scene.write(".gitignore", "build/\nnode_modules\n*.js\n");
    Bun.spawnSync(["sh", "-c", "git init -q && git add a.ts && git config core.fsmonitor 'touch ran'"], {
      cwd: scene.work,
    });
    expect(await outputs(scene, ["glob", { pattern: "**/*.?s" }])).toEqual(["a.ts\nsrc/b é.ts"]);
    expect(scene.has("ran")).toBe(false);
  },
);

test("output is capped, and a bad pattern is an error", async () => {
  const scene = await stage();
  scene.write("many", "a\n".repeat(500));
  const [many, bad] = await outputs(scene, ["grep", { pattern: "a" }], ["grep", { pattern: "(" }]);
  expect([many.split("\n").length, many.includes("first 200")]).toEqual([201, true]);
  expect(bad).toContain("regular expression");
});

test("an endless pattern stops the search, which keeps its matches and names the files that are left", async () => {
  const scene = await stage();
  scene.write("1", "aaa\n");
  for (const name of "2345678") scene.write(name, `${"a".repeat(900)}!\n`.repeat(500));
  const [output] = await outputs(scene, ["grep", { pattern: "a.*a.*a$" }]);
  expect(output).toMatch(/^1:1: aaa\n\[Not searched \(the pattern timed out.*\): 2, 3, 4, 5, 6 and 2 more\]$/);
});

test("minified lines cost one time-out, and all other lines are still searched", async () => {
  const scene = await stage();
  const minified = "function a(b){return b+1};".repeat(150_000);
  scene.write("a.min.js", `// function onError\n${minified}needle`);
  scene.write("b.min.js", minified);
  scene.write("c.ts", "function handleError() {}\n");
  const [slow, plain] = await outputs(scene, ["grep", { pattern: "function.*Error" }], ["grep", { pattern: "needle" }]);
  expect(slow.split("\n")).toEqual([
    "a.min.js:1: // function onError",
    "c.ts:1: function handleError() {}",
    "[Not searched (lines over 1000 characters, on which the pattern timed out): a.min.js, b.min.js]",
  ]);
  expect(plain).toMatch(/^a\.min\.js:2: ….*needle$/);
});

test("grep says that it found nothing only when it searched everything", async () => {
  const scene = await stage();
  scene.write("small", "hay\n");
  scene.write("log", "needle\n".repeat(1_600_000));
  const searches = [{ path: "small" }, {}, { glob: "*.py" }].map((args) => ["grep", { pattern: "needle", ...args }]);
  expect(await outputs(scene, ...searches)).toEqual([
    "Nothing found.",
    "No match in what was searched.\n[Not searched (over 10 MB; use exec): log]",
    "There is no file to search. Check path and glob.",
  ]);
});

test.if(process.getuid?.() > 0)("what cannot be read is named, in a repository too (not as root)", async () => {
  const scene = await stage();
  chmodSync(scene.write("file", "needle"), 0);
  scene.write("folder/file", "needle");
  chmodSync(join(scene.work, "folder"), 0);
  const results = await outputs(scene, ["grep", { pattern: "needle" }]);
  Bun.spawnSync(["sh", "-c", "git init -q"], { cwd: scene.work });
  results.push(...(await outputs(scene, ["grep", { pattern: "needle" }])));
  chmodSync(join(scene.work, "folder"), 0o700);
  for (const output of results) expect(output).toEndWith("[Not searched (unreadable): folder/, file]");
});

test("context lines are marked, shown once, and end with the file", async () => {
  const scene = await stage();
  scene.write("f", "hit\r\nhit\r\nc\r\nd\r\ne\r\nhit\r\n");
  const [output] = await outputs(scene, ["grep", { pattern: "hit$", context: 1 }]);
  expect(output.split("\n")).toEqual(["f:1: hit", "f:2: hit", "f-3- c", "f-5- e", "f:6: hit"]);
});

test("an excerpt never holds a part of a key", async () => {
  const scene = await stage();
  scene.write("f", `${`${KEY} `.repeat(100)}needle ${`${KEY} `.repeat(100)}`);
  const [output] = await outputs(scene, ["grep", { pattern: "needle" }]);
  expect(output).toContain("[key hidden] needle [key hidden]");
  expect(output).not.toMatch(/sk-|789/);
});

test("a pattern cannot tell what a key begins with", async () => {
  const scene = await stage();
  scene.write("f", KEY);
  expect(await outputs(scene, ["grep", { pattern: KEY.slice(0, 6) }])).toEqual(["Nothing found."]);
});

test("grep leaves out a file of secrets by any name, and says so", async () => {
  const scene = await stage();
  for (const path of [".env", ".ssh/config", ".env.example"]) scene.write(path, "PASSWORD=\n");
  symlinkSync(".env", join(scene.work, "notes"));
  const note = "[Not searched (may hold secrets; read_file asks the user):";
  expect(await outputs(scene, ["grep", { pattern: "PASS" }], ["grep", { pattern: "PASS", path: "notes" }])).toEqual([
    `.env.example:1: PASSWORD=\n${note} .env, .ssh/config, notes]`,
    `No match in what was searched.\n${note} .env]`,
  ]);
});

test("a search ends at the tool's time limit", async () => {
  const scene = await stage();
  scene.write("f", `${"a".repeat(900)}!\n`.repeat(500));
  const agent = await scene.agent({ ...options, toolSeconds: 0.3 });
  const grep = agent.tools.get("grep");
  const searches = [];
  agent.tools.set("grep", { ...grep, execute: (...given) => (searches[0] = grep.execute(...given)) });
  await scene.results([["grep", { pattern: "a.*a.*a$" }]], { agent });
  await expect(searches[0]).rejects.toThrow("0.3");
});

test("a glob that would take for ever is given up", async () => {
  const scene = await stage();
  for (let copy = 0; copy < 100; copy++) scene.write(`${"a".repeat(200)}${copy}`, "");
  expect((await outputs(scene, ["glob", { pattern: `${"*a".repeat(12)}b` }]))[0]).toContain("timed out");
});

test("a glob may be absolute, start at path, or hold brackets, and a long line shows its match", async () => {
  const scene = await stage();
  scene.write("app/[id]/page.ts", `${"x".repeat(500)}needle${"x".repeat(500)}`);
  const globs = [
    { pattern: "app/[id]/*" },
    { pattern: `${scene.work}/app/\\[id\\]/*` },
    { pattern: "*/page.ts", path: "app" },
  ];
  expect(await outputs(scene, ...globs.map((args) => ["glob", args]))).toEqual(globs.map(() => "app/[id]/page.ts"));
  expect((await outputs(scene, ["grep", { pattern: "needle" }]))[0]).toMatch(/:1: …x+needlex+…$/);
});

test.each([
  ["ls", { recursive: true }],
  ["glob", { pattern: "*", recursive: true }],
  ["grep", { pattern: "a", recursive: true }],
])("%s refuses an argument that it does not take", async (name, args) => {
  const scene = await stage();
  const [result] = await scene.results([[name, args]], options);
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("recursive") });
});
