// The timeline: one row for each event, grouped by run and step. It is one Tab stop, and the arrow keys move in it.

import { $, brief, element, Follower } from "./dom.js";
import { inspect } from "./inspector.js";
import { gistOf, labelOf, roleOf } from "./labels.js";
import { windowBar } from "./window.js";

const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, End: Infinity, Home: -Infinity };
const FROM_TRACE = `Read from the trace, so it lacks the rows for memory, skills, the system prompt, each request's \
size and body, raw replies, checks, approvals and saved lines.`;

const list = $("timeline");
export const timelineFollower = new Follower(list);
let rows = []; // each is {event, label, node}, and one about a request also has `sent`: the event that measured it
let chosen;
let latest = {}; // of the run being drawn: its first row, group, step, key, tool and request
let runs = 0;

export function addToTimeline(event) {
  if (event.type === "text" || event.type === "reasoning") return;
  if (event.type === "user" || !latest.group) startRun(event);
  if (event.type === "request" && event.step !== latest.step) startGroup(`Step ${event.step}`);
  if (event.type === "final") startGroup("The end");
  if (event.type === "tool_call") latest.tool = event.name;

  const row = { event, node: element(`div.row.${roleOf(event)}`) };
  Object.assign(row.node, { id: `row-${rows.length}`, role: "option", onclick: () => open(row) });
  draw(row, labelOf(event, latest));
  if (event.type === "request") Object.assign(latest, { step: event.step, key: event.key, request: row });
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
  runs++;
  const heading = element("h3", `Run ${runs}: ${job ? "a scheduled job" : brief(text, 30)}`);
  list.append(heading);
  if (!number) list.append(element("p.note", FROM_TRACE));
  latest = { key: 0 };
  startGroup("Getting ready");
  if (!chosen) timelineFollower.followUpTo(heading); // a reader who is busy here is left alone
}

function startGroup(title) {
  latest.group = Object.assign(element("div", element("h4", title)), { role: "group", ariaLabel: title });
  list.append(latest.group);
}

/** Only this event, the one after the request's own, says what was sent and whether it was a side question. */
function addWindow(row) {
  row.sent = row.event;
  row.node.append(windowBar(row.event.window));
  if (!latest.request) return;
  latest.request.sent = row.event;
  if (row.event.data.isAside) draw(latest.request, `Step ${latest.step}: asked a side question`);
}

/** On a narrow screen the row's facts then cover the list. */
function open(row) {
  document.body.dataset.pane = "inspector";
  choose(row);
}

function choose(row) {
  chosen?.node.removeAttribute("aria-selected");
  chosen = row;
  row.node.setAttribute("aria-selected", "true");
  list.setAttribute("aria-activedescendant", row.node.id);
  row.node.scrollIntoView({ block: "nearest" });
  timelineFollower.following = false;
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
  runs = 0;
  list.replaceChildren();
  list.removeAttribute("aria-activedescendant");
  inspect(undefined);
}

$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);
list.onkeydown = (press) => {
  if (press.key === "Enter" && chosen) open(chosen);
  if (!MOVES[press.key] || press.altKey || press.metaKey) return;
  press.preventDefault();
  move(MOVES[press.key]);
};
