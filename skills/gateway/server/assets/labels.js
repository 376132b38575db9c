// What each event is called on the timeline, in plain words.

import { count, tokensIn } from "./window.js";

const FAILURES = {
  rate_limit: "The key is rate-limited",
  auth: "The key was refused",
  billing: "The key is out of credit",
  overflow: "The request was too long",
  timeout: "The reply stalled",
  server: "The model's server failed",
};
const DECISIONS = {
  allowed: "You allowed it",
  denied: "You denied it",
  steered: "You wrote instead, which denies it",
  "timed out": "Timed out, which denies it",
  cancelled: "The question was cancelled",
};
const ENDINGS = {
  done: "Finished",
  waiting: "Ended with a question for you",
  stopped: "Stopped short of an answer",
  failed: "Failed",
  aborted: "Cancelled",
};

const LABELS = {
  user: ({ job }) => (job ? "The clock sent a job" : "Took your message"),
  steer: () => "Heard your new message",
  request: ({ step }) => `Step ${step}: asked the model`,
  retry: ({ kind }) => causeOf(kind),
  assistant({ calls }) {
    const names = calls.map((call) => call.name).join(", ");
    return names ? `The model asked for ${names}` : "The model answered";
  },
  tool_call: ({ name }) => `Took up the call to ${name}`,
  approval: ({ call }) => `Asked you about ${call.name}`,
  decision: ({ outcome }) => DECISIONS[outcome],
  observation({ name, ok, ran }) {
    if (ran === false) return `Did not run ${name}`;
    return ok ? `Ran ${name}` : `The call to ${name} failed`;
  },
  detail({ topic, label = "A detail", data, window }) {
    if (window) return `Sent about ${count(tokensIn(window))} tokens`;
    return topic === "saved" ? `${label}: ${data.role}` : label;
  },
  compaction: () => "Summarised the history",
  notice: ({ message }) => message,
  warning: ({ message }) => `Warning: ${message}`,
  error: () => "Gave up",
  final: ({ status }) => ENDINGS[status],
  reminder: () => "Sent the job's own words",
};

/** The story of a run is told by these three. Every other row is the agent's bookkeeping. */
const ROLES = {
  person: ["user", "steer", "approval", "decision", "final", "reminder"],
  model: ["request", "assistant", "compaction"],
  tool: ["observation"],
};

export const causeOf = (kind) => FAILURES[kind] ?? "The request had to be changed";
export const labelOf = (event) => LABELS[event.type]?.(event) ?? event.type;

export function roleOf({ type, ok, status }) {
  if (["retry", "warning", "error"].includes(type) || ok === false || status === "failed") return "trouble";
  return Object.keys(ROLES).find((role) => ROLES[role].includes(type)) ?? "minor";
}

/** Who was asked, or what the model, its server or the tool said. */
export function gistOf({ type, calls, answer, text, output, message, model, key }) {
  if (type === "request") return key > 0 ? `${model}, with key ${key}` : model;
  if (type === "retry") return message;
  if (type !== "assistant") return output ?? "";
  return calls.map(({ args }) => JSON.stringify(args)).join(" ") || (answer ?? text);
}
