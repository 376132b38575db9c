// LLM_PROTOCOL=text, for a server with no tool support. A tool call is only ever text that a model was taught to
// write. Other protocols leave the teaching and the reading to the server; here we do both, over plain chat.
//
//   system      … the tools, and how to call one
//   assistant   <tool_call>{"name": "exec", "arguments": {"command": "ls"}}</tool_call>
//   user        <tool_response>README.md</tool_response>
//
// The session stores calls and results as it always does, so it can move to another protocol.

import type { Draft, Message, Protocol, Run, ToolCall, ToolResult } from "../../../agent-loop-mini.ts";
import { modelId } from "../../../agent-loop-mini.ts";
import { echoOf, newEcho } from "./echoes.ts";
import { takeTurns, withResultsInPlace } from "./roles.ts";
import { findCalls } from "./text-calls.ts";
import { showLate } from "./thinking.ts";

const TOOLS_INTRO = "You have these tools:";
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

// What may be the start of a call: a tag, or a line that opens with JSON, bare or in a fence.
const CALL_START = /(\n[ \t]*```\w*\s*)?(<tool_call>|<function=|\n[ \t]*(\[\s*)?\{)/;
const HALF_A_START = /\n[ \t]*(`{1,3}\w*\s*)?(<\w*|\[\s*)?$|<\w*$/;
const HELD = -1; // no real call has this index

export function text(chat: Protocol): Protocol {
  const gates = new WeakMap<Draft, Gate>();
  return {
    ...chat,
    request(run, key) {
      const agent = { ...run.agent, tools: new Map() };
      return chat.request({ ...run, agent, system: withToolGuide(run), messages: asPlainTalk(run) }, key);
    },

    read(payload, draft) {
      const gate = gates.get(draft) ?? new Gate();
      gates.set(draft, gate);
      const shown = draft.text;
      draft.text = "";
      chat.read(payload, draft);
      draft.text = shown + gate.push(draft.text);
      // The file gives up on a draft that has stopped growing, so what is held back must count as part of it.
      draft.calls.set(HELD, { id: "", name: "", json: gate.held });
    },

    finish(draft, run) {
      draft.calls.delete(HELD);
      const held = gates.get(draft)?.held ?? "";
      draft.text += held;
      const { reply, echo } = chat.finish(draft, run);
      const { prose, calls } = findCalls(reply.text, run);
      showLate(prose.slice(reply.text.length - held.length), run);
      return {
        reply: { ...reply, text: prose, calls: [...reply.calls, ...calls] },
        echo: echo && newEcho(echo.fields, run),
      };
    },
  };
}

/** The long list goes first: it rarely changes, so the server has it cached, and the rules stay near the question. */
function withToolGuide({ agent, system }: Run): string {
  if (agent.tools.size === 0) return system;
  const specs = Array.from(agent.tools, ([name, { description, parameters }]) => ({ name, description, parameters }));
  const lines = specs.map((spec) => JSON.stringify(spec));
  return `${TOOLS_INTRO}\n<tools>\n${lines.join("\n")}\n</tools>\n\n${system}\n\n${HOW_TO_CALL}`;
}

/** The history with nothing in it but two speakers who take turns, which any chat template accepts. */
function asPlainTalk(run: Run): Message[] {
  const talk = withResultsInPlace(run.messages).map((message): Message => {
    if (message.role === "user") return message;
    if (message.role === "tool") return { role: "user", text: message.toolResults.map(writeResult).join("\n") };
    const parts = [message.text, ...message.calls.map(writeCall)];
    const fields = echoOf(message, run);
    const echo = fields && { model: modelId(run.agent), fields, signatures: {} };
    return { role: "assistant", text: parts.filter(Boolean).join("\n"), calls: [], echo };
  });
  return takeTurns(talk);
}

/** Always in the form that we asked for, however the model wrote it: a model copies its own earlier turns. */
function writeCall({ name, args }: ToolCall): string {
  return `<tool_call>\n{"name": ${JSON.stringify(name)}, "arguments": ${JSON.stringify(args ?? {})}}\n</tool_call>`;
}

/** A result must not be able to close its own tag, and go on in the user's voice. */
function writeResult({ ok, output }: ToolResult): string {
  const safe = output.replaceAll("</tool_response>", "<\\/tool_response>");
  return `<tool_response>\n${ok ? "" : "Error: "}${safe}\n</tool_response>`;
}

/** Lets prose through to the screen. From the first sign of a call it holds the rest, to be judged when whole. */
class Gate {
  held = "";
  private isShut = false;
  private isAtStart = true;

  push(piece: string): string {
    this.held += piece;
    if (this.isShut) return "";
    const lead = this.isAtStart ? "\n" : ""; // the first line is a line too
    const start = (lead + this.held).search(CALL_START);
    this.isShut = start >= 0;
    const doubt = this.isShut ? start : (lead + this.held).search(HALF_A_START);
    const certain = doubt < 0 ? this.held.length : Math.max(0, doubt - lead.length);
    const prose = this.held.slice(0, certain);
    this.held = this.held.slice(certain);
    if (prose) this.isAtStart = false;
    return prose;
  }
}
