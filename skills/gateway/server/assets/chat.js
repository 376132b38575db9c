// The chat is drawn from events alone, by the same code whether they are arriving now or were stored, so a reload
// cannot show anything different.

import { $, brief, copyButton, element, Follower, update } from "./dom.js";
import { causeOf } from "./labels.js";
import { markdown } from "./markdown.js";

const NO_END = "This run has no recorded end: its process was killed, or a terminal is still running it.";

export const chatFollower = new Follower($("chat"));
let reply; // the one that is arriving: {text, reasoning, box}
let call; // the one that is running
let isOpen = false; // whether a run has begun and not ended
let nextDraw;

/** Messages that the run has not heard yet stay at the end. */
function add(node) {
  $("chat").insertBefore(node, $("chat").querySelector(":scope > .unheard"));
  return node;
}

export const note = (text) => add(element("p.note", text));
const problem = (text) => add(element("p.message.problem", text));

function currentReply() {
  reply ??= { text: "", reasoning: "", box: add(element("div")) };
  return reply;
}

/** A reply's thinking, folded, and its words. `mark` says why they break off. */
function drawReply({ text, reasoning, box, mark }) {
  const thinking = element("details.thinking", element("summary", "Thinking"), element("div", reasoning.trim()));
  Object.assign(thinking, { open: box.firstChild?.open, hidden: reasoning.trim() === "" });
  const words = element("div.message.assistant", ...markdown(text));
  if (mark) words.append(element("p.mark", mark));
  if (text.trim()) words.append(copyButton(text));
  update(box, [thinking, words]);
}

function finishReply(whole) {
  drawReply({ ...currentReply(), ...whole });
  reply = undefined;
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
  cancelAnimationFrame(nextDraw); // pieces can come faster than the screen is painted
  nextDraw = requestAnimationFrame(() => reply && drawReply(reply));
}

const SHOW = {
  user({ text, job, origin }) {
    endChat();
    isOpen = true;
    if (job) note(`Scheduled job: ${origin.task}`);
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
  retry({ kind }) {
    dropReply(); // a failed attempt leaves nothing behind
    note(`An attempt failed. ${causeOf(kind)}.`);
  },
  assistant({ text, answer = text, reasoning, thought = "", finish, noReply }) {
    finishReply({ text: answer, reasoning: reasoning + thought, mark: finish === "length" && "Cut off here" });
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
    call.firstChild.append(element("div.result", brief(output, 200)));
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
    if (partial) finishReply({ text: partial, mark: "Stopped here" });
    dropReply();
    if (status === "waiting") finishReply({ text });
    else if (status !== "done" && !fault && !job) problem(text); // a warning tells those, or a reminder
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

/** What a run that is going has not yet made an event of. */
export function showUnfinished(draft, unheard) {
  if (reply) drawReply(Object.assign(reply, draft));
  for (const message of $("chat").querySelectorAll(".unheard")) message.remove();
  for (const text of unheard) showUnheard(text);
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
  const message = element("p.message.user.unheard", text, element("div.mark", "The agent hears this after its step"));
  $("chat").append(message);
  return message;
}

/** Something that the page itself has to say. */
export function tell(text, as = problem) {
  as(text);
  chatFollower.follow();
}

export function clearChat() {
  endChat();
  $("chat").replaceChildren();
  chatFollower.follow();
}
