// Over HTTP, 2026-07-28 repeats parts of a call in headers, so that a gateway can route it without reading the body.
// A tool's schema "marks" the arguments that are to be repeated:
//
//   "region": {"type":"string","x-mcp-header":"Region"}      {"region":"eu"}      Mcp-Param-Region: eu

import { type Args, asObject } from "../../../agent-loop-mini.ts";

const MARK = "x-mcp-header";
const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const MARKABLE_TYPES = ["string", "integer", "boolean"];
const PRINTABLE_ASCII = /^[ -~]*$/;
const LOOKS_ENCODED = /^=\?base64\?.*\?=$/;
const EXAMPLE_KEYWORDS = ["default", "const", "enum", "examples"]; // these hold values, not schemas

/** The path to each marked argument, by the name of its header. */
export type Marks = Map<string, string[]>;

/** Throws if a mark breaks the specification's rules. The tool must then be left out. */
export function marksIn(inputSchema: unknown): Marks {
  const marks: Marks = new Map();
  function visit(value: unknown, path: string[]): void {
    const { [MARK]: name, properties, ...rest } = asObject(value);
    if (holdsMark(rest)) throw new Error(`An ${MARK} must be reached through properties alone.`);
    for (const [key, property] of Object.entries(asObject(properties))) visit(property, [...path, key]);
    if (name === undefined) return;
    if (typeof name !== "string" || !HEADER_NAME.test(name)) throw new Error(`An ${MARK} must be a header's name.`);
    if (!isMarkable(rest.type)) throw new Error(`The ${MARK} ${name} must be on a string, an integer or a boolean.`);
    const header = `mcp-param-${name.toLowerCase()}`;
    if (marks.has(header)) throw new Error(`The ${MARK} ${name} is used twice.`);
    marks.set(header, path);
  }
  visit(inputSchema, []);
  return marks;
}

export function callHeaders(name: string, args: Args, marks: Marks = new Map()): Record<string, string> {
  const headers: Record<string, string> = { "mcp-name": headerValue(name) };
  for (const [header, path] of marks) {
    let value: unknown = args;
    for (const key of path) value = asObject(value)[key];
    if (value !== undefined && value !== null) headers[header] = headerValue(String(value));
  }
  return headers;
}

function isMarkable(type: unknown): boolean {
  const types = Array.isArray(type) ? type : [type];
  return types.every((name) => name === "null" || MARKABLE_TYPES.includes(name));
}

function holdsMark(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  const entries = Object.entries(value).filter(([key]) => !EXAMPLE_KEYWORDS.includes(key));
  return entries.some(([key, inner]) => key === MARK || holdsMark(inner));
}

/** The model wrote the text, and a line break in it must not begin a header of its own. */
function headerValue(text: string): string {
  const isPlain = PRINTABLE_ASCII.test(text) && text === text.trim() && !LOOKS_ENCODED.test(text);
  return isPlain ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
}
