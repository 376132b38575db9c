// Some servers refuse a request that the rest accept, and say why. We keep no list of who wants what: we read the
// complaint, mend the request, send it again at once, and go on mending for as long as this agent lives.

import type { Args, Message, Protocol } from "../../../agent-loop-mini.ts";
import { numberCalls, plainNames, takeTurns } from "./roles.ts";

/** A mend changes the history before the protocol sees it, or the body that the protocol has built. */
type Mend = { complaint: RegExp; history?(messages: Message[]): Message[]; body?(body: Args): void };

const MENDS: Mend[] = [
  { complaint: /roles must alternate|unexpected role|successive user/i, history: takeTurns },
  { complaint: /call.?id.{0,120}(length|too long)|tool_calls\[\d+\]\.id.{0,40}too long/i, history: numberCalls },
  { complaint: /duplicate.{0,30}call.?id/i, history: numberCalls },
  { complaint: /(messages|input)\W\d.{0,40}\.name.{0,40}match pattern/i, history: plainNames },
  { complaint: /reasoning_content.{0,60}(passed back|missing)|missing.{0,10}reasoning_content/i, body: addReasoning },
  // Fields that we can do without. They ask for token counts, for caching, and for sealed reasoning.
  { complaint: /stream_options/, body: (body) => delete body.stream_options },
  { complaint: /cache_control/, body: (body) => delete body.cache_control },
  { complaint: /"param":\s*"include"/, body: (body) => delete body.include },
];

export function mendRequests(inner: Protocol): Protocol {
  // Each mend in use, with the sessions that have had their second try. Several at once may all meet one refusal.
  const inUse = new Map<Mend, Set<string>>();

  return {
    ...inner,
    request(run, key) {
      let { messages } = run;
      for (const mend of inUse.keys()) messages = mend.history?.(messages) ?? messages;
      const request = inner.request({ ...run, messages }, key);
      for (const mend of inUse.keys()) mend.body?.(request.body);
      if (!request.body.tools) {
        // A request for a summary has no tools, and servers refuse options about tools without any.
        delete request.body.tool_choice;
        delete request.body.parallel_tool_calls;
      }
      return request;
    },

    failure(refusal, run) {
      const failure = inner.failure(refusal, run);
      // A chat template that objects is reported as a 500, so the server's failures are read too.
      if (failure.mended || (failure.kind !== "request" && failure.kind !== "server")) return failure;
      const mend = MENDS.find(({ complaint }) => complaint.test(refusal.body));
      if (!mend) return failure;
      const triedBy = inUse.get(mend) ?? new Set();
      const mended = !triedBy.has(run.session);
      inUse.set(mend, triedBy.add(run.session));
      return { ...failure, kind: "request", mended };
    },
  };
}

/** DeepSeek and Kimi want reasoning beside every call, even one that another model made. An empty one will do. */
function addReasoning(body: Args): void {
  for (const message of (body.messages ?? []) as Args[]) {
    if (message.role === "assistant") message.reasoning_content ??= "";
  }
}
