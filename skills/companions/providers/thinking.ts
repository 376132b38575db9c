// Many open models think aloud at the start of a reply, and many servers pass that on as if it were the answer:
//
//   <think>Seven eights… let me see.</think>56
//
// The history keeps it, as the model wrote it. This is the one place that splits it off: it is shown as reasoning, and
// the reply gets an `answer` without it. Tags further on are left alone: there, the model is talking about them.

import type { Layer } from "./attempt.ts";

const OPENING_TAGS = ["<think>", "<thinking>", "<reasoning>"];
const THOUGHTS = /^(\s*<(think|thinking|reasoning)>.*?(<\/\2>|$))+\s*/s;
// Some templates write the opening tag themselves, so that the reply holds only the closing one. It counts at
// the edge of a line or the end of a sentence. In the middle of one, the model is talking about the tag.
const LONE_CLOSING_TAG = /^<\/think>|<\/think>$|[.!?。]<\/think>/m;

export const splitThinking: Layer = (inner, { think }) => {
  let held = ""; // may turn out to be part of a tag
  let closingTag = ""; // set while the model is thinking
  let hasThought = false;
  let isAnswering = false;

  /** Shows the thinking in what is held, and returns the part of the answer that it brings. */
  function sort(): string {
    if (closingTag) {
      const end = held.indexOf(closingTag);
      const lastBracket = held.lastIndexOf("<");
      const endsInHalfATag = lastBracket >= 0 && closingTag.startsWith(held.slice(lastBracket));
      const certain = endsInHalfATag ? lastBracket : held.length;
      think(held.slice(0, end < 0 ? certain : end));
      held = held.slice(end < 0 ? certain : end + closingTag.length);
      if (end < 0) return "";
      closingTag = "";
    }
    const start = held.trimStart();
    const tag = OPENING_TAGS.find((opening) => start.startsWith(opening));
    if (tag) {
      closingTag = tag.replace("<", "</");
      held = start.slice(tag.length);
      hasThought = true;
      return sort();
    }
    const mayBecomeTag = OPENING_TAGS.some((opening) => opening.startsWith(start));
    if (mayBecomeTag) return "";
    isAnswering = true;
    return hasThought ? start : held;
  }

  return {
    ...inner,
    read(payload) {
      const words = inner.read(payload);
      if (isAnswering || !words) return words;
      held += words;
      return sort();
    },
    async finish() {
      const reply = await inner.finish();
      const answer = answerIn(reply.text);
      return answer === reply.text ? reply : { ...reply, answer };
    },
  };
};

/** A whole reply without its thinking. */
export function answerIn(text: string): string {
  const lone = LONE_CLOSING_TAG.exec(text);
  const lacksOpening = lone && !text.slice(0, lone.index).includes("<think>");
  return (lacksOpening ? `<think>${text}` : text).replace(THOUGHTS, "");
}
