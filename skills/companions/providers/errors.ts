// The long tail of errors. The file sorts a failure by its status, but real servers send a bad key as a 400, an
// overflow as a 500, and anything at all after a 200. Each refusal is brought into the standard shape for the file to
// sort, and then the server's words may show it to be one of the exceptions below.

import type { Args, Failure, Refusal } from "../../../agent-loop-mini.ts";
import { asObject, BY_CODE, isObject, ModelError, parseJson } from "../../../agent-loop-mini.ts";
import { describeAddress } from "./address.ts";
import type { Attempt, Layer } from "./attempt.ts";
import { keyVariable } from "./find.ts";

/** The first whose pattern fits the status, and whose other fits the body, gives the kind. */
const EXCEPTIONS: [kind: Failure["kind"], status: RegExp, words: RegExp][] = [
  ["auth", /200|400/, /API_KEY_INVALID|Incorrect API key|authentication_error/i],
  ["request", /403/, /flagged|requires moderation/i], // it is the prompt that is refused, not the key
  ["billing", /200|400|403|429/, /insufficient.(quota|balance)|余额不足|spending cap|billing_error|Arrearage/i],
  ["billing", /200|400|403|429/, /available credits|credit balance/i],
  ["overflow", /413/, /^/],
  ["rate_limit", /200/, /rate_limit/],
  ["overflow", /200|40[03]|422|5../, /context.(length|size|window|limit)|(prompt|input) (is )?too long/i],
  ["overflow", /200|40[03]|422|5../, /input token count|range of input length|maximum prompt length/i],
  ["overflow", /200|40[03]|422|5../, /too_many_prompt_tokens|reduce the length|model token limit/i],
  ["request", /200/, /"(invalid_(prompt|image|base64|request)\w*|\w+_policy\w*|image_\w+|unsupported_image\w*)"/],
  ["server", /403/, /^\s*</], // a web page from a proxy says nothing about the key
];
const FAILED_ENDINGS = ["error", "insufficient_system_resource", "network_error"];
const NOT_FOUND_ADVICE = "Check LLM_MODEL, and whether LLM_BASE_URL lacks /v1. Most servers need LLM_PROTOCOL=chat.";
const WAIT_IN_BODY = /(?:"retryDelay":\s*"|try again in )(?<seconds>[\d.]+)s/; // Gemini's, and OpenAI's

export const explainErrors: Layer = (inner, attempt) => {
  function failure(refusal: Refusal): Failure {
    const { body } = refusal;
    const error = errorIn(body);
    const status = realStatus(refusal.status, error);
    const standardBody = JSON.stringify({ error: { code: error.code, message: wordsOf(error, body) } });
    const verdict = inner.failure({ ...refusal, status, body: standardBody });
    const retryAfterMs = verdict.retryAfterMs ?? waitHint(refusal);
    const exception = EXCEPTIONS.find(([, statuses, words]) => statuses.test(`${status}`) && words.test(body));
    const isKnownToFile = String(error.code) in BY_CODE;
    let kind = exception && !isKnownToFile ? exception[0] : verdict.kind;
    if (status === 402 && retryAfterMs) kind = "rate_limit"; // OpenRouter's, while other requests hold the credit
    const message = `${verdict.message} (from ${describeAddress(inner.url)})`;
    return { ...verdict, kind, message, retryAfterMs, advice: adviceFor(kind, status, attempt) };
  }

  function read(payload: Args): string {
    // Two ways to report a failure in mid-reply that the file does not know: Responses', and a finish reason.
    const choice = asObject(Array.isArray(payload.choices) ? payload.choices[0] : undefined);
    const hasFailed = payload.type === "response.failed" || payload.type === "error";
    if (!hasFailed && !FAILED_ENDINGS.includes(choice.finish_reason as string)) return inner.read(payload);
    const ending = `The reply ended with the reason "${choice.finish_reason}".`;
    const error = hasFailed ? (asObject(payload.response).error ?? payload) : (choice.error ?? ending);
    throw new ModelError(failure({ status: 200, body: JSON.stringify({ error }) }));
  }

  return { ...inner, failure, read };
};

function adviceFor(kind: Failure["kind"], status: number, { run, protocol }: Attempt): string | undefined {
  const variable = keyVariable(run.agent);
  if (kind === "auth" && variable) return `Check ${variable}.`;
  if (kind === "request" && status === 403) return "Put it in other words.";
  const hasOwnPath = protocol === "responses" || protocol === "anthropic";
  return status === 404 && hasOwnPath ? NOT_FOUND_ADVICE : undefined;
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

/** The file reads whole seconds from a header. The wait may also be a fraction or a date, or stand in the body. */
function waitHint({ body, headers }: Refusal): number | undefined {
  const hint = headers?.get("retry-after") || WAIT_IN_BODY.exec(body)?.groups?.seconds || "";
  const ms = hint.endsWith("GMT") ? Date.parse(hint) - Date.now() : Number(hint) * 1000;
  return ms > 0 && Number.isFinite(ms) ? ms : undefined;
}
