// One row, looked at closely: why it happened, the code that did it, and its data. The explanation is the comment that
// stands above that code, so there is no second copy to go stale.

import { get } from "./api.js";
import { $, element } from "./dom.js";
import { windowPicture } from "./window.js";

const NO_SOURCE = "This row was read from the trace, which does not record the line that made it.";
const EDITED = "This file has been edited since. Below is the code that the server runs until it is restarted.";
const ENVELOPE = ["type", "session", "time", "number", "source", "window", "job", "thought", "noReply"];
const LINES_AROUND = 2;

export function inspect({ label, event, sent }) {
  $("heading").textContent = label;
  const why = event.source ? event.source.comment : NO_SOURCE;
  $("facts").replaceChildren(element("p.explanation", why));
  $("facts").scrollTop = 0;
  if (event.source) $("facts").append(sourceView(event.source));
  if (sent) {
    const whole = unfolding("The whole request", async () => outline(await get(`requests/${sent.number}`)));
    $("facts").append(element("h3", "What fills the window"), windowPicture(sent.window), whole);
  }
  const own = Object.fromEntries(Object.entries(event).filter(([name]) => !ENVELOPE.includes(name)));
  const data = outline(event.type === "detail" ? own.data : own);
  if (data && data !== "{}") $("facts").append(element("h3", "The data"), element("pre.data", data));
}

/** JSON, set out to be read: a field to a line, and text as it is, since escaped line breaks hide its shape. */
function outline(value) {
  if (typeof value === "string" && value) return value;
  if (!value || typeof value !== "object" || Object.keys(value).length === 0) return JSON.stringify(value);
  const line = ([name, field]) => element("div", element("small", `${name}: `), outline(field));
  return element("div.fields", ...Object.entries(value).map(line));
}

/** A fold whose content is fetched when it is opened. */
function unfolding(title, load) {
  const content = element("pre");
  const fold = element("details", element("summary", title), content);
  fold.ontoggle = async () => {
    content.replaceChildren(await load().catch((error) => error.message));
    if (fold.open) content.querySelector(".acting")?.scrollIntoView({ block: "center" });
  };
  return fold;
}

/** A few lines round the cited one, so that it is in sight on any screen. Its whole section is a click away. */
function sourceView({ file, line, section }) {
  const view = element("div.source", element("h3", `${file}:${line} · ${section}`));
  function show({ firstLine, lines, isEdited }) {
    const listing = (from, to) => {
      const own = lines.slice(from, to).map((text, at) => lineOfCode(text, firstLine + from + at, line));
      return element("div.listing", ...own);
    };
    const at = line - firstLine;
    if (isEdited) view.append(element("p.mark", EDITED));
    view.append(element("pre", listing(Math.max(0, at - LINES_AROUND), at + LINES_AROUND + 1)));
    view.append(unfolding("The whole section", async () => listing(0)));
    view.querySelector(".acting").scrollIntoView({ block: "nearest" });
  }
  get(`source/${encodeURIComponent(`${file}:${line}`)}`).then(show, (error) => view.append(error.message));
  return view;
}

function lineOfCode(text, number, acting) {
  const isComment = /^\s*(\/\/|\/\*)/.test(text);
  const code = element(isComment ? "span.comment" : "span", text.replace(/─{4,}/, "───"));
  return element(number === acting ? "div.acting" : "div", element("small", String(number)), code);
}
