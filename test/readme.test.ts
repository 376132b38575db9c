// The README is checked against the file, and its experiments are run from the very text that a reader sees.

import { expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { MAIN, NO_MODEL, PROJECT, SLOW, stage } from "./helpers.ts";

const [readme, source, example] = [join(PROJECT, "README.md"), MAIN, join(PROJECT, ".env.example")].map((path) =>
  readFileSync(path, "utf8"),
);
const all = (text, pattern) => [...new Set(Array.from(text.matchAll(pattern), (match) => match[1]))].sort();
const table = (heading) => new RegExp(`^\\| ${heading} \\|.*\\n(?:\\|.*\\n)+`, "m").exec(readme)[0];

const EXPERIMENTS = [
  ...readme.matchAll(/^### (\d+\. .*)\n[\s\S]*?```diff\n([\s\S]*?)```\s+```console\n\$ (.*)\n([\s\S]*?)\n```/gm),
];

/** Each "--- path" starts one change. With nothing to find, it makes a new file. */
function apply(change, scene, copy) {
  const [path, ...lines] = change.trimEnd().split("\n");
  const side = (marks) => lines.flatMap((line) => (marks.includes(line[0]) ? [line.slice(1)] : [])).join("\n");
  const [file, before, after] = [join(copy, path), side(" -"), side(" +")];
  const pieces = before ? scene.read(file).split(before) : ["", "\n"];
  expect(pieces, `${path} holds the lines to change, once`).toHaveLength(2);
  scene.write(file, pieces.join(after));
}

test("there are eight to ten experiments, and none is passed over", () => {
  expect(EXPERIMENTS.length).toBeWithin(8, 11);
  expect(readme.match(/^### \d/gm)).toHaveLength(EXPERIMENTS.length);
});

for (const [, title, diff, command, expected] of EXPERIMENTS) {
  test(
    `experiment ${title}: the outcome appears with its last change, and not before`,
    async () => {
      const scene = await stage();
      const copy = dirname(scene.copyProject());
      const run = () => {
        const line = command.replace(/^bun/, '"$0"');
        const options = { cwd: copy, env: scene.env(NO_MODEL) };
        return Bun.spawnSync(["sh", "-c", `${line} 2>&1`, process.execPath], options).stdout.toString();
      };
      const changes = diff.split(/^--- /m).slice(1);
      for (const change of changes.slice(0, -1)) apply(change, scene, copy);
      expect(run()).not.toContain(expected);
      apply(changes.at(-1), scene, copy);
      expect(run()).toContain(expected);
    },
    SLOW,
  );
}

test("the README has the file's flags, settings and sections, and .env.example its settings", async () => {
  const { stdout: help } = await (await stage()).cli(["--help"]);
  expect(all(table("Flag"), /`(--[\w-]+)/g)).toEqual(all(help, /(--[\w-]+)/g));
  const settings = all(source, /(?:get|number)\("([A-Z_]+)"/g);
  expect([all(table("Setting"), /^\| `(\w+)`/gm), all(example, /^# (\w+)=/gm)]).toEqual([settings, settings]);
  expect(all(table("Section"), /^\| (§.*?) \|/gm)).toEqual(all(source, /^\/\/ ─+ (§.*?) ─/gm));
  for (const name of all(table("Section"), /`(\w+)`/g))
    expect(source).toMatch(new RegExp(`(type|class|function\\*?) ${name}\\b`));
});

test("the README lists every skill, and its links lead somewhere", () => {
  expect(all(table("Skill"), /\[([\w-]+)\]/g)).toEqual(readdirSync(join(PROJECT, "skills")).sort());
  expect(all(readme, /\]\(([\w./-]+)\)/g).filter((path) => !existsSync(join(PROJECT, path)))).toEqual([]);
});

test("the excerpt of the tour is what the tour prints, line numbers aside", async () => {
  const { stderr } = await (await stage()).cli(["--demo", "--explain"]);
  const loose = (text) => text.replace(/\S*agent-loop-mini\.ts:\d+/g, "");
  for (const stop of /```text\n([\s\S]*?)\n```/.exec(readme)[1].split("\n\n"))
    expect(loose(stderr)).toContain(loose(stop));
});

test("the file keeps to its cap, a sixth of it is comments, and each section has something to try", () => {
  const lines = source.trimEnd().split("\n");
  expect(lines.length).toBeLessThanOrEqual(1700);
  expect(lines.filter((line) => /^\s*(\/\/|\/\*)/.test(line)).length * 6).toBeGreaterThanOrEqual(lines.length);
  expect(source.match(/^\/\/ Try it: /gm)).toHaveLength(11);
});
