import { Terminal } from "../../agent-loop-mini.ts";
import compaction from "../../skills/patterns/compaction/extension.ts";

/** What /compact does in the session "s", with no keyboard or screen. */
export async function compactCommand(scene) {
  const agent = await scene.agent();
  agent.terminal = Object.assign(new Terminal(), { session: "s" });
  compaction(agent);
  return agent.commands.get("compact").execute;
}
