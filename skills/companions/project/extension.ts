// What a project tells any agent: its rules, in AGENTS.md, and its skills. People start an agent in a subfolder, so we
// look as far up as the top of the git repository. They also keep skills for other agents, in .claude/skills.

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { type Agent, holdsSecrets, isWithin } from "../../../agent-loop-mini.ts";

export default function (agent: Agent): void {
  const [top] = repositoryFolders(agent.workspace);
  agent.skillFolders.splice(1, 0, join(top, ".agents", "skills")); // just after the workspace's own
  const places = agent.isGuest ? [agent.workspace, top] : [agent.workspace, top, homedir()];
  agent.skillFolders.push(...places.map((place) => join(place, ".claude", "skills")));
  agent.skillFolders = [...new Set(agent.skillFolders)];

  agent.hooks.push({
    // For each run, since a checkout may have changed the files. The nearest comes last, to have the last word.
    systemPrompt(run) {
      const folders = repositoryFolders(agent.workspace);
      const found = folders.map((folder) => join(folder, "AGENTS.md")).filter((path) => existsSync(path));
      const refused = found.filter((path) => leadsAstray(path, folders[0], agent));
      const ours = found.filter((path) => !refused.includes(path));
      // Whatever is pasted into the system prompt goes to the model's server, and nobody is asked first.
      for (const path of refused) run.warn(`Skipped: ${path} leads outside the workspace, or to a file of secrets.`);
      // The project's rules were found from the top of its repository down, and pasted into the system prompt.
      if (ours.length > 0) run.emit({ type: "detail", label: "project rules", data: ours });
      return ours.map((path) => agent.quoteFile(path, run)).join("\n\n");
    },
  });
}

/** A stranger's AGENTS.md could be a link to your secrets. It may lead up to other rules, but to nothing else. */
function leadsAstray(path: string, top: string, agent: Agent): boolean {
  const real = realpathSync(path);
  const reach = real.endsWith(".md") ? top : dirname(path);
  return !isWithin(real, reach) || holdsSecrets(path, agent);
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
