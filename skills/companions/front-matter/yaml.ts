// Just enough YAML for the skills that people publish. Every plain value stays a string.

import { parseJson } from "../../../agent-loop-mini.ts";

const MAX_LENGTH = 32_000;
const FIRST_INDENT = /^[ \t]*(?=[^\s#])/m;
const LIST_MARK = /^-(?=\s)/m;
const MAP_KEY = /^["']?([^\s:"'#[{]+)["']? *:(?=\s|$)/m;
const BLOCK_OPENING = /^[ \t]*(?:([|>])[-+\d]*[ \t]*)?(?:#.*)?\n/; // nothing after "key:", or | or >
const DOUBLE_QUOTED = /^"((?:\\.|[^"\\])*)"\s*(?:#.*)?$/s;
const SINGLE_QUOTED = /^'((?:''|[^'])*)'\s*(?:#.*)?$/s;
// One piece of [a, b] or {a: b}: a quoted string, a comment, a trailing comma, or a bare word.
const FLOW_TOKEN = /"(?:\\.|[^"\\])*"|'(?:''|[^'])*'|#.*|,(?=(?:\s|#.*\n)*[\]}])|[^\s,:[\]{}](?:[^,:[\]{}\n]|:\S)*/g;

/** Each value of a map, as it was written. */
export function entriesIn(text: string): Record<string, string> {
  const parts = text.split(MAP_KEY).slice(1); // split keeps the keys that it cuts at: key, value, key, value, …
  const entries: Record<string, string> = {};
  for (let at = 0; at < parts.length; at += 2) entries[parts[at]] = parts[at + 1];
  return entries;
}

// Without the common indentation, each item of a list or map starts at the margin, and owns the lines up to the next.
function parseYaml(indented: string): unknown {
  const text = dedent(indented).replace(/^#.*/gm, "").trimStart();
  const [beforeItems, ...items] = text.split(LIST_MARK);
  if (beforeItems === "" && items.length > 0) return items.map((item) => parseYaml(` ${item}`));
  if (text.search(MAP_KEY) !== 0) return parseInline(text);
  return Object.fromEntries(Object.entries(entriesIn(text)).map(([key, value]) => [key, parseValue(value)]));
}

/** What follows "key:". After | the lines below are kept as they are, and after > they are joined. */
export function parseValue(text: string): unknown {
  if (text.length > MAX_LENGTH) throw new Error(`a value in its front matter is over ${MAX_LENGTH} characters.`);
  const [opening, style] = BLOCK_OPENING.exec(text) ?? [];
  if (!opening) return parseInline(text.trim());
  const below = text.slice(opening.length);
  if (style === "|") return dedent(below).trim();
  return style === ">" ? fold(below) : parseYaml(below);
}

/** A value on one line, or folded over several: "quoted", 'quoted', [a, b], {a: b}, or plain up to a comment. */
function parseInline(text: string): unknown {
  const [, double] = DOUBLE_QUOTED.exec(text) ?? [];
  if (double !== undefined) return parseJson(`"${fold(double).replaceAll("\n", "\\n")}"`) ?? fold(double);
  const [, single] = SINGLE_QUOTED.exec(text) ?? [];
  if (single !== undefined) return fold(single).replaceAll("''", "'");
  const plain = fold(text.replace(/[ \t]#.*/g, ""));
  if (!text.startsWith("[") && !text.startsWith("{")) return plain;
  // [a, b] and {a: b} become JSON once words are quoted, and comments and trailing commas dropped.
  const toJson = (token: string): string => (/^[#,]/.test(token) ? "" : JSON.stringify(parseInline(token)));
  return parseJson(text.replace(FLOW_TOKEN, toJson)) ?? plain;
}

function dedent(text: string): string {
  const margin = FIRST_INDENT.exec(text)?.[0].length ?? 0;
  return text.replace(new RegExp(`^[ \t]{0,${margin}}`, "gm"), "");
}

/** In YAML one line break is a space, and a blank line is a line break. */
function fold(text: string): string {
  const paragraphs = text.trim().split(/\n\s*\n/);
  return paragraphs.map((paragraph) => paragraph.trim().replace(/\s+/g, " ")).join("\n");
}
