// Record and replay. A model never answers the same way twice, which makes an agent hard to study and to test. A tape
// holds each request and the raw bytes of its reply. Played back behind `agent.fetch`, it drives the real parser and
// the real tools, and it notices when an edit has changed what the agent asks.

import { resolve } from "node:path";
import { type Agent, AuthFailover } from "../../agent-loop-mini.ts";
import { record } from "./record.ts";
import { type Exchange, portable, readTape } from "./tape.ts";

/** The path to the first value that differs, with a little of each side. */
function firstDifference(then: unknown, now: unknown, where: string): string | undefined {
  if (then && now && typeof then === "object" && typeof now === "object") {
    for (const key of new Set([...Object.keys(then), ...Object.keys(now)])) {
      const inner = Array.isArray(then) ? `${where}[${key}]` : `${where}.${key}`;
      const found = firstDifference(Reflect.get(then, key), Reflect.get(now, key), inner);
      if (found) return found;
    }
    return undefined;
  }
  if (then === now) return undefined;
  const [a, b] = [then, now].map((value) => JSON.stringify(value) ?? "nothing");
  let at = 0;
  while (a[at] === b[at]) at++;
  const [was, is] = [a, b].map((text) => text.slice(Math.max(0, at - 20), at + 60));
  return `${where}: the tape has «${was}», and the agent sent «${is}»`;
}

function replay(agent: Agent, path: string): void {
  const [header, ...unplayed] = readTape(path);
  const total = unplayed.length;
  // The tape may hold a refused key, so the pool must be as large. The user's own keys stay in it, to stay hidden.
  const spare = Array.from({ length: header.keys - agent.keys.length }, () => "taped");
  agent.auth = new AuthFailover([...agent.keys, ...spare]);
  [agent.model, agent.baseUrl, agent.defaultPrompt] = [header.model, header.baseUrl, header.prompt];
  agent.contextTokens = header.contextTokens ?? agent.contextTokens; // it decides when compaction asks for a summary
  let difference: string | undefined;
  let reported = false;
  agent.fetch = async (_url, init) => {
    const sent = portable(agent, init.body);
    const compare = ({ request }: Exchange): string | undefined =>
      firstDifference(request.messages, sent.messages, "messages") ??
      firstDifference(request.tools, sent.tools, "tools");
    // Parallel subagents ask in no fixed order, so an exact match anywhere beats the next in line.
    const [exchange] = unplayed.splice(
      Math.max(
        0,
        unplayed.findIndex((exchange) => !compare(exchange)),
      ),
      1,
    );
    if (!exchange) return Response.json({ message: `The tape ended after ${total} replies.` }, { status: 400 });
    const change = compare(exchange);
    difference ??= change && `Request ${total - unplayed.length} first differs from the tape at ${change}.`;
    if (exchange.status === 0) throw new Error("the connection failed when the tape was recorded");
    return new Response(Buffer.from(exchange.body, exchange.encoding), exchange);
  };
  agent.hooks.push({
    onEvent(event, run) {
      if (event.type === "user" && !run.parent)
        agent.log(`Replaying ${header.model}. Tools run again, for real.`, "bold");
      if (event.type === "final" && !run.parent && unplayed.length) {
        agent.log(`The run is over, and ${unplayed.length} of the tape's ${total} replies are unplayed.`, "yellow");
      }
      if (!difference || reported || run.parent) return;
      reported = true;
      // The agent has asked something other than what was recorded, so the tape's replies may no longer make sense.
      run.emit({ type: "warning", message: difference });
    },
  });
}

export default function (agent: Agent): void {
  const [recordTo, replayFrom] = [process.env.AGENT_RECORD?.trim(), process.env.AGENT_REPLAY?.trim()];
  if (!recordTo === !replayFrom) throw new Error("Set either AGENT_RECORD=FILE or AGENT_REPLAY=FILE.");
  if (recordTo) record(agent, resolve(recordTo));
  if (replayFrom) replay(agent, resolve(replayFrom));
}
