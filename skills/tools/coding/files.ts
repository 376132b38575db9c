// Listing the files of the workspace, without those that git ignores.

import { execFile } from "node:child_process";
import { lstatSync, readdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { type Agent, attempt, locate } from "../../../agent-loop-mini.ts";
import { globToRegExp } from "./glob.ts";
import { type Match, NO_MATCH, TIMED_OUT } from "./matcher.ts";
import type { Report } from "./report.ts";

const MAX_FILES = 100_000;
const MAX_GIT_OUTPUT = 256 * 1024 * 1024;
const NEVER_WALKED = [".git", "node_modules"];
// A repository's config can name a program as its "fsmonitor", and listing files must not run that.
const LIST_FILES = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
const GIT_WAS_REFUSED = /could not open directory '(.+)\/': Permission denied/g;

/** What one call of ls, glob or grep works with. */
export type Search = { agent: Agent; signal: AbortSignal; match: Match; report: Report };

/** What is in a folder. It goes one level deep, so it works in a folder of any size. */
export async function list({ path = "." }: { path?: string }, { agent, signal }: Search): Promise<string[]> {
  const folder = locate(path, [agent.workspace]);
  if (!statSync(folder).isDirectory()) return [relative(agent.workspace, folder)];

  const gitFiles = await askGit(folder, signal);
  const knownToGit = new Set(gitFiles.map((file) => file.split("/")[0]));
  const names: string[] = [];
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const isShown = knownToGit.size > 0 ? knownToGit.has(entry.name) : !NEVER_WALKED.includes(entry.name);
    if (isShown) names.push(entry.isDirectory() ? `${entry.name}/` : entry.name);
  }
  return names.sort();
}

/** The files at or under `path` that match the glob, relative to the workspace. */
export async function findFiles(args: { pattern: string; path?: string }, search: Search): Promise<string[]> {
  const { workspace } = search.agent;
  const start = locate(args.path ?? ".", [workspace]);
  const paths = statSync(start).isDirectory() ? await filesUnder(start, search) : [start];
  const names = paths.map((path) => relative(workspace, path)).sort();
  const positions = await search.match(globToRegExp(args.pattern, workspace, start), names);
  if (!positions) throw new Error(`Not searched: ${TIMED_OUT}.`);
  return names.filter((_name, index) => positions[index] !== NO_MATCH);
}

/** Links are listed, and never followed. */
async function filesUnder(start: string, { agent, signal, report }: Search): Promise<string[]> {
  const files: string[] = [];
  async function walk(folder: string): Promise<void> {
    signal.throwIfAborted();
    const entries = attempt(() => readdirSync(folder));
    if (!entries) return report.skip(`${relative(agent.workspace, folder)}/`, "unreadable");
    const mayBeRepository = folder === start || entries.includes(".git");
    const gitFiles = mayBeRepository ? await askGit(folder, signal) : [];
    const names = gitFiles.length > 0 ? gitFiles : entries.filter((name) => !NEVER_WALKED.includes(name));
    for (const name of names) {
      const path = join(folder, name);
      const info = attempt(() => lstatSync(path)); // git also lists files that have been deleted
      if (info?.isDirectory()) await walk(path);
      else if (info) files.push(path);
      if (files.length > MAX_FILES) throw new Error(`There are over ${MAX_FILES} files. Give a narrower path.`);
    }
  }
  await walk(start);
  return files;
}

/** Git knows its own ignore rules best, so we ask it. Outside a repository this finds nothing. */
function askGit(folder: string, signal: AbortSignal): Promise<string[]> {
  const { PATH, HOME, XDG_CONFIG_HOME } = process.env;
  const env = { PATH, HOME, XDG_CONFIG_HOME };
  const options = { cwd: folder, env, signal, maxBuffer: MAX_GIT_OUTPUT };
  return new Promise((resolve) => {
    execFile("git", LIST_FILES, options, (error, output, warnings) => {
      const names = error ? [] : output.split("\0").filter(Boolean);
      // Git only warns of a folder that it cannot open. We list it, so that it is not left out in silence.
      for (const [, refused] of warnings.matchAll(GIT_WAS_REFUSED)) names.push(refused);
      resolve([...new Set(names)]); // during a merge, git lists a file once for each side
    });
  });
}
