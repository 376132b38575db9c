// The protocol `text`, for a server with no tool support. A tool call is only ever text that a model was taught to
// write. Other protocols leave the teaching and the reading to the server; here we do both, over plain chat.
//
//   system      … the tools, and how to call one
//   assistant   <tool_call>{"name": "exec", "arguments": {"command": "ls"}}</tool_call>
//   user        <tool_response>README.md</tool_response>
//
// The session stores calls and results as it always does, so it can move to another protocol.

import { asObject, type Hooks, type Reply, type Run } from "../../../agent-loop-mini.ts";
import { type Attempt, failedResults, type Layer, messagesOf, toolsOf, type WireMessage } from "./attempt.ts";
import { Gate } from "./markup.ts";
import { takeTurns } from "./mends.ts";
import { findCalls } from "./text-calls.ts";

const HOW_TO_CALL = "To call a tool, write its name and arguments in <tool_call> tags, and then stop. For example:";
const EXAMPLES = Object.entries({ exec: '{"command": "ls -l"}', read_file: '{"path": "example.txt"}' });
const AFTER_A_CALL = `The result comes back in <tool_response> tags. Never write a result yourself. When you need no \
more tools, answer in plain text.`;
const ONLY_QUOTED = "The reply held a call that was taken for a quotation, and was not run.";
const UNREADABLE = "The reply holds a call in a form that the protocol text cannot read. Try LLM_PROTOCOL=chat.";
const HOW_TO_MEAN_IT = `Your call was not run. To make it, write it alone, in <tool_call> tags. If you meant only to \
quote it, give the same answer again.`;

const quotedAt = new WeakMap<Run, number>(); // the step whose reply is to be asked for again
const ASK_AGAIN: Hooks = { beforeFinish: (_, run) => (quotedAt.get(run) === run.steps ? HOW_TO_MEAN_IT : undefined) };

export const translate: Layer = (chat, attempt) => {
  const [system] = messagesOf(chat);
  const tools = toolsOf(chat).map((tool) => JSON.stringify(tool));
  // The long list goes first: it rarely changes, so the server has it cached, and the rules stay near the question.
  const list = `You have these tools:\n<tools>\n${tools.join("\n")}\n</tools>`;
  const usable = EXAMPLES.filter(([name]) => attempt.question.tools.has(name));
  const examples = usable.map(([name, json]) => inTags(name, json)).join("\n") || inTags("NAME", "{…}");
  const rules = `${HOW_TO_CALL}\n${examples}\n${AFTER_A_CALL}`;
  if (tools.length > 0) system.content = `${list}\n\n${system.content}\n\n${rules}`;
  const failed = failedResults(messagesOf(chat), attempt.question);
  chat.body.messages = takeTurns(messagesOf(chat).map((message) => asPlainTalk(message, failed.has(message))));
  delete chat.body.tools;
  const gate = new Gate("<tool_call>", "<function="); // prose is shown as it comes, and the rest when it is whole
  const finish = async () => withCalls(await chat.finish(), attempt);
  return { ...chat, read: (payload) => gate.push(chat.read(payload)), finish };
};

/** Two speakers who take turns are all that some chat templates accept. */
function asPlainTalk({ tool_calls = [], callsAt, ...message }: WireMessage, hasFailed: boolean): WireMessage {
  if (message.role === "tool") {
    // A result must not be able to close its own tag, and go on in the user's voice.
    const output = message.content.replaceAll("</tool_response>", "<\\/tool_response>");
    const mark = hasFailed ? "Error: " : "";
    return { role: "user", content: `<tool_response>\n${mark}${output}\n</tool_response>` };
  }
  // A model copies its own earlier turns. So calls go back in the form that we asked for, and where it wrote them.
  const calls = tool_calls.map((call) => inTags(call.function.name, call.function.arguments));
  const at = typeof callsAt === "number" ? callsAt : message.content.length; // withCalls noted the place
  const parts = [message.content.slice(0, at), ...calls, message.content.slice(at)];
  return { ...message, content: parts.filter(Boolean).join("\n").toWellFormed() };
}

function inTags(name: string, json: string): string {
  return `<tool_call>\n{"name": ${JSON.stringify(name)}, "arguments": ${json}}\n</tool_call>`;
}

function withCalls(written: Reply, { question, run, owner }: Attempt): Reply {
  const { fault, ...reply } = written; // the file finds fault with a call written as text, which here is the point
  const answer = reply.answer ?? reply.text;
  const { prose, calls, callsAt = 0, mentionsCall, isForeign } = findCalls(answer, question);
  if (calls.length > 0) {
    const thought = reply.text.slice(0, reply.text.length - answer.length);
    const said = prose.trimEnd();
    const fields = { ...asObject(reply.echo?.fields), callsAt: thought.length + callsAt };
    reply.echo = { model: owner, fields }; // echoes.ts puts these back on the message, in each later request
    return { ...reply, text: thought + said, answer: thought ? said : undefined, calls: [...reply.calls, ...calls] };
  }
  if (!mentionsCall || reply.calls.length > 0 || !reply.finish) return reply;
  // It may have meant the call. So it is asked once, and if it quotes the call again, that is its answer.
  const isSecondTry = quotedAt.get(run) === run.steps - 1;
  if (isSecondTry) return isForeign ? { ...reply, fault: UNREADABLE } : reply;
  quotedAt.set(run, run.steps);
  if (!run.hooks.includes(ASK_AGAIN)) run.hooks.unshift(ASK_AGAIN); // first, so that no hook judges this as an answer
  run.warn(ONLY_QUOTED);
  return reply;
}
