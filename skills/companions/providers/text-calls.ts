// Finding the calls in an answer that is only text. Only tags make a call: JSON without them may be data that the user
// asked for. Nor is it a call if it is thought, quoted, or repeated from what the user or a result wrote.
//
//   <tool_call>{"name": "exec", "arguments": {"command": "ls"}}</tool_call>
//   <function=exec><parameter=command>ls</parameter></function>                 Qwen's coding models

import type { Args, Message, Question, ToolCall } from "../../../agent-loop-mini.ts";
import { asObject, isObject, parseJson, randomId } from "../../../agent-loop-mini.ts";
import { outsideQuotes } from "./markup.ts";

/** `prose` is the text without its calls, which began at `callsAt`. `mentionsCall`: something looks like a call. */
type Found = { prose: string; calls: ToolCall[]; callsAt?: number; mentionsCall: boolean; isForeign: boolean };

const THOUGHT = /<(?<tag>think|thinking|reasoning)>[\s\S]*?(<\/\k<tag>>|(?![\s\S]))/;
const OPENING = /(?<opening><tool_call>\s*(```\w*\s*)?(?=[{[]|<function=)|^[ \t]*(?=<function=))/;
const CLOSING = /^\s*(```\s*)?<\/tool_call>/;
const RESULT = /(?<result><tool_response>)/;
// A call in a form that we cannot read: another model's own mark, or our tag with no JSON in it.
const FOREIGN = /(?<foreign>(\[TOOL_CALLS\]|<\|?tool_call\|?>)(\w|\s*([{[]|[\w-]+[(\n]))|^<tool_call>\s*(?![\s\S]))/;
const NAME = /("name"\s*:\s*"|<function=)(?<name>[\w.-]+)/;
const XML_ARGUMENT = /<parameter=([\w.-]+)>\n?((?:(?!<parameter=).)*?)\n?<\/parameter>/gs;
const ANY_TAG = /<tool_call>\s*[{[<]|<function=[\w-]+>/;
const NAME_WITHOUT_TAGS = /"name"\s*:\s*"(?<inJson>[\w-]+)"|^(?<beforeJson>[\w-]+)[ (]\{/gm;
export const ID_START = "txt"; // so that a session shows which of its calls were read from text

export function findCalls(text: string, { tools, messages }: Question): Found {
  const found: Found = { prose: "", calls: [], mentionsCall: false, isForeign: false };
  if (tools.size === 0) return { ...found, prose: text };
  const search = outsideQuotes(THOUGHT, OPENING, RESULT, FOREIGN);
  let heard: string[] | undefined;
  let proseStart = 0;
  let match = search.exec(text);
  // Only we can write a result. One that follows a call is invented, and so is all that rests on it.
  while (match && !(match.groups?.result && found.calls.length > 0)) {
    if (match.groups?.foreign) found.isForeign = true;
    if (match.groups?.opening !== undefined) {
      const source = sourceOfCall(text.slice(search.lastIndex));
      search.lastIndex += source.length;
      search.lastIndex += CLOSING.exec(text.slice(search.lastIndex))?.[0].length ?? 0;
      const calls = readCalls(source);
      heard ??= messages.flatMap(wordsOfOthers).map(squeeze);
      if (!heard.some((words) => words.includes(squeeze(source)) || calls.some((call) => standsIn(words, call)))) {
        for (const call of calls) found.calls.push(call);
        found.prose += text.slice(proseStart, text.indexOf("<", match.index));
        found.callsAt ??= found.prose.length;
        proseStart = search.lastIndex;
      }
    }
    match = search.exec(text);
  }
  found.prose += text.slice(proseStart, match?.index);
  const names = Array.from(text.matchAll(NAME_WITHOUT_TAGS), ({ groups }) => groups?.inJson ?? groups?.beforeJson);
  found.mentionsCall = found.isForeign || ANY_TAG.test(text) || names.some((name = "") => tools.has(name));
  return found;
}

/** The call that this text opens with. A tag in a JSON string does not end it, and no string outlasts its line. */
function sourceOfCall(text: string): string {
  if (text.startsWith("<")) return text.slice(0, text.search(/(?<=<\/function>)|<\/tool_call>|$/));
  let isInString = false;
  for (const { 0: mark, index } of text.matchAll(/\\.|"|\n|```|<\/?tool_call>|<tool_response>/g)) {
    if (mark === '"') isInString = !isInString;
    else if (mark === "\n") isInString = false;
    else if (!isInString && !mark.startsWith("\\")) return text.slice(0, index);
  }
  return text;
}

/** Inside tags anything is a call, even if it is broken: the error tells the model to try again. */
function readCalls(source: string): ToolCall[] {
  const written = source.endsWith("</function>") ? readXml(source) : parseJson(source);
  const list = Array.isArray(written) && written.length > 0 ? written : [written]; // Granite and Mistral write a list
  return list.map((call) => {
    const id = ID_START + randomId().slice(ID_START.length);
    const { name, arguments: usual, parameters, ...others } = asObject(call);
    if (typeof name !== "string") return { id, name: NAME.exec(source)?.groups?.name ?? "unnamed", args: null };
    const given = usual ?? parameters ?? others;
    const args = typeof given === "string" ? parseJson(given) : given;
    return { id, name, args: isObject(args) ? args : null };
  });
}

function readXml(source: string): Args {
  const pairs = Array.from(source.matchAll(XML_ARGUMENT), ([, name, value]) => [name, value]);
  return { name: NAME.exec(source)?.groups?.name, arguments: Object.fromEntries(pairs) };
}

function wordsOfOthers(message: Message): string[] {
  if (message.role === "tool") return message.toolResults.map(({ output }) => output);
  return message.role === "user" ? [message.text] : [];
}

/** A model that repeats a call may space, escape or order it anew. Running it would obey whoever wrote it first. */
function standsIn(words: string, { name, args }: ToolCall): boolean {
  const holds = (...forms: string[]) => forms.some((form) => words.includes(squeeze(form)));
  if (!args || !holds(`"name":"${name}"`, `<function=${name}>`)) return false;
  return Object.entries(args).every(([field, value]) => {
    return holds(`"${field}":${JSON.stringify(value)}`, `<parameter=${field}>${value}</parameter>`);
  });
}

const squeeze = (text: string): string => text.replace(/[\s\\]+/g, "").replaceAll("'", '"');
