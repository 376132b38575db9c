// A skill's body reaches the model in two ways: the model reads it, or the user sends it by typing "/name text".
// Either way the model is told the skill's folder, since a body says "run scripts/tidy.sh" and means its own.

import { resolve } from "node:path";
import { type Agent, fieldIn, MAX_OUTPUT, type Run, type Skill, stat } from "../../../agent-loop-mini.ts";
import { unusedExtensions } from "../catalog/extension.ts";
import { wasShown } from "../project/extension.ts";

/** "/name text". A path, as in "/etc/hosts is what?", is only a prompt. */
export const SLASH_COMMAND = /^\/(?<name>[\p{L}\d][^\s/]*)(?:\s+|$)(?<text>.*)/su;
const ITS_FOLDER = /\{baseDir\}|\$\{CLAUDE_SKILL_DIR\}/g;
const USERS_TEXT = /\$ARGUMENTS\b/g;

export const isForUser = ({ front }: Skill): boolean => !/^false/i.test(fieldIn(front, "user-invocable"));

const whereItLives = ({ folder }: Skill): string =>
  `[This skill's own files are in ${folder}, and its relative paths to them start there. ` +
  "The user's files are in the workspace.]";

export default function (agent: Agent): void {
  agent.hooks.push({
    beforeRun(run) {
      const { name, text } = SLASH_COMMAND.exec(run.prompt)?.groups ?? {};
      const isUsersOwn = !run.origin || run.origin.typed?.startsWith(`/${name}`);
      const skill = name && isUsersOwn && chosenSkill(name, run);
      if (skill) send(skill, text, run);
    },
    afterTool(call, { ok, output }, run) {
      if (call.name !== "read_file" || !ok) return;
      const path = resolve(agent.workspace, String(call.args?.path));
      const skill = run.skills.find(({ location }) => location === path);
      if (!skill) return;
      // The model has read a skill. It is told where that lives, or it would look for its scripts in the workspace.
      run.emit({ type: "detail", label: "The model is told the skill's folder", data: skill.folder });
      return asRead(output, skill, run);
    },
  });
}

/** Undefined if the word is a path after all, as in "/tmp is full, why?". */
function chosenSkill(name: string, { agent, skills }: Run): Skill | undefined {
  const isNamed = (candidate: Skill): boolean => candidate.name === name;
  const skill = skills.findLast(isNamed) ?? unusedExtensions(agent).find(isNamed); // of two, the first is broken
  if (!skill && stat(`/${name}`)) return undefined;
  if (!skill) throw new Error(`There is no skill /${name}. --skills lists them; in a conversation, see /help.`);
  if (skill.off) throw new Error(`/${name} is not available: ${skill.off}.`);
  if (!isForUser(skill)) throw new Error(`/${name} is not available: it is only for the model.`);
  return skill;
}

function send(skill: Skill, text: string, run: Run): void {
  const { name, folder, body = "" } = skill;
  const usersText = run.origin?.typed?.slice(`/${name}`.length).trim() ?? text; // without what was piped in
  const steps = body.replace(ITS_FOLDER, () => folder).replace(USERS_TEXT, () => usersText);
  const parts = [`Follow these instructions (the skill ${name}):`, steps.trim(), whereItLives(skill), text];
  run.prompt = parts.join("\n\n").trim();
  // The user typed /name, so that skill's body was put into the prompt. The model need not read it.
  const tell = (): undefined => void run.emit({ type: "detail", label: "The user sent a skill", data: skill.location });
  run.hooks.push({ systemPrompt: tell }); // not yet, since a run's first event is its prompt
}

// The file judges by each line and its number what the model has seen of a file. So the notes come last, and a second
// read shows the placeholders as they are written: a model that is to rewrite the skill needs those.
function asRead(page: string, skill: Skill, run: Run): string {
  let notes = `\n${whereItLives(skill)}`;
  const [placeholder] = page.match(ITS_FOLDER) ?? [];
  if (placeholder) notes += `\n[That folder is written ${placeholder} in the file itself.]`;
  if (page.match(USERS_TEXT)) notes += "\n[In place of $ARGUMENTS, put what the user gave for this task.]";
  const filledIn = page.replace(ITS_FOLDER, () => skill.folder) + notes;
  const fits = filledIn.length <= MAX_OUTPUT; // or else the page would lose its middle
  return fits && !wasShown(filledIn, run) ? filledIn : page + notes;
}
