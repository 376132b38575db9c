// An echo is a model's thinking, often sealed, which is kept to be sent back with its reply. Any other model would
// refuse it, and so would the same model over another protocol. A seal can also go stale: Claude ties it to all that
// came before, which a summary or a new memory changes, and OpenAI to an account, which the next key may change.

import type { Args, Message, Run } from "../../../agent-loop-mini.ts";
import { modelId } from "../../shared/model.ts";
import type { Attempt, WireMessage } from "./attempt.ts";

/** `fields` go onto the reply's message, and `signatures` onto its calls, by id. */
type Echo = { model: string; fields: Args; signatures?: Args };

const stale = new WeakSet<Echo>();
const hasEchoes = new WeakMap<Run, boolean>(); // spares most runs a search of the history at each step
const echoOf = (message: Message) => (message.role === "assistant" ? (message.echo as Echo | undefined) : undefined);

function ownerIn({ run, protocol }: Attempt): string {
  return protocol === "chat" ? modelId(run.agent) : `${modelId(run.agent)} over ${protocol}`;
}

export function newEcho(attempt: Attempt, fields: Args, signatures: Args = {}): Echo {
  hasEchoes.set(attempt.run, true);
  return { model: ownerIn(attempt), fields, signatures };
}

/** For each reply in the question, its echo, if that may go back in this attempt. */
function echoesIn(attempt: Attempt): (Echo | undefined)[] {
  const owner = ownerIn(attempt);
  const echoes = attempt.question.messages.filter(({ role }) => role === "assistant").map(echoOf);
  return echoes.map((echo) => (echo?.model === owner && !stale.has(echo) ? echo : undefined));
}

/** The replies on the wire are those of the question, in the same order. A fork may drop old ones, so we count back. */
export function addEchoes(wire: WireMessage[], attempt: Attempt): void {
  const { run } = attempt;
  if (!hasEchoes.has(run)) hasEchoes.set(run, run.messages.some(echoOf));
  if (!hasEchoes.get(run)) return;
  const echoes = echoesIn(attempt);
  for (const message of wire.filter(({ role }) => role === "assistant").reverse()) {
    const echo = echoes.pop();
    Object.assign(message, echo?.fields);
    for (const call of message.tool_calls ?? []) call.extra_content = echo?.signatures?.[call.id];
  }
}

/** After a refusal that blames a seal. If there were any to drop, the request is worth sending again. */
export function dropEchoes(attempt: Attempt): boolean {
  const sent = echoesIn(attempt).filter((echo) => echo !== undefined);
  for (const echo of sent) stale.add(echo);
  return sent.length > 0;
}
