// The protocol `text`, for a server with no tool support. A tool call is only ever text that a model was taught to
// write. Other protocols leave the teaching and the reading to the server; here we do both, over plain chat.
//
//   system      … the tools, and how to call one
//   assistant   <tool_call>{"name": "exec", "arguments": {"command": "ls"}}</tool_call>
//   user        <tool_response>README.md</tool_response>
//
// The session stores calls and results as it always does, so it can move to another protocol.

import type { Hooks, Reply, Run } from "../../../agent-loop-mini.ts";
import { type Attempt, failedOutputs, type Layer, messagesOf, toolsOf, type WireMessage } from "./attempt.ts";
import { takeTurns } from "./mends.ts";
import { findCalls } from "./text-calls.ts";

// A small model copies the form of an example better than it follows a rule.
const HOW_TO_CALL = `To call a tool, write its name and arguments in <tool_call> tags, and then stop. Two examples:
<tool_call>
{"name": "exec", "arguments": {"command": "ls -l"}}
</tool_call>
<tool_call>
{"name": "read_file", "arguments": {"path": "example.txt"}}
</tool_call>
The result comes back in <tool_response> tags. Never write a result yourself. When you need no more tools, answer \
in plain text.`;
const ONLY_QUOTED = "The reply held a call that was taken for a quotation, and was not run.";
const HOW_TO_MEAN_IT = `Your call was not run. To make it, write it alone, in <tool_call> tags. If you meant only to \
quote it, give the same answer again.`;

// What may be the start of a call: a tag, or a line that opens with JSON, bare or in a fence.
const CALL_START = /(\n[ \t]*```\w*\s{0,9})?(<tool_call>|<function=|\n[ \t]*(\[\s{0,9})?\{)/;
const HALF_A_START = /\n[ \t]{0,9}(`{1,3}\w{0,9}\s{0,9})?(<\w{0,9}|\[\s{0,9})?$|<\w{0,9}$/;
const askedAgain = new WeakSet<Run>();

export const translate: Layer = (chat, attempt) => {
  const [system] = messagesOf(chat);
  const tools = toolsOf(chat).map((tool) => JSON.stringify(tool));
  // The long list goes first: it rarely changes, so the server has it cached, and the rules stay near the question.
  const list = `You have these tools:\n<tools>\n${tools.join("\n")}\n</tools>`;
  if (tools.length > 0) system.content = `${list}\n\n${system.content}\n\n${HOW_TO_CALL}`;
  const failed = failedOutputs(attempt);
  chat.body.messages = takeTurns(messagesOf(chat).map((message) => asPlainTalk(message, failed)));
  delete chat.body.tools;
  const gate = new Gate();
  return {
    ...chat,
    read: (payload) => gate.push(chat.read(payload)),
    finish: async () => withCalls(await chat.finish(), attempt),
  };
};

/** Two speakers who take turns are all that some chat templates accept. */
function asPlainTalk({ tool_calls = [], ...message }: WireMessage, failed: Set<string>): WireMessage {
  if (message.role === "tool") {
    // A result must not be able to close its own tag, and go on in the user's voice.
    const output = message.content.replaceAll("</tool_response>", "<\\/tool_response>");
    const mark = failed.has(message.content) ? "Error: " : "";
    return { role: "user", content: `<tool_response>\n${mark}${output}\n</tool_response>` };
  }
  // Always in the form that we asked for, however the model wrote it: a model copies its own earlier turns.
  const calls = tool_calls.map(({ function: { name, arguments: json } }) => {
    return `<tool_call>\n{"name": ${JSON.stringify(name)}, "arguments": ${json}}\n</tool_call>`;
  });
  return { ...message, content: [message.content, ...calls].filter(Boolean).join("\n") };
}

function withCalls({ fault: _, ...reply }: Reply, { question, run }: Attempt): Reply {
  const answer = reply.answer ?? reply.text;
  const { prose, calls, mentionsCall } = findCalls(answer, question);
  if (calls.length > 0) {
    const thought = reply.text.slice(0, reply.text.length - answer.length);
    return { ...reply, text: thought + prose, answer: thought ? prose : undefined, calls: [...reply.calls, ...calls] };
  }
  // It may have meant the call. So it is asked once, and if it quotes the call again, that is its answer.
  if (!mentionsCall || reply.calls.length > 0 || askedAgain.delete(run)) return reply;
  askedAgain.add(run);
  if (!run.hooks.includes(ASK_AGAIN)) run.hooks.push(ASK_AGAIN);
  return { ...reply, fault: ONLY_QUOTED };
}

const ASK_AGAIN: Hooks = {
  beforeEnd(run) {
    if (run.ending?.fault !== ONLY_QUOTED) return;
    run.ending = undefined;
    run.save({ role: "user", text: HOW_TO_MEAN_IT, source: "agent" });
  },
};

/** Lets prose through to the screen. From the first sign of a call it holds the rest, to be judged when whole. */
class Gate {
  private held = "\n"; // the first line is a line too
  private isAtStart = true;
  private isShut = false;

  push(piece: string): string {
    if (this.isShut) return "";
    this.held += piece;
    const start = this.held.search(CALL_START);
    this.isShut = start >= 0;
    const doubt = this.isShut ? start : this.held.search(HALF_A_START);
    const prose = doubt < 0 ? this.held : this.held.slice(0, doubt);
    this.held = this.held.slice(prose.length);
    if (!prose || !this.isAtStart) return prose;
    this.isAtStart = false;
    return prose.slice(1);
  }
}
