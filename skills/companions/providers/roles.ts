// What strict chat templates demand of a history. A summary, steering, a cancel or the answer to a `wait` leaves the
// user speaking twice in a row, or straight after a result, and such a template then refuses the session for good.
//
//   stored   user  user  call  result          user
//   sent     user+user   call  result  filler  user

import { type Message, resultsOf } from "../../../agent-loop-mini.ts";

const FILLER: Message = { role: "assistant", text: "I have the results.", calls: [] };

/** The same conversation, with the user and the model speaking in turn. */
export function takeTurns(messages: Message[]): Message[] {
  const turns: Message[] = [];
  for (const message of withResultsInPlace(messages)) {
    const last = turns.at(-1);
    if (message.role === "user" && last?.role === "user") {
      turns[turns.length - 1] = { ...last, text: `${last.text}\n\n${message.text}` };
      continue;
    }
    if (message.role === "user" && last?.role === "tool") turns.push(FILLER);
    turns.push(message);
  }
  return turns;
}

/** Mistral takes only ids of nine letters and digits. Others refuse a long id, or one that an earlier step used. */
export function numberCalls(messages: Message[]): Message[] {
  let calls = 0;
  let results = 0;
  const idOf = (count: number): string => `call${String(count).padStart(5, "0")}`;
  return withResultsInPlace(messages).map((message) => {
    if (message.role === "assistant") {
      return { ...message, calls: message.calls.map((call) => ({ ...call, id: idOf(calls++) })) };
    }
    if (message.role === "tool") {
      return { ...message, toolResults: message.toolResults.map((result) => ({ ...result, id: idOf(results++) })) };
    }
    return message;
  });
}

/** A model may invent a tool such as "files.read". The call fails, but its name stays in the history, to be refused. */
export function plainNames(messages: Message[]): Message[] {
  return messages.map((message) => {
    if (message.role !== "assistant") return message;
    const calls = message.calls.map((call) => ({ ...call, name: call.name.replace(/[^\w-]/g, "_") }));
    return { ...message, calls };
  });
}

/** Each reply with calls is followed by one message that holds all their results, in order, whatever lay between. */
export function withResultsInPlace(messages: Message[]): Message[] {
  const ordered: Message[] = [];
  for (const [at, message] of messages.entries()) {
    if (message.role !== "tool") ordered.push(message);
    if (message.role !== "assistant" || message.calls.length === 0) continue;
    ordered.push({ role: "tool", toolResults: resultsOf(message.calls, messages, at) });
  }
  return ordered;
}
