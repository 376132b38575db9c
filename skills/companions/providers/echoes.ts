// An echo is a model's sealed thinking, kept to be sent back. Any other model would refuse it, and so would the same
// model over another protocol. A seal can also go stale: Claude ties it to all that came before, which a new memory or
// a summary changes, and OpenAI ties it to an account, which the next key may change. The session then goes on without.

import { type Args, type Failure, type Message, modelId, type Run } from "../../../agent-loop-mini.ts";

export type Reply = Extract<Message, { role: "assistant" }>;
type Echo = NonNullable<Reply["echo"]>;

const stale = new WeakSet<Echo>();
/** A chat echo has the bare model id, which is all that the file's own code accepts. */
const ownerIn = ({ agent }: Run): string => `${modelId(agent)} over ${agent.protocolName}`;

export function newEcho(fields: Args, run: Run): Echo {
  return { model: ownerIn(run), fields, signatures: {} };
}

/** The fields of the reply's echo, if it may go back in this run. */
export function echoOf({ echo }: Reply, run: Run): Args | undefined {
  return echo && echo.model === ownerIn(run) && !stale.has(echo) ? echo.fields : undefined;
}

/** After a refusal that blames a seal. If there were any to drop, the request is worth sending again. */
export function dropEchoes(failure: Failure, run: Run): Failure {
  let mended = false;
  for (const message of run.messages) {
    if (message.role !== "assistant" || !message.echo || !echoOf(message, run)) continue;
    stale.add(message.echo);
    mended = true;
  }
  return { ...failure, mended };
}
