// Joins the parts to the main file's terminal. The file still holds the conversation and displays the events.
//
//   keyboard → presses → editor → input → a prompt, a command, the answer to an approval, or steering
//   the file's display, excerpts, activity, input → screen

import { isatty } from "node:tty";
import type { Agent, Terminal } from "../../../agent-loop-mini.ts";
import { watchActivity } from "./activity.ts";
import { approver, askPlainly } from "./approval.ts";
import { addCommands, answerCommand, showOutcome } from "./commands.ts";
import { showChange, showFailure } from "./excerpts.ts";
import { Input } from "./input.ts";
import { isInForeground } from "./keyboard.ts";
import { resumeCommand } from "./resume.ts";
import { Screen, STDERR, STDIN, STDOUT } from "./screen.ts";
import { recap, sayIfNew } from "./sessions.ts";

export function attach(agent: Agent, terminal: Terminal): void {
  const { flags } = terminal;
  const screen = new Screen(terminal);
  const isWatched = isatty(STDERR) && !flags.json;
  if (isWatched) watchActivity(agent, screen);
  // Where we cannot draw, lines are read by the file itself.
  const input = isatty(STDIN) && screen.canDraw ? new Input(agent, terminal, screen) : undefined;
  const readPrompt = input?.read ?? terminal.read.bind(terminal);
  const alwaysAllowed = new Set<string>();
  const ask = input?.ask ?? askPlainly(readPrompt, (line) => agent.steer?.(terminal.session, line));
  if (isatty(STDIN) && isatty(STDERR)) terminal.approve = approver(terminal, ask, alwaysAllowed);
  const { approve } = agent;
  agent.approve = (call, run) => {
    if (isWatched && flags.yes) showChange(call, run);
    return approve(call, run);
  };
  addCommands(agent, terminal);

  let lastSession: string | undefined; // as it was at the last prompt
  terminal.read = async (prompt, signal) => {
    if (!lastSession) terminal.log("/help lists the commands and keys.", "dim");
    if (lastSession !== terminal.session) {
      alwaysAllowed.clear();
      const wasChosen = lastSession || flags.session || flags.continue;
      if (wasChosen) await showOutcome(terminal, () => recap(agent, terminal));
      lastSession = terminal.session;
    }
    const line = await readPrompt(prompt, signal);
    const wasCommand = line && (await answerCommand(line.trim(), agent, terminal));
    return wasCommand ? "" : line; // after an empty line, the file just prompts again
  };

  agent.hooks.push({
    beforeRun(run) {
      if (isWatched) run.hooks.push({ onEvent: showFailure }); // after the file's display, which prints the call
      if (!terminal.prompt || run.header.parent) return; // the rest is for a one-shot run
      if (isWatched && flags.session) sayIfNew(agent, terminal);
      // The keys may be another program's: the shell's, or those of `less` at the end of a pipe.
      if (isatty(STDOUT) && isInForeground()) input?.keyboard.start();
    },
    onClose() {
      input?.close();
      if (lastSession) terminal.log(`To resume: ${resumeCommand(agent, terminal)}`);
    },
  });
}
