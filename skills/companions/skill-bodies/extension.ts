// A skill's body reaches the model in two ways: the model reads it, or the user sends it by typing "/name text".
// Either way the model is told the skill's folder, since a body says "run scripts/tidy.sh" and means its own.

import { resolve } from "node:path";
import type { Agent, Run, Skill } from "../../../agent-loop-mini.ts";
import { fieldIn } from "../../../agent-loop-mini.ts";
import { unusedExtensions } from "../catalog/extension.ts";

/** "/name text". A path, as in "/etc/hosts is what?", is only a prompt. */
export const SLASH_COMMAND = /^\/(?<name>[\p{L}\d][^\s/]*)(?:\s+|$)(?<text>.*)/su;

export const isForUser = ({ front }: Skill): boolean => !/^false/i.test(fieldIn(front, "user-invocable"));

const whereItLives = ({ folder }: Skill): string =>
  `[This skill's own files are in ${folder}: {baseDir} and its relative paths to them start there. ` +
  "The user's files are in the workspace.]";

export default function (agent: Agent): void {
  const sent = new WeakMap<Run, Skill>();
  agent.hooks.push({
    beforeRun(run) {
      const { name, text } = SLASH_COMMAND.exec(run.prompt)?.groups ?? {};
      if (!name) return;
      const skill = chosenSkill(name, run);
      const steps = skill.body?.split("{baseDir}").join(skill.folder).trim();
      const parts = [`Follow these instructions (the skill ${name}):`, steps, whereItLives(skill), text];
      run.prompt = parts.join("\n\n").trim();
      sent.set(run, skill);
    },
    systemPrompt(run): undefined {
      // The user typed /name, so that skill's body was put into the prompt. The model need not read it.
      if (sent.has(run)) run.emit({ type: "detail", label: "skill sent", data: sent.get(run)?.location });
    },
    afterTool(call, result, run) {
      if (call.name !== "read_file" || !result.ok) return;
      const path = resolve(agent.workspace, String(call.args?.path));
      const skill = run.skills.find(({ location }) => location === path);
      if (!skill) return;
      // The model has read a skill. It is told where that lives, or it would look for its scripts in the workspace.
      run.emit({ type: "detail", label: "skill's folder", data: skill.folder });
      return `${whereItLives(skill)}\n${result.output}`;
    },
  });
}

function chosenSkill(name: string, { agent, skills }: Run): Skill {
  const isNamed = (candidate: Skill): boolean => candidate.name === name;
  const skill = skills.findLast(isNamed) ?? unusedExtensions(agent).find(isNamed); // of two, the first is broken
  if (!skill) throw new Error(`There is no skill /${name}. --skills lists them; in a conversation, see /help.`);
  if (skill.off) throw new Error(`/${name} is not available: ${skill.off}.`);
  if (!isForUser(skill)) throw new Error(`/${name} is not available: it is only for the model.`);
  return skill;
}
