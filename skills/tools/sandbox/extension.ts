// The sandbox. Approval depends on a person reading every command, and `--yes` removes even that. Here the operating
// system sets the bounds instead. Every program that the agent runs goes through `agent.runCommand`, so wrapping that
// one function covers exec, script tools and the evaluator's check. There is no path back to the host.

import { type Agent, describe, findSkills } from "../../../agent-loop-mini.ts";
import { useBubblewrap } from "./bubblewrap.ts";
import { useContainer } from "./container.ts";
import { isWithin, privateFolders, probe } from "./host.ts";

const BACK_ENDS = ["bwrap", "docker", "podman"];
const HOW_TO_GET_ONE = "Install bubblewrap, or pull an image with Docker or Podman and name it in AGENT_SANDBOX_IMAGE.";

export default function (agent: Agent): void {
  const exposed = privateFolders(agent).find((folder) => isWithin(folder, agent.workspace));
  if (exposed) {
    throw new Error(`The workspace holds ${exposed}, which must stay hidden. Use -w with a project's folder.`);
  }
  useFirstThatWorks(agent, allowedBackEnds());
  agent.hooks.push({ systemPrompt: () => "Commands run in a sandbox: no network, and only the workspace is kept." });
}

function allowedBackEnds(): string[] {
  const choice = process.env.AGENT_SANDBOX?.trim();
  if (!choice) return BACK_ENDS;
  if (!BACK_ENDS.includes(choice)) throw new Error(`AGENT_SANDBOX must be bwrap, docker or podman, not "${choice}".`);
  return [choice];
}

function useFirstThatWorks(agent: Agent, backEnds: string[]): void {
  const problems = new Set<string>();
  for (const backEnd of backEnds) {
    try {
      useBackEnd(agent, backEnd);
      return;
    } catch (error) {
      problems.add(describe(error));
    }
  }
  throw new Error(`${[...problems].join("; ")}. ${HOW_TO_GET_ONE}`);
}

function useBackEnd(agent: Agent, backEnd: string): void {
  // Skills may bring scripts, so their folders can be read.
  const activeFolders = findSkills(agent)
    .filter((skill) => !skill.off)
    .map((skill) => skill.folder);
  const skillFolders = activeFolders.filter((folder) => !isWithin(folder, agent.workspace));
  if (backEnd === "bwrap") {
    useBubblewrap(agent, skillFolders);
    return;
  }
  const image = process.env.AGENT_SANDBOX_IMAGE?.trim();
  if (!image) throw new Error("AGENT_SANDBOX_IMAGE is not set");
  probe(backEnd, ["image", "inspect", "--", image]);
  useContainer(agent, { engine: backEnd, image, skillFolders });
}
