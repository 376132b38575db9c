// Finds the file that a model meant, when its name differs only in characters that look the same.

import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Args, attempt, locate, type Run, readableFolders, stat } from "../../agent-loop-mini.ts";

/** macOS puts a narrow space in a screenshot's name, and may write é as two characters. A model does neither. */
export function withRealName(args: Args, run: Run): Args {
  const { path } = args;
  if (typeof path !== "string" || stat(resolve(run.agent.workspace, path))) return args;
  const found = attempt(() => lookAlike(locate(path, readableFolders(run))));
  return found ? { ...args, path: found } : args;
}

/** The path itself if it exists, or else the only one that looks the same. */
function lookAlike(path: string): string | undefined {
  if (stat(path)) return path;
  const folder = lookAlike(dirname(path));
  if (!folder) return undefined;
  const names = readdirSync(folder).filter((name) => asItLooks(name) === asItLooks(basename(path)));
  return names.length === 1 ? join(folder, names[0]) : undefined;
}

function asItLooks(name: string): string {
  return name.normalize("NFKC").replace(/[‘’]/g, "'").replace(/[“”]/g, '"').replace(/[‐-―]/g, "-");
}
