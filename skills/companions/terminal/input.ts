// The user may type at any time, and no line is dropped. Where it goes depends on when it was begun:
//
//   at the prompt                   it is the prompt
//   after a question appeared       it is the answer
//   at any other time               it steers the run. If it is a /command, or there is no run, it is the next prompt

import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Agent, Terminal } from "../../../agent-loop-mini.ts";
import { REACTION_MS } from "./approval.ts";
import { namesCommand } from "./commands.ts";
import { Editor } from "./editor.ts";
import { addToHistory, loadHistory } from "./history.ts";
import { Keyboard } from "./keyboard.ts";
import type { Press } from "./presses.ts";
import type { Footer, Screen } from "./screen.ts";

const STEERING_PROMPT = "» ";
const NOT_AN_ANSWER = "You began this line earlier, so Enter sends it to the model. To answer, clear it with Ctrl-U.";

/** Someone who waits for a line. */
type Reader = { prompt: string; isQuestion: boolean; finish(line?: string): void };

export class Input {
  keyboard: Keyboard;
  private agent: Agent;
  private terminal: Terminal;
  private screen: Screen;
  private editor = new Editor();
  private reader?: Reader;
  private nextPrompts: string[] = [];
  private hasSteered = false;
  private wasBegunEarlier = false; // than the question that is now showing
  private afterBackslash = false;

  constructor(agent: Agent, terminal: Terminal, screen: Screen) {
    this.agent = agent;
    this.terminal = terminal;
    this.screen = screen;
    this.keyboard = new Keyboard(terminal, screen, (press) => this.press(press));
    this.editor.history = loadHistory(agent);
    screen.footer = () => this.footer();
  }

  /** The next prompt. What is half typed stays in the editor, through output, questions and cancels. */
  read: Terminal["read"] = async (prompt, signal) => {
    const typedAhead = this.nextPrompts.shift();
    if (typedAhead) this.echo(prompt, typedAhead);
    return typedAhead ?? this.waitForLine({ prompt, isQuestion: false }, signal);
  };

  /** The answer to a question about what was just shown. There is none if the user steers instead. */
  ask: Terminal["read"] = async (question, signal) => {
    this.hasSteered = false;
    this.keyboard.start();
    await sleep(REACTION_MS);
    await nextTurn(); // on a busy machine, keys may be waiting that we have not read yet
    return this.hasSteered ? undefined : this.waitForLine({ prompt: question, isQuestion: true }, signal);
  };

  close(): void {
    this.keyboard.stop();
    this.screen.draw();
    addToHistory(this.editor.text, this.editor.history, this.agent);
    for (const line of [...this.nextPrompts, this.editor.take()]) if (line.trim()) this.echo("Not sent: ", line);
  }

  private async waitForLine(asked: Omit<Reader, "finish">, signal: AbortSignal): Promise<string | undefined> {
    if (signal.aborted) return undefined;
    this.keyboard.start();
    this.screen.endLine();
    this.wasBegunEarlier = asked.isQuestion && this.editor.text !== "";
    return new Promise((resolve) => {
      const giveUp = (): void => finish();
      const finish = (line?: string): void => {
        signal.removeEventListener("abort", giveUp);
        this.reader = undefined;
        this.screen.draw();
        resolve(line);
      };
      signal.addEventListener("abort", giveUp);
      this.reader = { ...asked, finish };
      this.screen.draw();
    });
  }

  private footer(): Footer {
    const { text, cursor } = this.editor;
    if (!this.keyboard.isOn) return { status: this.screen.status("") };
    const aside = this.wasBegunEarlier ? `\n${NOT_AN_ANSWER}\n${STEERING_PROMPT}` : "";
    if (this.reader) return { status: [], typing: { prompt: this.reader.prompt + aside, text, cursor } };
    const typing = text ? { prompt: STEERING_PROMPT, text, cursor } : undefined;
    return { status: this.screen.status(" · Esc cancels"), typing };
  }

  private press(press: Press): void {
    const { name } = press;
    const isAtPrompt = this.reader?.isQuestion === false;
    if (name === "return" && this.afterBackslash) this.continueLine();
    else if (name === "return") this.send();
    else if (name === "ctrl-c" && isAtPrompt) this.abandonLine(this.editor.take());
    else if (name === "ctrl-c" || (name === "escape" && !isAtPrompt)) this.terminal.cancel();
    else if (name === "ctrl-d" && !this.editor.text) this.reader?.finish();
    else if (name === "ctrl-l") console.clear();
    else if (name === "ctrl-z") this.keyboard.suspend();
    else this.editor.press(press);
    this.afterBackslash = press.text?.endsWith("\\") ?? false;
    if (!this.editor.text) this.wasBegunEarlier = false;
    if (this.keyboard.isOn) this.screen.draw();
  }

  private continueLine(): void {
    this.editor.press({ name: "backspace" });
    this.editor.press({ name: "alt-return" });
  }

  private send(): void {
    const { reader } = this;
    const line = this.editor.take();
    const isCommand = namesCommand(line.trim(), this.agent);
    const isAnswer = reader?.isQuestion && !this.wasBegunEarlier && !isCommand;
    if (!isAnswer) addToHistory(line, this.editor.history, this.agent);
    if (reader && (isAnswer || !reader.isQuestion)) {
      reader.finish(line);
      this.echo(reader.prompt, line);
    } else if (line.trim()) {
      this.interject(line.trim(), isCommand);
    }
  }

  private interject(line: string, isCommand: boolean): void {
    if (!isCommand && this.agent.steer?.(this.terminal.session, line)) {
      this.hasSteered = true;
      this.reader?.finish(); // the call that was being asked about gives way
      this.echo(STEERING_PROMPT, line);
    } else if (this.terminal.prompt) {
      this.echo("Not sent, as a one-shot run has no next prompt: ", line);
    } else {
      this.nextPrompts.push(line);
      this.echo("After this turn: ", line);
    }
  }

  private abandonLine(line: string): void {
    this.echo(this.reader?.prompt ?? "", line ? `${line}^C` : "(Ctrl-D leaves)");
  }

  /** The footer is wiped, so a line that is done with is printed again, to stay. */
  private echo(prompt: string, line: string): void {
    this.terminal.log(prompt + this.agent.secrets.mask(line));
  }
}
