// Many open models think aloud at the start of a reply, and many servers pass that on as if it were the answer:
//
//   <think>Seven eights… let me see.</think>56
//
// The history keeps it, as the model wrote it. This is the one place that splits it off: it is shown as reasoning, and
// the reply gets an `answer` without it. Tags further on are left alone: there, the model is talking about them.

import type { Args, Reply } from "../../../agent-loop-mini.ts";
import type { Layer } from "./attempt.ts";

const OPENING_TAGS = ["<think>", "<thinking>", "<reasoning>"];
const OPENING_THOUGHTS = /\s*<(think|thinking|reasoning)>.*?(<\/\1>\s*|$)/gsy; // y: each starts where the last ended
// Some chat templates write <think> themselves, so that the reply holds only the closing tag. That counts at the edge
// of a line or the end of a sentence. In the middle of one, the model is talking about the tag.
const LONE_TAG = "</think>";
const ENDS_A_THOUGHT = /^<\/think>|<\/think>$|[.!?。]<\/think>/m;

export const splitThinking: Layer = (inner, attempt) => {
  // Nothing marks the start of such a thought. So we expect one if this model's last reply had one.
  const expectsLoneTag = attempt.findings.omitsOpeningTag === true;
  let closingTag = expectsLoneTag ? LONE_TAG : ""; // set while the model is thinking
  let phase: "opening" | "afterThought" | "answer" | "inDoubt" = "opening";
  let held = ""; // may turn out to be part of a tag

  function read(payload: Args): string {
    const words = inner.read(payload);
    if (phase === "inDoubt") return "";
    held += words;
    if (phase !== "answer" && !closingTag && !words.trim()) return ""; // blanks decide nothing
    while (phase !== "answer") {
      if (closingTag) {
        attempt.thought += takeUpTo(closingTag);
        if (!held.startsWith(closingTag)) return "";
        held = held.slice(closingTag.length);
        phase = "afterThought";
      }
      const start = held.trimStart();
      const tag = OPENING_TAGS.find((opening) => start.startsWith(opening)) ?? "";
      closingTag = tag.replace("<", "</");
      if (!tag && OPENING_TAGS.some((opening) => opening.startsWith(start))) return "";
      if (tag || phase === "afterThought") held = start.slice(tag.length);
      if (!tag) phase = "answer";
    }
    const answer = takeUpTo(LONE_TAG);
    if (held.startsWith(LONE_TAG)) phase = "inDoubt"; // the rest waits until the reply is whole, and we can tell
    return answer;
  }

  /** Takes what is held, up to the tag or to an end that may be the first half of it. */
  function takeUpTo(tag: string): string {
    let end = held.indexOf(tag);
    if (end < 0) end = held.lastIndexOf("<");
    if (end < 0 || !tag.startsWith(held.slice(end, end + tag.length))) end = held.length;
    const taken = held.slice(0, end);
    held = held.slice(end);
    return taken;
  }

  async function finish(): Promise<Reply> {
    const reply = await inner.finish();
    const isLone = hasLoneTag(reply.text, expectsLoneTag);
    if (isLone || reply.finish === "stop") attempt.findings.omitsOpeningTag = isLone;
    const answer = answerIn(reply.text, isLone);
    return answer === reply.text ? reply : { ...reply, answer };
  }

  return { ...inner, read, finish };
};

/** A whole reply without its thinking. */
export function answerIn(text: string, isLone = hasLoneTag(text, false)): string {
  return (isLone ? `<think>${text}` : text).replace(OPENING_THOUGHTS, "");
}

function hasLoneTag(text: string, isExpected: boolean): boolean {
  const at = isExpected ? text.indexOf(LONE_TAG) : text.search(ENDS_A_THOUGHT);
  const before = text.slice(0, Math.max(at, 0));
  const isInCodeBlock = before.split("```").length % 2 === 0;
  return at >= 0 && !before.includes("<think>") && !isInCodeBlock;
}
