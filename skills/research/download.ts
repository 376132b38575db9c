// A download that a model may aim. A page can tell the model to fetch your router's admin page or a cloud machine's
// credentials, so each address is checked, at every redirect, and the connection goes to the very address checked.

import { lookup } from "node:dns/promises";
import http from "node:http";
import https from "node:https";
import { BlockList, isIP, type LookupFunction } from "node:net";
import { brotliDecompressSync, unzipSync } from "node:zlib";

const MAX_BYTES = 5 * 1024 * 1024;
const MAX_REDIRECTS = 5;
const MAX_SECONDS = 30;

function ranges(family: "ipv4" | "ipv6", list: string): BlockList {
  const blocks = new BlockList();
  for (const [start, bits] of list.split(/\s+/).map((range) => range.split("/")))
    blocks.addSubnet(start, +bits, family);
  return blocks;
}

// Private, loopback, link-local, shared, documentation, multicast and reserved ranges.
const SPECIAL_V4 = ranges(
  "ipv4",
  `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
   192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3`,
);
// IPv6 is easier the other way round: one range is public, less the parts that tunnel to IPv4 or are examples.
const GLOBAL_V6 = ranges("ipv6", "2000::/3");
const SPECIAL_V6 = ranges("ipv6", "2001::/23 2001:db8::/32 2002::/16 3fff::/20");

export function isPublic(address: string): boolean {
  if (isIP(address) === 4) return !SPECIAL_V4.check(address, "ipv4");
  return isIP(address) === 6 && GLOBAL_V6.check(address, "ipv6") && !SPECIAL_V6.check(address, "ipv6");
}

/** `allowed` holds hosts, as HOST or HOST:PORT, that need not be public; or * for all. */
type Request = { signal: AbortSignal; allowed: string[]; form?: Record<string, string>; seconds?: number };
export type Download = { url: URL; status: number; type: string; bytes: Buffer };

async function open(url: URL, { signal, allowed, form }: Request): Promise<http.IncomingMessage> {
  if (!/^https?:$/.test(url.protocol)) throw new Error(`Only http and https can be fetched, not ${url.protocol}`);
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const addresses = isIP(host) ? [{ address: host, family: isIP(host) }] : await lookup(host, { all: true });
  const isAllowed = ["*", url.host, url.hostname].some((name) => allowed.includes(name));
  if (!isAllowed && !addresses.every(({ address }) => isPublic(address))) {
    throw new Error(`${url.host} is not a public address. The user can allow it in AGENT_FETCH_ALLOW.`);
  }
  // fetch would look the name up a second time, and a hostile name server could answer differently.
  const pinned: LookupFunction = (_name, { all }, answer) =>
    all ? answer(null, addresses) : answer(null, addresses[0].address, addresses[0].family);
  const headers = {
    "user-agent": "Mozilla/5.0 (compatible; agent-loop-mini)",
    accept: "text/html,text/*;q=0.9,*/*;q=0.8",
    ...(form && { "content-type": "application/x-www-form-urlencoded" }),
  };
  return new Promise((resolve, reject) => {
    const options = { method: form ? "POST" : "GET", headers, signal, lookup: pinned, agent: false };
    const request = (url.protocol === "https:" ? https : http).request(url, options, resolve);
    request.on("error", reject).end(form && new URLSearchParams(form).toString());
  });
}

async function readBody(response: http.IncomingMessage): Promise<Buffer> {
  const tooLarge = new Error("The page is over the limit of 5 MB.");
  const reads: Buffer[] = [];
  let size = 0;
  for await (const read of response) {
    size += read.length;
    if (size > MAX_BYTES) throw tooLarge;
    reads.push(read);
  }
  // We ask for no compression, and some servers use it anyway. A small download can unpack to gigabytes.
  const coding = response.headers["content-encoding"] ?? "";
  const unpack = coding === "br" ? brotliDecompressSync : /gzip|deflate/.test(coding) ? unzipSync : undefined;
  try {
    return unpack ? unpack(Buffer.concat(reads), { maxOutputLength: MAX_BYTES }) : Buffer.concat(reads);
  } catch (error) {
    throw error instanceof RangeError ? tooLarge : error;
  }
}

export async function download(address: string, request: Request): Promise<Download> {
  if (!URL.canParse(address)) throw new Error(`"${address}" is not a URL. It should start with https://`);
  const { seconds = MAX_SECONDS } = request;
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new Error(`No complete answer in ${seconds} s.`)), seconds * 1000);
  const signal = AbortSignal.any([request.signal, limit.signal]);
  try {
    for (let url = new URL(address), hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await open(url, { ...request, signal, form: hops ? undefined : request.form });
      const { statusCode: status = 0, headers } = response;
      if (status < 300 || status > 399 || !headers.location) {
        const bytes = await readBody(response);
        signal.throwIfAborted();
        return { url, status, type: headers["content-type"] ?? "", bytes };
      }
      response.destroy();
      url = new URL(Buffer.from(headers.location, "latin1").toString(), url); // headers arrive a byte to a character
    }
    throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
  }
}
