// The /commands, which are answered here: the model never sees them. Any other /name is a skill.

import { type Agent, describe, findSkills, newSessionId, type Skill } from "../../../agent-loop-mini.ts";
import { switchModel } from "../providers/find.ts";
import { isForUser, SLASH_COMMAND } from "../skill-bodies/extension.ts";
import type { Terminal } from "./extension.ts";
import { listSessions, resume } from "./sessions.ts";
import { undo } from "./turns.ts";
import { describeUsage } from "./usage.ts";

const GIVE_WAY = ["sessions", "resume", "undo", "model", "usage", "compact"];
const GIVE_WAY_WITH_TEXT = ["new", "help"]; // these take no text, so "/new report" can only mean a skill
const NAME_COLUMNS = 14;
const KEYS = `Enter sends. For a new line, press Alt-Enter, or type \\ and then Enter. Up brings back earlier lines.
During a run, a line that you send steers it, and Esc or Ctrl-C cancels it.`;

export const commandIn = (line: string): string | undefined => SLASH_COMMAND.exec(line)?.groups?.name;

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
    description: "Show the model, or switch to another: /model NAME.",
    execute(name) {
      if (/\s/.test(name)) throw new Error("A model's name is one word: /model NAME.");
      if (name) switchModel(agent, name);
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

/** Says whether the line was a command. A skill of the user's may have taken the name. */
export async function answerCommand(line: string, agent: Agent, terminal: Terminal): Promise<boolean> {
  const { name = "", text = "" } = SLASH_COMMAND.exec(line)?.groups ?? {};
  const command = agent.commands.get(name);
  const givesWay = GIVE_WAY.includes(name) || (GIVE_WAY_WITH_TEXT.includes(name) && text);
  if (!command || (givesWay && usersSkills(agent).some((skill) => skill.name === name))) return false;
  try {
    const shown = await command.execute(text);
    if (typeof shown === "string") terminal.log(shown);
  } catch (error) {
    terminal.log(describe(error), "red");
  }
  return true;
}

function usersSkills(agent: Agent): Skill[] {
  return findSkills(agent).filter((skill) => isForUser(skill) && !skill.off);
}

function help(agent: Agent): string {
  const row = (name: string, description: string): string => `/${name.padEnd(NAME_COLUMNS)} ${description}`;
  const commands = Array.from(agent.commands, ([name, { description }]) => row(name, description));
  const skills = usersSkills(agent).map(({ name, description }) => row(name, description));
  const lines = [...commands, row("exit", "Leave, as Ctrl-D does.")];
  if (skills.length > 0) lines.push("", "Skills:", ...skills);
  return [...lines, "", KEYS].join("\n");
}
