// A glob is a pattern for file names. We turn it into a regular expression, one token at a time.
//
//   src/**/*.{ts,js}   →   src/(?:.*/)?[^/]*\.(?:ts|js)

import { relative } from "node:path";
import { createContext, Script } from "node:vm";

const MATCH_MS = 2000;
const ANY_FOLDERS = "(?:.*/)?";
const WILDCARDS: Record<string, string> = {
  "**/": ANY_FOLDERS,
  "**": ".*",
  "*": "[^/]*",
  "?": "[^/]",
};
// A token is an escaped character, ** or **/, {choices}, a [set], or any other punctuation.
const TOKEN = /\\.|\*\*\/?|\{[^{}]*\}|\[[^\]]+\]|[^\w/]/g;
const PUNCTUATION = /[^\w/]/g;

/** The result is for paths relative to the workspace. The glob itself may begin there, or at the folder `start`. */
export function globToRegExp(glob: string, workspace: string, start: string): RegExp {
  const relativeGlob = glob.replace(`${workspace}/`, "").replace(/^\.\//, "");
  const optionalStart = `(?:${literal(relative(workspace, start))}/)?`;
  // As in .gitignore, a glob with no slash matches at any depth.
  const prefix = glob.includes("/") ? optionalStart : ANY_FOLDERS;
  return new RegExp(`^${prefix}${translate(relativeGlob)}$`);
}

function translate(glob: string): string {
  return glob.replace(TOKEN, translateToken);
}

function translateToken(token: string): string {
  if (token in WILDCARDS) return WILDCARDS[token];
  if (token.length === 1) return literal(token);
  if (token.startsWith("\\")) return literal(token.slice(1));
  if (token.startsWith("{")) {
    const choices = token.slice(1, -1).split(",");
    return `(?:${choices.map(translate).join("|")})`;
  }
  // [id] is a set of characters to a glob, and a folder's name to a web framework. Either will do.
  const set = token.replace("[!", "[^");
  return `(?:${set}|${literal(token)})`;
}

function literal(text: string): string {
  return text.replace(PUNCTUATION, "\\$&");
}

// A glob with many stars can keep a regular expression busy, and the tool time limit cannot interrupt that. node:vm
// can, at least between two names, which is enough for texts so short. The pattern goes in as data, never as code.
const SEARCH_SCRIPT = new Script("texts.map((text) => text.search(pattern))");
const scriptGlobals = createContext({});

/** Where the pattern first matches in each text, or -1. */
export function search(texts: string[], pattern: RegExp): number[] {
  Object.assign(scriptGlobals, { texts, pattern });
  try {
    return SEARCH_SCRIPT.runInContext(scriptGlobals, { timeout: MATCH_MS });
  } catch {
    throw new Error("That pattern takes too long to match. Use a simpler one.");
  }
}

/** The indexes of the texts that match. */
export function matching(texts: string[], pattern: RegExp): number[] {
  const positions = search(texts, pattern);
  return [...texts.keys()].filter((index) => positions[index] >= 0);
}
