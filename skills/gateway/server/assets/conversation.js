// The conversation on show. Opening one draws what is stored, and from then on its events are drawn as they come.

import { get, rememberSession } from "./api.js";
import { showApproval } from "./approval.js";
import { chatFollower, clearChat, endChat, showInChat, showUnheard, showUntraced, tell } from "./chat.js";
import { $, keepFocus } from "./dom.js";
import { addToTimeline, clearTimeline, timelineFollower } from "./timeline.js";

const ACTIVITIES = {
  user: () => "Working…",
  request: () => "Waiting for the model…",
  reasoning: () => "Thinking…",
  text: () => "Answering…",
  tool_call: ({ name }) => `Running ${name}…`,
  decision: () => "Working…",
  retry: ({ waitMs }) => `Trying again in ${Math.ceil(waitMs / 1000)} s…`,
  final: ({ status }) => (status === "waiting" ? "Waiting for your answer." : ""),
};

/** An empty `session` is a conversation that has not begun. */
export const shown = { session: "", running: false, approvals: [], activity: "" };
let early; // while a conversation is loading: the events that have come meanwhile
let lastDrawn; // the number of the latest event on show

export async function open(session) {
  if (session !== shown.session) clear();
  adopt(session);
  const mine = [];
  early = mine;
  let stored = { messages: [], events: [], warnings: [], approvals: [], number: 0 };
  try {
    if (session) stored = await get(`conversations/${encodeURIComponent(session)}`);
  } finally {
    if (early === mine) finishOpening(stored); // or else the user has chosen another since
  }
}

function finishOpening(stored) {
  // Coming back to a tab must not cost the reader their place.
  const isUnchanged = lastDrawn && lastDrawn === stored.events.at(-1)?.number && !stored.draft?.text;
  if (!isUnchanged) draw(stored);
  Object.assign(shown, { running: Boolean(stored.running), approvals: stored.approvals });
  showState();
  const missed = early.filter((event) => event.number > stored.number);
  early = undefined;
  for (const event of missed) hear(event);
}

/** Also gives a conversation that has not begun its id. */
export function adopt(session) {
  shown.session = session;
  rememberSession(session);
}

function clear() {
  lastDrawn = undefined;
  clearChat();
  clearTimeline();
  showIdle();
}

function draw({ messages, events, warnings, draft = {}, unheard = [], running }) {
  clear();
  const traceBegins = events[0]?.time ?? Infinity;
  for (const message of messages.filter(({ timestamp }) => timestamp < traceBegins)) showUntraced(message);
  for (const event of events) apply(event);
  for (const [type, delta] of Object.entries(draft)) apply({ type, delta });
  for (const text of unheard) showUnheard(text);
  if (!running && shown.running) shown.activity = ""; // the last run has no end
  if (!running) endChat();
  for (const warning of warnings) tell(warning);
  chatFollower.toEnd();
  timelineFollower.keepUp();
}

export function hear(event) {
  if (event.session !== shown.session) return;
  if (early) return early.push(event);
  apply(event);
  showState();
  chatFollower.keepUp();
  timelineFollower.keepUp();
}

function apply(event) {
  if (event.type === "seen") return;
  showInChat(event);
  addToTimeline(event);
  lastDrawn = event.number;
  shown.activity = ACTIVITIES[event.type]?.(event) ?? shown.activity;
  if (event.type === "user" || event.type === "final") shown.running = event.type === "user";
  if (event.type === "approval") shown.approvals.push(event);
  if (event.type === "decision") shown.approvals = shown.approvals.filter(({ id }) => id !== event.id);
}

export function showIdle() {
  Object.assign(shown, { running: false, approvals: [], activity: "" });
  showState();
}

function showState() {
  const [approval] = shown.approvals;
  const status = approval ? "Waiting for you: allow or deny the call above." : shown.activity;
  if ($("status").textContent !== status) $("status").textContent = status; // a screen reader reads each change
  if (!shown.running && document.activeElement === $("cancel")) keepFocus();
  $("cancel").hidden = !shown.running;
  $("examples").hidden = shown.running;
  $("prompt").placeholder = shown.running ? "Write to steer the run" : "Ask for something";
  $("show-chat").textContent = approval ? "Chat (waiting)" : "Chat";
  showApproval(approval);
}
