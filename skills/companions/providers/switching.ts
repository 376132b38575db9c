// Which protocol to speak. An LLM_PROTOCOL that is set is obeyed. Otherwise the agent finds out by itself:
//
//   the server says "use /v1/responses"         this model goes on over responses
//   the server says "does not support tools"    this model goes on over text
//   the model writes a call as text             this session goes on over text, and the step is asked again

import { type Failure, ModelError, type Reply, type Run, WHOLE_ENDING } from "../../../agent-loop-mini.ts";
import { type Attempt, findingsOf, type Layer } from "./attempt.ts";
import { providerOf } from "./find.ts";

const CURES: [protocol: string, complaint: RegExp][] = [
  ["responses", /(use|only|in) .{0,40}(v1\/responses|responses (API|endpoint))|not a chat model/i],
  ["text", /not support (tool|function)(s|.call|.use)|support tool use|--jinja|--enable-auto-tool-choice/i],
  ["text", /(tools|tool.use|(tool|function).calling)\W* (is|are) not (supported|enabled)/i],
];
const MAY_HOLD_A_CALL = /tool_call|<function=|"name"\s*:|^[\w-]+[ (]\{/im; // a quick look, before the real one
const SET_TEXT = "If this server cannot read the model's calls, set LLM_PROTOCOL=text.";
const changes = new WeakMap<Run, string[]>(); // each is a step and a protocol, as in "3 text"

export function protocolFor({ agent, session }: Run): string {
  if (agent.protocolName) return agent.protocolName;
  const { protocol, sessionsOnText } = findingsOf(agent);
  if (sessionsOnText.has(session)) return "text";
  return protocol ?? providerOf(agent)?.protocol ?? "chat";
}

export function switchIfRefused(failure: Failure, body: string, { run, protocol, findings }: Attempt): Failure {
  const [cure] = CURES.find(([name, complaint]) => name !== protocol && complaint.test(body)) ?? [];
  if (!cure) return failure;
  const refused: Failure = { ...failure, kind: "request" };
  if (run.agent.protocolName) return { ...refused, advice: `Set LLM_PROTOCOL=${cure} for this model.` };
  const isStillInUse = protocolFor(run) === protocol; // another run may have met the same refusal first
  if (isStillInUse && beginChange(cure, "The server refused the request", run)) {
    findings.protocol = cure;
    findings.sessionsOnText.delete(run.session);
  }
  return { ...refused, mended: protocolFor(run) !== protocol };
}

export const spotTextCalls: Layer = (inner, attempt) => {
  return { ...inner, finish: async () => afterReply(await inner.finish(), attempt) };
};

async function afterReply(reply: Reply, { question, run, protocol, findings }: Attempt): Promise<Reply> {
  const answer = reply.answer ?? reply.text;
  const isAnswer = WHOLE_ENDING.test(reply.finish ?? "") && reply.calls.length === 0;
  if (protocol === "text" || !isAnswer || !MAY_HOLD_A_CALL.test(answer)) return reply;
  const { findCalls, ID_START } = await import("./text-calls.ts");
  const { calls, mentionsCall, isForeign } = findCalls(answer, question);

  const earlier = run.messages.flatMap((message) => (message.role === "assistant" ? message.calls : []));
  const hasRealCall = earlier.some(({ id }) => !id.startsWith(ID_START));
  const needsText = calls.length > 0 && !run.agent.protocolName && !hasRealCall;
  if (needsText && beginChange("text", "The model writes its calls as text", run)) {
    findings.sessionsOnText.add(run.session);
    throw new ModelError({ kind: "request", message: "A call came as text, and was dropped.", mended: true });
  }
  const fault = `The answer holds a tool call written as text, which was not run. ${SET_TEXT}`;
  if (calls.length > 0 || isForeign) return { ...reply, fault: reply.fault ?? fault };
  if (mentionsCall && !reply.fault) run.warn(hasRealCall ? "The answer quotes a call. A quotation never runs." : fault);
  return reply;
}

/** False if this step has changed to that protocol before: two refusals that point at each other would never end. */
function beginChange(protocol: string, reason: string, run: Run): boolean {
  const earlier = changes.get(run) ?? [];
  const change = `${run.steps} ${protocol}`;
  if (earlier.includes(change)) return false;
  changes.set(run, [...earlier, change]);
  // This protocol does not work with this model, so the same question goes out again in another.
  run.emit({ type: "notice", message: `${reason}, so the agent now uses the protocol ${protocol}.` });
  return true;
}
