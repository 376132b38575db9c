// The page's controls, and its one connection to the server. The other scripts each draw one part.

import { api, get, hearEvents, sessionInAddress } from "./api.js";
import { chatFollower, note, showUnheard, tell } from "./chat.js";
import { hear, keepDraft, open, rename, showIdle, shown } from "./conversation.js";
import { $, element, keepFocus } from "./dom.js";
import { listConversations } from "./list.js";

const RECONNECT_MS = 1000;
const POLL_MS = 3000;
const LIST_CHANGES = ["request", "approval", "decision", "final", "reminder", "seen", "deleted"];
const PUPPET_PROMPTS = {
  "Run a command": 'exec {"command":"ls"}',
  "Hit a rate limit": "fail 429",
  "Set a reminder": 'schedule {"action":"add","in":10,"prompt":"The tea is ready."}',
  "Show the request": "show",
};

let isSending = false;
let connection = new AbortController();

const reporting = (action) => (event) => action(event).catch((error) => tell(error.message));

async function showInfo() {
  const { model, workspace } = await get("info");
  const isPuppet = model === "puppet";
  const who = isPuppet ? "No real model: a puppet that does as you say" : model;
  $("info").replaceChildren(`${who}, in `, element("b", workspace.split("/").at(-1) || workspace));
  $("info").title = workspace;
  const example = ([label, prompt]) => Object.assign(element("button", label), { title: prompt, value: prompt });
  $("examples").replaceChildren(...Object.entries(isPuppet ? PUPPET_PROMPTS : {}).map(example));
}

async function switchTo(session) {
  try {
    await open(session);
  } catch (error) {
    if (error.status !== 404) throw error;
    await open(""); // it has been deleted
  } finally {
    listConversations();
  }
}

/** After any time without a connection, all that is on show may be out of date. */
async function catchUp() {
  $("offline").hidden = true;
  await showInfo();
  await switchTo(sessionInAddress() ?? shown.session);
}

function onEvent(event) {
  if (event.type === "connected") return reporting(catchUp)();
  if (event.type === "deleted" && event.session === shown.session) open("");
  hear(event);
  if (LIST_CHANGES.includes(event.type)) listConversations();
}

/** A browser allows six connections to one server, so a tab that is out of sight gives up its own, and only polls. */
async function connect() {
  connection.abort();
  connection = new AbortController();
  const { signal } = connection;
  while (!signal.aborted) {
    const error = document.hidden ? listConversations() : await hearEvents(onEvent, signal).catch((error) => error);
    if (signal.aborted) return;
    if (error) {
      showIdle(); // with the server gone, nothing is running, and no question can be answered
      $("offline").textContent = error.message;
      $("offline").hidden = false;
    }
    await new Promise((wake) => setTimeout(wake, error ? RECONNECT_MS : POLL_MS));
  }
}

async function send(text) {
  if (isSending || !text.trim()) return;
  isSending = true;
  try {
    getSelection().removeAllRanges();
    chatFollower.follow();
    if (text.trim() === "/help") tell((await get("help")).text, note);
    else if (!shown.running || !(await steer(text))) await startRun(text);
    // Only now, so that a refused message is not lost. What was typed meanwhile is kept too.
    if ($("prompt").value.startsWith(text)) $("prompt").value = $("prompt").value.slice(text.length);
    keepDraft();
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
  const isNew = !shown.session;
  if (isNew) rename(crypto.randomUUID());
  const response = await api("POST", "chat", { prompt, session: shown.session }).catch((error) => {
    if (isNew) rename("");
    throw error;
  });
  await response.body.cancel(); // the run goes on, and we hear it on the one connection
}

async function deleteConversation() {
  if (!confirm("Delete this conversation, and any jobs that it scheduled, for good?")) return;
  await api("DELETE", `conversations/${encodeURIComponent(shown.session)}`);
  await goTo("");
}

function goTo(session) {
  chatFollower.follow();
  showPane("chat");
  keepFocus();
  return switchTo(session);
}

async function upload() {
  const [file] = $("file").files;
  $("file").value = "";
  await api("PUT", `files/${encodeURIComponent(file.name)}`, file);
  tell(`${file.name} is in the workspace.`, note);
}

function showPane(pane) {
  document.body.dataset.pane = pane;
  $("show-chat").ariaPressed = pane === "chat";
  $("show-timeline").ariaPressed = pane === "timeline";
  $(pane).focus();
  listConversations(); // a reminder may have come into view
}

$("form").onsubmit = (event) => {
  event.preventDefault();
  reporting(send)($("prompt").value);
};
$("prompt").oninput = keepDraft;
$("prompt").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("form").requestSubmit();
};
$("examples").onclick = reporting(({ target }) => send(target.value ?? ""));
$("cancel").onclick = reporting(() => api("POST", "cancel", { session: shown.session }));
$("conversations").onchange = reporting(() => switchTo($("conversations").value));
$("elsewhere").onclick = reporting(() => goTo($("elsewhere").value));
$("new").onclick = reporting(() => goTo(""));
$("delete").onclick = reporting(deleteConversation);
$("attach").onclick = () => $("file").click();
$("file").onchange = reporting(upload);
$("show-chat").onclick = () => showPane("chat");
$("show-timeline").onclick = () => showPane("timeline");
$("back").onclick = () => showPane("timeline");
// A new address that differs only after the # does not reload the page, but it may bring a new token.
addEventListener("hashchange", connect);
document.addEventListener("visibilitychange", connect);
connect();
