// The timeline: one row for each event, grouped by run and step. The list is one Tab stop, and the arrow keys move in it.

import { $, brief, element, Follower } from "./dom.js";
import { inspect } from "./inspector.js";
import { isTrouble, labelOf, tokensIn } from "./labels.js";
import { windowBar } from "./window.js";

const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, End: Infinity, Home: -Infinity };

const list = $("timeline");
const follower = new Follower(list);
let rows = []; // each is {event, label, node}, and one about a request also has `sent`: the event that measured it
let chosen;
let latest = {}; // of the run being drawn: its heading, first row, group, step, key and tool
let runs = 0;
let largestRequest = 0;

export function addToTimeline(event) {
  if (event.type === "text" || event.type === "reasoning") return;
  if (event.type === "user" || !latest.group) startRun(event);
  if (event.type === "request" && event.step !== latest.step) startGroup(`Step ${event.step}`);
  if (event.type === "final") startGroup("The end");
  if (event.type === "tool_call") latest.tool = event.name;

  const row = { event, label: labelOf(event, latest) };
  const section = element("small", event.source?.section ?? "");
  row.node = element(isTrouble(event) ? "div.row.trouble" : "div.row", element("span", brief(row.label, 80)), section);
  Object.assign(row.node, { id: `row-${rows.length}`, role: "option", onclick: () => choose(row) });
  if (event.type === "request") Object.assign(latest, { step: event.step, key: event.key, request: row });
  if (event.window) addWindow(row);
  latest.firstRow ??= row;
  latest.group.append(row.node);
  rows.push(row);
}

function startRun({ job, text = "" }) {
  runs++;
  const heading = element("h3", `Run ${runs}: ${job ? "a scheduled job" : brief(text, 60)}`);
  list.append(heading);
  latest = { heading, key: 0 };
  startGroup("Getting ready");
}

function startGroup(title) {
  latest.group = Object.assign(element("div", element("h4", title)), { role: "group", ariaLabel: title });
  list.append(latest.group);
}

/** The bars share one scale, so that the requests can be seen to grow. */
function addWindow(row) {
  row.sent = row.event;
  if (latest.request) latest.request.sent = row.event;
  row.node.append(windowBar(row.event.window));
  largestRequest = Math.max(largestRequest, tokensIn(row.event.window));
  list.style.setProperty("--largest", largestRequest);
}

/** A run in progress shows its newest row, and a finished one its start. A reader who is busy here is left alone. */
export function scrollTimeline(event) {
  if (event?.type === "user" && document.activeElement !== list) follower.toEnd();
  else follower.keepUp();
  if (event?.type === "final" && follower.following) showStartOfRun();
}

export function showStartOfRun() {
  follower.following = false;
  list.scrollTop = latest.heading?.offsetTop ?? 0;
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

export function clearTimeline() {
  rows = [];
  chosen = undefined;
  latest = {};
  runs = 0;
  largestRequest = 0;
  list.replaceChildren();
  list.removeAttribute("aria-activedescendant");
  follower.toEnd();
  inspect(undefined);
}

list.onkeydown = (press) => {
  const move = MOVES[press.key];
  if (!move || rows.length === 0 || press.altKey || press.metaKey) return;
  press.preventDefault();
  if (!chosen && Number.isFinite(move)) return choose(latest.firstRow);
  const wanted = rows.indexOf(chosen) + move;
  choose(rows[Math.min(Math.max(wanted, 0), rows.length - 1)]);
};
