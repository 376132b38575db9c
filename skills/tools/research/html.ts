// From a page to text that is worth a model's tokens: most of a page is markup, scripts and menus. Headings, lists
// and links are kept, as Markdown writes them. So is what is struck out, raised or lowered, or a price cut from 100
// to 80 would read as 10080.

import { decodeEntities } from "./decode.ts";
import { attribute, tokensOf } from "./tokens.ts";

const BLOCK = /^(p|div|br|hr|tr|ul|ol|dl|dt|dd|table|section|article|header|footer|blockquote|pre|li|h[1-6])$/;
const HEADING = /^h([1-6])$/;
const TABLE_CELL = /^t[dh]$/;
const STRUCK = /^<(s|del|strike)[\s>]|(decoration[\w-]{0,5}:|["'\s])line-through/i; // by its name, style or class
// Spaces in <pre> matter, so they are disguised as a character that no text uses until the others are tidied away.
const KEPT_SPACE = "\ufdd0";

const keepSpaces = (text: string): string => text.replaceAll("\t", "    ").replaceAll(" ", KEPT_SPACE);
const collapseSpaces = (text: string): string => text.replace(/\s+/g, " ");

function tidy(text: string): string {
  const lines = text.split("\n").map((line) => line.trim().replace(/ +/g, " "));
  return lines.filter(Boolean).join("\n").replaceAll(KEPT_SPACE, " ");
}

/** What stands in the text for an opening tag. */
function markerOf(name: string): string {
  const [, level] = HEADING.exec(name) ?? [];
  if (level) return `\n${"#".repeat(Number(level))} `;
  if (name === "li") return "\n- ";
  if (TABLE_CELL.test(name)) return " | ";
  return BLOCK.test(name) ? "\n" : "";
}

/** What stands before and after an element's text. */
function marksAround(name: string, tag: string): [string, string] {
  if (name === "sup") return ["^(", ")"];
  if (name === "sub") return ["_(", ")"];
  return STRUCK.test(tag) ? ["~~", "~~"] : ["", ""];
}

/** The whole address that a link leads to, or "" if that is not another web page. */
function targetOf(tag: string, base: URL): string {
  const href = attribute(tag, "href");
  if (!href || href.startsWith("#") || !URL.canParse(href, base.href)) return "";
  const target = new URL(href, base).href;
  return target.startsWith("http") ? target : "";
}

/** Given `base`, the page's own address, links become [text](address). */
export function readable(html: string, base?: URL): { title: string; text: string } {
  let title = "";
  let text = "";
  let openLink = "";
  let inPre = false;
  const endMarks = new Map<string, string[]>(); // by name, those of the elements that are open
  for (const token of tokensOf(html)) {
    if (token.type === "text") {
      const spaced = inPre ? keepSpaces(token.text) : collapseSpaces(token.text);
      text += decodeEntities(spaced);
    } else if (token.type === "unseen") {
      if (token.name === "title") title ||= collapseSpaces(decodeEntities(token.text)).trim();
    } else if (token.name === "a" && base) {
      // Links do not nest, so the start of one also ends the one before.
      if (openLink) text += `](${openLink})`;
      openLink = token.type === "open" ? targetOf(token.tag, base) : "";
      if (openLink) text += "[";
    } else if (token.type === "open") {
      if (token.name === "pre") inPre = true;
      const [before, after] = marksAround(token.name, token.tag);
      text += markerOf(token.name) + before;
      if (!endMarks.has(token.name)) endMarks.set(token.name, []);
      endMarks.get(token.name)?.push(after);
    } else {
      if (token.name === "pre") inPre = false;
      text += endMarks.get(token.name)?.pop() ?? "";
      if (BLOCK.test(token.name)) text += "\n";
    }
  }
  return { title, text: tidy(text) };
}
