// Many open models think aloud at the start of a reply, and many servers pass that on as if it were the answer:
//
//   <think>Seven eights… let me see.</think>56
//
// The history keeps it, as the model wrote it. This is the one place that splits it off: it is shown as reasoning, and
// the reply gets an `answer` without it. Tags further on are left alone: there, the model is talking about them.

import type { Args, Reply } from "../../../agent-loop-mini.ts";
import type { Layer } from "./attempt.ts";
import { Gate, outsideQuotes } from "./markup.ts";

const OPENING_TAGS = ["<think>", "<thinking>", "<reasoning>"];
const OPENING_THOUGHTS = /\s*<(think|thinking|reasoning)>.*?(<\/\1>\s*|$)/gsy; // y: each starts where the last ended
// Some chat templates write <think> themselves, so that the reply holds only the closing tag, on a line of its own.
const LONE_TAG = outsideQuotes(/(?<lone>^<\/think>[ \t]*$)/);

/** This only chooses what to show early. The answer is cut from the whole reply, and watch.ts shows the rest of it. */
export const splitThinking: Layer = (inner, attempt) => {
  let start = ""; // of the reply, until it is clear whether that is a tag
  let thought: Gate | undefined;
  let hasAnswerBegun = false;
  const answer = new Gate("</think>", ...OPENING_TAGS);
  // Nothing marks the start of a thought that has no opening tag. If the model's last reply had one, we wait and see.
  answer.isShut = attempt.findings.omitsOpeningTag === true;

  function read(payload: Args): string {
    let words = inner.read(payload);
    if (hasAnswerBegun) return answer.push(words);
    if (!thought) {
      start += words;
      if (!words.trim()) return ""; // blanks decide nothing
      const opening = start.trimStart();
      const tag = OPENING_TAGS.find((tag) => opening.startsWith(tag));
      hasAnswerBegun = !tag && !OPENING_TAGS.some((tag) => tag.startsWith(opening));
      if (!tag) return hasAnswerBegun ? answer.push(start) : "";
      thought = new Gate(tag.replace("<", "</"));
      words = opening.slice(tag.length);
    }
    if (!thought.isShut) {
      const thinking = thought.push(words);
      attempt.onThought?.(thinking);
      words = thought.isShut ? thought.held.slice(thought.tags[0].length) : "";
    }
    hasAnswerBegun = words.trim() !== "";
    return answer.push(words.trimStart());
  }

  async function finish(): Promise<Reply> {
    const reply = await inner.finish();
    attempt.findings.omitsOpeningTag = loneTagIn(reply.text) !== undefined;
    const answer = answerIn(reply.text);
    return answer === reply.text ? reply : { ...reply, answer };
  }

  return { ...inner, read, finish };
};

/** A whole reply without its thinking. */
export function answerIn(text: string): string {
  const tag = loneTagIn(text);
  return tag ? text.slice(tag.index + tag[0].length).trimStart() : text.replace(OPENING_THOUGHTS, "");
}

function loneTagIn(text: string): RegExpExecArray | undefined {
  if (!text.includes("</think>")) return undefined;
  const tag = Array.from(text.matchAll(LONE_TAG)).find((match) => match.groups?.lone);
  const before = text.slice(0, tag?.index);
  return OPENING_TAGS.some((opening) => before.includes(opening)) ? undefined : tag;
}
