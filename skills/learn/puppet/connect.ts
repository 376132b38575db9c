// Points an agent at a pretend model, for the puppet and the demo, whatever real one is configured.

import { type Agent, AuthFailover } from "../../../agent-loop-mini.ts";

export const PRETEND_KEYS = ["pretend-key-0", "pretend-key-1"];

export function connect(agent: Agent, model: string, fetch: Agent["fetch"]): void {
  agent.model = model;
  agent.baseUrl = "http://pretend.invalid";
  agent.protocolName = "chat";
  agent.fetch = fetch;

  // agent.auth goes on masking your real keys, but hands out only pretend ones.
  let pool = new AuthFailover(PRETEND_KEYS);
  agent.auth.pick = () => pool.pick();
  agent.auth.bench = (key, failure) => pool.bench(key, failure);
  agent.hooks.push({
    // A key stays benched for up to ten minutes. Each run gets new ones, so that one failure does not spoil the next.
    beforeRun() {
      pool = new AuthFailover(PRETEND_KEYS);
    },
  });
}
