// The page's controls, and its one connection to the server. The other scripts each draw one part.

import { api, get, hearEvents, sessionInAddress } from "./api.js";
import { chatFollower, showUnheard, tell } from "./chat.js";
import { adopt, hear, open, showIdle, shown } from "./conversation.js";
import { $, brief, keepFocus } from "./dom.js";

const RECONNECT_MS = 1000;
const LIST_CHANGES = ["user", "request", "approval", "decision", "final"];
const KEYLESS = {
  demo: "A scripted model that knows one question. To connect a real one, see .env.example.",
  puppet: 'No real model: it does as you say. Try: schedule {"action":"add","in":10,"prompt":"The tea is ready."}',
};

let demoPrompt = "";
let isSending = false;
let connection = new AbortController();
let listings = 0;

const reporting = (action) => (event) => action(event).catch((error) => tell("problem", error.message));

async function showInfo() {
  const { model, workspace, keyless, choices = [], ...info } = await get("info");
  if (demoPrompt || info.demoPrompt) $("prompt").value = info.demoPrompt ?? "";
  demoPrompt = info.demoPrompt ?? "";
  $("prompt").readOnly = Boolean(demoPrompt);
  $("info").textContent = KEYLESS[keyless] ?? `${model} in ${workspace}`;
  $("model").replaceChildren(...choices.map((name) => new Option(`The ${name}`, name, false, name === keyless)));
  $("model").hidden = choices.length === 0;
}

async function listConversations() {
  const listing = ++listings;
  const all = await get("conversations");
  if (listing !== listings) return; // a newer one is on its way
  const options = all.map(({ session, title, running, asking }) => {
    if (asking) return new Option(`(waiting for you) ${title}`, session);
    if (running) return new Option(`(running) ${title}`, session);
    return new Option(title || session, session);
  });
  $("conversations").replaceChildren(new Option("New conversation", ""), ...options);
  $("conversations").value = shown.session;
  $("delete").disabled = !shown.session;
  const asking = all.find(({ session, asking }) => asking && session !== shown.session);
  if (asking) pointElsewhere(asking.session, `Another conversation is waiting for you: ${brief(asking.title, 60)}`);
}

/** What happens in another conversation is announced, and does not pull the reader away from this one. */
function pointElsewhere(session, text) {
  $("elsewhere").hidden = false;
  $("elsewhere-text").textContent = text;
  $("elsewhere-open").onclick = reporting(() => {
    keepFocus();
    return switchTo(session);
  });
}

async function switchTo(session) {
  $("elsewhere").hidden = true;
  await Promise.all([open(session), listConversations()]);
}

/** After any time without a connection, all that is on show may be out of date. */
async function catchUp() {
  $("offline").hidden = true;
  await showInfo();
  await switchTo(sessionInAddress() ?? shown.session).catch((error) => {
    if (error.status !== 404) throw error;
    return switchTo("");
  });
}

function onEvent(event) {
  if (event.type === "connected") return reporting(catchUp)();
  hear(event);
  if (LIST_CHANGES.includes(event.type)) listConversations().catch(() => {}); // the banner tells of a lost server
  if (event.session === shown.session) return;
  if (event.type === "decision") $("elsewhere").hidden = true;
  if (event.type === "user" && !event.job) {
    pointElsewhere(event.session, `Another conversation has a new message: ${brief(event.text, 60)}`);
  }
  if (event.type === "assistant" && event.calls.length === 0 && !event.noReply) {
    pointElsewhere(event.session, `Another conversation has an answer: ${brief(event.text, 60)}`);
  }
}

/** A browser allows six connections to one server, so a tab that is out of sight gives up its own. */
async function connect() {
  connection.abort();
  connection = new AbortController();
  const { signal } = connection;
  while (!signal.aborted && !document.hidden) {
    const error = await hearEvents(onEvent, signal).catch((error) => error);
    if (signal.aborted) return;
    showIdle(); // with the server gone, nothing is running, and no question can be answered
    $("offline").textContent = error.message;
    $("offline").hidden = false;
    await new Promise((wake) => setTimeout(wake, RECONNECT_MS));
  }
}

async function send() {
  const text = $("prompt").value;
  if (isSending || !text.trim() || (demoPrompt && shown.running)) return;
  isSending = true;
  try {
    chatFollower.toEnd();
    const hasSteered = shown.running && (await steer(text));
    if (!hasSteered) await startRun(text);
    // Only now, so that a refused message is not lost. What was typed meanwhile is kept too.
    if (!demoPrompt) $("prompt").value = $("prompt").value.replace(text, "");
  } finally {
    isSending = false;
  }
}

/** Says whether there was still a run to steer. */
async function steer(text) {
  const message = showUnheard(text);
  try {
    await api("POST", "steer", { session: shown.session, text });
    return true;
  } catch (error) {
    message.remove();
    if (error.status !== 404) throw error;
    return false;
  }
}

async function startRun(prompt) {
  if (!shown.session) adopt(crypto.randomUUID());
  const response = await api("POST", "chat", { prompt, session: shown.session });
  await response.body.cancel(); // the run goes on, and we hear it on the one connection
}

async function deleteConversation() {
  if (!confirm("Delete this conversation, and any jobs that it scheduled, for good?")) return;
  await api("DELETE", `conversations/${encodeURIComponent(shown.session)}`);
  await startAfresh();
}

async function startAfresh() {
  showPane("chat");
  keepFocus();
  await switchTo("");
}

async function upload() {
  const [file] = $("file").files;
  $("file").value = "";
  await api("PUT", `files/${encodeURIComponent(file.name)}`, file);
  tell("note", `${file.name} is in the workspace.`);
}

/** The server starts again with another agent, at the same address. */
async function chooseModel() {
  await api("POST", "model", { name: $("model").value });
  connection.abort();
  await open("");
  setTimeout(connect, RECONNECT_MS);
}

function showPane(pane) {
  document.body.dataset.pane = pane;
  $("show-chat").ariaPressed = pane === "chat";
  $("show-timeline").ariaPressed = pane === "timeline";
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  reporting(send)();
};
$("prompt").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("form").requestSubmit();
};
$("cancel").onclick = reporting(() => api("POST", "cancel", { session: shown.session }));
$("conversations").onchange = reporting(() => switchTo($("conversations").value));
$("new").onclick = reporting(startAfresh);
$("delete").onclick = reporting(deleteConversation);
$("attach").onclick = () => $("file").click();
$("file").onchange = reporting(upload);
$("model").onchange = reporting(chooseModel);
$("show-chat").onclick = () => showPane("chat");
$("show-timeline").onclick = () => showPane("timeline");
// A new address that differs only after the # does not reload the page, but it may bring a new token.
addEventListener("hashchange", connect);
document.addEventListener("visibilitychange", connect);
connect();
