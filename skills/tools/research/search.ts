// Two search engines that need no key. With either, a search that was blocked is an error: it must not look like a
// search that found nothing.

import { download } from "./download.ts";
import { readable } from "./html.ts";
import { attribute } from "./tokens.ts";

export type Hit = { title: string; url: string; content?: string };

const DUCKDUCKGO = "https://html.duckduckgo.com/html/";
const ADVERT = "https://duckduckgo.com/y.js";
// Each of DuckDuckGo's results is a link of class result__a, followed by a snippet.
const BEFORE_RESULT = /(?=<a\s[^<>]*class="[^"<>]*\bresult__a\b)/;
const SNIPPET = /<(?<name>\w+)[^<>]*result__snippet[^<>]*>(?<snippet>.*?)<\/\k<name>>/s;
const NO_RESULTS = /class="[^"<>]*no-results/;
const SEARXNG_PATH = /(\/search)?\/*$/;

function readHit(result: string): Hit {
  const [link] = result.split("</a>", 1);
  const href = new URL(attribute(link, "href"), DUCKDUCKGO);
  // Some links go through a redirect of DuckDuckGo's own, which has the real address in `uddg`.
  const url = href.searchParams.get("uddg") ?? href.href;
  const snippet = SNIPPET.exec(result)?.groups?.snippet ?? "";
  return { title: readable(link).text, url, content: readable(snippet).text };
}

export async function searchDuckDuckGo(query: string, signal: AbortSignal, address = DUCKDUCKGO): Promise<Hit[]> {
  const url = new URL(address);
  const { status, bytes } = await download(url, { signal, allowed: [url.host], form: { q: query } });
  const html = bytes.toString();
  const results = html.split(BEFORE_RESULT).slice(1);
  // Its robot check comes as an ordinary page, so "nothing found" is believed only when the page says so.
  const saysNothingFound = NO_RESULTS.test(html) && !html.includes("challenge-form");
  if (status !== 200 || (results.length === 0 && !saysNothingFound)) {
    const advice = "Try later, or have the user set AGENT_SEARXNG_URL.";
    throw new Error(`DuckDuckGo blocked the search (HTTP ${status}). ${advice}`);
  }
  return results.map(readHit).filter((hit) => !hit.url.startsWith(ADVERT));
}

/** `base` is the user's own server, with or without /search at the end. */
export async function searchSearxng(query: string, signal: AbortSignal, base: string): Promise<Hit[]> {
  const parameters = new URLSearchParams({ q: query, format: "json" });
  const url = new URL(`${base.replace(SEARXNG_PATH, "")}/search?${parameters}`);
  const { status, type, bytes } = await download(url, { signal, allowed: [url.host] });
  if (status !== 200 || !type.includes("json")) {
    throw new Error(`SearXNG refused the search (HTTP ${status}). Its settings must list json under search.formats.`);
  }
  const { results = [], unresponsive_engines: failures = [] } = JSON.parse(bytes.toString());
  if (results.length === 0 && failures.length > 0) {
    throw new Error(`SearXNG's engines were blocked or down: ${failures.join("; ")}`);
  }
  return results;
}
