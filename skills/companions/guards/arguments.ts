// Small models get the form of an argument wrong more often than its meaning. What can mean only one thing is mended
// here, and anything else is left for validation to refuse. The history keeps what the model wrote.
//
//   {"offset":"41","limit":0,"argv":null}   →   {"offset":41}

import { type Args, asObject, isObject, parseJson } from "../../../agent-loop-mini.ts";

const ZERO_MEANS_UNSET = ["offset", "limit", "timeout"];
const PYTHON_BOOLEAN = /^(True|False)$/;

export function repairArgs(args: Args, schema: Args): Args {
  const required = Array.isArray(schema.required) ? schema.required : [];
  const entries = Object.entries(args).flatMap(([name, written]) => {
    const fieldSchema = asObject(asObject(schema.properties)[name]);
    const value = repair(written, fieldSchema);
    const isLeftOut = !required.includes(name) && meansUnset(name, value, fieldSchema);
    return isLeftOut ? [] : [[name, value]];
  });
  return Object.fromEntries(entries);
}

function repair(written: unknown, schema: Args): unknown {
  const value = typeof written === "string" && refuses(schema, "string") ? unquote(written, schema) : written;
  if (Array.isArray(value)) return value.map((item) => repair(item, asObject(schema.items)));
  return isObject(value) && schema.properties ? repairArgs(value, schema) : value;
}

/** A number, boolean, list or object that was sent as a string. */
function unquote(text: string, schema: Args): unknown {
  const value = parseJson(PYTHON_BOOLEAN.test(text) ? text.toLowerCase() : text);
  if (value === undefined || value === null) return text;
  const type = Array.isArray(value) ? "array" : typeof value;
  const fits = !refuses(schema, type) || (Number.isInteger(value) && !refuses(schema, "integer"));
  return fits ? value : text;
}

function meansUnset(name: string, value: unknown, schema: Args): boolean {
  if (value === null) return refuses(schema, "null");
  if (value === "") return refuses(schema, "string");
  return value === 0 && ZERO_MEANS_UNSET.includes(name) && Number(schema.minimum) > 0;
}

/** A schema that names no type refuses none. */
function refuses(schema: Args, type: string): boolean {
  const allowed = Array.isArray(schema.type) ? schema.type : [schema.type ?? type];
  return !allowed.includes(type);
}
