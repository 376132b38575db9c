// A glob is a pattern for file names. We turn it into a regular expression, one token at a time.
//
//   src/**/*.{ts,js}   →   src/(?:.*/)?[^/]*\.(?:ts|js)

import { relative } from "node:path";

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
