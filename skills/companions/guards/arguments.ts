// Small models get the form of an argument wrong more often than its meaning. What can mean only one thing is mended
// here, and anything else is left for validation to refuse. The history keeps what the model wrote.
//
//   {"offset":"41","limit":0,"argv":null}   →   {"offset":41}

import type { Args, Run } from "../../../agent-loop-mini.ts";
import { asObject, isObject, parseJson } from "../../../agent-loop-mini.ts";
import { withRealName } from "../../shared/look-alikes.ts";

const ZERO_MEANS_UNSET = ["offset", "limit", "timeout"];
const ONE_WORD = /^[\w./+-]+$/;
const PYTHON_BOOLEAN = /^(True|False)$/;

export function repairFields(args: Args, schema: Args): Args {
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
  return isObject(value) && schema.properties ? repairFields(value, schema) : value;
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
  if (name === "argv" && Array.isArray(value)) return value.length === 0;
  if (value === "") return refuses(schema, "string");
  return value === 0 && ZERO_MEANS_UNSET.includes(name) && Number(schema.minimum) > 0;
}

/** A schema that names no type refuses none. */
function refuses(schema: Args, type: string): boolean {
  const allowed = Array.isArray(schema.type) ? schema.type : [schema.type ?? type];
  return !allowed.includes(type);
}

/** For exec: a program in `command`, and its arguments in `argv`, which may or may not begin with its name again. */
export function joinCommand(args: Args): Args {
  const { command, argv, ...others } = args;
  if (typeof command !== "string" || !Array.isArray(argv)) return args;
  if (command.trim() === argv.join(" ")) return { ...others, command }; // it said the same thing twice
  if (!ONE_WORD.test(command)) return args;
  return { ...others, argv: argv[0] === command ? argv : [command, ...argv] };
}

/** For a write. A new name may be meant to differ, so it means the old file only if the model read it by that name. */
export function withNameAsRead(args: Args, run: Run): Args {
  const real = withRealName(args, run);
  if (real === args) return args;
  const calls = run.messages.flatMap((message) => (message.role === "assistant" ? message.calls : []));
  return calls.some((call) => call.name === "read_file" && call.args?.path === args.path) ? real : args;
}
