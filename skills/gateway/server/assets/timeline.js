// The timeline: one row for each event, grouped by run and step. It is one Tab stop, and the arrow keys move in it.

import { $, brief, element, Follower } from "./dom.js";
import { inspect } from "./inspector.js";
import { gistOf, labelOf, roleOf } from "./labels.js";
import { windowBar } from "./window.js";

const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, End: Infinity, Home: -Infinity };
const FROM_TRACE = "Read from the trace, so it lacks the rows for memory, skills, approvals and other details.";

const list = $("timeline");
const follower = new Follower(list);
let rows = []; // each is {event, label, node}, and one about a request also has `sent`: the event that measured it
let chosen;
let latest = {}; // of the run being drawn: its first row, group, step and request

export function addToTimeline(event) {
  if (event.type === "user" || !latest.group) startRun(event);
  if (event.type === "request" && event.step !== latest.step) startGroup(`Step ${event.step}`);
  if (event.type === "final") startGroup("The end");

  const row = { event, node: element(`div.row.${roleOf(event)}`) };
  Object.assign(row.node, { id: `row-${rows.length}`, role: "option", onclick: () => open(row) });
  draw(row, labelOf(event));
  if (event.type === "request") Object.assign(latest, { step: event.step, request: row });
  if (event.window) addWindow(row);
  latest.firstRow ??= row;
  latest.group.append(row.node);
  rows.push(row);
}

function draw(row, label) {
  row.label = label;
  const section = row.event.source?.section.replace(/^the \w+ /, "") ?? ""; // of a skill, only its name
  const gist = element("code", brief(gistOf(row.event), 100));
  row.node.replaceChildren(element("span", brief(label, 80)), element("small", section), gist);
}

function startRun({ job, text = "", number }) {
  const title = job ? "a scheduled job" : brief(text, 30);
  const heading = element("h3", `Run ${list.querySelectorAll("h3").length + 1}: ${title}`);
  list.append(heading);
  if (!number) list.append(element("p.note", FROM_TRACE));
  latest = {};
  startGroup("Getting ready");
  follower.follow(heading);
}

function startGroup(title) {
  latest.group = Object.assign(element("div", element("h4", title)), { role: "group", ariaLabel: title });
  list.append(latest.group);
}

/** Only this event, the one after the request's own, says what was sent and whether it was a side question. */
function addWindow(row) {
  row.sent = row.event;
  row.node.append(windowBar(row.event.window));
  latest.request.sent = row.event;
  if (row.event.data.isAside) draw(latest.request, `Step ${latest.step}: asked a side question`);
}

/** On a narrow screen the row's facts then cover the list. */
function open(row) {
  document.body.dataset.pane = "inspector";
  choose(row);
  $("back").focus();
}

function choose(row) {
  chosen?.node.removeAttribute("aria-selected");
  chosen = row;
  row.node.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", row.node.id);
  row.node.scrollIntoView({ block: "nearest" });
  follower.following = false;
  inspect(row);
}

function move(distance) {
  if (rows.length === 0) return;
  if (!chosen && Number.isFinite(distance)) return choose(latest.firstRow);
  choose(rows[Math.min(Math.max(rows.indexOf(chosen) + distance, 0), rows.length - 1)]);
}

export function clearTimeline() {
  rows = [];
  chosen = undefined;
  latest = {};
  for (const part of [list, $("heading"), $("facts")]) part.replaceChildren();
  list.removeAttribute("aria-activedescendant");
}

$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);
list.onkeydown = (press) => {
  const isOpening = press.key === "Enter" && chosen;
  if (!(isOpening || MOVES[press.key]) || press.altKey || press.metaKey) return;
  press.preventDefault();
  if (isOpening) open(chosen);
  else move(MOVES[press.key]);
};
