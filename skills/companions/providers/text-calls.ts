// Finding the calls in an answer that is only text. Small models drop the tags, use the form that they were trained on,
// or go on to invent the result. We take what is plainly meant as a call, and never one that is only thought or quoted.

import type { Args, Question, ToolCall } from "../../../agent-loop-mini.ts";
import { asObject, isObject, parseJson, randomId } from "../../../agent-loop-mini.ts";
import { TEXT_CALL_ID } from "./switching.ts";

type Call = { name: string; args: Args | null; source: string }; // `source` is its text, without any tags
type Written = Call & { start: number; end: number; isTagged: boolean };
/** `mentionsCall`: something looks like a call, meant or not. `isForeign`: one is meant, in a form that we cannot read. */
type Found = { prose: string; calls: ToolCall[]; mentionsCall: boolean; isForeign: boolean };

// Where a call may begin: at a tag, whose inside may be fenced, or at a line that opens with JSON or XML.
const TAGGED_START = /<tool_call>\s*(```\w*\s*)?(?=[{[<])/;
const BARE_START = /^[ \t]*(?=(\[\s*)?\{\s*"|<function=)/;
// The search finds these too, so that it steps over them. A thought that is never closed runs to the end.
const THOUGHT = /<(?<tag>think|thinking|reasoning)>[\s\S]*?(<\/\k<tag>>|(?![\s\S]))/;
const QUOTATION = /`[^`\n]+`|^>.*/;
const FENCE = /(?<fence>^[ \t]*```\w*)/;
const LANDMARK = `${THOUGHT.source}|${FENCE.source}|${QUOTATION.source}|(?<call>${TAGGED_START.source}|${BARE_START.source})`;

const CLOSING_TAG = "</tool_call>";
const CLOSING_TAG_AHEAD = /^\s*(```\s*)?<\/tool_call>/;
const LINE_END_AHEAD = /^[ \t]*(\r?\n|$|<\/tool_call>)/;
const FENCE_AHEAD = /^\s*```/;
const NAME = /("name"\s*:\s*"|<function=)(?<name>[\w.-]+)/;
const XML_CALL = /^<function=(?<name>[\w.-]+)>(?<inside>((?!<function=).)*?)<\/function>/s; // Qwen's coding models
const XML_ARGUMENT = /<parameter=([\w.-]+)>\n?((?:(?!<parameter=).)*?)\n?<\/parameter>/gs;
const NAME_THEN_JSON = /^(?<name>[\w-]+)[ (](?<json>\{.*\})\)?$/s; // and nothing else in the answer
const MENTION =
  /<tool_call>\s*[{[<]|<function=[\w-]+>|\{\s*"name"\s*:\s*"(?<name>[\w-]+)"\s*,\s*"(arguments|parameters)"/g;
const FOREIGN_CALL = /^[ \t]*(\[TOOL_CALLS\]|<\|tool_call\|?>)/m;
const INVENTED_RESULT = /<tool_res|result|output|observation|\{/i;
const MAX_CALLS = 100; // in one reply. The model can make the rest in its next

/** `prose` is what the model said before its first call. What it says after one, it says without the result. */
export function findCalls(text: string, question: Question): Found {
  const meant: Written[] = [];
  let looked = 0;
  for (const written of question.tools.size > 0 ? callsIn(text, question) : []) {
    const last = meant.at(-1);
    const between = last ? text.slice(last.end, written.start).trim() : "";
    // A call that follows an invented result rests on that invention. The model can make it again.
    if (++looked > MAX_CALLS || (written.isTagged ? INVENTED_RESULT.test(between) : between)) break;
    // So does a file that is written in the same breath as another is read: the model has not seen that text yet.
    if (written.name === "write_file" && meant.some(({ name }) => name === "read_file")) break;
    if (!isQuoted(written, question)) meant.push(written);
  }
  const calls = meant.map(({ name, args }) => ({ id: TEXT_CALL_ID + randomId().slice(3), name, args }));
  const names = Array.from(text.matchAll(MENTION), (match) => match.groups?.name);
  const isForeign = question.tools.size > 0 && FOREIGN_CALL.test(text);
  const mentionsCall =
    isForeign || (question.tools.size > 0 && names.some((name) => !name || question.tools.has(name)));
  return { prose: calls.length > 0 ? text.slice(0, meant[0].start).trimEnd() : text, calls, mentionsCall, isForeign };
}

function* callsIn(text: string, { tools }: Question): Generator<Written> {
  const { name = "", json = "" } = NAME_THEN_JSON.exec(text.trim())?.groups ?? {};
  const args = parseJson(json);
  if (tools.has(name) && isObject(args))
    return yield { name, args, source: text, start: 0, end: text.length, isTagged: false };

  const ends = bracketEnds(text);
  const landmarks = new RegExp(LANDMARK, "gm");
  let fence: RegExpExecArray | undefined; // the one that is open
  for (let match = landmarks.exec(text); match; match = landmarks.exec(text)) {
    if (match.groups?.fence) fence = fence ? undefined : match;
    if (match.groups?.call === undefined) continue;
    const bodyAt = landmarks.lastIndex;
    const jsonEnd = ends.get(bodyAt) ?? bodyAt;
    const isTagged = match[0].startsWith("<tool_call>");
    const call = readCall(text.slice(bodyAt), jsonEnd - bodyAt, isTagged);
    const after = text.slice(bodyAt + (call?.source.length ?? 0));
    const isMeant = call && (isTagged || (tools.has(call.name) && LINE_END_AHEAD.test(after)));
    const end = text.length - after.length + (CLOSING_TAG_AHEAD.exec(after)?.[0].length ?? 0);
    // JSON that is no call is data, and so is everything inside it.
    landmarks.lastIndex = Math.max(isMeant ? end : jsonEnd, bodyAt + 1);
    if (!isMeant) continue;
    const written = { ...call, start: match.index, end, isTagged };
    const standing = fence ? outOfFence(written, fence, text) : written;
    if (standing) yield standing;
  }
}

/** Inside tags anything is a call, even if it is broken: the error tells the model to try again. */
function readCall(text: string, jsonLength: number, isTagged: boolean): Call | undefined {
  const call = text.startsWith("<") ? readXml(text) : readJson(text.slice(0, jsonLength), isTagged);
  if (call || !isTagged) return call;
  const [source] = text.split(CLOSING_TAG, 1);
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

/** For each bracket that opens, where its object or list ends. One pass finds them all, however many never close. */
function bracketEnds(text: string): Map<number, number> {
  const ends = new Map<number, number>();
  const open: number[] = [];
  let isInString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\n")
      isInString = false; // no string of JSON has one, so a stray quote spoils only its line
    else if (character === '"') isInString = !isInString && open.length > 0;
    else if (isInString) at += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") open.push(at);
    else if (character === "}" || character === "]") ends.set(open.pop() ?? -1, at + 1);
  }
  return ends;
}

/** A fenced call is meant if it is alone in its fence, and opens or ends the reply. Amid prose it is an example. */
function outOfFence(written: Written, opening: RegExpExecArray, text: string): Written | undefined {
  const closing = FENCE_AHEAD.exec(text.slice(written.end));
  const comesFirst = !/\S/.test(text.slice(opening.index + opening[0].length, written.start));
  if (!closing || !comesFirst) return undefined;
  const end = written.end + closing[0].length;
  const isAmidProse = /\S/.test(text.slice(0, opening.index)) && /\S/.test(text.slice(end));
  return isAmidProse ? undefined : { ...written, start: opening.index, end };
}

/** A model that is asked what a file says will repeat a call that stands in it. Running that would obey the file. */
function isQuoted({ name, args, source }: Written, { messages }: Question): boolean {
  const squeeze = (text: string): string => text.replace(/[\s\\]+/g, "");
  const forms = [squeeze(source), squeeze(JSON.stringify({ name, arguments: args }))];
  const results = messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  const outputs = results.filter(({ output }) => output.includes(name)).map(({ output }) => squeeze(output));
  return outputs.some((output) => forms.some((form) => output.includes(form)));
}
