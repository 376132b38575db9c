// What the page or a chat answers to /help. No model is asked.

import { type Agent, brief, findSkills } from "../../../agent-loop-mini.ts";
import { isForUser } from "../../companions/skill-bodies/extension.ts";

const MAX_DESCRIPTION = 160;
const PAGE_USAGE = `Enter sends, and Shift+Enter starts a new line. A message that is sent during a run steers it.
New starts another conversation, and Upload puts a file in the workspace.
Each row of the timeline is an event: choose one to see its code and its data.`;

export function helpFor(agent: Agent, usage = PAGE_USAGE): string {
  const skills = findSkills(agent).filter((skill) => isForUser(skill) && !skill.off);
  return [usage, ...skills.map(({ name, description }) => `/${name}: ${brief(description, MAX_DESCRIPTION)}`)].join(
    "\n",
  );
}
