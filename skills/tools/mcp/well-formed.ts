// Providers check a schema against JSON Schema 2020-12, and servers send older drafts, and slips such as
// {"type":"int","required":true}. So a keyword is kept only if we know it, and its value has the right form.

import { type Args, asObject, isObject } from "../../../agent-loop-mini.ts";

const TYPES = ["object", "array", "string", "number", "integer", "boolean", "null"];

/** Gives the value to keep, or undefined to drop the keyword. */
type Rule = (value: unknown) => unknown;

const text: Rule = (value) => (typeof value === "string" ? value : undefined);
const number: Rule = (value) => (typeof value === "number" ? value : undefined);
const count: Rule = (value) => (Number.isInteger(value) && Number(value) >= 0 ? value : undefined);
const flag: Rule = (value) => (typeof value === "boolean" ? value : undefined);
const list: Rule = (value) => (isFilledList(value) ? value : undefined);
// The agent checks a choice with ===, and by that no object or list would ever be among them.
const choices: Rule = (value) => (isFilledList(value) && value.every((one) => Object(one) !== one) ? value : undefined);
const anything: Rule = (value) => value;
const names: Rule = (value) => (isFilledList(value) ? [...new Set(value.map(String))] : undefined);
const schema: Rule = (value) => (isObject(value) ? wellFormed(value) : undefined);
const schemaOrFlag: Rule = (value) => schema(value) ?? flag(value);
const schemaList: Rule = (value) => (isFilledList(value) ? value.map(wellFormed) : undefined);

const RULES = new Map<Rule, string[]>([
  [text, ["title", "description", "format", "$ref"]],
  [number, ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]],
  [count, ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"]],
  [flag, ["uniqueItems", "deprecated"]],
  [list, ["examples"]],
  [choices, ["enum"]],
  [anything, ["const", "default"]],
  [names, ["required"]],
  [types, ["type"]],
  [schema, ["items", "not", "propertyNames"]],
  [schemaOrFlag, ["additionalProperties"]],
  [schemaList, ["allOf", "anyOf", "oneOf", "prefixItems"]],
  [schemasByName, ["properties", "$defs", "definitions"]],
]);

export function wellFormed(value: unknown): Args {
  const given = { ...asObject(value) };
  if (Array.isArray(given.items)) given.prefixItems = given.items; // how older drafts write a tuple
  const kept: Args = {};
  for (const [rule, keywords] of RULES) {
    for (const keyword of keywords) {
      const checked = rule(given[keyword]);
      if (checked !== undefined) kept[keyword] = checked;
    }
  }
  if (asArray(kept.type).includes("array")) kept.items ??= {}; // OpenAI insists on it
  // Each provider reads its own dialect of regular expressions, and refuses the rest. In words, a pattern is safe.
  if (text(given.pattern)) kept.description = `${kept.description ?? ""} Must match ${given.pattern}`.trim();
  if (given.patternProperties) delete kept.additionalProperties; // or the agent would refuse what they allow
  return kept;
}

function schemasByName(value: unknown): Args | undefined {
  if (!isObject(value)) return undefined;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, wellFormed(inner)]));
}

function types(value: unknown): unknown {
  const all = asArray(value);
  if (all.length === 0 || !all.every((type) => TYPES.includes(String(type)))) return undefined;
  return Array.isArray(value) ? [...new Set(value)] : value;
}

const isFilledList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;
const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);
