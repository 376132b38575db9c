// Finding the calls in an answer that is only text. Small models drop the tags, use the form that they were trained on,
// or go on to invent the result. We take what is plainly meant as a call, and never one that is only thought or quoted.

import type { Args, Message, Question, ToolCall } from "../../../agent-loop-mini.ts";
import { asObject, isObject, parseJson, randomId } from "../../../agent-loop-mini.ts";

type Call = { name: string; args: Args | null; source: string }; // `source` is its text, without any tags
type Written = Call & { start: number; end: number; isTagged: boolean };
/** `mentionsCall`: something looks like a call, meant or not. `isForeign`: one is meant, in a form we cannot read. */
type Found = { prose: string; calls: ToolCall[]; mentionsCall: boolean; isForeign: boolean };

// Where a call may begin: at a tag, whose inside may be fenced, or at a line that opens with JSON or XML.
const TAGGED_START = /(?<tagged><tool_call>\s*(```\w*\s*)?(?=[{[<]))/;
const BARE_START = /(?<bare>^[ \t]*(?=(\[\s*)?\{\s*"|<function=))/;
// Another model's own mark, or our tag with no JSON in it, as in <tool_call>exec(ls) or at the very end.
const FOREIGN = /(?<foreign>(\[TOOL_CALLS\]|<\|?tool_call\|?>)(\w|\s*([{[]|[\w-]+[(\n]))|^<tool_call>\s*(?![\s\S]))/;
// The search finds these too, so that it steps over them. A thought that is never closed runs to the end.
const THOUGHT = /<(?<tag>think|thinking|reasoning)>[\s\S]*?(<\/\k<tag>>|(?![\s\S]))/;
const FENCE = /(?<fence>^[ \t]*```\w*)/;
const QUOTATION = /`[^`\n]+`|^>.*/;
const LANDMARKS = [THOUGHT, FENCE, QUOTATION, TAGGED_START, BARE_START, FOREIGN].map(({ source }) => source).join("|");

const CLOSING_TAG_AHEAD = /^\s*(```\s*)?<\/tool_call>/;
const LINE_END_AHEAD = /^[ \t]*(\r?\n|$|<\/tool_call>)/;
const FENCE_AHEAD = /^\s*```/;
const NAME = /("name"\s*:\s*"|<function=)(?<name>[\w.-]+)/;
const XML_CALL = /^<function=(?<name>[\w.-]+)>(?<inside>((?!<function=).)*?)<\/function>/s; // Qwen's coding models
const XML_ARGUMENT = /<parameter=([\w.-]+)>\n?((?:(?!<parameter=).)*?)\n?<\/parameter>/gs;
const NAME_THEN_JSON = /^(?<name>[\w-]+)[ (](?<json>\{.*\})\)?$/s; // and nothing else in the answer
const MENTION = /<tool_call>\s*[{[<]|<function=[\w-]+>|"name"\s*:\s*"(?<name>[\w-]+)"\s*,\s*"(arguments|parameters)"/g;
const INVENTED_RESULT = /<tool_res|result|output|observation|\{/i;
const MAX_CALLS = 100; // in one reply. The model can make the rest in its next
const ID_START = "txt"; // so that a session shows which of its calls were read from text

/** `prose` is what the model said before its first call. What it says after one, it says without the result. */
export function findCalls(text: string, question: Question): Found {
  const { tools } = question;
  if (tools.size === 0) return { prose: text, calls: [], mentionsCall: false, isForeign: false };
  const { standing, isForeign } = scan(text, tools);
  const meant: Written[] = [];
  for (const written of standing.slice(0, MAX_CALLS)) {
    const last = meant.at(-1);
    const between = last ? text.slice(last.end, written.start).trim() : "";
    // A call that follows an invented result rests on that invention. The model can make it again.
    if (written.isTagged ? INVENTED_RESULT.test(between) : between) break;
    // So does a file that is written in the same breath as another is read: the model has not seen that text yet.
    if (written.name === "write_file" && meant.some(({ name }) => name === "read_file")) break;
    if (!isQuoted(written, question)) meant.push(written);
  }
  const calls = meant.map(({ name, args }) => ({ id: ID_START + randomId().slice(ID_START.length), name, args }));
  const prose = calls.length > 0 ? text.slice(0, meant[0].start).trimEnd() : text;
  const names = Array.from(text.matchAll(MENTION), (match) => match.groups?.name);
  const mentionsCall = isForeign || standing.length > 0 || names.some((name) => !name || tools.has(name));
  return { prose, calls, mentionsCall, isForeign };
}

/** True if a server has read one of these calls itself. */
export function hasRealCall(messages: Message[]): boolean {
  const calls = messages.flatMap((message) => (message.role === "assistant" ? message.calls : []));
  return calls.some((call) => !call.id.startsWith(ID_START));
}

/** One pass over the text, for the calls that stand by themselves. */
function scan(text: string, tools: Question["tools"]): { standing: Written[]; isForeign: boolean } {
  const standing: Written[] = [];
  let isForeign = false;
  const { name = "", json = "" } = NAME_THEN_JSON.exec(text.trim())?.groups ?? {};
  const args = parseJson(json);
  if (tools.has(name) && isObject(args)) {
    return { standing: [{ name, args, source: text, start: 0, end: text.length, isTagged: false }], isForeign };
  }
  const ends = bracketEnds(text);
  const landmarks = new RegExp(LANDMARKS, "gm");
  let fence: RegExpExecArray | undefined; // the one that is open
  for (let match = landmarks.exec(text); match; match = landmarks.exec(text)) {
    const { tagged, bare, foreign } = match.groups ?? {};
    if (match.groups?.fence) fence = fence ? undefined : match;
    if (foreign && !fence) isForeign = true;
    if (!tagged && bare === undefined) continue;
    const bodyAt = landmarks.lastIndex;
    const isTagged = Boolean(tagged);
    const call = readCall(text.slice(bodyAt), text.slice(bodyAt, ends[bodyAt] || bodyAt), isTagged);
    const after = text.slice(bodyAt + (call?.source.length ?? 0));
    const isMeant = call && (isTagged || (tools.has(call.name) && LINE_END_AHEAD.test(after)));
    const end = text.length - after.length + (CLOSING_TAG_AHEAD.exec(after)?.[0].length ?? 0);
    // JSON that is no call is data, and so is everything inside it.
    landmarks.lastIndex = Math.max(isMeant ? end : ends[bodyAt], bodyAt + 1);
    if (!isMeant) continue;
    const written = { ...call, start: match.index, end, isTagged };
    standing.push(...(fence ? outOfFence(written, fence, text) : [written]));
  }
  return { standing, isForeign };
}

/** Inside tags anything is a call, even if it is broken: the error tells the model to try again. */
function readCall(text: string, json: string, isTagged: boolean): Call | undefined {
  const call = text.startsWith("<") ? readXml(text) : readJson(json, isTagged);
  if (call || !isTagged) return call;
  const [source] = text.split("</tool_call>", 1);
  return { name: NAME.exec(source)?.groups?.name ?? "unnamed", args: null, source };
}

function readJson(source: string, isTagged: boolean): Call | undefined {
  const parsed = source ? parseJson(source) : undefined;
  // Granite and Mistral write a list. We take its first call, and the model goes on from that one's result.
  const first = Array.isArray(parsed) ? parsed[0] : parsed;
  const { name, arguments: usual, parameters, ...others } = asObject(first);
  if (typeof name !== "string") return undefined;
  const given = usual ?? parameters;
  // Without tags, an object with fields that no call has is data, such as a package.json or a tool's description.
  const hasOtherFields = Object.keys(others).some((field) => field !== "type" && field !== "id");
  if (!isTagged && (given === undefined || hasOtherFields)) return undefined;
  const args = typeof given === "string" ? parseJson(given) : (given ?? others);
  return { name, args: isObject(args) ? args : null, source };
}

function readXml(text: string): Call | undefined {
  const match = XML_CALL.exec(text);
  if (!match?.groups) return undefined;
  const pairs = Array.from(match.groups.inside.matchAll(XML_ARGUMENT), ([, name, value]) => [name, value]);
  return { name: match.groups.name, args: Object.fromEntries(pairs), source: match[0] };
}

/** For each bracket that opens, where its object or list ends, or else 0. One pass, however many never close. */
function bracketEnds(text: string): Int32Array {
  const ends = new Int32Array(text.length);
  const open: number[] = [];
  let isInString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (isInString) {
      // No string of JSON holds a line break, so a stray quote spoils only its line.
      if (character === '"' || character === "\n") isInString = false;
      if (character === "\\") at++;
    } else if (character === '"') isInString = open.length > 0;
    else if (character === "{" || character === "[") open.push(at);
    else if (character === "}" || character === "]") ends[open.pop() ?? at] = at + 1;
  }
  return ends;
}

/** A fenced call is meant if it is alone in its fence, and opens or ends the reply. Amid prose it is an example. */
function outOfFence(written: Written, opening: RegExpExecArray, text: string): Written[] {
  const closing = FENCE_AHEAD.exec(text.slice(written.end));
  const comesFirst = text.slice(0, written.start).trimEnd().length === opening.index + opening[0].length;
  if (!closing || !comesFirst) return [];
  const end = written.end + closing[0].length;
  const isAmidProse = text.slice(0, opening.index).trimEnd() && text.slice(end).trimStart();
  return isAmidProse ? [] : [{ ...written, start: opening.index, end }];
}

/** A model that is asked what a file says will repeat a call that stands in it. Running that would obey the file. */
function isQuoted({ name, args, source }: Written, { messages }: Question): boolean {
  const squeeze = (text: string): string => text.replace(/[\s\\]+/g, "");
  const forms = [squeeze(source), squeeze(JSON.stringify({ name, arguments: args }))];
  const results = messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  const outputs = results.filter(({ output }) => output.includes(name)).map(({ output }) => squeeze(output));
  return outputs.some((output) => forms.some((form) => output.includes(form)));
}
