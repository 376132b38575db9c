// Results may be added to only while they measure the same thing. A hash tells that, and gives away no secret or path.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { listFolder, stat } from "../../../agent-loop-mini.ts";

/** With the server's address, these decide what answers. A key, or the patience to wait, does not. */
export const MODEL_SETTINGS = ["LLM_MODEL", "LLM_PROTOCOL", "LLM_EXTRA_BODY", "LLM_CONTEXT_TOKENS", "AGENT_USE"];
const NOT_CODE = /^(\..*|node_modules|__pycache__)$/;

export const hashOf = (value: unknown): string => hashBytes(JSON.stringify(value));
const hashBytes = (bytes: string | Buffer) => createHash("sha256").update(bytes).digest("hex").slice(0, 16);

/** Of these files, and of all that lies in these folders. */
export const hashFiles = (paths: string[]): string => hashOf(paths.map(contentsOf));

function contentsOf(path: string): string | unknown[] {
  if (stat(path)?.isFile()) return hashBytes(readFileSync(path));
  if (stat(join(path, "results.jsonl"))) return []; // results may be kept beside the code that they measure
  const entries = listFolder(path).filter((entry) => !NOT_CODE.test(basename(entry)));
  return entries.map((entry) => [basename(entry), contentsOf(entry)]).filter(([, contents]) => contents.length > 0);
}
