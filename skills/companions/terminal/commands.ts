// The /commands, which are answered here: the model never sees them. Any other /name is a skill.

import type { Agent, Skill, Terminal } from "../../../agent-loop-mini.ts";
import { brief, describe, findSkills, newSessionId, stat } from "../../../agent-loop-mini.ts";
import { switchModel } from "../providers/find.ts";
import { isForUser, SLASH_COMMAND } from "../skill-bodies/extension.ts";
import { listSessions, resume } from "./sessions.ts";
import { undo } from "./turns.ts";
import { describeUsage } from "./usage.ts";

const GIVE_WAY = ["sessions", "resume", "undo", "model", "usage", "compact"];
const GIVE_WAY_WITH_TEXT = ["new", "help"]; // these take no text, so "/new report" can only mean a skill
const NAME_COLUMNS = 14;
const MAX_DESCRIPTION = 120;
const KEYS = `Enter sends. For a new line, press Alt-Enter, or type \\ and then Enter. Up brings back earlier lines.
During a run, a line that you send steers it, and Esc or Ctrl-C cancels it.`;

export function addCommands(agent: Agent, terminal: Terminal): void {
  function add(name: string, description: string, execute: (text: string) => unknown): void {
    agent.commands.set(name, { description, execute });
  }
  add("help", "Show this.", () => help(agent));
  add("new", "Start a new session.", () => {
    terminal.session = newSessionId();
  });
  add("sessions", "List this workspace's sessions.", () => listSessions(agent, terminal));
  add("resume", "Go on with another session: /resume ID.", (id) => resume(agent, terminal, id));
  add("undo", "Take back the last prompt and all that followed. Files stay as they are.", () => undo(agent, terminal));
  add("model", "Show the model, or switch to another: /model NAME.", (name) => {
    if (/\s/.test(name)) throw new Error("A model's name is one word: /model NAME.");
    if (!name) return `The model is ${agent.model}.`;
    switchModel(agent, name);
    return `The model is now ${agent.model}.`;
  });
  add("usage", "Show this session's tokens, and how full the window is.", () => describeUsage(agent, terminal.session));
  // The compaction extension loads after us, and puts the real one in its place.
  add("compact", "Summarise the conversation.", () => "/compact needs an extension. Start with --use compaction.");
}

/** Or a skill, or a mistyped one. "/tmp is full, why?" names a folder, and is only words. */
export function namesCommand(line: string, agent: Agent): boolean {
  const { name } = SLASH_COMMAND.exec(line)?.groups ?? {};
  if (!name) return line === "exit";
  return !stat(`/${name}`) || agent.commands.has(name) || usersSkills(agent).some((skill) => skill.name === name);
}

/** Says whether the line was a command. A skill of the user's may have taken the name. */
export async function answerCommand(line: string, agent: Agent, terminal: Terminal): Promise<boolean> {
  const { name = "", text = "" } = SLASH_COMMAND.exec(line)?.groups ?? {};
  const command = agent.commands.get(name);
  const givesWay = GIVE_WAY.includes(name) || (GIVE_WAY_WITH_TEXT.includes(name) && text);
  if (!command || (givesWay && usersSkills(agent).some((skill) => skill.name === name))) return false;
  await showOutcome(terminal, () => command.execute(text));
  return true;
}

/** Shows the text that `action` returns, or its error: a damaged session must not end the conversation. */
export async function showOutcome(terminal: Terminal, action: () => unknown): Promise<void> {
  try {
    const shown = await action();
    if (typeof shown === "string") terminal.log(shown);
  } catch (error) {
    terminal.log(describe(error), "red");
  }
}

const usersSkills = (agent: Agent): Skill[] => findSkills(agent).filter((skill) => isForUser(skill) && !skill.off);

function help(agent: Agent): string {
  const row = (name: string, description: string): string => `/${name.padEnd(NAME_COLUMNS)} ${description}`;
  const commands = Array.from(agent.commands, ([name, { description }]) => row(name, description));
  const skills = usersSkills(agent).map(({ name, description }) => row(name, brief(description, MAX_DESCRIPTION)));
  const skillLines = skills.length > 0 ? ["", "Skills:", ...skills] : [];
  return [...commands, row("exit", "Leave, as Ctrl-D does."), ...skillLines, "", KEYS].join("\n");
}
