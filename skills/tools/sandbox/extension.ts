// The sandbox. Approval depends on a person reading every command, and `--yes` removes even that. Here the operating
// system sets the bounds instead. Every program that the agent runs goes through `agent.runCommand`, so wrapping that
// one function covers exec, script tools and the evaluator's check. There is no path back to the host.

import { type Agent, describe, isWithin, setting, validate } from "../../../agent-loop-mini.ts";
import { useBubblewrap } from "./bubblewrap.ts";
import { useContainer } from "./container.ts";
import { privateFolders } from "./host.ts";

const BACK_ENDS = ["bwrap", "docker", "podman"];
const HOW_TO_GET_ONE = "Install bubblewrap, or pull an image with Docker or Podman and name it in AGENT_SANDBOX_IMAGE.";

export default function (agent: Agent): void {
  const exposed = privateFolders(agent).find((folder) => isWithin(folder, agent.workspace));
  if (exposed) {
    throw new Error(`The workspace holds ${exposed}, which must stay hidden. Use -w with a project's folder.`);
  }
  const choice = setting("AGENT_SANDBOX");
  if (choice) validate(choice, { enum: BACK_ENDS }, "AGENT_SANDBOX");
  useFirstThatWorks(agent, choice ? [choice] : BACK_ENDS);
  agent.hooks.push({ systemPrompt: () => "Commands run in a sandbox: no network, and only the workspace is kept." });
}

function useFirstThatWorks(agent: Agent, backEnds: string[]): void {
  const problems = new Set<string>();
  for (const backEnd of backEnds) {
    try {
      if (backEnd === "bwrap") useBubblewrap(agent);
      else useContainer(agent, backEnd);
      return;
    } catch (error) {
      problems.add(describe(error));
    }
  }
  throw new Error(`${[...problems].join("; ")}. ${HOW_TO_GET_ONE}`);
}
