// A large model can tell from the descriptions which tool a task needs. A small one edits a file in order to rename it,
// and says "noted" without saving anything. A few plain lines, in the right places, cure much of that.

import { resolve } from "node:path";
import type { Run, ToolCall, ToolResult } from "../../../agent-loop-mini.ts";

/** For the end of the system prompt. Each is given only if the agent has that tool. */
const HINTS = {
  exec: "To run a script, or to list, rename or delete files, call exec.",
  edit_file: "To change the text in a file, call read_file first, and then edit_file.",
  save_memory: "When the user tells you something to remember or keep in mind, call save_memory.",
  read_file: "To use a skill, call read_file on its location.",
  write_file: "Give paths relative to the workspace, as the user wrote them.",
};
const SKILL_REMINDER = `[Reading a skill does not carry it out. If it fits the task, call the tools for its steps now, \
with the exact file names and details that it gives.]`;

export function toolHints({ agent }: Run): string {
  const given = Object.entries(HINTS).filter(([tool]) => agent.tools.has(tool));
  return given.map(([, hint]) => `- ${hint}`).join("\n");
}

/** Without this, a small model reads a skill's steps and reports them as done. */
export function remindAfterSkill(call: ToolCall, result: ToolResult, { agent }: Run): string | undefined {
  if (call.name !== "read_file" || !result.ok) return undefined;
  const path = resolve(agent.workspace, String(call.args?.path));
  const isSkill = agent.skills.some((skill) => skill.location === path);
  return isSkill ? `${result.output}\n${SKILL_REMINDER}` : undefined;
}
