// Asking before a risky call. The user sees all that it would do, and may say more than yes or no.
//
//   edit_file needs your approval:
//   Edits notes.txt
//   -old line
//   +new line
//   Allow? [y]es, [n]o, [a]lways for edit_file: no, put it in b        not run, and the model is told these words

import type { Run, Terminal, ToolCall } from "../../../agent-loop-mini.ts";
import { DIFF_COLOURS, FILE_TOOLS, showChange } from "./excerpts.ts";
import type { Log } from "./screen.ts";

type Read = Terminal["read"];

export const REACTION_MS = 300; // a key pressed sooner than this was not pressed because of what we showed
const LONG_DIFF = 15; // lines, after which the heading may have scrolled away
const YES = /^y(es)?[.!]?$/i;
const NO = /^(no?[.!]?)?$/i;
const ALWAYS = /^a(lways)?[.!]?$/i;

export function approver(terminal: Terminal, ask: Read, alwaysAllowed: Set<string>): Terminal["approve"] {
  return async (call, run) => {
    // exec can do anything, so a yes to `ls` must say nothing about the next command.
    const isCommand = call.name === "exec";
    const scope = isCommand ? JSON.stringify([call.args?.command, call.args?.argv]) : call.name;
    if (alwaysAllowed.has(scope)) {
      showChange(call, run);
      return true;
    }
    show(call, run, terminal.log as Log);
    const line = await ask(`Allow? [y]es, [n]o, [a]lways for ${isCommand ? "this command" : call.name}: `, run.signal);
    const answer = line?.trim() ?? "";
    if (ALWAYS.test(answer)) alwaysAllowed.add(scope);
    if (ALWAYS.test(answer) || YES.test(answer)) return true;
    // The line goes whole: without its first word, "no tests, please" would say the opposite. And it goes to the
    // user's own session, even if a subagent is asking.
    if (!NO.test(answer)) run.agent.steer?.(terminal.session, answer);
    return false;
  };
}

/** For the file's own `read`. Lines that were typed ahead still wait in the terminal, and none may be the answer. */
export function askPlainly(read: Read, steer: (line: string) => void): Read {
  return async function ask(question, signal) {
    const early = await read("", AbortSignal.timeout(REACTION_MS));
    if (early === undefined) return signal.aborted ? undefined : read(question, signal);
    if (!early.trim()) return ask(question, signal);
    steer(early);
  };
}

function show({ name, args, preview }: ToolCall & { preview?: string }, run: Run, log: Log): void {
  log(`${run.header.parent ? "A subagent's " : ""}${name} needs your approval:`, "bold");
  // A diff says all that a file tool's arguments would. Any other call is shown whole, however long it is.
  const fields = preview && FILE_TOOLS.includes(name) ? [] : Object.entries(args ?? {});
  for (const [field, value] of fields) {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    log(`  ${field}: ${text}`.replaceAll("\n", "\n  │ "));
  }
  if (!preview) return;
  const [heading, ...diff] = run.agent.secrets.mask(preview).split("\n");
  log(heading, "bold");
  for (const line of diff) log(line, DIFF_COLOURS[line[0]]);
  if (diff.length > LONG_DIFF) log(`${heading}, as above.`, "bold");
}
