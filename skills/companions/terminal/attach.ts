// Joins the parts to the main file's terminal. The file still holds the conversation and displays the events.
//
//   keyboard → keys → editor → input ─┬→ the next prompt, or a command
//                                     ├→ the answer to an approval
//                                     └→ steering
//   the file's display, activity, input → screen

import { isatty } from "node:tty";
import { type Agent, describe, type Run } from "../../../agent-loop-mini.ts";
import { Activity } from "./activity.ts";
import { Approval } from "./approval.ts";
import { addCommands, answerCommand } from "./commands.ts";
import type { Terminal } from "./extension.ts";
import { Input } from "./input.ts";
import { isInForeground } from "./keyboard.ts";
import { Screen, STDERR, STDIN, STDOUT } from "./screen.ts";
import { introduceSession, resumeCommand } from "./sessions.ts";

export function attach(agent: Agent, terminal: Terminal): void {
  const screen = new Screen(terminal);
  agent.log = terminal.log;
  let ownRun: Run | undefined;
  agent.hooks.push({
    onEvent(event, run) {
      if (!run.header.parent && event.type === "user") ownRun = run;
      if (run === ownRun && event.type === "final") ownRun = undefined;
    },
  });
  const activity = new Activity(agent, screen);
  if (isatty(STDERR) && !terminal.flags.json) activity.watch();

  const input = isatty(STDIN) && screen.canDraw ? new Input(agent, terminal, screen) : undefined;
  if (input) terminal.read = (prompt, signal) => input.read(prompt, signal);
  if (input) input.isRunning = () => ownRun !== undefined;
  screen.footer = () => {
    const status = input?.isAwaited ? [] : activity.status({ hasEscape: input?.keyboard.isOn ?? false });
    return { status, typing: input?.typing() };
  };

  const approval = new Approval(terminal, screen);
  approval.ownRun = () => ownRun;
  const refuse = terminal.approve.bind(terminal);
  terminal.approve = (call, run) => {
    if (!isatty(STDIN) || !isatty(STDERR)) return refuse(call, run);
    input?.keyboard.start();
    return approval.ask(call, run);
  };

  // In a one-shot run the keys may be another program's: the shell's, or those of `less` at the end of a pipe.
  agent.hooks.push({
    onEvent(event) {
      if (event.type === "user" && isatty(STDOUT) && isInForeground()) input?.keyboard.start();
    },
    onClose: () => input?.close(),
  });
  addCommands(agent, terminal);
  followConversation(agent, terminal, approval);
}

/** What happens around each prompt: a word about the session when it changes, and at the end how to come back. */
function followConversation(agent: Agent, terminal: Terminal, approval: Approval): void {
  const read = terminal.read.bind(terminal);
  let session: string | undefined; // as it was at the last prompt
  let firstModel = "";

  /** A damaged session or skill must not end the conversation. */
  function report(action: () => void): void {
    try {
      action();
    } catch (error) {
      terminal.log(describe(error), "red");
    }
  }

  terminal.read = async (prompt, signal) => {
    if (approval.ownRun()) return read(prompt, signal); // a question, not a prompt
    if (!session) terminal.log("/help lists the commands and keys.", "dim");
    firstModel ||= agent.model;
    if (session !== terminal.session) {
      approval.forgetAlways();
      const wasChosen = session || terminal.flags.session || terminal.flags.continue;
      if (wasChosen) report(() => introduceSession(agent, terminal));
      session = terminal.session;
    }
    const line = await read(prompt, signal);
    return line && (await answerCommand(line.trim(), agent, terminal)) ? "" : line;
  };

  agent.hooks.push({
    onEvent(event, run) {
      const isOneShot = event.type === "user" && !run.header.parent && !session;
      const isWatched = isatty(STDERR) && !terminal.flags.json;
      if (isOneShot && isWatched && terminal.flags.session) introduceSession(agent, terminal, { onlyIfNew: true });
    },
    onClose() {
      if (session) terminal.log(`To resume: ${resumeCommand(agent, terminal, firstModel)}`);
    },
  });
}
