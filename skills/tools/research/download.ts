// A download that a model may aim. A page can tell the model to fetch your router's admin page or a cloud machine's
// credentials, so each address is checked, at every redirect, and the connection goes to the very address checked.

import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import http from "node:http";
import https from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { brotliDecompressSync, unzipSync } from "node:zlib";
import { isPublic } from "./addresses.ts";

export { isPublic };

type Request = {
  signal: AbortSignal;
  /** Hosts that need not be public, as HOST or HOST:PORT; or * for all. */
  allowed: string[];
  /** Fields to POST. Without them, the request is a GET. */
  form?: Record<string, string>;
  seconds?: number;
};
export type Download = { url: URL; status: number; type: string; bytes: Buffer };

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

async function checkedAddresses(url: URL, allowed: string[]): Promise<LookupAddress[]> {
  const host = url.hostname.replace(IPV6_BRACKETS, "");
  const family = isIP(host);
  const addresses = family ? [{ address: host, family }] : await lookup(host, { all: true });
  const isAllowed = ["*", url.host, url.hostname].some((name) => allowed.includes(name));
  const allPublic = addresses.every(({ address }) => isPublic(address));
  if (!isAllowed && !allPublic) {
    throw new Error(`${url.host} is not a public address. The user can allow it in AGENT_FETCH_ALLOW.`);
  }
  return addresses;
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
  if (url.protocol !== "http:" && url.protocol !== "https:") {
    throw new Error(`Only http and https can be fetched, not ${url.protocol}`);
  }
  const addresses = await checkedAddresses(url, allowed);
  const client = url.protocol === "https:" ? https : http;
  const body = form && new URLSearchParams(form).toString();
  const options = {
    method: form ? "POST" : "GET",
    headers: form ? FORM_HEADERS : HEADERS,
    signal,
    lookup: pinnedTo(addresses),
    agent: false, // a connection from a shared pool might go to another address
  };
  return new Promise((resolve, reject) => {
    const request = client.request(url, options, resolve);
    request.on("error", reject);
    request.end(body);
  });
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

async function followRedirects(start: URL, request: Request): Promise<Download> {
  let url = start;
  let form = request.form;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await open(url, { ...request, form });
    const { statusCode: status = 0, headers } = response;
    const location = status >= 300 && status < 400 ? headers.location : undefined;
    if (!location) {
      const bytes = await readBody(response);
      return { url, status, type: headers["content-type"] ?? "", bytes };
    }
    response.destroy();
    // A header arrives with a character for each byte, and an address is UTF-8.
    const target = Buffer.from(location, "latin1").toString();
    url = new URL(target, url);
    form = undefined; // it was meant for the first address alone
  }
  throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
}

export async function download(address: string, request: Request): Promise<Download> {
  if (!URL.canParse(address)) throw new Error(`"${address}" is not a URL. It should start with https://`);
  const { seconds = MAX_SECONDS } = request;
  const limit = new AbortController();
  const tooSlow = new Error(`No complete answer in ${seconds} s.`);
  const timer = setTimeout(() => limit.abort(tooSlow), seconds * 1000);
  const signal = AbortSignal.any([request.signal, limit.signal]);
  try {
    const result = await followRedirects(new URL(address), { ...request, signal });
    signal.throwIfAborted(); // a body that we cut short can look complete
    return result;
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}
