// One row, looked at closely: why it happened, its data, and the code that did it. The explanation is the comment that
// stands above that code, so there is no second copy to go stale.

import { get } from "./api.js";
import { $, element } from "./dom.js";
import { windowPicture } from "./window.js";

const NOTHING_CHOSEN = "Choose a row of the timeline to see why it happened, its data, and the code that did it.";
const NO_COMMENT = "No comment stands above this line. The source below shows what it does.";
const NO_SOURCE = "This row was read from the trace, which does not record the line that made it.";
const FROM_TRACE = "This run is from another process, or long ago, so it has only the rows that its trace holds.";
// These two events are the server's own, in skills/gateway/server/approvals.ts.
const OWN_EXPLANATIONS = {
  approval: "This tool is risky, so the run pauses in agent.approve until you answer. The model cannot skip this.",
  decision: "Only a yes lets the call run. Any other answer becomes the call's result, so the model learns why.",
};
const ENVELOPE = ["type", "session", "time", "number", "source", "window", "job", "noReply"];

let current;

export function inspect(row) {
  current = row;
  $("heading").textContent = row?.label ?? "The chosen row";
  $("explanation").textContent = row ? explain(row.event) : NOTHING_CHOSEN;
  $("facts").hidden = !row;
  $("window").replaceChildren(...(row?.sent ? requestView(row.sent) : []));
  $("data").textContent = row ? dataOf(row.event) : "";
  $("place").textContent = "";
  $("source").replaceChildren();
  $("inspector").scrollTop = 0;
  if (row?.event.source) showSource(row).catch((error) => $("source").replaceChildren(error.message));
}

function explain({ source, number, type }) {
  if (OWN_EXPLANATIONS[type]) return OWN_EXPLANATIONS[type];
  const comment = source ? source.comment.replaceAll("\n", " ") || NO_COMMENT : NO_SOURCE;
  return type === "user" && !number ? `${comment}\n\n${FROM_TRACE}` : comment;
}

/** Text is shown as text, since escaped line breaks are hard to read. */
function dataOf(event) {
  const own = Object.entries(event).filter(([name]) => !ENVELOPE.includes(name));
  const data = event.type === "detail" ? event.data : Object.fromEntries(own);
  if (typeof data !== "object" || data === null) return String(data) || "(nothing)";
  const lines = Object.entries(data).map(([name, value]) => {
    const isLongText = typeof value === "string" && value.includes("\n");
    return isLongText ? `${name}:\n${value.replace(/^/gm, "  ")}` : `${name}: ${JSON.stringify(value, null, 2)}`;
  });
  return lines.join("\n");
}

function requestView({ window, number }) {
  const body = element("pre");
  const whole = element("details", element("summary", "The whole request"), body);
  whole.ontoggle = async () => {
    try {
      body.textContent ||= JSON.stringify(await get(`requests/${number}`), null, 2);
    } catch (error) {
      body.textContent = error.message;
    }
  };
  return [element("h3", "What fills the window"), windowPicture(window), whole];
}

async function showSource(row) {
  const { file, line, section } = row.event.source;
  $("place").textContent = `The source: ${file}:${line}${section.startsWith("§") ? ` · ${section}` : ""}`;
  const { firstLine, lines } = await get(`source/${encodeURIComponent(`${file}:${line}`)}`);
  if (row !== current) return; // the reader has moved on
  const nodes = lines.map((text, at) => {
    const isComment = /^\s*(\/\/|\/\*)/.test(text);
    const code = element(isComment ? "code.comment" : "code", text.replace(/─{4,}/, "───"));
    return element("div", element("span", String(firstLine + at)), code);
  });
  const acting = nodes[line - firstLine];
  acting.classList.add("acting");
  $("source").replaceChildren(...nodes);
  $("source").scrollTop = acting.offsetTop - $("source").clientHeight / 2;
}
