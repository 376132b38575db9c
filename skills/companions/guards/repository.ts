// The main file looks for AGENTS.md and skills in the workspace, once. People start an agent in a subfolder, keep
// skills for other agents too, add one in mid-conversation, and collect more than a window can hold.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Agent, findSkills } from "../../../agent-loop-mini.ts";

type Skill = Agent["skills"][number];

const BUNDLED_SKILLS = join(fileURLToPath(import.meta.url), "../../..");
const JUST_READ_MS = 50;
const MAX_CATALOG = 24_000;
const MAX_DESCRIPTION = 1024;
const TAGS_OF_AN_ENTRY = 79;

export function readRepository(agent: Agent): void {
  quoteOuterRules(agent);
  keepSkillsCurrent(agent);
  capCatalog(agent);
}

/** The folders from the top of the git repository down to this one. Outside a repository, this one alone. */
function repositoryFolders(folder: string): string[] {
  const folders = [folder];
  while (!existsSync(join(folders[0], ".git"))) {
    const parent = dirname(folders[0]);
    if (parent === folders[0]) return [folder];
    folders.unshift(parent);
  }
  return folders;
}

/** The nearest AGENTS.md comes last, so that it has the last word. */
function quoteOuterRules({ memory }: Agent): void {
  const quote = memory.quote.bind(memory);
  memory.quote = (run, path, mustBeInside) => {
    if (path !== join(run.agent.workspace, "AGENTS.md")) return quote(run, path, mustBeInside);
    const folders = repositoryFolders(run.agent.workspace);
    const quoted = folders.map((folder) => quote(run, join(folder, "AGENTS.md"), folders[0]));
    return quoted.filter(Boolean).join("\n\n");
  };
}

function skillRoots(workspace: string): string[] {
  const places = [workspace, repositoryFolders(workspace)[0], homedir()];
  const ours = places.map((place) => join(place, ".agents", "skills"));
  const claudes = places.map((place) => join(place, ".claude", "skills"));
  return [...ours, BUNDLED_SKILLS, ...claudes];
}

/** Only a skill whose file has come, gone or changed is touched, so what an extension did to the rest is kept. */
function keepSkillsCurrent(agent: Agent): void {
  const snapshotOf = (skills: Skill[]) => new Map(skills.map((skill) => [skill.location, JSON.stringify(skill)]));
  let snapshot = snapshotOf(agent.skills);

  function refresh(current: Agent): void {
    const found = findSkills(current, skillRoots(current.workspace));
    const before = snapshot;
    snapshot = snapshotOf(found);
    const hasChanged = ({ location }: Skill): boolean => before.get(location) !== snapshot.get(location);
    const skills = [...current.skills.filter((skill) => !hasChanged(skill)), ...found.filter(hasChanged)];
    // The last skill of a name answers to /name, so the broken ones go first.
    const broken = skills.filter((skill) => !skill.offered);
    const working = skills.filter((skill) => skill.offered);
    current.skills.splice(0, current.skills.length, ...broken, ...working);
  }

  const alreadyRead = [agent.workspace, homedir()].map((place) => join(place, ".agents", "skills"));
  const furtherRoots = skillRoots(agent.workspace).filter((root) => ![...alreadyRead, BUNDLED_SKILLS].includes(root));
  if (furtherRoots.some((root) => existsSync(root))) refresh(agent);

  // A one-shot run begins just after the skills were read, and need not read them again.
  let freshUntil = agent.terminal ? Date.now() + JUST_READ_MS : 0;
  agent.hooks.push({
    beforeRun(current) {
      if (Date.now() > freshUntil) refresh(current);
      freshUntil = 0;
    },
  });
}

/** Hundreds of skills would fill the window. Those that do not fit are offered only to the user, as /name. */
function capCatalog(agent: Agent): void {
  const leftOut = new WeakSet<Skill>();
  agent.hooks.push({
    beforeRun({ skills }) {
      let size = 0;
      for (const skill of skills) {
        if (skill.off || !skill.offered?.model) continue;
        const { name, description, location } = skill;
        size += TAGS_OF_AN_ENTRY + name.length + Math.min(description.length, MAX_DESCRIPTION) + location.length;
        if (size <= MAX_CATALOG) continue;
        skill.offered.model = false;
        leftOut.add(skill);
      }
    },
    systemPrompt(run): undefined {
      const count = run.agent.skills.filter((skill) => leftOut.has(skill)).length;
      const message = `The skill catalog is full: ${count} skills were left out.`;
      if (count > 0) run.emit({ type: "warning", message });
    },
  });
}
