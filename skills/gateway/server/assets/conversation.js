// The conversation on show. Opening one draws what is stored, and from then on its events are drawn as they come.

import { get, rememberSession, sessionInAddress } from "./api.js";
import { showApproval } from "./approval.js";
import { clearChat, endChat, showInChat, showUnfinished, showUntraced, tell } from "./chat.js";
import { $, keepFocus } from "./dom.js";
import { addToTimeline, clearTimeline } from "./timeline.js";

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
export const shown = { session: sessionInAddress() ?? "", running: false, approvals: [], activity: "" };
let early; // while a conversation is loading: the events that have come meanwhile
let drawn = []; // the events on show

const draftName = () => `draft ${shown.session}`;
export const keepDraft = () => sessionStorage.setItem(draftName(), $("prompt").value);
$("prompt").value = sessionStorage.getItem(draftName());
showState();

/** Gives a conversation that has not begun its id, or takes that back. */
export function rename(session) {
  sessionStorage.removeItem(draftName());
  shown.session = session;
  rememberSession(session);
  keepDraft();
}

export async function open(session) {
  if (session !== shown.session) clear();
  shown.session = session;
  rememberSession(session);
  $("prompt").value = sessionStorage.getItem(draftName());
  const mine = [];
  early = mine;
  try {
    const stored = session && (await get(`conversations/${encodeURIComponent(session)}`));
    if (stored && early === mine) draw(stored); // or else the user has chosen another since
  } finally {
    if (early === mine) early = undefined;
  }
}

function clear() {
  drawn = [];
  clearChat();
  clearTimeline();
  showIdle();
}

/** Only what is missing is added, so coming back to a tab does not cost the reader their place. */
function draw({ messages, events, warnings, draft, unheard = [], running, approvals, number }) {
  const wanted = events.filter(({ type }) => type !== "seen");
  const isStale = drawn.some(({ type, time }, at) => wanted[at]?.type !== type || wanted[at].time !== time);
  const isAfresh = isStale || drawn.length === 0;
  if (isAfresh) {
    clear();
    const traceBegins = events[0]?.time ?? Infinity;
    for (const message of messages.filter(({ timestamp }) => timestamp < traceBegins)) showUntraced(message);
  }
  for (const event of wanted.slice(drawn.length)) apply(event);
  showUnfinished(draft, unheard);
  if (!running && shown.running) shown.activity = ""; // the last run has no end
  if (!running) endChat();
  if (isAfresh) for (const warning of warnings) tell(warning);
  Object.assign(shown, { running, approvals });
  for (const event of early) if (event.number > number) apply(event);
  showState();
}

export function hear(event) {
  if (event.session !== shown.session) return;
  if (early) return early.push(event);
  apply(event);
  showState();
}

function apply(event) {
  if (event.type === "seen") return;
  showInChat(event);
  shown.activity = ACTIVITIES[event.type]?.(event) ?? shown.activity;
  if (event.type === "text" || event.type === "reasoning") return;
  addToTimeline(event);
  drawn.push(event);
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
