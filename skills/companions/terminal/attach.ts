// Joins the parts to the main file's terminal. The file still holds the conversation and displays the events.
//
//   keyboard → presses → editor → input → a prompt, a command, the answer to an approval, or steering
//   the file's display, excerpts, activity, input → screen

import { isatty } from "node:tty";
import { type Agent, setting, type Terminal } from "../../../agent-loop-mini.ts";
import { watchActivity } from "./activity.ts";
import { approver, askPlainly } from "./approval.ts";
import { addCommands, answerCommand, showOutcome } from "./commands.ts";
import { showChange, showFailure } from "./excerpts.ts";
import { Input } from "./input.ts";
import { isInForeground } from "./keyboard.ts";
import { resumeCommand } from "./resume.ts";
import { type Log, Screen, STDERR, STDIN, STDOUT } from "./screen.ts";
import { recap, sayIfNew } from "./sessions.ts";

export function attach(agent: Agent, terminal: Terminal): void {
  const { flags } = terminal;
  const screen = new Screen(terminal);
  const isWatched = isatty(STDERR) && !flags.json;
  if (isWatched) watchActivity(agent, screen);
  if (isWatched) addExcerpts(agent, terminal);
  // Where we cannot draw, lines are read by the file itself.
  const input = isatty(STDIN) && screen.canDraw ? new Input(agent, terminal, screen) : undefined;
  const readPrompt = input?.read ?? terminal.read.bind(terminal);
  const alwaysAllowed = new Set<string>();
  const ask = input?.ask ?? askPlainly(readPrompt, (line) => agent.steer?.(terminal.session, line));
  if (isatty(STDIN) && isatty(STDERR)) terminal.approve = approver(terminal, ask, alwaysAllowed);
  const modelNames = [flags.model ?? setting("LLM_MODEL") ?? ""]; // /model adds to these
  addCommands(agent, terminal, modelNames);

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
      const isOneShot = terminal.prompt && !run.header.parent;
      if (!isOneShot) return;
      if (isWatched && flags.session) sayIfNew(agent, terminal);
      // The keys may be another program's: the shell's, or those of `less` at the end of a pipe.
      if (isatty(STDOUT) && isInForeground()) input?.keyboard.start();
    },
    onClose() {
      input?.close();
      if (lastSession) terminal.log(`To resume: ${resumeCommand(agent, terminal, modelNames)}`);
    },
  });
}

function addExcerpts(agent: Agent, terminal: Terminal): void {
  const { display, log, flags } = terminal;
  terminal.display = (event, run) => {
    display(event, run);
    showFailure(event, log as Log);
  };
  const { approve } = agent;
  agent.approve = (call, run) => {
    if (flags.yes) showChange(call, log as Log);
    return approve(call, run);
  };
}
