// The long tail of errors. The file sorts a failure by its status, but real servers send a bad key as a 400, an
// overflow as a 500, and anything at all after a 200. Each refusal is brought into the standard shape for the file to
// sort, and then the server's words may show it to be one of the exceptions below.

import type { Args, Failure, Refusal } from "../../../agent-loop-mini.ts";
import { asObject, BY_CODE, isObject, ModelError, parseJson } from "../../../agent-loop-mini.ts";
import { describeAddress } from "./address.ts";
import type { Attempt, Layer } from "./attempt.ts";
import { variableOf } from "./find.ts";
import { heedComplaint } from "./mends.ts";
import { switchIfRefused } from "./switching.ts";

/** The first row that fits both the status and the body gives the kind. */
const EXCEPTIONS: [kind: Failure["kind"], status: RegExp, words: RegExp][] = [
  ["auth", /200|400/, /API_KEY_INVALID|(Incorrect|valid) API key|authentication_error/i],
  ["request", /403/, /flagged|requires moderation/i], // it is the prompt that is refused, not the key
  ["billing", /200|400|403|429/, /insufficient.(quota|balance)|余额不足|spending cap|billing_error|Arrearage/i],
  ["billing", /200|400|403|429/, /available credits|credit balance|specified .{0,20}usage limits/i],
  ["billing", /403/, /limit_source/], // OpenRouter's, for a budget that is spent
  ["overflow", /200|429/, /request too large/i], // OpenAI's, for more than a minute's allowance: no wait helps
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
    const error = errorIn(refusal.body);
    const status = realStatus(refusal.status, error);
    const body = JSON.stringify({ error: { ...error, message: wordsOf(error, refusal.body) } });
    const verdict = inner.failure({ ...refusal, status, body });
    // If the file has gone by more than the status, it knows this error, and its verdict stands.
    const isKnown =
      Object.hasOwn(BY_CODE, String(error.code)) || verdict.kind !== inner.failure({ status, body: "" }).kind;
    const kind = isKnown ? verdict.kind : exceptionTo(verdict, { ...refusal, status });
    const message = `${verdict.message} (from ${describeAddress(inner.url)})`;
    const advice = verdict.advice ?? adviceFor(kind, status, attempt);
    const sorted = { ...verdict, kind, message, advice, retryAfterMs: verdict.retryAfterMs ?? waitHint(refusal) };
    // Another request may do better. A chat template that objects is reported as a 500, so that counts too.
    if (kind !== "request" && kind !== "server") return sorted;
    return switchIfRefused(heedComplaint(sorted, refusal.body, attempt), refusal.body, attempt);
  }

  function read(payload: Args): string {
    const error = errorInStream(payload);
    if (error) throw new ModelError(failure({ status: 200, body: JSON.stringify({ error }) }));
    return inner.read(payload);
  }

  return { ...inner, failure, read };
};

/** The ways to fail in mid-reply that the file does not know: in a list, a choice or a response, or by an ending. */
function errorInStream({ word, choices, response, type }: Args): unknown {
  if (typeof word === "string" && word.includes('"error"')) return errorIn(word);
  const { error, finish_reason } = asObject(Array.isArray(choices) ? choices[0] : response);
  const hasFailed = type === "response.failed" || FAILED_ENDINGS.includes(String(finish_reason));
  return error || (hasFailed && `The reply ended with "${finish_reason ?? type}".`);
}

function exceptionTo({ kind }: Failure, { status, body, headers }: Refusal): Failure["kind"] {
  // OpenRouter sends such a 402 while other requests hold the credit.
  if (status === 402 && kind === "billing" && headers?.has("retry-after")) return "rate_limit";
  const exception = EXCEPTIONS.find(([, statuses, words]) => statuses.test(`${status}`) && words.test(body));
  return exception?.[0] ?? kind;
}

function adviceFor(kind: Failure["kind"], status: number, { key, protocol, findings }: Attempt): string | undefined {
  if (kind === "auth" && variableOf(key)) return `Check ${variableOf(key)}.`;
  if (kind === "overflow" && findings.window) return `The model's window is ${findings.window} tokens: send less.`;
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
  const codes = [sent, Number(error.code), Number(error.status_code)];
  return codes.find((code) => code >= 400 && code < 600) ?? sent;
}

/** Some servers put the useful part in `param`. OpenRouter quotes the provider behind it in `metadata.raw`. */
function wordsOf(error: Args, body: string): string {
  const summary = typeof error.message === "string" ? error.message : body;
  return [summary, error.param, asObject(error.metadata).raw].filter(Boolean).join(": ");
}

/** The file reads whole seconds from a header. The wait may also be a fraction or a date, or stand in the body. */
function waitHint({ body, headers }: Refusal): number | undefined {
  const hint = headers?.get("retry-after") || WAIT_IN_BODY.exec(body)?.groups?.seconds || "";
  const ms = hint.endsWith("GMT") ? Date.parse(hint) - Date.now() : Number(hint) * 1000;
  return ms > 0 && Number.isFinite(ms) ? ms : undefined;
}
