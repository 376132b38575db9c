// --explain: a guided tour of your own run. Each event is a stop: the line that is acting, its comment, and the data.

import { relative } from "node:path";
import { type Agent, type AgentEvent, type Args, asObject, type Run } from "../../../agent-loop-mini.ts";
import { type Caption, captionOf, captionOfRequest, captionOfSideRequest } from "./captions.ts";
import { indent } from "./outline.ts";
import { findStop, type Stop } from "./stops.ts";

export { findStop, linesOf, type Stop, stopAt } from "./stops.ts";

const FROM_HERE_ON = "Each step now goes the same way, so the tour keeps to what is new. --json has every stop.";

export default function (agent: Agent): void {
  const explainedPlaces = new Set<string>();
  const shownLabels = new Set<string>();
  const lastRequests = new Map<string, Args>(); // by session
  let isPastFirstStep = false;

  function captionIn(run: Run, event: AgentEvent): Caption {
    if (event.type !== "detail" || event.topic !== "request") return captionOf(event);
    const request: Args = JSON.parse(run.request);
    if (asObject(event.data).isAside) return captionOfSideRequest(request);
    const previous = lastRequests.get(run.session);
    lastRequests.set(run.session, request);
    return captionOfRequest(request, previous);
  }

  /** Only the first visit to a line gets its comment. */
  function show(stop: Stop, { label, data }: Caption): void {
    const place = placeOf(stop);
    agent.log(`\n▸ ${label} · ${stop.section} · ${place}`, "bold");
    if (stop.comment && !explainedPlaces.has(place)) agent.log(indent(stop.comment));
    if (data) agent.log(data.replace(/^/gm, "  │ "), "dim");
    explainedPlaces.add(place);
    shownLabels.add(label);
  }

  agent.hooks.push({
    onEvent(event, run) {
      if (event.type === "text" || event.type === "reasoning" || run.header.parent) return;
      if (event.type === "request" && event.step > 1 && !isPastFirstStep) {
        isPastFirstStep = true;
        agent.log(`\n${FROM_HERE_ON}`);
      }
      const stop = findStop();
      if (!stop) return;
      const caption = captionIn(run, event);
      const isRepeat = caption.routine && shownLabels.has(caption.label);
      if (!isRepeat) show(stop, caption);
    },
  });
}

/** As FILE:LINE, which most terminals and editors can open. */
function placeOf({ file, line }: Stop): string {
  const nearby = relative(process.cwd(), file);
  return `${nearby.startsWith("..") ? file : nearby}:${line}`;
}
