// Finding files in the workspace: what git does not ignore, narrowed by a glob.

import { execFile } from "node:child_process";
import { lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { join, relative } from "node:path";
import { createContext, Script } from "node:vm";
import { locate, type Run } from "../../agent-loop-mini.ts";

const MAX_FILES = 100_000;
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
      const info = infoOf(join(folder, name));
      const file = relative(agent.workspace, join(folder, name));
      if (info?.isDirectory()) await walk(join(folder, name), false).catch(skipIfForbidden);
      else if (info) files.push(file);
      if (files.length > MAX_FILES) throw new Error(`There are over ${MAX_FILES} files. Give a narrower path.`);
    }
  }
  const start = locate(path, [agent.workspace]);
  if (!statSync(start).isDirectory()) return [relative(agent.workspace, start)];
  await walk(start, true);
  return files.sort();
}

/** Git also lists files that have been deleted, or whose folder has. */
function infoOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

/** One level only, so it works in a folder of any size. */
export async function listFolder(path: string, { agent, signal }: Run): Promise<string[]> {
  const folder = locate(path, [agent.workspace]);
  if (!statSync(folder).isDirectory()) return [relative(agent.workspace, folder)];
  const known = new Set((await askGit(folder, signal)).map((file) => file.split("/")[0]));
  const isShown = (name: string): boolean => (known.size ? known.has(name) : !NEVER_WALKED.includes(name));
  const entries = readdirSync(folder, { withFileTypes: true }).filter((entry) => isShown(entry.name));
  return entries.map((entry) => entry.name + (entry.isDirectory() ? "/" : "")).sort();
}

function skipIfForbidden(error: NodeJS.ErrnoException): void {
  if (error.code !== "EACCES") throw error;
}

// One bad pattern can keep a regular expression busy for years, and the tool time limit cannot interrupt that. Code
// run through node:vm can be interrupted. The pattern goes in as data, never as code.
const MATCHER = new Script("texts.map((text) => text.search(pattern))");
const context = createContext({});
/** Where the pattern first matches in each text, or -1. */
export function search(texts: string[], pattern: RegExp): number[] {
  try {
    return MATCHER.runInContext(Object.assign(context, { texts, pattern }), { timeout: MATCH_MS });
  } catch {
    throw new Error("That pattern takes too long to match. Use a simpler one.");
  }
}

/** The indexes of the texts that match. */
export const matching = (texts: string[], pattern: RegExp): number[] =>
  search(texts, pattern).flatMap((position, at) => (position < 0 ? [] : [at]));

/** The files under `path` that match. A pattern may start at the workspace or at `path`. */
export async function findFiles(glob: string, path: string, run: Run): Promise<string[]> {
  const meanings: Record<string, string> = { "**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]" };
  const literal = (text: string): string => text.replace(/[^\w/]/g, "\\$&");
  const translate = (text: string): string =>
    text.replace(/\\.|\*\*\/?|\{([^{}]*)\}|\[[^\]]+\]|[^\w/]/g, (token, choices?: string) => {
      if (choices !== undefined) return `(?:${choices.split(",").map(translate).join("|")})`;
      // [id] is a set of characters to a glob, and a folder's name to a web framework. Either will do.
      if (/^\[./.test(token)) return `(?:${token.replace("[!", "[^")}|${literal(token)})`;
      return meanings[token] ?? literal(token.slice(-1));
    });
  const { workspace } = run.agent;
  // As in .gitignore, a pattern with no slash matches at any depth.
  const start = glob.includes("/") ? `(?:${literal(relative(workspace, locate(path, [workspace])))}/)?` : "(?:.*/)?";
  const pattern = new RegExp(`^${start}${translate(glob.replace(`${workspace}/`, "").replace(/^\.\//, ""))}$`);
  const files = await listFiles(path, run);
  return Array.from(matching(files, pattern), (at) => files[at]);
}
