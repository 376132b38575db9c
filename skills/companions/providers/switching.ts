// Which protocol to speak. An LLM_PROTOCOL that is set is obeyed. Otherwise the agent finds out by itself:
//
//   the server says "use /v1/responses"         this model goes on over responses
//   the server says "does not support tools"    this model goes on over text
//   the model writes a call as text             this session goes on over text, and the step is asked again

import { type Agent, type Failure, ModelError, type Reply, type Run } from "../../../agent-loop-mini.ts";
import type { Attempt, Layer } from "./attempt.ts";
import { modelId } from "./echoes.ts";

const CURES: [protocol: string, complaint: RegExp][] = [
  ["responses", /(use|only|in) .{0,40}(v1\/responses|responses (API|endpoint))|not a chat model/i],
  ["text", /not support (tool|function)(s|.call|.use)|support tool use|--jinja|--enable-auto-tool-choice/i],
  ["text", /(tools|tool.use|(tool|function).calling)\W* (is|are) not (supported|enabled)/i],
];
const MAY_HOLD_A_CALL = /tool_call|<function=|"name"\s*:|^\s*[\w-]+[ (]\{/i; // a quick look, before the real one
const SET_TEXT = "If this server cannot read the model's calls, set LLM_PROTOCOL=text.";
/** How the ids of calls begin that were read from text, and not by the server. */
export const TEXT_CALL_ID = "txt";

/** What one agent has found out. `tried` lists, for each model, the protocols that it has been on, the latest last. */
type Findings = { starts: Map<string, string>; tried: Map<string, string[]>; sessionsOnText: Set<string> };
const allFindings = new WeakMap<Agent, Findings>();

function findingsOf(agent: Agent): Findings {
  const findings = allFindings.get(agent) ?? { starts: new Map(), tried: new Map(), sessionsOnText: new Set() };
  allFindings.set(agent, findings);
  return findings;
}

function triedBy(agent: Agent): string[] {
  const { starts, tried } = findingsOf(agent);
  const names = tried.get(modelId(agent)) ?? [starts.get(agent.baseUrl) ?? "chat"];
  tried.set(modelId(agent), names);
  return names;
}

const sessionKey = (run: Run): string => `${run.session} ${modelId(run.agent)}`;

/** Says which protocol the models of the agent's server begin with. */
export function startOn(agent: Agent, protocol: string): void {
  findingsOf(agent).starts.set(agent.baseUrl, protocol);
}

export function protocolFor(run: Run): string {
  if (run.agent.protocolName) return run.agent.protocolName;
  if (findingsOf(run.agent).sessionsOnText.has(sessionKey(run))) return "text";
  return triedBy(run.agent).at(-1) ?? "chat";
}

export const switchIfNeeded: Layer = (inner, attempt) => ({
  ...inner,
  failure: (refusal) => afterRefusal(inner.failure(refusal), refusal.body, attempt),
  finish: async () => afterReply(await inner.finish(), attempt),
});

function afterRefusal(failure: Failure, body: string, { run, protocol }: Attempt): Failure {
  const [cure] = CURES.find(([name, complaint]) => name !== protocol && complaint.test(body)) ?? [];
  if (!cure || !["request", "server"].includes(failure.kind)) return failure;
  const refused: Failure = { ...failure, kind: "request" };
  if (run.agent.protocolName) return { ...refused, advice: `Set LLM_PROTOCOL=${cure} for this model.` };
  const tried = triedBy(run.agent);
  if (!tried.includes(cure)) {
    tried.push(cure);
    // The server has said what it needs, so the same question goes out again in that form.
    run.emit({ type: "notice", message: `${run.agent.model} needs the protocol ${cure}, so the agent now uses that.` });
  }
  return { ...refused, mended: protocolFor(run) !== protocol };
}

async function afterReply(reply: Reply, { question, run, protocol }: Attempt): Promise<Reply> {
  const answer = reply.answer ?? reply.text;
  const isWholeAnswer = reply.finish && reply.calls.length === 0 && question.tools.size > 0;
  if (protocol === "text" || !isWholeAnswer || !MAY_HOLD_A_CALL.test(answer)) return reply;
  const { findCalls } = await import("./text-calls.ts");
  const { calls, mentionsCall, isForeign } = findCalls(answer, question);

  if (calls.length > 0 && !run.agent.protocolName && !hasMadeRealCall(run)) {
    findingsOf(run.agent).sessionsOnText.add(sessionKey(run));
    // The server did not recognise the model's call. Over text, the agent teaches the form and reads it itself.
    run.emit({
      type: "notice",
      message: "The model writes its calls as text, so the agent now uses the protocol text.",
    });
    throw new ModelError({ kind: "request", message: "A call came as text, and was dropped.", mended: true });
  }
  const fault = `The answer holds a tool call written as text, which was not run. ${SET_TEXT}`;
  if (calls.length > 0 || isForeign) return { fault, ...reply };
  if (mentionsCall && !reply.fault) run.warn(fault);
  return reply;
}

function hasMadeRealCall({ messages }: Run): boolean {
  const calls = messages.flatMap((message) => (message.role === "assistant" ? message.calls : []));
  return calls.some((call) => !call.id.startsWith(TEXT_CALL_ID));
}
