// Listing the files of the workspace, without those that git ignores.

import { execFile } from "node:child_process";
import { lstatSync, readdirSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { locate, type Run } from "../../../agent-loop-mini.ts";
import { globToRegExp, matching } from "./glob.ts";

export { matching, search } from "./glob.ts";

const MAX_FILES = 100_000;
const MAX_GIT_OUTPUT = 256 * 1024 * 1024;
const NEVER_WALKED = [".git", "node_modules"];
// A repository's config can name a program as its "fsmonitor", and listing files must not run that.
const LIST_FILES = ["-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"];
const GIT_WAS_REFUSED = /could not open directory '(.+)\/': Permission denied/g;

/** `forbidden` has the folders that we may not look into. */
type Scan = { files: string[]; forbidden: string[] };

/** What is in a folder. It goes one level deep, so it works in a folder of any size. */
export async function listFolder(path: string, { agent, signal }: Run): Promise<string[]> {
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
export async function scan(glob: string, path: string, run: Run): Promise<Scan> {
  const { workspace } = run.agent;
  const start = locate(path, [workspace]);
  const pattern = globToRegExp(glob, workspace, start);
  const found = statSync(start).isDirectory() ? await scanFolder(start, run.signal) : { files: [start], forbidden: [] };
  const names = found.files.map((file) => relative(workspace, file)).sort();
  return {
    files: matching(names, pattern).map((index) => names[index]),
    forbidden: found.forbidden.map((folder) => `${relative(workspace, folder)}/`),
  };
}

export async function findFiles(glob: string, path: string, run: Run): Promise<string[]> {
  const { files } = await scan(glob, path, run);
  return files;
}

/** Links are listed, and never followed. */
async function scanFolder(start: string, signal: AbortSignal): Promise<Scan> {
  const files: string[] = [];
  const forbidden: string[] = [];

  async function walk(folder: string): Promise<void> {
    signal.throwIfAborted();
    const entries = attempt(() => readdirSync(folder));
    if (!entries) {
      forbidden.push(folder);
      return;
    }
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
  return { files, forbidden };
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

/** The action's result, or undefined if it throws. */
export function attempt<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
