// mcp.json, as other clients write it. Each entry names a program to start, or an address to post to.

import { existsSync } from "node:fs";
import { validateHeaderName, validateHeaderValue } from "node:http";
import { resolve } from "node:path";
import { type Args, asObject, describe, readText, validate } from "../../../agent-loop-mini.ts";
import { validateAll } from "../../shared/schema.ts";
import type { Endpoint } from "./http.ts";
import type { Program } from "./stdio.ts";

const TEXT = { type: "string" };
const CONFIG_SCHEMA = { type: "object", properties: { mcpServers: { type: "object" } }, required: ["mcpServers"] };
const PROGRAM = { command: TEXT, args: { type: "array", items: TEXT }, env: { type: "object" }, cwd: TEXT };
const ENDPOINT = { url: TEXT, serverUrl: TEXT, headers: { type: "object" } };
const ENTRY_SCHEMA = { type: "object", properties: { ...PROGRAM, ...ENDPOINT, risky: { type: "boolean" } } };
// ${NAME}, and two forms that other clients know: ${env:NAME} and ${NAME:-fallback}.
const VARIABLE = /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g;

export type Entry = Partial<Program & Endpoint> & { serverUrl?: string; risky?: boolean };

/** Each entry is checked later, and by itself, so that a bad one costs no other. */
export function readConfig(path: string): [string, unknown][] {
  try {
    const config = JSON.parse(readText(path));
    validate(config, CONFIG_SCHEMA, "it");
    return Object.entries(config.mcpServers);
  } catch (error) {
    // A syntax error goes on to quote the file, which may hold a token.
    const [cause] = describe(error).split('"');
    throw new Error(`${path}: ${cause} It should hold {"mcpServers": {"NAME": {"command": "PROGRAM", "args": []}}}.`);
  }
}

/** People put the word in quotes, and to JavaScript "false" is true. */
export function isDisabled(entry: unknown): boolean {
  const disabled = asObject(entry).disabled ?? false;
  const word = fill(String(disabled)).toLowerCase();
  if (word === "true" || word === "1") return true;
  if (word === "false" || word === "0") return false;
  throw new Error(`"disabled" must be true or false, not ${JSON.stringify(disabled)}.`);
}

export function checkEntry(entry: unknown): asserts entry is Entry {
  validateAll(entry, ENTRY_SCHEMA, "entry");
}

export function toTarget(entry: Entry, workspace: string): Program | Endpoint {
  const url = entry.url ?? entry.serverUrl;
  if (url) return toEndpoint(fill(url), fillValues(entry.headers));
  if (!entry.command) throw new Error("Its entry needs a command or a url.");
  const cwd = resolve(workspace, fill(entry.cwd ?? "."));
  if (!existsSync(cwd)) throw new Error(`There is no folder ${cwd}.`);
  return { command: fill(entry.command), args: (entry.args ?? []).map(fill), env: fillValues(entry.env), cwd };
}

/** fetch would find these mistakes too, but its errors quote the value. */
function toEndpoint(url: string, headers: Record<string, string>): Endpoint {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Error("Its url is not an http(s) URL.");
  const { username, password } = new URL(url);
  if (username || password) throw new Error("Its url holds a login. Put that in an Authorization header.");
  for (const [name, value] of Object.entries(headers)) {
    validateHeaderName(name);
    validateHeaderValue(name, value.trim());
  }
  return { url, headers };
}

/** As with our own settings, an empty variable counts as unset. */
export function fill(text: string): string {
  return text.replace(VARIABLE, (_, name: string, fallback?: string) => {
    const value = process.env[name] || fallback;
    if (value === undefined) throw new Error(`The variable ${name} is not set.`);
    return value;
  });
}

/** Each ${NAME} in the text, as it is written. */
export const variablesIn = (text: string): string[] => text.match(VARIABLE) ?? [];

function fillValues(values: Args = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, fill(String(value))]));
}
