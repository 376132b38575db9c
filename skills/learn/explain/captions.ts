// What is said at each stop: a label in plain words, and the data at hand.

import { type AgentEvent, type Args, asObject, clip } from "../../../agent-loop-mini.ts";
import { outline } from "./outline.ts";

const MAX_DATA = 900;

/** A `routine` stop comes round in every step or run, and is shown only the first time. */
export type Caption = { label: string; data: string; routine?: boolean };

/** By an event's type. One that is missing here goes by that name. A detail brings its own label. */
const EVENTS: Record<string, Omit<Caption, "data">> = {
  user: { label: "The prompt arrives" },
  steer: { label: "The user steers" },
  retry: { label: "The attempt failed" },
  assistant: { label: "The reply is whole", routine: true },
  tool_call: { label: "The model asks for a tool" },
  observation: { label: "The call's result", routine: true },
  block: { label: "A block of the answer is ready", routine: true },
  compaction: { label: "The history is shortened" },
  notice: { label: "A notice" },
  warning: { label: "A warning" },
  error: { label: "The run cannot go on" },
  final: { label: "The run ends", routine: true },
};
const ROUTINE_TOPICS = ["skills", "memory", "system", "frames", "call", "saved"];
const SAVED: Args = { user: "The prompt", assistant: "The reply", tool: "The result", checkpoint: "A new history" };

export function captionOf(event: AgentEvent): Caption {
  const { type, session: _session, time: _time, ...fields } = event;
  if (event.type === "request") {
    return { label: `Step ${event.step}: ask ${event.model}, with key ${event.key}`, data: "" };
  }
  if (event.type !== "detail")
    return { ...(EVENTS[type] ?? { label: type }), data: clip(JSON.stringify(fields), MAX_DATA) };

  const { topic = "", label = "A detail", data } = event;
  const whatIsSaved = topic === "saved" && SAVED[String(asObject(data).role)];
  return {
    label: whatIsSaved ? `${whatIsSaved} is saved` : label,
    data: clip(textOf(topic, data), MAX_DATA),
    routine: ROUTINE_TOPICS.includes(topic),
  };
}

function textOf(topic: string, data: unknown): string {
  if (topic === "saved") return JSON.stringify(data);
  if (topic === "system") return `${String(data).length} characters, which you will see in the request`;
  if (topic === "frames" && Array.isArray(data))
    return data.map((frame) => `data: ${JSON.stringify(frame)}`).join("\n");
  return outline(data ?? null).trim();
}

/** The first request is shown whole, and each later one by how it differs. So this knows nothing of any protocol. */
export function captionOfRequest(request: Args, previous?: Args): Caption {
  if (!previous) return { label: "The first request, whole", data: outline(request) };
  const changes: Args = {};
  for (const [name, value] of Object.entries(request)) {
    const before = previous[name];
    if (isSame(value, before)) continue;
    const isList = Array.isArray(value) && Array.isArray(before);
    changes[name] = isList ? value.filter((item, at) => !isSame(item, before[at])) : value;
  }
  if (Object.keys(changes).length === 0) return { label: "The same request again", data: "" };
  return { label: "What is new in this request", data: outline(clipTexts(changes)) };
}

/** Such as the one for a summary, which has messages of its own. */
export function captionOfSideRequest(request: Args): Caption {
  return { label: "A side request", data: outline(clipTexts(request)) };
}

/** Anthropic's mark for what to cache moves to the end of each request. The message that it left is not new. */
function isSame(one: unknown, other: unknown): boolean {
  const withoutMark = (name: string, value: unknown): unknown => (name === "cache_control" ? undefined : value);
  return JSON.stringify(one, withoutMark) === JSON.stringify(other, withoutMark);
}

function clipTexts(data: Args): Args {
  const json = JSON.stringify(data, (_name, value) => (typeof value === "string" ? clip(value, MAX_DATA) : value));
  return JSON.parse(json);
}
