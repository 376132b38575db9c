// What each event is called on the timeline, in plain words.

import { count, tokensIn } from "./window.js";

const FAILURES = {
  rate_limit: (key) => `Key ${key} is rate-limited`,
  auth: (key) => `Key ${key} was refused`,
  billing: (key) => `Key ${key} is out of credit`,
  overflow: () => "The request was too long",
  timeout: () => "The reply stalled",
  server: () => "The model's server failed",
};
const SAVED = {
  user: "Saved the message",
  assistant: "Saved the reply",
  tool: "Saved the result",
  checkpoint: "Saved a shorter history",
};
const DETAILS = {
  "system prompt": () => "Built the system prompt",
  "skill catalog": () => "Listed the skills",
  memory: () => "Read the memory",
  request: ({ window }) => `Sent about ${count(tokensIn(window))} tokens`,
  "project rules": () => "Read the project's rules",
  "mended call": () => "Mended the call's arguments",
  "raw reply": () => "The reply began",
  "checked call": (_event, { tool }) => `Checked the call to ${tool}`,
  "saved line": ({ data }) => SAVED[data?.role] ?? "Saved a line",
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

/** `latest` has the `key` of the latest request, and the `tool` of the latest call. */
const LABELS = {
  user: ({ job }) => (job ? "The clock sent a job" : "Took your message"),
  steer: () => "Heard your new message",
  request: ({ step }) => `Step ${step}: asked the model`,
  retry({ kind, message }, { key }) {
    const cause = FAILURES[kind]?.(key) ?? "Mended the request";
    const status = /HTTP ([45]\d\d)/.exec(message)?.[1];
    return status ? `${status}: ${cause}` : cause;
  },
  assistant({ calls }) {
    const names = calls.map((call) => call.name).join(", ");
    return names ? `The model asked for ${names}` : "The model answered";
  },
  tool_call: ({ name }) => `Took up the call to ${name}`,
  approval: ({ call }) => `Asked you about ${call.name}`,
  decision: ({ outcome }) => DECISIONS[outcome],
  observation({ name, ok, output }) {
    if (ok) return `Ran ${name}`;
    return /^(Not run|Skipped)/i.test(output) ? `Did not run ${name}` : `${name} failed`;
  },
  detail: (event, latest) => DETAILS[event.label]?.(event, latest) ?? `Noted: ${event.label ?? "a detail"}`,
  block: () => "Cut a chat-sized block",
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

export const labelOf = (event, latest) => LABELS[event.type]?.(event, latest) ?? event.type;

export function roleOf({ type, ok, status }) {
  if (["retry", "warning", "error"].includes(type) || ok === false || status === "failed") return "trouble";
  return Object.keys(ROLES).find((role) => ROLES[role].includes(type)) ?? "minor";
}

/** Who was asked, or what the model or the tool said. */
export function gistOf({ type, calls, answer, text, output, model, key }) {
  if (type === "request") return key > 0 ? `${model}, with key ${key}` : model;
  if (type !== "assistant") return output ?? "";
  return calls.map(({ args }) => JSON.stringify(args)).join(" ") || (answer ?? text);
}
