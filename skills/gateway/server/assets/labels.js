// What each event is called on the timeline, in plain words.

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
  request: ({ window }) => `Sent about ${tokensIn(window).toLocaleString("en")} tokens`,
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
  stopped: "Stopped at a limit",
  failed: "Failed",
  aborted: "Cancelled",
};

/** `latest` has the `key` of the latest request, and the `tool` of the latest call. */
const LABELS = {
  user: ({ job }) => (job ? "The clock sent a job" : "Took your message"),
  steer: () => "Heard your new message",
  request: ({ key }) => (key > 0 ? `Asked the model, with key ${key}` : "Asked the model"),
  retry: ({ kind }, { key }) => FAILURES[kind]?.(key) ?? "Mended the request",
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
  detail: (event, latest) => DETAILS[event.label]?.(event, latest) ?? `Noted ${event.label ?? "something"}`,
  block: () => "Cut a chat-sized block",
  compaction: () => "Summarised the history",
  notice: ({ message }) => message,
  warning: ({ message }) => `Warning: ${message}`,
  error: () => "Gave up",
  final: ({ status }) => ENDINGS[status],
};

export const tokensIn = ({ instructions, tools, history, fresh }) => instructions + tools + history + fresh;

export function labelOf(event, latest) {
  return LABELS[event.type]?.(event, latest) ?? event.type;
}

export function isTrouble({ type, ok, status }) {
  return ["retry", "warning", "error"].includes(type) || ok === false || status === "failed";
}
