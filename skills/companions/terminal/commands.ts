// The /commands. The main file looks them up in `agent.commands`, and shows the text that they return.

import { type Agent, newSessionId } from "../../../agent-loop-mini.ts";
import type { Terminal } from "./extension.ts";
import { listSessions, resume } from "./sessions.ts";
import { undo } from "./turns.ts";
import { describeUsage } from "./usage.ts";

const COMMAND = /^\/(?<name>[\p{L}\d][^\s/]*)(?:\s|$)/u; // as in the main file: "/etc/hosts is what?" is none
const GIVE_WAY = ["sessions", "resume", "undo", "model", "usage", "compact"];
const GIVE_WAY_WITH_TEXT = ["new", "help"]; // these take no text, so "/new report" can only mean a skill
const NAME_COLUMNS = 14;
const KEYS = `Enter sends. For a new line, press Alt-Enter, or type \\ and then Enter. Up brings back earlier lines.
During a run, a line that you send steers it, and Esc or Ctrl-C cancels it.`;

/** For each agent, the commands whose names a skill has taken. */
const setAside = new WeakMap<Agent, Agent["commands"]>();

export const commandIn = (line: string): string | undefined => COMMAND.exec(line)?.groups?.name;

export function addCommands(agent: Agent, terminal: Terminal): void {
  const { commands } = agent;
  commands.set("help", { description: "Show this.", execute: () => help(agent) });
  commands.set("new", {
    description: "Start a new session.",
    execute() {
      terminal.session = newSessionId();
    },
  });
  commands.set("sessions", {
    description: "List this workspace's sessions.",
    execute: () => listSessions(agent, terminal),
  });
  commands.set("resume", {
    description: "Go on with another session: /resume ID.",
    execute: (id) => resume(agent, terminal, id),
  });
  commands.set("undo", {
    description: "Take back the last prompt and all that followed. Files stay as they are.",
    execute: () => undo(agent, terminal),
  });
  commands.set("model", {
    description: "Show the model, or switch to another on this server: /model NAME.",
    execute(name) {
      if (/\s/.test(name)) throw new Error("A model's name is one word: /model NAME.");
      agent.model = name || agent.model;
      return `The model is ${name ? "now " : ""}${agent.model}.`;
    },
  });
  commands.set("usage", {
    description: "Show this session's tokens, and how full the window is.",
    execute: () => describeUsage(agent, terminal.session),
  });
  // The compaction extension loads after us, and puts the real one in its place.
  commands.set("compact", {
    description: "Summarise the conversation. Needs --use compaction.",
    execute: () => "/compact needs the compaction extension, which is not loaded. Start with --use compaction.",
  });
}

/** Called with each line before the main file looks it up, since a skill may have been added or removed just now. */
export function giveWayToSkills(agent: Agent, line: string): void {
  for (const [name, command] of setAside.get(agent) ?? []) agent.commands.set(name, command);
  const taken: Agent["commands"] = new Map();
  setAside.set(agent, taken);
  const typed = commandIn(line) ?? "";
  if (!GIVE_WAY.includes(typed) && !GIVE_WAY_WITH_TEXT.includes(typed)) return;

  for (const hooks of agent.hooks) hooks.beforeRun?.(agent); // reads the skills again
  const hasText = line !== `/${typed}`;
  const names = hasText ? [...GIVE_WAY, ...GIVE_WAY_WITH_TEXT] : GIVE_WAY;
  for (const { name } of usersSkills(agent)) {
    const command = agent.commands.get(name);
    if (!command || !names.includes(name)) continue;
    taken.set(name, command);
    agent.commands.delete(name);
  }
}

function usersSkills(agent: Agent): Agent["skills"] {
  return agent.skills.filter((skill) => skill.offered?.user && !skill.off);
}

function help(agent: Agent): string {
  const row = (name: string, description: string): string => `/${name.padEnd(NAME_COLUMNS)} ${description}`;
  const commands = Array.from(agent.commands, ([name, { description }]) => row(name, description));
  const skills = usersSkills(agent).map(({ name, description }) => row(name, description));
  const lines = [...commands, row("exit", "Leave, as Ctrl-D does.")];
  if (skills.length > 0) lines.push("", "Skills:", ...skills);
  return [...lines, "", KEYS].join("\n");
}
