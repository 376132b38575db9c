// Playing: `agent.fetch` is replaced, and answers each request from the tape.

import { basename } from "node:path";
import { type Agent, type Args, AuthFailover, isWithin } from "../../../agent-loop-mini.ts";
import { ENDPOINT } from "../../shared/model.ts";
import { type Header, NO_REPLY, portable, readTape } from "./tape.ts";

/** The fields that the agent decides, on any protocol. The others come from settings, which a replay lacks. */
const COMPARED = ["system", "instructions", "messages", "input", "tools"];
// How much to show around the first character that differs.
const SHOWN_BEFORE = 20;
const SHOWN_AFTER = 60;

export function play(agent: Agent, path: string): void {
  const [header, ...unplayed] = readTape(path);
  const total = unplayed.length;
  adoptSettings(agent, header);
  leaveOutNewNotes(agent, JSON.stringify(unplayed[0]?.request ?? {}));
  let difference: string | undefined;
  let isReported = false;

  agent.fetch = async (url, init) => {
    if (!ENDPOINT.test(url)) return new Response(null, { status: 404 }); // a tape holds only the model's replies
    if (unplayed.length === 0) {
      return Response.json({ message: `The tape ended after ${total} replies.` }, { status: 400 });
    }
    const sent = portable(agent, init.body);
    // Parallel subagents ask in no fixed order, so an exact match anywhere beats the next in line.
    const exactMatch = unplayed.findIndex(({ request }) => !compare(request, sent));
    const [exchange] = unplayed.splice(Math.max(0, exactMatch), 1);
    const change = compare(exchange.request, sent);
    if (change) difference ??= `Request ${total - unplayed.length} first differs from the tape at ${change}.`;
    if (exchange.status === NO_REPLY) throw new Error("the connection failed when the tape was recorded");
    const { body, encoding, status, headers } = exchange;
    const type = body.trimStart().startsWith("{") ? "application/json" : "text/event-stream";
    return new Response(Buffer.from(body, encoding), { status, headers: { ...headers, "content-type": type } });
  };

  agent.hooks.push({
    onEvent(event, run) {
      if (run.header.parent) return;
      if (event.type === "user") agent.log(`Replaying ${header.model}. Tools run again, for real.`, "bold");
      if (event.type === "final" && unplayed.length > 0) {
        agent.log(`The run is over, and ${unplayed.length} of the tape's ${total} replies are unplayed.`, "yellow");
      }
      if (!difference || isReported) return;
      isReported = true;
      // The agent has asked something other than what was recorded, so the tape's replies may no longer make sense.
      run.emit({ type: "warning", message: difference });
    },
  });
}

function adoptSettings(agent: Agent, header: Header): void {
  agent.protocolName = header.mayChange ? "" : (header.protocol ?? "chat");
  agent.model = header.model;
  agent.baseUrl = header.baseUrl;
  if (agent.terminal) agent.terminal.prompt ||= header.prompt;
  agent.contextTokens = header.contextTokens ?? agent.contextTokens; // it decides when compaction asks for a summary
  agent.auth = new AuthFailover(Array.from({ length: header.keys }, () => "taped")); // it may hold a refused key
}

/** What the agent has been told to remember is no change to it. So a memory file counts only if the tape has it too. */
function leaveOutNewNotes(agent: Agent, firstRequest: string): void {
  const { quoteFile } = agent;
  agent.quoteFile = (path, run) => {
    const isNewNote = isWithin(path, agent.home) && !firstRequest.includes(`# ${basename(path)}`);
    return isNewNote ? undefined : quoteFile(path, run);
  };
}

function compare(taped: Args, sent: Args): string | undefined {
  for (const field of COMPARED) {
    const found = firstDifference(taped[field], sent[field], field);
    if (found) return found;
  }
}

/** The path to the first value that differs, with a little of each side. */
function firstDifference(taped: unknown, sent: unknown, where: string): string | undefined {
  if (taped === sent) return undefined;
  if (!hasParts(taped) || !hasParts(sent)) return `${where}: ${showBoth(taped, sent)}`;
  for (const key of new Set([...Object.keys(taped), ...Object.keys(sent)])) {
    const inner = Array.isArray(taped) ? `${where}[${key}]` : `${where}.${key}`;
    const found = firstDifference(taped[key], sent[key], inner);
    if (found) return found;
  }
}

const hasParts = (value: unknown): value is Args => typeof value === "object" && value !== null;

function showBoth(taped: unknown, sent: unknown): string {
  const was = JSON.stringify(taped) ?? "nothing";
  const is = JSON.stringify(sent) ?? "nothing";
  let at = 0;
  while (at < was.length && was[at] === is[at]) at++;
  const excerpt = (text: string): string => text.slice(Math.max(0, at - SHOWN_BEFORE), at + SHOWN_AFTER);
  return `the tape has «${excerpt(was)}», and the agent sent «${excerpt(is)}»`;
}
