// The outermost layer watches a reply, whatever its protocol. It gives up on one that is only pings, shows the user
// what the file does not, and completes the count of tokens.

import { type Args, deadline, type Reply } from "../../../agent-loop-mini.ts";
import { masker } from "../../shared/masker.ts";
import { BYTES_PER_TOKEN } from "../../shared/model.ts";
import type { Layer } from "./attempt.ts";

const PING_PATIENCE = 5; // the file takes any bytes as a sign of life, but a server may send pings for ever
const SHOWN_FRAMES = 3;
const END = "\0"; // no key goes on with this, so it makes the masker let go of what it holds back

export const watchReply: Layer = (inner, attempt) => {
  const { question, run } = attempt;
  const { idleSeconds, secrets } = run.agent;
  const { signal, timer } = deadline(idleSeconds * PING_PATIENCE, run.signal);
  timer.unref(); // nothing clears it after an attempt that failed
  const maskThought = masker(run.agent);
  const maskAnswer = masker(run.agent);
  const frames: Args[] = [];
  let shown = ""; // what the file has been given to show

  function show(type: "text" | "reasoning", delta: string): void {
    if (delta && !question.isAside) run.emit({ type, delta });
  }
  attempt.onNews = () => timer.refresh();
  attempt.onThought = (words) => show("reasoning", maskThought(words));

  function read(payload: Args): string {
    if (frames.length < SHOWN_FRAMES) frames.push(JSON.parse(JSON.stringify(payload))); // layers will change it
    const words = maskAnswer(inner.read(payload));
    shown += words;
    return words;
  }

  async function finish(): Promise<Reply> {
    clearTimeout(timer);
    const reply = await inner.finish();
    if (!reply.finish) return reply; // it broke off, perhaps in the middle of a key
    show("reasoning", maskThought(END).slice(0, -END.length));
    // The end of the answer may have been held back. And what was shown may have turned out to be a thought.
    const answer = secrets.mask(reply.answer ?? reply.text);
    show("text", answer.startsWith(shown.trimEnd()) ? answer.slice(shown.length) : `\n\n${answer}`);

    const written = JSON.stringify(attempt.written);
    const holdsKey = [written, JSON.stringify(frames)].some((json) => secrets.mask(json) !== json); // maybe in pieces
    // The reply came as frames like these. The file's parser found them, and its reader glued their pieces together.
    if (!holdsKey) run.emit({ type: "detail", topic: "frames", label: "The reply's first frames", data: frames });
    // The file adds up the input and the output. It has not heard of caches, or of servers that give no counts.
    if (reply.usage?.cached) run.usage.cached = (run.usage.cached ?? 0) + reply.usage.cached;
    if (reply.usage) return reply;
    run.usage.input += Math.ceil(run.request.length / BYTES_PER_TOKEN);
    run.usage.output += Math.ceil(written.length / BYTES_PER_TOKEN);
    return reply;
  }

  return { ...inner, signal, read, finish };
};
