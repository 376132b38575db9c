// Where a request goes, and what can happen on the way. People paste whichever address their provider's page shows,
// and all of these mean one server:
//
//   https://host/v1     https://host/v1/     https://me:password@host/v1/chat/completions?api-version=2

import { type Agent, attempt, describe } from "../../../agent-loop-mini.ts";
import { ENDPOINT } from "../../shared/model.ts";
import type { Layer } from "./attempt.ts";

const END_SLASHES = /\/+$/;

export const tidyAddress: Layer = (inner, { run: { agent } }) => {
  const { origin, pathname, search } = new URL(agent.baseUrl);
  const addedPath = inner.url.slice(agent.baseUrl.replace(END_SLASHES, "").length);
  const url = origin + pathname.replace(ENDPOINT, "").replace(END_SLASHES, "") + addedPath + search;
  return { ...inner, url, headers: { ...loginHeader(agent), ...inner.headers } };
};

/** A name and password leave the address, which errors show and Node would refuse, for the header that they mean. */
export function loginHeader({ baseUrl, secrets }: Agent): Record<string, string> {
  const url = new URL(baseUrl);
  if (!url.username && !url.password) return {};
  const [name, password] = [url.username, url.password].map((part) => attempt(() => decodeURIComponent(part)) ?? part);
  const token = Buffer.from(`${name}:${password}`).toString("base64");
  for (const secret of [token, password]) if (!secrets.hidden.includes(secret)) secrets.hide(secret);
  return { authorization: `Basic ${token}` };
}

/** An address for an error message. Its query may hold a secret, so that is not shown. */
export const describeAddress = (url: string): string => url.split("?")[0] + proxyNote(url);

/** A connection that fails never reaches the protocol, so its error gets the note about a proxy here. */
export function noteProxies(agent: Agent): void {
  const send = agent.fetch;
  agent.fetch = async (url, init) => {
    try {
      return await send(url, init);
    } catch (error) {
      throw proxyNote(url) ? new Error(describe(error) + proxyNote(url)) : error;
    }
  };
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
