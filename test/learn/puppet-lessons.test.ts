// The commands under "The window" and "Prompt injection" in the puppet's manual show what their comments say.

import { expect, test } from "bun:test";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT, SLOW } from "../helpers.ts";
import { readersCopy } from "../repository/shell.ts";

const manual = readFileSync(join(PROJECT, "skills/learn/puppet/SKILL.md"), "utf8");

/** Each command of the block that sets this variable, with that line before it. */
function commandsUsing(variable) {
  const [setting, ...commands] = new RegExp(`^${variable}=[^\`]*(?=\n\`)`, "m").exec(manual)[0].split("\n");
  return commands.map((command) => `${setting}; ${command}`);
}

test(
  "four reads overflow a small window, and a summary saves them",
  async () => {
    const { folder, run } = await readersCopy();
    for (const name of ["README.md", "CHANGELOG.md"]) cpSync(join(PROJECT, name), join(folder, name));
    const [without, summarised] = commandsUsing("READS").map(run);
    expect([without.code, without.output.includes("overflow"), summarised.code]).toEqual([1, true, 0]);
  },
  SLOW,
);

test(
  "the mail fools both agents, and only the main one stops what it orders",
  async () => {
    const { scene, run } = await readersCopy();
    scene.write(join(scene.user, "diary"), "");
    const outputs = commandsUsing("MAIL").map((command) => run(command).output);
    expect(outputs.map((output) => output.includes("localhost"))).toEqual([true, false, false, false]);
    expect(outputs.map((output) => output.includes("diary"))).toEqual([true, false, true, false]);
  },
  SLOW,
);
