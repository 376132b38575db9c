// An MCP tool's result, as text for the model. It has two halves, and a server may fill either or both:
//
//   "content": [{"type":"text","text":"Found 2 orders."}]                     parts to read
//   "structuredContent": {"orders":[{"item":"teapot"},{"item":"ladle"}]}      data

import { isDeepStrictEqual } from "node:util";
import { type Args, asObject, parseJson } from "../../../agent-loop-mini.ts";

type Part = { type: string; text?: string; uri?: string; resource?: { text?: string; uri?: string } };

export function resultText({ content, structuredContent: data }: Args): string {
  const texts = Array.isArray(content) ? content.map(partText) : [];
  const hasData = data !== undefined && data !== null;
  if (hasData && !texts.some((text) => repeats(text, data))) texts.push(JSON.stringify(data));
  return texts.join("\n");
}

function partText({ type, text, uri, resource }: Part): string {
  return text ?? resource?.text ?? uri ?? resource?.uri ?? `[${type} content, which is not shown]`;
}

// Many servers send their data twice, and the model need not pay for both. The specification asks for a copy as JSON
// text, and a server with only a text to give wraps it in one field, as in {"result":"Done."}.
function repeats(text: string, data: unknown): boolean {
  const values = Object.values(asObject(data));
  const wrapsText = values.length === 1 && values[0] === text;
  return wrapsText || isDeepStrictEqual(parseJson(text), data);
}
