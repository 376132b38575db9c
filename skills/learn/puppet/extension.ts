// --use puppet: puts a puppet behind `agent.fetch`. Your workspace, home and approvals stay as they are.

import type { Agent, Run } from "../../../agent-loop-mini.ts";
import { connect } from "./connect.ts";
import { Puppet } from "./puppet.ts";

const SESSION_HEADER = "x-session";
const IDLE_SECONDS = 2; // so that `fail stall` is soon over

export default function (agent: Agent): void {
  // The demo approves every call, which is safe only with its own script.
  if (agent.use.includes("demo")) {
    agent.log("The demo has its own model, so the puppet is off.", "yellow");
    return;
  }

  // Runs can overlap, as subagents do, so each has a puppet of its own. A header says whose request it is.
  const puppets = new WeakMap<Run, Puppet>();
  const { protocol } = agent;
  agent.protocol = {
    ...protocol,
    request(run, key) {
      const request = protocol.request(run, key);
      request.headers[SESSION_HEADER] = run.session;
      return request;
    },
  };
  connect(agent, "puppet", (url, init) => {
    const run = agent.running.get(new Headers(init.headers).get(SESSION_HEADER) ?? "");
    const puppet = (run && puppets.get(run)) ?? new Puppet();
    return puppet.fetch(url, init);
  });
  agent.hooks.push({
    onEvent(event, run) {
      if (event.type === "user") puppets.set(run, new Puppet());
      const puppet = puppets.get(run);
      if (event.type === "steer" && puppet) puppet.unread++;
    },
  });

  agent.idleSeconds = Math.min(agent.idleSeconds, IDLE_SECONDS);
  agent.log('The puppet is not a real model: it makes the calls that you type. Send it "help" to see how.', "dim");
}
