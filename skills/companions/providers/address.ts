// Where a request goes. People paste whichever address their provider's page shows, and all of these mean one server:
//
//   https://host/v1     https://host/v1/     https://host/v1/chat/completions?api-version=2

import { type Agent, describe, type Protocol, type Run } from "../../../agent-loop-mini.ts";

const ENDPOINT = /(\/chat\/completions|\/responses|\/messages)?\/*$/;

/** The protocols see a plain base URL. Its query goes back on at the end, after the path that they add. */
export function tidyAddress(inner: Protocol): Protocol {
  function tidied(run: Run): Run {
    const [address] = run.agent.baseUrl.split(/[?#]/);
    return { ...run, agent: { ...run.agent, baseUrl: address.replace(ENDPOINT, "") } };
  }
  return {
    ...inner,
    request(run, key) {
      const request = inner.request(tidied(run), key);
      return { ...request, url: request.url + new URL(run.agent.baseUrl).search };
    },
    failure: (refusal, run) => inner.failure(refusal, tidied(run)),
  };
}

/** An address for an error message. A query or a user name may hold a secret, so neither is shown. */
export function describeAddress(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname + proxyNote(url);
}

/** A connection that fails never reaches the protocol, so its error gets the note here. */
export function withProxyNote(send: Agent["fetch"]): Agent["fetch"] {
  return async (url, init) => {
    try {
      return await send(url, init);
    } catch (error) {
      const note = proxyNote(url);
      if (!note || init.signal?.aborted) throw error;
      throw new Error(describe(error) + note);
    }
  };
}

/** A forgotten proxy makes a healthy server look broken. Only its setting is named: the value may hold a password. */
function proxyNote(url: string): string {
  const { env } = process;
  const { protocol, hostname } = new URL(url);
  const setting = protocol === "https:" ? "https_proxy" : "http_proxy";
  const name = [setting, setting.toUpperCase()].find((candidate) => env[candidate]);
  const exempt = (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/);
  if (!name || exempt.includes(hostname) || exempt.includes("*")) return "";
  const isObeyed = process.versions.bun || env.NODE_USE_ENV_PROXY;
  if (!isObeyed) return ` (${name} names a proxy, which Node uses only with NODE_USE_ENV_PROXY=1)`;
  return ` (${name} names a proxy; to go round it, add ${hostname} to NO_PROXY)`;
}
