// Points an agent at a pretend model, for the puppet and the demo, whatever real one is configured.

import { type Agent, AuthFailover } from "../../../agent-loop-mini.ts";

export const PRETEND_KEYS = ["pretend-key-0", "pretend-key-1"];

export function connect(agent: Agent, model: string, fetch: Agent["fetch"]): void {
  agent.model = model;
  agent.baseUrl = "http://pretend.invalid";
  agent.protocolName = "chat";
  agent.fetch = fetch;
  agent.hooks.push({
    // Your real keys stay masked, but only pretend ones are sent. Each run gets new ones, with no failures behind them.
    beforeRun() {
      agent.auth = new AuthFailover(PRETEND_KEYS);
    },
  });
}
