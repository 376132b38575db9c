// The main file's terminal is the least that a conversation needs. This companion adds what a person at a keyboard
// expects. It loads with every run, so all the rest is imported only when someone is there.

import { isatty } from "node:tty";
import type { Agent } from "../../../agent-loop-mini.ts";

export default async function (agent: Agent): Promise<void> {
  const standardStreams = [0, 1, 2];
  if (!agent.terminal || !standardStreams.some((stream) => isatty(stream))) return;
  const { attach } = await import("./attach.ts");
  attach(agent, agent.terminal);
}
