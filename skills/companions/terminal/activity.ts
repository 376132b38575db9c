// The main file's display tells what has happened. This tells what is happening: the model's reasoning, what
// subagents do, and a status that stands until it is out of date.
//
//   … running exec npm test · 12 s · Esc cancels
//     │ PASS test/parse.test.js

import { stripVTControlCharacters } from "node:util";
import { type Agent, type AgentEvent, brief, type Run, type ToolCall } from "../../../agent-loop-mini.ts";
import { masker } from "../../shared/masker.ts";
import { isInForeground } from "./keyboard.ts";
import { fit } from "./layout.ts";
import { type Screen, STDERR } from "./screen.ts";

/** What one run is busy with. `output` is the end of what its command has printed. */
type Task = { label: string; began: number; output: string };

const TICK_MS = 200;
const OUTPUT_LINES = 3;
const OUTPUT_CHARACTERS = 2000;
const CALL_CHARACTERS = 200;
const MIN_LABEL_COLUMNS = 16;
const KEPT = "Your message is kept, and goes with the next prompt.";

export function watchActivity(agent: Agent, screen: Screen): void {
  const tasks = new Map<Run, Task>();
  let isShown = isInForeground(); // a job in the background must not draw over what the user is doing meanwhile

  function begin(run: Run, label: string): void {
    tasks.set(run, { label, began: Date.now(), output: "" });
    screen.endLine();
  }

  function onEvent(event: AgentEvent, run: Run): void {
    if (event.type === "detail") return;
    if (event.type === "request") begin(run, "waiting for the model");
    if (event.type === "tool_call") begin(run, `running ${describeCall(event)}`);
    if (["assistant", "observation", "final"].includes(event.type)) tasks.delete(run);
    if (run.header.parent) showSubagent(event, agent);
    else showOwnRun(event, run);
    screen.draw();
  }

  function showOwnRun(event: AgentEvent, run: Run): void {
    const isStreaming = event.type === "text" || event.type === "reasoning";
    if (isStreaming && process.stdout.isTTY) tasks.delete(run);
    if (event.type === "reasoning") screen.write({ output: STDERR, text: event.delta, colour: "dim", isThought: true });
    if (event.type !== "final") return;
    const lastWords = run.messages.findLast((message) => message.role !== "user" || message.source !== "agent");
    if (lastWords?.role === "user" && lastWords.source === "steer") agent.log(KEPT, "dim");
  }

  function tick(): void {
    if (tasks.size === 0) return;
    isShown = isInForeground();
    screen.draw();
  }

  agent.hooks.push({ onEvent });
  setInterval(tick, TICK_MS).unref();
  screen.status = (hint) => {
    const shown = isShown ? [...tasks.values()] : [];
    return shown.flatMap((task, at) => describeTask(task, at === 0 ? hint : "", screen));
  };

  const { runCommand } = agent;
  agent.runCommand = (argv, run, options) => {
    const task = tasks.get(run);
    if (!task) return runCommand(argv, run, options);
    task.began = Date.now(); // the wait for approval is no part of the command's time
    const mask = masker(agent);
    const onOutput = (text: string): void => {
      options.onOutput?.(text);
      // Colour codes go first, since one in the middle of a key would hide it from the mask.
      task.output = (task.output + mask(stripVTControlCharacters(text))).slice(-OUTPUT_CHARACTERS);
    };
    return runCommand(argv, run, { ...options, onOutput });
  };
}

function describeTask({ label, began, output }: Task, hint: string, { width }: Screen): string[] {
  const seconds = Math.floor((Date.now() - began) / 1000);
  const ending = seconds > 0 ? ` · ${seconds} s${hint}` : hint;
  const heading = fit(`… ${label}`, Math.max(MIN_LABEL_COLUMNS, width - ending.length - 1)) + ending;
  const lines = output.split(/[\r\n]/).filter((line) => line.trim());
  return [heading, ...lines.slice(-OUTPUT_LINES).map((line) => `  │ ${line}`)];
}

function showSubagent(event: AgentEvent, agent: Agent): void {
  const name = event.session.split(".").at(-1);
  if (event.type === "tool_call") agent.log(`  ↳ ${name}: ${describeCall(event)}`, "dim");
  if (event.type === "observation" && !event.ok) agent.log(`  ↳ ${name}: ✗ ${brief(event.output)}`, "dim");
}

function describeCall({ name, args }: ToolCall): string {
  const detail = typeof args?.command === "string" ? args.command : JSON.stringify(args);
  return brief(`${name} ${detail.replaceAll("\n", " ↵ ")}`, CALL_CHARACTERS);
}
