// ls, glob and grep. `exec` could do all three, but the user would have to approve every look around. A tool that can
// only read, and only in the workspace, needs no approval: narrow tools are how an agent gets to work unattended.

import { type Agent, fields } from "../../../agent-loop-mini.ts";
import { listFolder, scan } from "./files.ts";
import { type GrepArgs, grep } from "./grep.ts";
import { Report } from "./report.ts";

const TEXT = { type: "string" };
const FLAG = { type: "boolean" };
const CONTEXT = { type: "integer", minimum: 0, maximum: 50, description: "Lines to show before and after a match." };

export default function (agent: Agent): void {
  agent.tools.set("ls", {
    description: "List a folder of the workspace. Folders end with /.",
    parameters: fields({}, { path: TEXT }),
    async execute({ path = "." }: { path?: string }, run) {
      const report = new Report();
      for (const name of await listFolder(path, run)) report.add(name);
      return report.toString();
    },
  });

  agent.tools.set("glob", {
    description: "Find files by name, as in src/**/*.{ts,js}.",
    parameters: fields({ pattern: TEXT }, { path: TEXT }),
    async execute({ pattern, path = "." }: { pattern: string; path?: string }, run) {
      const { files, forbidden } = await scan(pattern, path, run);
      const report = new Report();
      for (const file of files) report.add(file);
      for (const folder of forbidden) report.skip(folder, "unreadable");
      return report.toString();
    },
  });

  agent.tools.set("grep", {
    description:
      "Find lines that match a regular expression, in files that git does not ignore. path and glob narrow it.",
    parameters: fields({ pattern: TEXT }, { path: TEXT, glob: TEXT, ignore_case: FLAG, context: CONTEXT }),
    execute: (args: GrepArgs, run) => grep(args, run),
  });
}
