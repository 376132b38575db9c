// The agent reads front matter leniently. The bundled skills keep to the Agent Skills rules, so that others load them.

import { expect, test } from "bun:test";
import { basename, dirname, join } from "node:path";
import { createAgent, fieldIn, readSkill } from "../../agent-loop-mini.ts";
import { PROJECT, skillFiles } from "../helpers.ts";

const NAME = /^[a-z\d]+(-[a-z\d]+)*$/;
const MAX_NAME = 64;
const MAX_DESCRIPTION = 1024;

test.each(skillFiles())("%s keeps the rules for a name and a description", async (path) => {
  const folder = basename(dirname(path));
  const { front, description } = readSkill(join(PROJECT, dirname(path)), await createAgent());
  expect(fieldIn(front, "name")).toBe(folder);
  expect(folder).toMatch(NAME);
  expect(folder.length).toBeLessThanOrEqual(MAX_NAME);
  expect(description.length).toBeWithin(1, MAX_DESCRIPTION + 1);
});
