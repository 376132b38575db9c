// ls, glob and grep. `exec` could do all three, but the user would have to approve every look around. A tool that can
// only read, and only in the workspace, needs no approval: narrow tools are how an agent gets to work unattended.

import { type Agent, locate, type Run, readText } from "../../agent-loop-mini.ts";
import { findFiles, listFolder, matching, search } from "./files.ts";

const MAX_RESULTS = 200;
const MAX_LINE = 200;

/** The part of a long line around the match. Keys are hidden first, since half a key would not be recognised. */
function excerpt(line: string, pattern: RegExp, run: Run): string {
  const text = run.agent.auth.mask(line);
  const start = text.length > MAX_LINE ? Math.max(0, search([text], pattern)[0] - MAX_LINE / 4) : 0;
  return `${start ? "…" : ""}${text.slice(start, start + MAX_LINE)}${start + MAX_LINE < text.length ? "…" : ""}`;
}

function capped(lines: string[]): string {
  const note = lines.length > MAX_RESULTS ? [`[Only the first ${MAX_RESULTS} are shown. Narrow the search.]`] : [];
  return [...lines.slice(0, MAX_RESULTS), ...note].join("\n") || "Nothing found.";
}

export default function (agent: Agent): void {
  const text = { type: "string" };
  agent.tools.set("ls", {
    description: "List a folder of the workspace. Folders end with /.",
    parameters: { type: "object", properties: { path: text } },
    execute: async ({ path = "." }: { path?: string }, run) => capped(await listFolder(path, run)),
  });
  agent.tools.set("glob", {
    description: "Find files by name, as in src/**/*.{ts,js}.",
    parameters: { type: "object", properties: { pattern: text, path: text }, required: ["pattern"] },
    execute: async ({ pattern, path = "." }: { pattern: string; path?: string }, run) =>
      capped(await findFiles(pattern, path, run)),
  });
  agent.tools.set("grep", {
    description: "Find lines that match a regular expression. path and glob narrow the files searched.",
    parameters: {
      type: "object",
      properties: { pattern: text, path: text, glob: text, ignore_case: { type: "boolean" } },
      required: ["pattern"],
    },
    async execute(args: { pattern: string; path?: string; glob?: string; ignore_case?: boolean }, run) {
      const pattern = new RegExp(args.pattern, args.ignore_case ? "i" : "");
      const found: string[] = [];
      for (const file of await findFiles(args.glob || "*", args.path ?? ".", run)) {
        const lines = linesOf(file, run);
        const show = (at: number): string => `${file}:${at + 1}: ${excerpt(lines[at], pattern, run)}`;
        found.push(
          ...matching(lines, pattern)
            .slice(0, MAX_RESULTS + 1)
            .map(show),
        );
        if (found.length > MAX_RESULTS) break;
        await new Promise(setImmediate); // lets Ctrl-C and the time limit through
        run.signal.throwIfAborted();
      }
      return capped(found);
    },
  });
}

/** A file that is binary, huge, or a link out of the workspace has no lines to search. */
function linesOf(file: string, run: Run): string[] {
  try {
    return readText(locate(file, [run.agent.workspace]), { lossy: true }).split("\n");
  } catch {
    return [];
  }
}
