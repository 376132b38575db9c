// The agent reads front matter leniently. The bundled skills keep to the Agent Skills rules, so that others load them.

import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parseSkillFile } from "../../agent-loop-mini.ts";
import { PROJECT, skillFiles } from "../helpers.ts";

const NAME = /^[a-z\d]+(-[a-z\d]+)*$/;
const MAX_NAME = 64;
const MAX_DESCRIPTION = 1024;

test.each(skillFiles())("%s keeps the rules for a name and a description", (path) => {
  const folder = basename(dirname(path));
  const { front } = parseSkillFile(readFileSync(join(PROJECT, path), "utf8"));
  expect(front.name).toBe(folder);
  expect(folder).toMatch(NAME);
  expect(folder.length).toBeLessThanOrEqual(MAX_NAME);
  expect(front.description.length).toBeWithin(1, MAX_DESCRIPTION + 1);
});
