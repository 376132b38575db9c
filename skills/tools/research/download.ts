// A download that a model may aim. A page can tell the model to fetch your router's admin page or a cloud machine's
// credentials, so each address is checked, at every redirect, and the connection goes to the very address checked.

import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import http from "node:http";
import https from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { brotliDecompressSync, unzipSync } from "node:zlib";
import { deadline } from "../../../agent-loop-mini.ts";
import { isPublic } from "./addresses.ts";

/** `allowed` has hosts that need not be public, as HOST or HOST:PORT; or * for all. A `form` makes it a POST. */
type Request = { signal: AbortSignal; allowed: string[]; form?: Record<string, string>; seconds?: number };
type Download = { url: URL; status: number; type: string; bytes: Buffer };

const MAX_BYTES = 5 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const MAX_SECONDS = 30;
const TOO_LARGE = "The page is over the limit of 5 MB.";
const IPV6_BRACKETS = /^\[|\]$/g;
const HEADERS = {
  "user-agent": "Mozilla/5.0 (compatible; agent-loop-mini)",
  accept: "text/html,text/*;q=0.9,*/*;q=0.8",
};
const FORM_HEADERS = { ...HEADERS, "content-type": "application/x-www-form-urlencoded" };

const hostOf = (url: URL): string => url.hostname.replace(IPV6_BRACKETS, "");

/** Throws if the URL may not be fetched. It looks up no name, which would already tell that name's server something. */
export function checkUrl(url: URL, allowed: string[], addresses = [hostOf(url)].filter(isIP)): void {
  if (!/^https?:$/.test(url.protocol)) throw new Error(`Only http and https can be fetched, not ${url.protocol}`);
  const isAllowed = ["*", url.host, url.hostname].some((name) => allowed.includes(name));
  if (isAllowed || addresses.every(isPublic)) return;
  throw new Error(`${url.host} is not a public address. The user can allow it in AGENT_FETCH_ALLOW.`);
}

/** Why this file does not use fetch: it would look the name up again, and a hostile name server could then lie. */
function pinnedTo(addresses: LookupAddress[]): LookupFunction {
  const [first] = addresses;
  return (_name, options, answer) => {
    if (options.all) answer(null, addresses);
    else answer(null, first.address, first.family);
  };
}

async function open(url: URL, { signal, allowed, form }: Request): Promise<http.IncomingMessage> {
  checkUrl(url, allowed);
  const addresses = await lookup(hostOf(url), { all: true });
  const found = addresses.map(({ address }) => address);
  checkUrl(url, allowed, found);
  const client = url.protocol === "https:" ? https : http;
  const body = form && new URLSearchParams(form).toString();
  const options = {
    method: form ? "POST" : "GET",
    headers: form ? FORM_HEADERS : HEADERS,
    signal,
    lookup: pinnedTo(addresses),
    agent: false, // a connection from a shared pool might go to another address
  };
  return new Promise((resolve, reject) => client.request(url, options, resolve).on("error", reject).end(body));
}

/** We ask for no compression, and some servers use it anyway. A small download can unpack to gigabytes. */
function unpack(bytes: Buffer, coding = ""): Buffer {
  const limit = { maxOutputLength: MAX_BYTES };
  try {
    if (coding === "br") return brotliDecompressSync(bytes, limit);
    if (/gzip|deflate/.test(coding)) return unzipSync(bytes, limit);
    return bytes;
  } catch (error) {
    throw error instanceof RangeError ? new Error(TOO_LARGE) : error;
  }
}

async function readBody(response: http.IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response) {
    size += chunk.length;
    if (size > MAX_BYTES) throw new Error(TOO_LARGE);
    chunks.push(chunk);
  }
  return unpack(Buffer.concat(chunks), response.headers["content-encoding"]);
}

async function followRedirects(url: URL, request: Request, redirects = 0): Promise<Download> {
  if (redirects > MAX_REDIRECTS) throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
  const response = await open(url, request);
  const { statusCode: status = 0, headers } = response;
  const location = status >= 300 && status < 400 ? headers.location : undefined;
  if (!location) return { url, status, type: headers["content-type"] ?? "", bytes: await readBody(response) };
  response.destroy();
  // A header arrives with a character for each byte, and an address is UTF-8.
  const target = new URL(Buffer.from(location, "latin1").toString(), url);
  return followRedirects(target, { ...request, form: undefined }, redirects + 1); // a form is for one address alone
}

export async function download(url: URL, request: Request): Promise<Download> {
  const { signal, timer } = deadline(request.seconds ?? MAX_SECONDS, request.signal);
  try {
    return await followRedirects(url, { ...request, signal });
  } finally {
    clearTimeout(timer);
    signal.throwIfAborted(); // whatever came of it, since a body that we cut short can look complete
  }
}
