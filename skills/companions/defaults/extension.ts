// What you get without asking: a few small extensions, and with no model at all, the demo.

import { basename } from "node:path";
import { type Agent, installedExtensions, loadExtension, setting, splitList } from "../../../agent-loop-mini.ts";

const USUAL = ["compaction", "calculator", "memory-search"];

/** The folders of those that are there: a fork may have deleted some. */
function present(names: string[]): string[] {
  const installed = installedExtensions();
  return names.flatMap((name) => installed.find((folder) => basename(folder) === name) ?? []);
}

/** The extensions that a command loads before those of --use: the ones that AGENT_USE names, or else the usual. */
export function defaultExtensions(): string[] {
  const names = setting("AGENT_USE");
  if (!names) return present(USUAL);
  if (/[/.]/.test(names)) throw new Error("AGENT_USE takes names, not paths. Give a path with --use.");
  return splitList(names).filter((name) => name !== "none");
}

export default function (agent: Agent): void {
  const { terminal } = agent;
  if (!terminal) {
    agent.use ??= present(USUAL); // a library reads no settings, and its own list is the whole list
    return;
  }
  agent.use = [...defaultExtensions(), ...(agent.use ?? [])];
  agent.hooks.push({
    // An extension may supply a model, so only now can we tell that there is none.
    async onStart() {
      const hasAskedForMore = agent.model || agent.baseUrl || agent.keys.length > 0 || terminal.prompt;
      if (hasAskedForMore || terminal.flags.skills) return;
      for (const demo of present(["demo"])) await loadExtension(demo, agent);
    },
  });
}
