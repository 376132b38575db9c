// Record and replay. A model never answers the same way twice, which makes an agent hard to study and to test. A tape
// holds each request and the raw bytes of its reply. Played back behind `agent.fetch`, it drives the real parser and
// the real tools, and it notices when an edit has changed what the agent asks.

import { resolve } from "node:path";
import { type Agent, setting } from "../../../agent-loop-mini.ts";
import { play } from "./play.ts";
import { record } from "./record.ts";

export default function (agent: Agent): void {
  const recordTo = setting("AGENT_RECORD");
  const playFrom = setting("AGENT_REPLAY");
  if (recordTo && !playFrom) record(agent, resolve(recordTo));
  else if (playFrom && !recordTo) play(agent, resolve(playFrom));
  else throw new Error("Set either AGENT_RECORD=FILE or AGENT_REPLAY=FILE.");
}
