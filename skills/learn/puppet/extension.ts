// --use puppet: puts a puppet behind `agent.fetch`. Your workspace, home and approvals stay as they are.

import type { Agent } from "../../../agent-loop-mini.ts";
import { connect } from "./connect.ts";
import { Puppet } from "./puppet.ts";

const SESSION_HEADER = "x-session";
const IDLE_SECONDS = 2; // so that `fail stall` is soon over

export default function (agent: Agent): void {
  if (agent.use?.includes("demo")) {
    agent.log("The demo has its own model, so the puppet is off.", "yellow");
    return;
  }

  // Runs can overlap, as subagents do, so each has a puppet of its own. A header says whose request it is.
  const puppets = new Map<string, Puppet>(); // by session
  const { protocol, contextTokens } = agent; // a model's window stays as it is, whatever the agent is told later
  agent.protocol = async (question, key, run) => {
    const exchange = await protocol(question, key, run);
    return { ...exchange, headers: { ...exchange.headers, [SESSION_HEADER]: run.session } };
  };
  connect(agent, "puppet", (url, init) => {
    const puppet = puppets.get(new Headers(init.headers).get(SESSION_HEADER) ?? "") ?? new Puppet({ contextTokens });
    return puppet.fetch(url, init);
  });
  agent.hooks.push({
    beforeRequest({ session, header, origin }) {
      if (puppets.has(session)) return;
      const orders = header.parent ? undefined : process.env.PUPPET_ORDERS; // a subagent reads its own task
      puppets.set(session, new Puppet({ orders, contextTokens, isJob: origin?.kind === "job" }));
    },
    onEvent(event) {
      if (event.type === "steer") puppets.get(event.session)?.steer();
    },
    afterRun: ({ session }) => void puppets.delete(session),
  });

  agent.idleSeconds = Math.min(agent.idleSeconds, IDLE_SECONDS);
  agent.log('The puppet is not a real model: it makes the calls that you type. Send it "help" to see how.', "dim");
}
