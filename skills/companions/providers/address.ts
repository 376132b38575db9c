// Where a request goes, and what can happen on the way. People paste whichever address their provider's page shows,
// and all of these mean one server:
//
//   https://host/v1     https://host/v1/     https://host/v1/chat/completions?api-version=2

import { type Agent, describe } from "../../../agent-loop-mini.ts";
import type { Layer } from "./attempt.ts";

/** The path that a protocol adds to the base URL. */
export const ENDPOINT = /\/(chat\/completions|responses|messages)\/*(?=\?|$)/;
const LAST_ENDPOINT = /\/(chat\/completions|responses|messages)$/;

export const tidyAddress: Layer = (inner, { run }) => {
  const { baseUrl } = run.agent;
  const [address] = baseUrl.split(/[?#]/);
  if (address === baseUrl && !ENDPOINT.test(address)) return inner;
  const [path] = LAST_ENDPOINT.exec(inner.url) ?? [""];
  const base = address.replace(ENDPOINT, "").replace(/\/+$/, "");
  return { ...inner, url: base + path + new URL(baseUrl).search };
};

/** An address for an error message. A query or a user name may hold a secret, so neither is shown. */
export function describeAddress(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname + proxyNote(url);
}

export function wrapFetch(agent: Agent): void {
  const send = agent.fetch;
  agent.fetch = async (url, init) => {
    try {
      const response = await send(url, init);
      const isJson = response.ok && response.headers.get("content-type")?.includes("json");
      return isJson && ENDPOINT.test(url) ? new Response(asOneFrame(response)) : response;
    } catch (error) {
      // A connection that fails never reaches the protocol, so its error gets the note here.
      throw proxyNote(url) ? new Error(describe(error) + proxyNote(url)) : error;
    }
  };
}

/** Some servers send the reply whole, though they were asked to stream. With "data:" before it, that is one frame. */
async function* asOneFrame(response: Response): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  let isWhole: boolean | undefined;
  for await (const bytes of response.body ?? []) {
    let text = decoder.decode(bytes, { stream: true });
    if (isWhole === undefined && text.trim()) {
      isWhole = text.trimStart().startsWith("{"); // or else it streams, under the wrong label
      if (isWhole) text = `data: ${text.trimStart()}`;
    }
    // Blanks before the reply keep the connection alive. As line breaks, they do not become part of the frame.
    if (isWhole === undefined) text = "\n";
    yield Buffer.from(isWhole ? text.replace(/[\r\n]/g, "") : text);
  }
}

/** A forgotten proxy makes a healthy server look broken. Only its setting is named: the value may hold a password. */
function proxyNote(url: string): string {
  const { env } = process;
  const { protocol, hostname } = new URL(url);
  const own = protocol === "https:" ? "https_proxy" : "http_proxy";
  const name = [own, own.toUpperCase(), "all_proxy", "ALL_PROXY"].find((candidate) => env[candidate]);
  const exempt = (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/);
  if (!name || exempt.includes(hostname) || exempt.includes("*")) return "";
  const isObeyed = process.versions.bun || env.NODE_USE_ENV_PROXY;
  if (!isObeyed) return ` (${name} names a proxy, which Node uses only with NODE_USE_ENV_PROXY=1)`;
  return ` (${name} names a proxy; to go round it, add ${hostname} to NO_PROXY)`;
}
