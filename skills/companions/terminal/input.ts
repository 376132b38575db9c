// The user may type at any time, and no line is dropped. Where it goes depends on when it was begun:
//
//   at the prompt                   it is the prompt
//   after a question appeared       it is the answer
//   at any other time               it steers the run. If it is a /command, or there is no run, it is the next prompt

import type { Agent } from "../../../agent-loop-mini.ts";
import { commandIn } from "./commands.ts";
import { Editor } from "./editor.ts";
import type { Terminal } from "./extension.ts";
import { History } from "./history.ts";
import { Keyboard } from "./keyboard.ts";
import type { Key } from "./keys.ts";
import type { Typing } from "./layout.ts";
import type { Screen } from "./screen.ts";

const STEERING_PROMPT = "» ";
const NOT_AN_ANSWER = "You began this line earlier, so Enter sends it to the model. To answer, clear it with Ctrl-U.";

/** Someone who waits for a line. If they asked during a run, it is a question. */
type Reader = { prompt: string; isQuestion: boolean; finish(line?: string): void };

export class Input {
  keyboard: Keyboard;
  isRunning = (): boolean => false;
  private agent: Agent;
  private terminal: Terminal;
  private screen: Screen;
  private history: History;
  private editor = new Editor(() => this.history.lines());
  private reader?: Reader;
  private nextPrompts: string[] = [];
  private hasPrompted = false; // stays false in a one-shot run
  private wasBegunEarlier = false; // than the question that is now showing
  private afterBackslash = false;

  constructor(agent: Agent, terminal: Terminal, screen: Screen) {
    this.agent = agent;
    this.terminal = terminal;
    this.screen = screen;
    this.history = new History(agent);
    this.keyboard = new Keyboard(terminal, (key) => this.press(key));
  }

  get isAwaited(): boolean {
    return this.reader !== undefined;
  }

  /** As the terminal's `read`. What is half typed stays in the editor, through output, questions and cancels. */
  async read(prompt: string, signal: AbortSignal): Promise<string | undefined> {
    const isQuestion = this.isRunning();
    if (signal.aborted) return undefined;
    this.hasPrompted ||= !isQuestion;
    const typedAhead = isQuestion ? undefined : this.nextPrompts.shift();
    if (typedAhead) {
      this.echo(prompt, typedAhead);
      return typedAhead;
    }
    this.keyboard.start();
    this.screen.endLine();
    this.wasBegunEarlier = isQuestion && this.editor.text !== "";
    return new Promise((resolve) => {
      const giveUp = (): void => finish();
      const finish = (line?: string): void => {
        signal.removeEventListener("abort", giveUp);
        this.reader = undefined;
        this.screen.draw();
        resolve(line);
      };
      signal.addEventListener("abort", giveUp);
      this.reader = { prompt, isQuestion, finish };
      this.screen.draw();
    });
  }

  /** What the screen should show of all this. */
  typing(): Typing | undefined {
    const { text, cursor } = this.editor;
    if (!this.keyboard.isOn) return undefined;
    if (!this.reader) return text ? { prompt: STEERING_PROMPT, text, cursor } : undefined;
    const aside = this.wasBegunEarlier ? `\n${NOT_AN_ANSWER}\n${STEERING_PROMPT}` : "";
    return { prompt: this.reader.prompt + aside, text, cursor };
  }

  close(): void {
    this.keyboard.stop();
    this.screen.draw();
    const unsent = [...this.nextPrompts.splice(0), this.editor.take()];
    for (const line of unsent.filter((text) => text.trim())) {
      this.history.add(line);
      this.echo("Not sent: ", line);
    }
  }

  private press(key: Key): void {
    const isAtPrompt = this.reader?.isQuestion === false;
    if (key.name === "enter") this.enter();
    else if (key.name === "interrupt" && isAtPrompt) this.abandonLine();
    else if (key.name === "interrupt" || (key.name === "escape" && !isAtPrompt)) this.terminal.cancel();
    else if (key.name === "endOfInput" && !this.editor.text) this.reader?.finish();
    else if (key.name === "clearScreen") this.screen.wipeAll();
    else if (key.name === "suspend") this.suspend();
    else this.editor.press(key);
    this.afterBackslash = key.name === "text" && key.text.endsWith("\\");
    if (!this.editor.text) this.wasBegunEarlier = false;
    if (key.name !== "suspend") this.screen.drawSoon();
  }

  private enter(): void {
    if (this.afterBackslash) {
      this.editor.press({ name: "backspace" });
      this.editor.press({ name: "newLine" });
      return;
    }
    const line = this.editor.take();
    const { reader } = this;
    const isCommand = commandIn(line.trim()) !== undefined || line.trim() === "exit";
    const isForReader = reader && !this.wasBegunEarlier && !(reader.isQuestion && isCommand);
    if (isForReader) {
      if (!reader.isQuestion) this.history.add(line);
      reader.finish(line);
      this.echo(reader.prompt, line);
    } else if (line.trim()) {
      this.history.add(line);
      this.interject(line.trim(), isCommand);
    }
  }

  private interject(line: string, isCommand: boolean): void {
    if (!isCommand && this.agent.steer(this.terminal.session, line)) {
      this.reader?.finish(); // the call that was being asked about gives way
      this.echo(STEERING_PROMPT, line);
    } else if (this.hasPrompted) {
      this.nextPrompts.push(line);
      this.echo("After this turn: ", line);
    } else {
      this.echo("Not sent, as a one-shot run has no next prompt: ", line);
    }
  }

  private abandonLine(): void {
    const line = this.editor.take();
    this.echo(this.reader?.prompt ?? "", line ? `${line}^C` : "(Ctrl-D leaves)");
    this.terminal.cancel();
  }

  private suspend(): void {
    this.screen.endLine();
    this.screen.wipe();
    this.keyboard.suspend();
  }

  /** The footer is wiped, so a line that is done with is printed again, to stay. */
  private echo(prompt: string, line: string): void {
    this.terminal.log(prompt + this.agent.secrets.mask(line));
  }
}
