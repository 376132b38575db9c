// ls, glob and grep. `exec` could do all three, but the user would have to approve every look around. A tool that can
// only read, and only in the workspace, needs no approval: narrow tools are how an agent gets to work unattended.

import { execFile } from "node:child_process";
import { lstatSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { createContext, Script } from "node:vm";
import { type Agent, locate, type Run, readText } from "../../agent-loop-mini.ts";

const MAX_FILES = 100_000;
const MAX_RESULTS = 200;
const MAX_LINE = 200;
const MATCH_MS = 2000;
const NEVER_WALKED = [".git", "node_modules"];

/** Git knows its own ignore rules best, so we ask it. Outside a repository this finds nothing. */
function askGit(folder: string, signal: AbortSignal): Promise<string[]> {
  // A repository's config can name a program as its "fsmonitor", and listing files must not run that.
  const args = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
  const { PATH, HOME, XDG_CONFIG_HOME } = process.env;
  const options = { cwd: folder, env: { PATH, HOME, XDG_CONFIG_HOME }, signal, maxBuffer: 256 * 1024 * 1024 };
  return new Promise((resolve) => {
    execFile("git", args, options, (error, names) => resolve(error ? [] : names.split("\0").filter(Boolean)));
  });
}

/** The files at or under `path`, relative to the workspace. Links are listed, and never followed. */
async function listFiles(path: string, { agent, signal }: Run): Promise<string[]> {
  const files: string[] = [];
  async function walk(folder: string, isStart: boolean): Promise<void> {
    signal.throwIfAborted();
    const entries = readdirSync(folder);
    const known = isStart || entries.includes(".git") ? await askGit(folder, signal) : [];
    for (const name of known.length ? new Set(known) : entries.filter((name) => !NEVER_WALKED.includes(name))) {
      const info = lstatSync(join(folder, name), { throwIfNoEntry: false }); // git also lists what was deleted
      if (info?.isDirectory()) await walk(join(folder, name), false).catch(skipIfForbidden);
      else if (info) files.push(relative(agent.workspace, join(folder, name)));
      if (files.length > MAX_FILES) throw new Error(`There are over ${MAX_FILES} files. Give a narrower path.`);
    }
  }
  const start = locate(path, [agent.workspace]);
  if (!statSync(start).isDirectory()) return [relative(agent.workspace, start)];
  await walk(start, true);
  return files.sort();
}

function skipIfForbidden(error: NodeJS.ErrnoException): void {
  if (error.code !== "EACCES") throw error;
}

// One bad pattern can keep a regular expression busy for years, and the tool time limit cannot interrupt that. Code
// run through node:vm can be interrupted. The pattern goes in as data, never as code.
const MATCHER = new Script("texts.flatMap((text, at) => (pattern.test(text) ? [at] : []))");
const context = createContext({});
function matching(texts: string[], pattern: RegExp): number[] {
  try {
    return MATCHER.runInContext(Object.assign(context, { texts, pattern }), { timeout: MATCH_MS });
  } catch {
    throw new Error("That pattern takes too long to match. Use a simpler one.");
  }
}

function filterByGlob(files: string[], glob: string): string[] {
  const meanings: Record<string, string> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };
  const translate = (text: string): string =>
    text.replace(/\*\*\/?|\{([^{}]*)\}|\[[^\]]+\]|[^\w/]/g, (token, choices?: string) => {
      if (choices !== undefined) return `(?:${choices.split(",").map(translate).join("|")})`;
      return meanings[token] ?? (token.length > 1 ? token.replace("[!", "[^") : `\\${token}`);
    });
  // As in .gitignore, a pattern with no slash matches at any depth.
  const pattern = new RegExp(`^${glob.includes("/") ? "" : "(?:.*/)?"}${translate(glob.replace(/^\.\//, ""))}$`);
  return Array.from(matching(files, pattern), (at) => files[at]);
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
    async execute({ path = "." }: { path?: string }, run) {
      const folder = relative(run.agent.workspace, locate(path, [run.agent.workspace]));
      const entry = (file: string): string => (dirname(file) === (folder || ".") ? basename(file) : `${top(file)}/`);
      const top = (file: string): string => relative(folder, file).split("/")[0];
      return capped([...new Set((await listFiles(path, run)).map((file) => (file === folder ? file : entry(file))))]);
    },
  });
  agent.tools.set("glob", {
    description: "Find files by name, as in src/**/*.{ts,js}.",
    parameters: { type: "object", properties: { pattern: text }, required: ["pattern"] },
    execute: async ({ pattern }: { pattern: string }, run) => capped(filterByGlob(await listFiles(".", run), pattern)),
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
      for (const file of filterByGlob(await listFiles(args.path ?? ".", run), args.glob || "*")) {
        const lines = linesOf(file, run);
        // Keys are hidden before a line is cut, since half a key would no longer be recognised.
        const show = (at: number): string => `${file}:${at + 1}: ${agent.auth.mask(lines[at]).slice(0, MAX_LINE)}`;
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
