// From HTML to a flat list of texts and tags. It takes one pass from left to right, and builds no tree, so that no
// page, however broken, takes long.
//
//   <p>Hi<script>x()</script></p>   becomes   open p, text "Hi", unseen script "x()", close p

import { decodeEntities } from "./decode.ts";

export type Token =
  | { type: "text"; text: string }
  | { type: "open" | "close"; name: string; tag: string }
  | { type: "unseen"; name: string; text: string };

// Elements whose content is no part of what the page has to say.
const UNSEEN = new Set(["script", "style", "noscript", "template", "svg", "title", "nav", "iframe", "select"]);

const COMMENT_START = "<!--";
const TAG_START = /<(?<slash>\/?)(?<tagName>[a-z!?][^\s/<>]{0,40})/.source;
const UNQUOTED = /[^<>"']*/.source;
const QUOTED = /(?:"[^"]*"|'[^']*')/.source; // may hold < and >
const TAG = `${TAG_START}${UNQUOTED}(?:${QUOTED}${UNQUOTED}){0,60}>`;
const BROKEN_TAG = /(?<broken><[a-z][^<>]*>)/.source; // such as one with a quote that never closes
const TEXT = /[^<]+|</.source;
const TOKEN = [COMMENT_START, TAG, BROKEN_TAG, TEXT].join("|");

/** Moves `scanner` past the next match of `end`, or else to the end of the page. Returns what lay before that. */
function skipPast(end: string, scanner: RegExp, html: string): string {
  const start = scanner.lastIndex;
  const search = new RegExp(end, "gi");
  search.lastIndex = start;
  const found = search.exec(html);
  scanner.lastIndex = found ? search.lastIndex : html.length;
  return html.slice(start, found?.index);
}

export function* tokensOf(html: string): Generator<Token> {
  const scanner = new RegExp(TOKEN, "gi");
  const lastMenuEnd = html.toLowerCase().lastIndexOf("</nav");
  for (let match = scanner.exec(html); match; match = scanner.exec(html)) {
    const [source] = match;
    const { slash, tagName, broken } = match.groups ?? {};
    const name = tagName?.toLowerCase();
    if (source === COMMENT_START) {
      skipPast("-->", scanner, html);
    } else if (!name) {
      if (!broken) yield { type: "text", text: source };
    } else if (name === "nav" && match.index > lastMenuEnd) {
      // A menu that never closes must not hide the page, so it counts as an ordinary block.
      yield { type: "open", name: "div", tag: source };
    } else if (slash) {
      yield { type: "close", name, tag: source };
    } else if (UNSEEN.has(name) && !source.endsWith("/>")) {
      const text = skipPast(`</${name}\\s*>`, scanner, html);
      yield { type: "unseen", name, text };
    } else {
      yield { type: "open", name, tag: source };
    }
  }
}

/** The value of one of a tag's attributes, or "" if it has none. */
export function attribute(tag: string, name: string): string {
  const value = /"([^"]*)"|'([^']*)'|([^\s>]+)/.source;
  const match = new RegExp(`\\s${name}\\s*=\\s*(?:${value})`, "i").exec(tag);
  if (!match) return "";
  const [, doubleQuoted, singleQuoted, bare] = match;
  return decodeEntities(doubleQuoted ?? singleQuoted ?? bare);
}
