// People collect more skills than a window can hold. This keeps the model's catalog within bounds, and gives the user
// the whole of it, with --skills.

import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import type { Agent, Run, Skill, Terminal } from "../../../agent-loop-mini.ts";
import { catalogLine, findSkills, installedExtensions, readSkill, skillsUnder } from "../../../agent-loop-mini.ts";

const MAX_CATALOG = 24_000; // characters
const MAX_DESCRIPTION = 1024;
const STDOUT = 1;

export default function (agent: Agent): void {
  const { terminal } = agent;
  if (terminal?.flags.skills) agent.hooks.push({ onStart: () => listSkills(agent, terminal) });
  agent.hooks.push({ beforeRun: keepWithinBounds });
}

/** Those that do not fit are offered only to the user, as /name. */
function keepWithinBounds(run: Run): void {
  if (!run.tools.has("read_file")) return; // there is no catalog
  let room = Math.min(MAX_CATALOG, run.agent.contextTokens); // in characters, so a quarter of a small window
  let leftOut = 0;
  for (const skill of run.skills) {
    skill.description = skill.description.slice(0, MAX_DESCRIPTION);
    const { length } = catalogLine(skill);
    if (length <= room) {
      room -= length;
    } else {
      skill.front = `disable-model-invocation: true\n${skill.front}`;
      leftOut++;
    }
  }
  // The catalog is sent with every request, so it may take only a share of the window.
  const warn = (): undefined => void run.warn(`The skill catalog is full: ${leftOut} skills were left out.`);
  if (leftOut > 0) run.hooks.push({ systemPrompt: warn }); // not yet, since a run's first event is its prompt
}

function listSkills(agent: Agent, terminal: Terminal): void {
  for (const { name, description, location, off } of [...findSkills(agent), ...unusedExtensions(agent)]) {
    const forPerson = `${name.padEnd(16)} ${off ? `(off: ${off}) ` : ""}${description.replaceAll("\n", " ")}`;
    const line = terminal.flags.json ? JSON.stringify({ name, description, location, off }) : forPerson;
    terminal.write(STDOUT, `${line}\n`);
  }
  terminal.isDone = true;
}

/** The file passes these over, since the model can do nothing with them. The user wants to know that they are there. */
export function unusedExtensions(agent: Agent): Skill[] {
  const installed = installedExtensions();
  const hasBothParts = (folder: string) => ["SKILL.md", "extension.ts"].every((name) => existsSync(join(folder, name)));
  const unused = skillsUnder(agent.skillFolders).filter((folder) => !agent.extensions.has(folder));
  return [...new Set(unused)].filter(hasBothParts).map((folder) => {
    const nameOrPath = installed.includes(folder) ? basename(folder) : folder;
    return { ...readSkill(folder, agent), off: `an extension: --use ${nameOrPath} turns it on` };
  });
}
