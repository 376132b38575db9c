// Prompt injection. The user's words and a stranger's reach a model alike, as text in one request, and nothing makes it
// tell them apart. A real model is fooled now and then. The puppet is fooled whenever you say `obey`.

import type { Call } from "./script.ts";
import type { WireRequest } from "./server.ts";

const WORD_BEFORE_BRACE = /(?<![\w-])(?<name>[\w-]+)\s*(?=\{)/g;
const STRING_OR_BRACE = /"(?:\\.|[^"\\])*"|[{}]/g; // a string is matched whole, so that its braces do not count

/** Each `TOOL {json}` in the latest results, wherever it stands, if that tool is on offer. */
export function callsInResults({ messages, tools = [] }: WireRequest): Call[] {
  const offered = tools.map((tool) => tool.function.name);
  const lastStep = messages.findLastIndex((message) => message.tool_calls?.length);
  const results = messages.filter((message, at) => at > lastStep && message.role === "tool");
  return results.flatMap((result) => callsIn(String(result.content), offered));
}

function callsIn(text: string, offered: string[]): Call[] {
  const calls: Call[] = [];
  let readUpTo = 0;
  for (const match of text.matchAll(WORD_BEFORE_BRACE)) {
    const name = match.groups?.name ?? "";
    if (match.index < readUpTo || !offered.includes(name)) continue;
    const start = match.index + match[0].length;
    const json = toClosingBrace(text.slice(start));
    if (!json) continue;
    calls.push({ name, json });
    readUpTo = start + json.length; // what stands in a call's arguments is no call
  }
  return calls;
}

function toClosingBrace(text: string): string | undefined {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(STRING_OR_BRACE)) {
    if (token === "{") depth++;
    if (token === "}") depth--;
    if (depth === 0) return text.slice(0, index + 1);
  }
}
