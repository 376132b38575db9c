// Finding the calls in a reply that is only text. Small models drop the tags, use the form that they were trained on,
// or go on to invent the result. We take what is plainly meant as a call, and never one that is only thought or quoted.

import type { Args, Run, ToolCall } from "../../../agent-loop-mini.ts";
import { asObject, isObject, parseJson, randomId } from "../../../agent-loop-mini.ts";
import { answerIn } from "./thinking.ts";

/** A call as it stands in the text, from `start` to `end`. `source` is that without its tags. */
type Written = { name: string; args: Args | null; source: string; start: number; end: number; isTagged: boolean };

// Where a call may begin: at a tag, whose inside may be fenced, or at a line that opens with JSON or XML.
const TAGGED_START = /<tool_call>\s*(```\w*\s*)?(?=[{[<])/;
const BARE_START = /^[ \t]*(?=(\[\s*)?\{\s*"|<function=)/;
// The search finds these too, so that it steps over them. A thought that is never closed runs to the end.
const THOUGHT = /<(?<tag>think|thinking|reasoning)>[\s\S]*?(<\/\k<tag>>|(?![\s\S]))/;
const QUOTATION = /`[^`\n]+`|^>.*/;
const LANDMARK = `${THOUGHT.source}|${QUOTATION.source}|(?<call>${TAGGED_START.source}|${BARE_START.source})`;

const CLOSING_TAG = "</tool_call>";
const CLOSING_TAG_AHEAD = /^\s*(```\s*)?<\/tool_call>/;
const LINE_END_AHEAD = /^[ \t]*(\r?\n|$|<\/tool_call>)/;
const NAME = /("name"\s*:\s*"|<function=)(?<name>[\w.-]+)/;
const XML_CALL = /^<function=(?<name>[\w.-]+)>(?<inside>.*?)<\/function>/s; // as Qwen's coding models write one
const XML_ARGUMENT = /<parameter=([\w.-]+)>\n?(.*?)\n?<\/parameter>/gs;
const FENCE = /^[ \t]*```/gm;
const FENCE_BEHIND = /[ \t]*```\w*\s*$/;
const FENCE_AHEAD = /^\s*```/;
const INVENTED_RESULT = /<tool_res|result|output|observation|\{/i;

/** `prose` is what the model said before its first call. What it says after one, it says without the result. */
export function findCalls(text: string, run: Run): { prose: string; calls: ToolCall[] } {
  const meant: Written[] = [];
  for (const written of run.agent.tools.size > 0 ? callsIn(text, run) : []) {
    const last = meant.at(-1);
    const between = last ? text.slice(last.end, written.start).trim() : "";
    // A call that follows an invented result rests on that invention. The model can make it again.
    if (written.isTagged ? INVENTED_RESULT.test(between) : between) break;
    // So does a file that is written in the same breath as another is read: the model has not seen that text yet.
    if (written.name === "write_file" && meant.some(({ name }) => name === "read_file")) break;
    if (!isQuoted(written, run)) meant.push(written);
  }
  const calls = meant.map(({ name, args }) => ({ id: randomId(), name, args }));
  return { prose: calls.length > 0 ? text.slice(0, meant[0].start).trimEnd() : text, calls };
}

function* callsIn(text: string, run: Run): Generator<Written> {
  const landmarks = new RegExp(LANDMARK, "gm");
  landmarks.lastIndex = text.length - answerIn(text).length;
  // What follows the thinking starts a line, as far as the model is concerned.
  const lines = "\n".repeat(landmarks.lastIndex) + text.slice(landmarks.lastIndex);
  let isInFence = false;
  let readTo = 0;
  for (let match = landmarks.exec(lines); match; match = landmarks.exec(lines)) {
    if (match.groups?.call === undefined) continue;
    const start = match.index;
    const fences = lines.slice(readTo, start).match(FENCE) ?? [];
    if (fences.length % 2 === 1) isInFence = !isInFence;
    const bodyAt = landmarks.lastIndex;
    const written = readCall(lines, start, bodyAt, run);
    // JSON that is no call is data, and so is everything inside it.
    readTo = written?.end ?? bodyAt + jsonLength(lines.slice(bodyAt));
    landmarks.lastIndex = Math.max(readTo, bodyAt + 1);
    const standing = written && isInFence ? outOfFence(written, lines) : written;
    if (standing) yield standing;
  }
}

/** Inside tags anything is a call, even if it is broken: the error tells the model to try again. */
function readCall(text: string, start: number, bodyAt: number, run: Run): Written | undefined {
  const isTagged = text.startsWith("<tool_call>", start);
  const rest = text.slice(bodyAt);
  const call = rest.startsWith("<") ? readXml(rest) : readJson(rest, isTagged);
  if (!call) {
    if (!isTagged) return undefined;
    const [source] = rest.split(CLOSING_TAG, 1);
    const name = NAME.exec(source)?.groups?.name ?? "unnamed";
    return { name, args: null, source, start, end: bodyAt + source.length + CLOSING_TAG.length, isTagged };
  }
  const after = rest.slice(call.source.length);
  const isPlainlyMeant = run.agent.tools.has(call.name) && LINE_END_AHEAD.test(after);
  if (!isTagged && !isPlainlyMeant) return undefined;
  const closing = CLOSING_TAG_AHEAD.exec(after)?.[0] ?? "";
  return { ...call, start, end: bodyAt + call.source.length + closing.length, isTagged };
}

type Body = Pick<Written, "name" | "args" | "source">;

function readJson(text: string, isTagged: boolean): Body | undefined {
  const source = text.slice(0, jsonLength(text));
  const parsed = parseJson(source);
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

function readXml(text: string): Body | undefined {
  const match = XML_CALL.exec(text);
  if (!match?.groups) return undefined;
  const pairs = Array.from(match.groups.inside.matchAll(XML_ARGUMENT), ([, name, value]) => [name, value]);
  return { name: match.groups.name, args: Object.fromEntries(pairs), source: match[0] };
}

/** The length of the object or list that opens the text, or 0 if it never closes. Brackets in a string do not count. */
function jsonLength(text: string): number {
  let depth = 0;
  let isInString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\\") at++;
    else if (character === '"') isInString = !isInString;
    else if (isInString) continue;
    else if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]") depth--;
    if (depth === 0) return at + 1;
  }
  return 0;
}

/** A fenced call is meant if it is alone in its fence, and opens or ends the reply. Amid prose it is an example. */
function outOfFence(written: Written, text: string): Written | undefined {
  const opening = FENCE_BEHIND.exec(text.slice(0, written.start));
  const closing = FENCE_AHEAD.exec(text.slice(written.end));
  if (!opening || !closing) return undefined;
  const end = written.end + closing[0].length;
  const isAmidProse = text.slice(0, opening.index).trim() && text.slice(end).trim();
  return isAmidProse ? undefined : { ...written, start: opening.index, end };
}

/** A model that is asked what a file says will repeat a call that stands in it. Running that would obey the file. */
function isQuoted({ name, args, source }: Written, run: Run): boolean {
  const squeeze = (text: string): string => text.replace(/[\s\\]+/g, "");
  const forms = [squeeze(source), squeeze(JSON.stringify({ name, arguments: args }))];
  const results = run.messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  const outputs = results.filter(({ output }) => output.includes(name)).map(({ output }) => squeeze(output));
  return outputs.some((output) => forms.some((form) => output.includes(form)));
}
