// The parts of JSON Schema that the main file's `validate` passes over: a list's items, a maximum, a choice of types.

import { asObject, isObject, type Schema, validate } from "../../agent-loop-mini.ts";

/** For data that does not come as a tool's arguments, such as a stored file. */
export function validateAll(value: unknown, schema: Schema, where: string): void {
  validate(value, schema, where);
  checkTheRest(value, schema, where);
}

export function checkTheRest(value: unknown, schema: Schema, where: string): void {
  const { type, maximum, items, prefixItems, properties = {} } = schema;
  if (Array.isArray(type) && !type.some((one) => isOfType(value, one))) {
    throw new Error(`${where} must be of type ${type.join(" or ")}.`);
  }
  if (typeof value === "number" && value > Number(maximum)) throw new Error(`${where} must be at most ${maximum}.`);
  const list = Array.isArray(value) && !prefixItems ? value : [];
  for (const item of list) validateAll(item, asObject(items), `${where}[]`);
  for (const [name, field] of isObject(value) ? Object.entries(value) : []) {
    checkTheRest(field, asObject(properties[name]), `${where}.${name}`);
  }
}

function isOfType(value: unknown, type: string): boolean {
  try {
    validate(value, { type }, "");
    return true;
  } catch {
    return false;
  }
}
