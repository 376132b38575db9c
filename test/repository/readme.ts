// The README and .env.example are checked against the code that they describe.

import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PROJECT, skillFiles } from "../helpers.ts";
import { readersCopy } from "./shell.ts";

const read = (path) => readFileSync(join(PROJECT, path), "utf8");
const readme = read("README.md");
const source = read("agent-loop-mini.ts");

/** What the pattern's first group finds, sorted and without repeats. */
const all = (text, pattern) => [...new Set(Array.from(text.matchAll(pattern), (match) => match[1]))].sort();
/** The README's table whose first column has this heading. */
const table = (heading) => new RegExp(`^\\| ${heading} \\|.*\\n(?:\\|.*\\n)+`, "m").exec(readme)?.[0] ?? "";

test("each flag that the README gives to the agent is in --help", async () => {
  const { output } = (await readersCopy()).run("bun agent-loop-mini.ts --help; bun skills/learn/eval/eval.ts --help");
  expect(all(readme, /[ `](--[\w-]+)/g).filter((flag) => !output.includes(flag))).toEqual([]);
});

test(".env.example has each setting that the file reads", () => {
  const settings = all(source + read("skills/companions/defaults/extension.ts"), /etting\("([A-Z_]+)"/g);
  expect(all(read(".env.example"), /^# ((?:LLM|AGENT)_\w+)=/gm)).toEqual(settings);
});

test("the README gives the size of the file and of the agent in it to within 25 lines, and the companions' to 100", () => {
  const lines = source.split("\n");
  const companions = [...new Bun.Glob("skills/companions/**/*.ts").scanSync(PROJECT)].map(read).join("");
  const sizes = [lines.length, lines.findIndex((line) => line.includes("─ §11")), companions.split("\n").length];
  const claims = /about ([\d,]+)\slines.*about ([\d,]+) of them.*?about ([\d,]+) more/s.exec(readme).slice(1);
  for (const [at, margin] of [25, 25, 100].entries()) {
    expect(Math.abs(Number(claims[at].replace(",", "")) - sizes[at])).toBeLessThanOrEqual(margin);
  }
});

test("the README names every skill, and its links lead somewhere", () => {
  const names = skillFiles().map((path) => basename(dirname(path)));
  const besidesCompanions = names.filter((name) => !existsSync(join(PROJECT, "skills/companions", name)));
  expect(besidesCompanions.filter((name) => !table("In `skills/`").includes(name))).toEqual([]);
  const links = all(readme, /\]\(([\w./-]+)\)/g);
  expect(links.filter((path) => !existsSync(join(PROJECT, path)))).toEqual([]);
});

test("the shipped tape's command gives no warning, even after the reading path has saved a memory", async () => {
  const { run } = await readersCopy();
  run(`bun agent-loop-mini.ts --use puppet '${/save_memory \{"text":"Likes tea.*?\}/.exec(readme)}'`);
  const { code, output } = run(/^AGENT_REPLAY=skills.*/m.exec(read("skills/patterns/replay/SKILL.md"))[0]);
  expect([code, output.includes("warning")]).toEqual([0, false]);
});

test("the README's extension works as it says", async () => {
  const { path, command, code } =
    /Save this as `(?<path>.*?)`, and run\s`(?<command>.*?)`:\s+```ts\n(?<code>.*?)```/s.exec(readme).groups;
  const { scene, folder, run } = await readersCopy();
  scene.write(join(folder, path), code);
  expect(run(command).output).toContain("HI!");
});

test("the excerpt of the demo is what the demo prints, up to each …", async () => {
  const { output } = (await readersCopy()).run("bun agent-loop-mini.ts");
  const [, excerpt] = /```text\n(.*?)\n```/s.exec(readme);
  for (const line of excerpt.split("\n")) expect(output).toContain(line.replace(/ …$/, ""));
});
