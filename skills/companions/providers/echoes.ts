// An echo is a model's thinking, often sealed, which is kept to be sent back with its reply. Any other model would
// refuse it, and so would the same model over another protocol. A seal can also go stale: Claude ties it to all that
// came before, which a summary or a new memory changes, and OpenAI to an account, which the next key may change.

import type { Attempt, Echo, WireMessage } from "./attempt.ts";

export function addEchoes(wire: WireMessage[], { question, owner, findings, echoes }: Attempt): void {
  const replies = question.messages.filter((message) => message.role === "assistant");
  // The replies on the wire are those of the question, in the same order. A fork may drop old ones, so we count back.
  for (const message of wire.toReversed()) {
    const echo = message.role === "assistant" && (replies.pop()?.echo as Echo | undefined);
    if (!echo || echo.model !== owner || findings.staleEchoes.has(echo)) continue;
    Object.assign(message, echo.fields);
    for (const call of message.tool_calls ?? []) call.extra_content = echo.signatures?.[call.id];
    echoes.push(echo);
  }
}
