// Many open models think aloud at the start of a reply, and many servers pass that on as if it were the answer:
//
//   <think>Seven eights… let me see.</think>56
//
// The history keeps it, as the model wrote it. While it arrives we pass it off as reasoning, so that it stays out of
// blocks and pipes. Tags further on in a reply are left alone: there, the model is talking about them.

import type { Draft, Protocol, Run } from "../../../agent-loop-mini.ts";

const OPENING_TAGS = ["<think>", "<thinking>", "<reasoning>"];
// Some templates write the opening tag themselves, so that the reply holds only the closing one. It counts at
// the edge of a line or the end of a sentence. In the middle of one, the model is talking about the tag.
const LONE_CLOSING_TAG = /^<\/think>|<\/think>$|[.!?。]<\/think>/m;

/** Sorts a reply into thinking and answer, piece by piece. */
class Sorter {
  whole = "";
  held = ""; // may turn out to be part of a tag
  thinking = ""; // sorted, and not yet collected
  private closingTag = ""; // set while the model is thinking
  private hasThought = false;
  private isAnswering = false;

  /** Returns the part of the answer that this piece brings. */
  push(piece: string): string {
    if (!piece) return "";
    this.whole += piece;
    if (this.isAnswering) return piece;
    this.held += piece;
    while (true) {
      if (this.closingTag && !this.readThought()) return "";
      const start = this.held.trimStart();
      const tag = OPENING_TAGS.find((opening) => start.startsWith(opening));
      if (!tag) return this.beginAnswer(start);
      this.closingTag = tag.replace("<", "</");
      this.held = start.slice(tag.length);
      this.hasThought = true;
    }
  }

  /** The answer came first, as in most replies, so there is nothing to sort. */
  get isPlain(): boolean {
    return this.isAnswering && !this.hasThought;
  }

  /** What is held back at the end of the reply, if it belongs to the answer. */
  leftOver(): string {
    return this.closingTag || !this.held.trim() ? "" : this.held;
  }

  /** True once the thought has ended. */
  private readThought(): boolean {
    const end = this.held.indexOf(this.closingTag);
    if (end >= 0) {
      this.thinking += this.held.slice(0, end);
      this.held = this.held.slice(end + this.closingTag.length);
      this.closingTag = "";
      return true;
    }
    const lastBracket = this.held.lastIndexOf("<");
    const endsInHalfATag = lastBracket >= 0 && this.closingTag.startsWith(this.held.slice(lastBracket));
    const certain = endsInHalfATag ? lastBracket : this.held.length;
    this.thinking += this.held.slice(0, certain);
    this.held = this.held.slice(certain);
    return false;
  }

  private beginAnswer(start: string): string {
    const mayBecomeTag = OPENING_TAGS.some((opening) => opening.startsWith(start));
    if (mayBecomeTag) return "";
    const answer = this.hasThought ? start : this.held;
    this.held = "";
    this.isAnswering = true;
    return answer;
  }
}

export function hideThinking(inner: Protocol): Protocol {
  // `reasoning` is what the server itself sent as such. Only that may go back to it in an echo.
  const replies = new WeakMap<Draft, { sorter: Sorter; reasoning: string }>();
  return {
    ...inner,
    read(payload, draft) {
      let reply = replies.get(draft);
      if (!reply) {
        reply = { sorter: new Sorter(), reasoning: "" };
        replies.set(draft, reply);
      }
      if (reply.sorter.isPlain) return inner.read(payload, draft);
      const { text, reasoning } = draft;
      // The file shows whatever is added to the draft. So the frame is read into an empty one, and then sorted.
      draft.text = "";
      draft.reasoning = "";
      inner.read(payload, draft);
      reply.reasoning += draft.reasoning;
      draft.text = text + reply.sorter.push(draft.text);
      draft.reasoning = reasoning + draft.reasoning + reply.sorter.thinking;
      reply.sorter.thinking = "";
    },

    finish(draft, run) {
      const reply = replies.get(draft);
      if (reply && !reply.sorter.isPlain) {
        showLate(reply.sorter.leftOver(), run);
        draft.text = reply.sorter.whole;
        draft.reasoning = reply.reasoning;
      }
      return inner.finish(draft, run);
    },
  };
}

/** A whole reply without its thinking. It is always the reply's last part. */
export function answerIn(text: string): string {
  const lone = LONE_CLOSING_TAG.exec(text);
  const lacksOpening = lone && !text.slice(0, lone.index).includes("<think>");
  const sorter = new Sorter();
  const answer = sorter.push(lacksOpening ? `<think>${text}` : text);
  return answer + sorter.leftOver();
}

/** Shows text that was held back until the reply had ended. A side request has no hooks, and is never shown. */
export function showLate(text: string, run: Run): void {
  if (text && run.hooks.length > 0) run.emit({ type: "text", delta: run.agent.auth.mask(text) });
}
