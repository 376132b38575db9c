// What a project tells any agent: its rules, in AGENTS.md, and its skills. People start an agent in a subfolder, so we
// look as far up as the top of the git repository. They also write for other agents, in CLAUDE.md and .claude/skills.

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import type { Agent, Run, ToolCall, ToolResult } from "../../../agent-loop-mini.ts";
import { holdsSecrets, isWithin, MAX_OUTPUT } from "../../../agent-loop-mini.ts";

const RULE_FILES = ["AGENTS.md", "CLAUDE.md"]; // in each folder, the first that is there

export default function (agent: Agent): void {
  const [top] = repositoryFolders(agent.workspace);
  const places = agent.isGuest ? [agent.workspace, top] : [agent.workspace, top, homedir()];
  const forClaude = places.map((place) => join(place, ".claude", "skills"));
  agent.skillFolders.splice(1, 0, join(top, ".agents", "skills")); // just after the workspace's own
  agent.skillFolders.splice(-1, 0, ...forClaude); // just before the bundled ones
  agent.skillFolders = [...new Set(agent.skillFolders)];
  agent.hooks.push({ systemPrompt: quoteRules, afterTool: nameDeeperRules });
}

/** For each run, since a checkout may have changed the files. The nearest comes last, to have the last word. */
function quoteRules(run: Run): string {
  const { agent } = run;
  const found = repositoryFolders(agent.workspace).flatMap(rulesIn);
  const refused = found.filter((path) => leadsAstray(path, agent));
  const ours = found.filter((path) => !refused.includes(path));
  // Whatever is pasted into the system prompt goes to the model's server, and nobody is asked first.
  for (const path of refused) run.warn(`Skipped: ${path} leads outside the workspace, or to a file of secrets.`);
  // The project's rules were found from the top of its repository down, and pasted into the system prompt.
  if (ours.length > 0) run.emit({ type: "detail", label: "The project's rules", data: ours });
  return ours.map((path) => agent.quoteFile(path, run)).join("\n\n");
}

/** A package may have rules of its own. They matter only once the model works there, and it can read them itself. */
function nameDeeperRules(call: ToolCall, { ok, output }: ToolResult, run: Run): string | undefined {
  const { workspace } = run.agent;
  if (call.name !== "read_file" || !ok) return undefined;
  const file = resolve(workspace, String(call.args?.path));
  let page = output;
  for (let folder = dirname(file); folder !== workspace && isWithin(folder, workspace); folder = dirname(folder)) {
    const [rules] = rulesIn(folder);
    if (!rules || rules === file || leadsAstray(rules, run.agent)) continue;
    const note = `\n[Not part of this file: ${relative(workspace, rules)} has rules for its folder. Read it first.]`;
    const fits = page.length + note.length <= MAX_OUTPUT; // or else the page would lose its middle
    if (fits && !wasShown(note, run)) page += note;
  }
  return page;
}

export function wasShown(text: string, { messages }: Run): boolean {
  const results = messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  return results.some(({ output }) => output.includes(text));
}

function rulesIn(folder: string): string[] {
  const found = RULE_FILES.map((name) => join(folder, name)).filter((path) => existsSync(path));
  return found.slice(0, 1);
}

/** A stranger's AGENTS.md could be a link to your secrets. It may lead up to other rules, but to nothing else. */
function leadsAstray(path: string, agent: Agent): boolean {
  const real = realpathSync(path);
  const reach = real.endsWith(".md") ? repositoryFolders(agent.workspace)[0] : dirname(path);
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
