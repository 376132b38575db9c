// The long tail of errors. The file sorts a failure mostly by its status, but real servers send a bad key as a 400,
// an overflow as a 500, and anything at all after a 200. Their words say more, so those are tried first.

import type { Args, Failure, Protocol } from "../../../agent-loop-mini.ts";
import { asObject, isObject, parseJson } from "../../../agent-loop-mini.ts";
import { describeAddress } from "./address.ts";

// Tried in order on "STATUS body". With no match, the file's verdict stands.
const KINDS: [Failure["kind"], RegExp][] = [
  ["auth", /^401|API_KEY_INVALID|Incorrect API key/i],
  ["billing", /^402|insufficient.(quota|balance)|余额不足|spending cap|available credits|credit balance|Arrearage/i],
  ["rate_limit", /^429/], // its words about tokens are no overflow
  ["overflow", /context.(length|size|window|limit)|(prompt|input) (is )?too long|too_many_prompt_tokens/i],
  ["overflow", /input token count|range of input length|maximum prompt length|reduce the length|model token limit/i],
  ["server", /^403\s*</], // a web page from a proxy says nothing about the key
];

// Refusals that another protocol would cure.
const CURES: [protocol: string, RegExp][] = [
  ["responses", /(use|only|in) .{0,40}(v1\/responses|responses (API|endpoint))|not a chat model/i],
  ["text", /not support (tool|function)(s|.call|.use)|support tool use|--jinja|--enable-auto-tool-choice/i],
  ["text", /(tools|tool.use|(tool|function).calling)\W* (is|are) not (supported|enabled)/i],
];
const NOT_FOUND_ADVICE = "Check LLM_MODEL, and whether LLM_BASE_URL lacks /v1. Most servers need LLM_PROTOCOL=chat.";
const RETRY_DELAY = /"retryDelay":\s*"(?<seconds>[\d.]+)s"/;

export function explainErrors(inner: Protocol): Protocol {
  return {
    ...inner,
    failure(refusal, run) {
      const { body, headers } = refusal;
      const error = errorIn(body);
      const status = realStatus(refusal.status, error);
      const match = KINDS.find(([, pattern]) => pattern.test(`${status} ${body}`));
      const verdict = inner.failure({ status, body, headers }, run);
      const failure: Failure = {
        ...verdict,
        kind: match?.[0] ?? verdict.kind,
        message: `HTTP ${status} from ${describeAddress(inner.request(run).url)}: ${wordsOf(error, body)}`,
        retryAfterMs: waitHint(body, headers),
      };
      if (match) return failure;

      const { protocolName } = run.agent;
      const cure = CURES.find(([name, pattern]) => name !== protocolName && pattern.test(body))?.[0];
      if (cure) return { ...failure, kind: "request", advice: `Set LLM_PROTOCOL=${cure} for this model.` };
      const hasOwnPath = protocolName === "responses" || protocolName === "anthropic";
      if (status === 404 && hasOwnPath) failure.advice = NOT_FOUND_ADVICE;
      return failure;
    },
  };
}

/** {"error":{"message":…}}, {"error":…} or {"message":…}, and from Gemini inside a list. */
function errorIn(body: string): Args {
  const parsed = parseJson(body);
  const outer = asObject(Array.isArray(parsed) ? parsed[0] : parsed);
  return isObject(outer.error) ? outer.error : { ...outer, message: outer.message ?? outer.error };
}

/** An error inside a stream comes after "200 OK" was sent, so its real status, if it has one, is in the body. */
function realStatus(sent: number, error: Args): number {
  if (sent !== 200) return sent;
  const codes = [Number(error.code), Number(error.status_code)];
  return codes.find((code) => code >= 400 && code < 600) ?? sent;
}

/** Some servers put the useful part in `param`. OpenRouter quotes the provider behind it in `metadata.raw`. */
function wordsOf(error: Args, body: string): string {
  const summary = typeof error.message === "string" ? error.message : body;
  const parts = [summary, error.param, asObject(error.metadata).raw];
  return parts.filter(Boolean).join(": ");
}

/** How long to wait comes as seconds, as a date, or (from Gemini) in the body. */
function waitHint(body: string, headers?: Headers): number | undefined {
  const hint = headers?.get("retry-after") || RETRY_DELAY.exec(body)?.groups?.seconds || "";
  let ms = 0;
  if (/^[\d.]+$/.test(hint)) ms = Number(hint) * 1000;
  if (hint.endsWith("GMT")) ms = Date.parse(hint) - Date.now();
  return ms !== 0 && Number.isFinite(ms) ? ms : undefined;
}
