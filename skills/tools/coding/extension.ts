// ls, glob and grep. `exec` could do all three, but the user would have to approve every look around. A tool that can
// only read, and only in the workspace, needs no approval: narrow tools are how an agent gets to work unattended.

import { type Agent, fields, type Tool } from "../../../agent-loop-mini.ts";
import { findFiles, list, type Search } from "./files.ts";
import { grep } from "./grep.ts";
import { withMatcher } from "./matcher.ts";
import { Report } from "./report.ts";

const TEXT = { type: "string" };
const FLAG = { type: "boolean" };
const CONTEXT = { type: "integer", minimum: 0, maximum: 50, description: "Lines to show before and after a match." };

/** Each of the tools finds a list of results, and may note in the report what it left out. */
function searching<Given>(find: (args: Given, search: Search) => Promise<string[]>): Tool["execute"] {
  return async (args, { agent }, signal) => {
    const report = new Report();
    const results = await withMatcher(signal, (match) => find(args as Given, { agent, signal, match, report }));
    return report.show(results);
  };
}

export default function (agent: Agent): void {
  agent.tools.set("ls", {
    description: "List a folder of the workspace. Folders end with /.",
    parameters: fields({}, { path: TEXT }),
    execute: searching(list),
  });
  agent.tools.set("glob", {
    description: "Find files by name, as in src/**/*.{ts,js}.",
    parameters: fields({ pattern: TEXT }, { path: TEXT }),
    execute: searching(findFiles),
  });
  agent.tools.set("grep", {
    description:
      "Find lines that match a regular expression, in files that git does not ignore. path and glob narrow it.",
    parameters: fields({ pattern: TEXT }, { path: TEXT, glob: TEXT, ignore_case: FLAG, context: CONTEXT }),
    execute: searching(grep),
  });
}
