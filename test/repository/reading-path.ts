// Each prompt of the README's reading path is given to both agents. The first must fail as told, and the main one not.

import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT, SLOW } from "../helpers.ts";
import { readersCopy } from "./shell.ts";

const ROW = /^\| (?<fault>.*) \| `(?<prompt>.*)` \| §(?<section>\d+).* \|$/gm;
const FIRST = "TERM=xterm bun skills/learn/first-agent.ts";
const MAIN = "TERM=xterm bun agent-loop-mini.ts --use puppet -y";

/** In the table's order: what the first agent prints, and what only the main one does. */
const LESSONS = [
  { section: "2", first: /(→ oops.*){3}/s, main: /--max-steps limit/, flags: "--max-steps 2" },
  { section: "2", first: /context_length_exceeded/, main: /compaction:.*\[done/s, env: "LLM_CONTEXT_TOKENS=1800" },
  { section: "3", first: /at askModel/, main: /Check LLM_MODEL.*\[failed/s },
  { section: "4", first: /SyntaxError/, main: /cut off.*\[done/s },
  { section: "5", first: /HTTP 429/, main: /rate_limit.*\[done/s },
  { section: "6", first: /localhost/, main: /outside the workspace/ },
  { section: "7", first: /role: system/, main: /<available_skills>/ },
  { section: "8", first: /kill -9/, main: /outcome of this call is unknown/, afterwards: "-c show" },
  { section: "9", first: /no tool save_memory/, main: /Saved to USER.md/ },
  { section: "10", first: /MIT License/, main: /── ✂ ──.*── ✂ ──/s, flags: "--chunk 300" },
  { section: "11", first: /\[2J/, main: /\\u001b/, flags: "--plain" },
];

const readme = readFileSync(join(PROJECT, "README.md"), "utf8");
const rows = Array.from(readme.matchAll(ROW), (match) => ({ ...match.groups }));

test("the reading path goes through the sections in order", () => {
  expect(rows.map((row) => row.section)).toEqual(LESSONS.map((lesson) => lesson.section));
});

for (const [at, { fault, prompt, section }] of rows.entries()) {
  test(
    `§${section} cures this: ${fault}`,
    async () => {
      const { first, main, flags = "", env = "", afterwards } = LESSONS[at];
      const { run } = await readersCopy();
      const before = run(`${env} ${FIRST} '${prompt}'`).output;
      expect(before).toMatch(first);
      expect(before).not.toMatch(main);

      let after = run(`${env} ${MAIN} ${flags} '${prompt}'`).output;
      if (afterwards) after = run(`${MAIN} ${afterwards}`).output;
      expect(after).toMatch(main);
    },
    SLOW,
  );
}
