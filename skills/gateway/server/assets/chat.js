// The chat: the conversation as its user sees it. It is drawn from events alone, by the same code whether they are
// arriving now or were stored, so a reload cannot show anything different.

import { $, brief, element, Follower, update } from "./dom.js";
import { markdown } from "./markdown.js";

const NO_END = "This run has no recorded end: its process was killed, or a terminal is still running it.";

const follower = new Follower($("chat"));
let reply; // the one that is arriving
let call; // the one that is running
let isOpen = false; // whether a run has begun and not ended

/** One reply of the model's: its thinking, folded, and its words. */
class Reply {
  text = "";
  reasoning = "";
  #thought = element("div");
  #thinking = element("details.thinking", element("summary", "Thinking"), this.#thought);
  #words = element("div.message.assistant");
  #frame = 0;
  box = element("div", this.#thinking, this.#words);

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    update(this.#thought, [new Text(this.reasoning.trim())]);
    this.#thinking.hidden = this.reasoning.trim() === "";
    update(this.#words, markdown(this.text));
    this.#words.hidden = this.text.trim() === "";
  }

  /** Pieces can come faster than the screen is painted. */
  drawSoon() {
    this.#frame ||= requestAnimationFrame(() => {
      this.draw();
      follower.keepUp();
    });
  }

  mark(why) {
    this.#words.append(element("p.mark", why));
  }
}

/** Messages that the run has not heard yet stay at the end. */
function add(node) {
  $("chat").insertBefore(node, $("chat").querySelector(":scope > .unheard"));
  return node;
}

const note = (text) => add(element("p.note", text));
const problem = (text) => add(element("p.message.problem", text));

function currentReply() {
  if (!reply) {
    reply = new Reply();
    reply.draw();
    add(reply.box);
  }
  return reply;
}

function finishReply(whole) {
  const finished = Object.assign(currentReply(), whole);
  reply = undefined;
  finished.draw();
  return finished;
}

function dropReply() {
  reply?.box.remove();
  reply = undefined;
}

function showUser(text) {
  $("chat").querySelector(".unheard")?.remove();
  add(element("p.message.user", text));
}

function showPiece({ type, delta, job }) {
  if (job) return; // it may turn out to be NO_REPLY
  currentReply()[type] += delta;
  reply.drawSoon();
}

const SHOW = {
  user({ text, job }) {
    endChat();
    isOpen = true;
    if (job) note(`Scheduled job: ${text.slice(text.indexOf("\n\n")).trim()}`);
    else showUser(text);
  },
  steer: ({ text }) => showUser(text),
  // A reply takes its place when it is asked for. So one that is stopped stays above a message that came meanwhile.
  request() {
    dropReply();
    currentReply();
  },
  text: showPiece,
  reasoning: showPiece,
  retry({ message }) {
    dropReply(); // a failed attempt leaves nothing behind
    note(`Trying again after: ${message}`);
  },
  assistant({ text, answer = text, reasoning, finish, noReply }) {
    const finished = finishReply({ text: answer, reasoning });
    if (finish === "length") finished.mark("Cut off here");
    if (noReply) note("It had nothing to report.");
  },
  tool_call({ name, args }) {
    const what = Object.values(args ?? {}).map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
    call = add(element("details.call", element("summary", `${name} ${brief(what.join(" "), 100)}`)));
    call.append(element("pre", JSON.stringify(args, null, 2)));
  },
  observation({ name, ok, output }) {
    if (!call) SHOW.tool_call({ name, args: {} });
    call.firstChild.prepend(ok ? "✓ " : "✗ ");
    call.firstChild.append(element("span.result", brief(output, 200)));
    call.append(element("pre", output));
    call = undefined;
  },
  decision({ outcome }) {
    if (outcome === "timed out") problem("Timed out: nobody answered, so the call was not run. You can ask again.");
  },
  compaction: ({ message }) => note(message),
  notice: ({ message }) => note(message),
  warning: ({ message }) => problem(message),
  reminder: ({ text }) => problem(text),
  final({ status, text, fault, partial, job }) {
    isOpen = false;
    if (partial) finishReply({ text: partial }).mark("Stopped here");
    dropReply();
    if (status === "waiting") finishReply({ text });
    else if (status !== "done" && !job) problem(fault ?? text); // a job's is told in the reminder that follows
  },
};

export function showInChat(event) {
  SHOW[event.type]?.(event);
}

/** Messages from before the trace begins, as when a session was copied here without it. */
export function showUntraced(message) {
  if (message.role === "user") showUser(message.text);
  if (message.role === "assistant") finishReply({ text: message.text });
  for (const result of message.toolResults ?? []) SHOW.observation(result);
}

/** Call this when no run is going. */
export function endChat() {
  if (isOpen) problem(NO_END);
  isOpen = false;
  call = undefined;
  dropReply();
}

/** A message that steers is heard only between steps, which may take a while. Returns its element. */
export function showUnheard(text) {
  const message = element("p.message.user.unheard", text, element("span.mark", "The agent hears this after its step"));
  $("chat").append(message);
  follower.toEnd();
  return message;
}

export function tell(kind, text) {
  if (kind === "problem") problem(text);
  else note(text);
  follower.toEnd();
}

export function clearChat() {
  dropReply();
  call = undefined;
  isOpen = false;
  $("chat").replaceChildren();
  follower.toEnd();
}

export { follower as chatFollower };
