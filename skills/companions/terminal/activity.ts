// The main file's display tells what has happened. This tells what is happening: the model's reasoning, what
// subagents do, and a status that stands until it is out of date.
//
//   … running exec npm test · 12 s · Esc cancels
//     │ PASS test/parse.test.js

import { stripVTControlCharacters } from "node:util";
import type { Agent, AgentEvent, Run, ToolCall } from "../../../agent-loop-mini.ts";
import { isInForeground } from "./keyboard.ts";
import { fit } from "./layout.ts";
import { type Screen, STDERR } from "./screen.ts";

/** What one run is busy with. `output` is the end of what its command has printed. */
type Task = { label: string; began: number; output: string };

const TICK_MS = 200;
const OUTPUT_LINES = 3;
const OUTPUT_CHARACTERS = 2000;
const CALL_COLUMNS = 200;
const MIN_LABEL_COLUMNS = 16;
// A key is masked only once it is whole. So the word that is still being printed is not shown, unless it is short.
const UNFINISHED_WORD = /\w\S{5,}$/;

export class Activity {
  private agent: Agent;
  private screen: Screen;
  private tasks = new Map<string, Task>(); // by session
  private clock?: NodeJS.Timeout;
  private isShown = false;
  private isReasoning = false;
  private hasUnheardSteering = false;

  constructor(agent: Agent, screen: Screen) {
    this.agent = agent;
    this.screen = screen;
  }

  watch(): void {
    this.agent.hooks.push({ onEvent: (event, run) => this.onEvent(event, run) });
    const { runCommand } = this.agent;
    this.agent.runCommand = (argv, run, options) => {
      // The clock starts again, since the wait for approval is no part of the command's time.
      const task = this.begin(run, this.tasks.get(run.session)?.label ?? "running a command");
      const onOutput = (text: string): void => {
        options.onOutput?.(text);
        task.output = run.agent.secrets.mask(task.output + text).slice(-OUTPUT_CHARACTERS);
      };
      return runCommand(argv, run, { ...options, onOutput });
    };
  }

  status({ hasEscape }: { hasEscape: boolean }): string[] {
    if (!this.isShown) return [];
    const lines: string[] = [];
    for (const task of this.tasks.values()) {
      const seconds = Math.floor((Date.now() - task.began) / 1000);
      const time = seconds > 0 ? ` · ${seconds} s` : "";
      const hint = hasEscape && lines.length === 0 ? " · Esc cancels" : "";
      const room = Math.max(MIN_LABEL_COLUMNS, this.screen.width - time.length - hint.length - 1);
      lines.push(fit(`… ${task.label}`, room) + time + hint, ...this.latestOutput(task));
    }
    return lines;
  }

  private latestOutput({ output }: Task): string[] {
    const text = this.agent.secrets.mask(stripVTControlCharacters(output)).replace(UNFINISHED_WORD, "");
    const lines = text.split(/[\r\n]/).filter((line) => line.trim());
    return lines.slice(-OUTPUT_LINES).map((line) => `  │ ${line}`);
  }

  private onEvent(event: AgentEvent, run: Run): void {
    if (event.type === "detail") return;
    if (run.header.parent) this.showSubagent(event);
    else this.showOwnRun(event, run);

    if (event.type === "request") this.begin(run, "waiting for the model");
    if (event.type === "tool_call") this.begin(run, `running ${describeCall(event)}`);
    const isStreaming = !run.header.parent && (event.type === "text" || event.type === "reasoning");
    const isOver = ["assistant", "observation", "final"].includes(event.type);
    if (isOver || (isStreaming && process.stdout.isTTY)) this.tasks.delete(run.session);
    this.screen.draw();
  }

  private showOwnRun(event: AgentEvent, run: Run): void {
    if (this.isReasoning && event.type !== "reasoning") this.screen.endLine();
    this.isReasoning = event.type === "reasoning";
    switch (event.type) {
      case "user":
        this.tasks.clear();
        break;
      case "reasoning":
        run.agent.terminal?.write(STDERR, event.delta, "dim");
        break;
      case "steer":
      case "assistant":
        this.hasUnheardSteering = event.type === "steer";
        break;
      case "final":
        if (this.hasUnheardSteering) this.screen.log("Your message is kept, and goes with the next prompt.", "dim");
        this.hasUnheardSteering = false;
        clearInterval(this.clock);
        this.clock = undefined;
    }
  }

  private showSubagent(event: AgentEvent): void {
    const name = event.session.split(".").at(-1);
    if (event.type === "tool_call") this.screen.log(`  ↳ ${name}: ${describeCall(event)}`, "dim");
    if (event.type === "observation" && !event.ok) {
      const lastLine = event.output.trim().split("\n").at(-1) ?? "";
      this.screen.log(`  ↳ ${name}: ✗ ${fit(lastLine, CALL_COLUMNS)}`, "dim");
    }
  }

  private begin(run: Run, label: string): Task {
    const task = { label, began: Date.now(), output: "" };
    this.tasks.set(run.session, task);
    if (!this.clock) this.tick();
    this.clock ??= setInterval(() => this.tick(), TICK_MS).unref();
    return task;
  }

  /** A job in the background must not draw over what the user is doing meanwhile. */
  private tick(): void {
    this.isShown = isInForeground();
    this.screen.draw();
  }
}

function describeCall({ name, args }: ToolCall): string {
  const detail = typeof args?.command === "string" ? args.command : JSON.stringify(args);
  return fit(`${name} ${detail.replaceAll("\n", " ↵ ")}`, CALL_COLUMNS);
}
