// Every request to the model lists every tool, so one schema that the provider refuses would fail them all. MCP allows
// any JSON Schema, and servers also make mistakes in theirs. So the model is shown a plainer schema, which may allow
// more than the real one. That does no harm, since the server checks each call against its own.
//
//   {"anyOf":[{"properties":{"item":…},"required":["item"]},{"properties":{"barcode":…},"required":["barcode"]}]}
//   {"properties":{"item":…,"barcode":…},"description":"Give one of these sets of arguments: (item), (barcode)."}

import { type Args, asObject, isObject } from "../../../agent-loop-mini.ts";
import { freeName } from "./names.ts";
import { wellFormed } from "./well-formed.ts";

const ARGUMENT_NAME = /^[\w.-]{1,64}$/; // Anthropic refuses any other, such as $filter

/** What an object must and may hold, and any advice that those two cannot express. */
type Shape = { properties: [string, unknown][]; required: string[]; advice: string[] };

/** The schema for the model, and a function that turns the model's arguments into the server's. */
export function reshape(inputSchema: unknown): { parameters: Args; restore(args: Args): Args } {
  const root = wellFormed(inputSchema);
  const shape = flatten(root, root, new Set());
  const properties = merge(shape.properties);
  const aliases = aliasesFor([...properties.keys()]);
  const shown = (name: string): string => aliases.get(name) ?? name;
  const { $defs, definitions, additionalProperties, description } = root;
  const parameters = withoutLostRefs({
    type: "object",
    description: [description, ...shape.advice].join(" ").trim() || undefined,
    properties: Object.fromEntries(Array.from(properties, ([name, schema]) => [shown(name), schema])),
    required: shape.required.length > 0 ? [...new Set(shape.required)].map(shown) : undefined,
    additionalProperties,
    $defs,
    definitions,
  });
  const realNames = new Map(Array.from(aliases, ([name, alias]) => [alias, name]));
  function restore(args: Args): Args {
    return Object.fromEntries(Object.entries(args).map(([name, value]) => [realNames.get(name) ?? name, value]));
  }
  return { parameters, restore };
}

/** Anthropic and OpenAI refuse allOf, anyOf and oneOf at the top, so their branches are folded into one object. */
function flatten(schema: Args, root: Args, seen: Set<Args>): Shape {
  if (seen.has(schema)) return { properties: [], required: [], advice: [] }; // a $ref can lead in a circle
  seen.add(schema);
  const shapesOf = (branches: unknown): Shape[] => listOf<Args>(branches).map((branch) => flatten(branch, root, seen));
  const referred = lookUp(schema.$ref, root);
  const parts = [
    { properties: Object.entries(asObject(schema.properties)), required: listOf<string>(schema.required), advice: [] },
    ...shapesOf(isObject(referred) ? [referred] : []),
    ...shapesOf(schema.allOf),
    eitherOf(shapesOf(schema.anyOf)),
    eitherOf(shapesOf(schema.oneOf)),
  ];
  return {
    properties: parts.flatMap((part) => part.properties),
    required: parts.flatMap((part) => part.required),
    advice: parts.flatMap((part) => part.advice),
  };
}

/** Only what every choice requires is still required. The rest is said in words. */
function eitherOf(choices: Shape[]): Shape {
  const isInAll = (name: string): boolean => choices.every((choice) => choice.required.includes(name));
  const sets = new Set(choices.map((choice) => `(${choice.required.join(", ")})`));
  return {
    properties: choices.flatMap((choice) => choice.properties),
    required: choices[0]?.required.filter(isInAll) ?? [],
    advice: sets.size > 1 ? [`Give one of these sets of arguments: ${[...sets].join(", ")}.`] : [],
  };
}

/** An argument that several branches describe may be as any of them says. */
function merge(properties: [string, unknown][]): Map<string, unknown> {
  const forms = new Map<string, Map<string, unknown>>(); // by name, then by their JSON, so that none is there twice
  for (const [name, schema] of properties) {
    const known = forms.get(name) ?? new Map();
    forms.set(name, known.set(JSON.stringify(schema), schema));
  }
  const merged = new Map<string, unknown>();
  for (const [name, known] of forms) {
    const anyOf = [...known.values()];
    merged.set(name, anyOf.length > 1 ? { anyOf } : anyOf[0]);
  }
  return merged;
}

function aliasesFor(names: string[]): Map<string, string> {
  const taken = new Set(names);
  const aliases = new Map<string, string>();
  for (const name of names.filter((name) => !ARGUMENT_NAME.test(name))) {
    const alias = freeName(name || "_", taken);
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

/** A $ref to the network is never fetched, and one into a branch that we folded away now leads nowhere. */
function withoutLostRefs(root: Args): Args {
  const isLost = (key: string, value: unknown): boolean =>
    key === "$ref" && typeof value === "string" && !isObject(lookUp(value, root));
  return JSON.parse(JSON.stringify(root, (key, value) => (isLost(key, value) ? undefined : value)));
}

/** Follows a pointer such as "#/$defs/Order". */
function lookUp(ref: unknown, root: Args): unknown {
  const [start, ...keys] = String(ref).split("/");
  let found: unknown = start === "#" ? root : undefined;
  for (const key of keys) found = Array.isArray(found) ? found[Number(key)] : asObject(found)[key];
  return found;
}

const listOf = <Item>(value: unknown): Item[] => (Array.isArray(value) ? value : []);
