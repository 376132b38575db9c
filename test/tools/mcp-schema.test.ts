// Schemas that MCP allows, or that servers send anyway, and that a model's provider would refuse.

import { expect, test } from "bun:test";
import { validate } from "../../agent-loop-mini.ts";
import { reshape } from "../../skills/tools/mcp/schema.ts";
import { seeded } from "../helpers.ts";
import { httpShop, withServers } from "./mcp-helpers.ts";

const TEXT = { type: "string" };
const needs = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const shown = (schema) => reshape(schema).parameters;

test("an ordinary schema is shown as it is", () => {
  const properties = {
    pattern: { ...TEXT, description: "What to find.", default: "tea" },
    size: { anyOf: [{ type: "integer", minimum: 1 }, { type: "null" }] },
    order: { $ref: "#/$defs/Order" },
  };
  const schema = { ...needs(properties), additionalProperties: false, $defs: { Order: needs({ id: TEXT }) } };
  expect(shown(schema)).toEqual(schema);
});

test.each(["anyOf", "oneOf"])("%s at the top becomes one object, with the choice put in words", (keyword) => {
  const branches = [needs({ by: { const: "name" }, item: TEXT }), needs({ by: { const: "code" }, barcode: TEXT })];
  expect(shown({ [keyword]: branches })).toEqual({
    type: "object",
    description: "Give one of these sets of arguments: (by, item), (by, barcode).",
    properties: { by: { anyOf: [{ const: "name" }, { const: "code" }] }, item: TEXT, barcode: TEXT },
    required: ["by"],
  });
});

test("allOf and $ref at the top are folded in, even if they lead in a circle", () => {
  const $defs = { A: { ...needs({ a: TEXT }), allOf: [{ $ref: "#" }, needs({ b: TEXT })] } };
  expect(shown({ $ref: "#/$defs/A", $defs })).toMatchObject(needs({ a: TEXT, b: TEXT }));
});

test.each([[undefined], [{ type: "string", enum: ["a"], not: {} }], [{ properties: [], required: null }]])(
  "the schema %j is shown as an object with no arguments",
  (schema) => expect(shown(schema)).toEqual({ type: "object", properties: {} }),
);

test.each([
  ["a list with no items", { type: "array" }, { type: "array", items: {} }],
  ["an old draft's tuple", { type: "array", items: [TEXT] }, { type: "array", prefixItems: [TEXT], items: {} }],
  ["an old draft's flags", { ...TEXT, required: true, exclusiveMinimum: true }, TEXT],
  ["an unknown type", { type: "int", description: null }, {}],
  ["a pattern", { ...TEXT, pattern: "^\\p{L}+$" }, { ...TEXT, description: "Must match ^\\p{L}+$" }],
  ["patterns for names", { patternProperties: { "^a": TEXT }, additionalProperties: false }, {}],
  ["a $ref to the network", { $ref: "https://shop.example/order.json" }, {}],
  ["a $ref to nothing", { $ref: "#/$defs/Lost" }, {}],
])("an argument with %s is mended", (_, given, expected) => {
  expect(shown({ properties: { a: given } }).properties.a).toEqual(expected);
});

test("an argument whose name a provider refuses has another for the model, and its own for the server", async () => {
  const tools = [{ name: "find", description: null, inputSchema: needs({ $top: TEXT, _top: TEXT, "ids[]": TEXT }) }];
  const { scene, call } = await withServers({ shop: (await httpShop({ tools })).entry });
  expect(await call("shop__find", { _top_2: "a", _top: "b", ids__: "c" })).toBe(
    'true: {"$top":"a","_top":"b","ids[]":"c"}',
  );
  expect(scene.requests[0].tools.at(-1).function).toEqual({
    name: "shop__find",
    description: "find",
    parameters: needs({ _top_2: TEXT, _top: TEXT, ids__: TEXT }),
  });
});

test("a tool with no name costs only itself", async () => {
  const { names, warnings } = await withServers({ shop: (await httpShop({ tools: [null, { name: "a" }] })).entry });
  expect([names, warnings]).toEqual([["shop__a"], [expect.stringContaining("no name")]]);
});

test("whatever a server sends, the model is shown a plain object, against which a call can be checked", () => {
  const { below, pick } = seeded(3);
  const keys = [
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "enum",
    "$ref",
    "properties",
    "required",
    "items",
    "type",
    "a",
    "a b",
  ];
  function random(depth) {
    if (depth === 0 || below(4) === 0) return pick([null, true, 1, "a", "array", "#", "#/properties/a", "#/anyOf/0"]);
    const values = Array.from({ length: below(5) }, () => random(depth - 1));
    return below(3) === 0 ? values : Object.fromEntries(values.map((value) => [pick(keys), value]));
  }
  for (let round = 0; round < 2000; round++) {
    const parameters = shown(random(4));
    expect(parameters.type).toBe("object");
    expect(parameters).not.toContainAnyKeys(["anyOf", "oneOf", "allOf", "not", "enum", "$ref"]);
    expect(Object.keys(parameters.properties).join("")).toMatch(/^[\w.-]*$/);
    try {
      validate({ a: [{}] }, parameters, "arguments");
    } catch (error) {
      expect(error.message).toStartWith("arguments");
    }
  }
});

test("a call that the server's schema allows is not refused by the agent", async () => {
  const labels = { type: "object", patternProperties: { "^x-": TEXT }, additionalProperties: false };
  const inputSchema = { ...labels, properties: { labels, corner: { enum: [[0, 0]] } } };
  const { call } = await withServers({ shop: (await httpShop({ tools: [{ name: "tag", inputSchema }] })).entry });
  const args = { "x-a": "1", labels: { "x-b": "2" }, corner: [0, 0] };
  expect(await call("shop__tag", args)).toBe(`true: ${JSON.stringify(args)}`);
});
