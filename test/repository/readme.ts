// The README and .env.example are checked against the code that they describe.

import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readExperiments } from "../../skills/learn/experiments/experiment.ts";
import { PROJECT, skillFiles } from "../helpers.ts";
import { readersCopy } from "./shell.ts";

const read = (path) => readFileSync(join(PROJECT, path), "utf8");
const readme = read("README.md");
const source = read("agent-loop-mini.ts");

/** What the pattern's first group finds, sorted and without repeats. */
const all = (text, pattern) => [...new Set(Array.from(text.matchAll(pattern), (match) => match[1]))].sort();
/** The README's table whose first column has this heading. */
const table = (heading) => new RegExp(`^\\| ${heading} \\|.*\\n(?:\\|.*\\n)+`, "m").exec(readme)?.[0] ?? "";

test("the README has the flags that --help has", async () => {
  const { output } = (await readersCopy()).run("bun agent-loop-mini.ts --help");
  expect(all(table("Flag"), /`(--[\w-]+)/g)).toEqual(all(output, /(--[\w-]+)/g));
});

test("the README and .env.example have each setting that the file reads", () => {
  const settings = all(source, /(?:get|number)\("([A-Z_]+)"/g);
  const ours = (names) => names.filter((name) => /^(LLM|AGENT)_/.test(name));
  expect(ours(all(table("Setting"), /^\| `(\w+)`/gm))).toEqual(settings);
  expect(ours(all(read(".env.example"), /^# (\w+)=/gm))).toEqual(settings);
});

test("the README gives the size of the file, and of the agent in it, to within 25 lines", () => {
  const lines = source.split("\n");
  const sizes = [lines.length, lines.findIndex((line) => line.includes("─ §11"))];
  const claims = /about ([\d,]+) lines.*about ([\d,]+) of them/.exec(readme).slice(1);
  for (const [at, claim] of claims.entries()) {
    expect(Math.abs(Number(claim.replace(",", "")) - sizes[at])).toBeLessThanOrEqual(25);
  }
});

test("the README links to every skill, and its links lead somewhere", () => {
  expect(all(readme, /\]\((skills\/[\w/-]+\/SKILL\.md)\)/g)).toEqual(skillFiles());
  const links = all(readme, /\]\(([\w./-]+)\)/g);
  expect(links.filter((path) => !existsSync(join(PROJECT, path)))).toEqual([]);
});

test("the README names every experiment", () => {
  const titles = readExperiments().map((experiment) => experiment.title);
  expect(titles.filter((title) => !readme.includes(title))).toEqual([]);
});

test("the README's extension works as it says", async () => {
  const { path, command, code } =
    /Save this as `(?<path>.*?)`, and run `(?<command>.*?)`:\s+```ts\n(?<code>.*?)```/s.exec(readme).groups;
  const { scene, folder, run } = await readersCopy();
  scene.write(join(folder, path), code);
  expect(run(command).output).toContain("HI!");
});

test("the excerpt of the tour is what the tour prints, line numbers aside", async () => {
  const { output } = (await readersCopy()).run("bun agent-loop-mini.ts --demo --explain");
  const withoutPlaces = (text) => text.replace(/\S*agent-loop-mini\.ts:\d+/g, "");
  const [, excerpt] = /```text\n(.*?)\n```/s.exec(readme);
  for (const stop of excerpt.split("\n\n")) expect(withoutPlaces(output)).toContain(withoutPlaces(stop));
});
