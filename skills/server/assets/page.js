// The page. Everything from the server is put in with textContent, so no model, tool or file can add markup.

const $ = (id) => document.getElementById(id);
const address = new URLSearchParams(location.hash.slice(1));
const POLL_MS = 1000;

// The conversation on show. Choosing another replaces this object, which tells old streams to stop drawing.
let view = { session: address.get("session") ?? "" };
let demoPrompt = "";

async function api(method, path, body) {
  const headers = { authorization: `Bearer ${address.get("token")}` };
  const response = await fetch(`/api/${path}`, {
    method,
    headers,
    body: body instanceof Blob ? body : JSON.stringify(body),
  });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}
const get = async (path) => (await api("GET", path)).json();

function add(parent, tag, text, className = "") {
  const following = parent.scrollHeight - parent.scrollTop - parent.clientHeight < 60;
  const element = parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
  if (following) parent.scrollTop = parent.scrollHeight;
  return element;
}
const say = (kind, text) => add($("chat"), "div", text, `message ${kind}`);
const reporting = (action) => (event) => action(event).catch((error) => say("problem", error.message));

function setRunning(running) {
  $("send").disabled = running;
  $("cancel").hidden = !running;
  $("status").textContent = running ? "Working…" : "";
}

function showReply({ text, calls }) {
  if (text) say("assistant", text);
  for (const { name, args } of calls) {
    if (name === "wait") say("assistant", String(args?.question));
    else say("note", `${name} ${JSON.stringify(args).slice(0, 200)}`);
  }
}
const showResult = ({ ok, output }) => say("note", `${ok ? "✓" : "✗"} ${output.slice(0, 200).trim()}`);

function showApproval({ id, call }) {
  // Invisible characters could hide part of a command, so they are spelt out.
  const visible = (text) =>
    text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (it) => `\\u{${it.codePointAt(0).toString(16)}}`);
  const lines = Object.entries(call.args).map(
    ([name, it]) => `${name}: ${typeof it === "string" ? it : JSON.stringify(it)}`,
  );
  const box = say("approval", `${call.name} needs your approval:\n${visible(lines.join("\n"))}\n`);
  for (const label of ["Allow", "Deny"]) {
    add(box, "button", label).onclick = reporting(async () => {
      box.remove();
      await api("POST", "approve", { id, allow: label === "Allow" });
    });
  }
  box.scrollIntoView({ block: "nearest" });
}

function addToTimeline({ source, type, session: _session, time: _time, ...data }) {
  const section = source?.section.split(" ")[0] ?? "";
  const row = add(
    $("timeline"),
    "button",
    `${section.padEnd(4)}${type.padEnd(12)}${JSON.stringify(data).slice(0, 160)}`,
  );
  row.onclick = reporting(async () => {
    $("timeline").querySelector("[aria-current]")?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    $("place").textContent = source ? `${type} · ${source.section}, line ${source.line}` : type;
    $("data").textContent = typeof data.data === "string" ? data.data : JSON.stringify(data, null, 2);
    const { firstLine, lines } = source ? await get(`source/${encodeURIComponent(source.section)}`) : { lines: [] };
    $("source").replaceChildren();
    for (const [at, text] of lines.entries()) {
      add(
        $("source"),
        "div",
        `${String(firstLine + at).padStart(4)}  ${text}`,
        firstLine + at === source.line ? "acting" : "",
      );
    }
    $("source").scrollTop = ($("source").querySelector(".acting")?.offsetTop ?? 0) - $("source").clientHeight / 2;
  });
}

function showEvent(event) {
  if (event.type === "text") {
    view.draft ??= say("assistant", "");
    view.draft.append(event.delta);
    $("chat").scrollTop = $("chat").scrollHeight;
  }
  if (event.type === "text" || event.type === "reasoning") return;
  addToTimeline(event);
  // The streamed text gives way to the whole reply, or to nothing if the attempt failed.
  if (["assistant", "retry", "final"].includes(event.type)) {
    view.draft?.remove();
    view.draft = undefined;
  }
  if (event.type === "user") say("user", event.text);
  if (event.type === "assistant") showReply(event);
  if (event.type === "observation") showResult(event);
  if (event.type === "approval") showApproval(event);
  if (event.message) say(event.type === "error" ? "problem" : "note", `${event.type}: ${event.message}`);
  if (event.type !== "final") return;
  for (const box of document.querySelectorAll(".approval")) box.remove();
  if (event.status === "stopped" || event.status === "aborted") say("problem", event.text);
}

async function listConversations() {
  const options = (await get("conversations")).map(({ session, title }) => new Option(title || session, session));
  $("conversations").replaceChildren(new Option("New conversation", ""), ...options);
  $("conversations").value = view.session;
  $("delete").disabled = !view.session;
}

function remember(session) {
  view.session = session;
  address.set("session", session);
  history.replaceState(null, "", `#${address}`);
}

/** Draws a stored conversation, and keeps drawing it while a run that we are not connected to goes on. */
async function open(session) {
  const mine = {};
  view = mine;
  remember(session);
  await listConversations();
  for (let drawn = ""; view === mine; await new Promise((wake) => setTimeout(wake, POLL_MS))) {
    const stored = session ? await get(`conversations/${session}`) : {};
    if (view !== mine || drawn === JSON.stringify(stored)) continue;
    drawn = JSON.stringify(stored);
    const { messages = [], events = [], approvals = [], warnings = [], running = false } = stored;
    for (const id of ["chat", "timeline"]) $(id).replaceChildren();
    for (const message of messages) {
      if (message.role === "user") say("user", message.text);
      else if (message.role === "assistant") showReply(message);
      else message.toolResults.forEach(showResult);
    }
    for (const warning of warnings) say("problem", warning);
    events.forEach(addToTimeline);
    approvals.forEach(showApproval);
    setRunning(running);
    if (!running) return;
  }
}

async function send(event) {
  event.preventDefault();
  if ($("send").disabled) return;
  const mine = view;
  setRunning(true);
  try {
    const response = await api("POST", "chat", { prompt: $("prompt").value, session: mine.session || undefined });
    $("prompt").value = demoPrompt; // only now, so that a refused prompt is not lost
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let read = await reader.read(); !read.done && view === mine; read = await reader.read()) {
      const frames = (unfinished + read.value).split("\n\n");
      unfinished = frames.pop();
      const events = frames.map((frame) => JSON.parse(frame.slice("data: ".length)));
      if (events.length && !mine.session) remember(events[0].session);
      events.forEach(showEvent);
    }
    await reader.cancel();
  } finally {
    if (view === mine) setRunning(false);
  }
  await listConversations();
}

$("form").onsubmit = reporting(send);
$("prompt").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("form").requestSubmit();
};
$("cancel").onclick = reporting(() => api("POST", "cancel", { session: view.session }));
$("conversations").onchange = reporting(() => open($("conversations").value));
$("delete").onclick = reporting(async () => {
  if (!confirm("Delete this conversation for good?")) return;
  await api("DELETE", `conversations/${view.session}`);
  await open("");
});
$("attach").onclick = () => $("file").click();
$("file").onchange = reporting(async () => {
  const [file] = $("file").files;
  $("file").value = "";
  await api("PUT", `files/${encodeURIComponent(file.name)}`, file);
  say("note", `${file.name} is in the workspace.`);
});

reporting(async () => {
  const info = await get("info");
  demoPrompt = info.demoPrompt ?? "";
  Object.assign($("prompt"), { value: demoPrompt, readOnly: Boolean(demoPrompt) });
  const demoNote = "The demo: the model is scripted and knows one question. To connect a real one, see .env.example.";
  $("info").textContent = demoPrompt ? demoNote : `${info.model} in ${info.workspace}`;
  await open(view.session);
})();
