// From XML to the text in it. The three formats share their names: paragraphs (p) hold runs (r) of text (t), and
// tables hold rows (tr) of cells (tc).

import { equationText } from "./equations.ts";
import { haveSameMarks, type Look, type LookOf, marked } from "./looks.ts";
import { childOf, type Element, find, settingOf } from "./xml.ts";

/** A stretch of text in one look. */
type Span = { text: string; look: Look };

export const NOT_CONTENT = new Set([
  "pPr", // a paragraph's settings, whose tab stops look like tabs
  "Fallback", // a second copy of a text box, for older programs
  "del", // text that was deleted, with changes tracked
  "moveFrom", // or moved away
  "rPh", // a hint at how to pronounce a word
]);
const CHARACTERS = new Map(Object.entries({ tab: "\t", br: "\n", cr: "\n", noBreakHyphen: "-" }));
const HEADING_STYLE = /^Heading([1-9])$/i;
const LIST_STYLE = /^List(Bullet|Number)/;

export function textOf(element: Element, lookOf: LookOf, inherited: Look = {}): string {
  return joinSpans(spansOf(element, lookOf, inherited));
}

function spansOf(element: Element, lookOf: LookOf, inherited: Look): Span[] {
  const { name } = element;
  if (NOT_CONTENT.has(name)) return [];
  const look = lookOf(element, inherited);
  const text = name === "t" ? element.text : CHARACTERS.get(name);
  if (text !== undefined) return [{ text, look }];

  // Rows, equations and paragraphs put the marks into their own text, so as spans they have no look left to show.
  const innerText = (inner: Element): string => textOf(inner, lookOf, look);
  if (name === "tr") return [{ text: rowText(element, innerText), look: {} }];
  const equation = equationText(element, innerText);
  if (equation !== undefined) return [{ text: equation, look: {} }];
  const spans = element.children.flatMap((child) => spansOf(child, lookOf, look));
  if (name === "p") return [{ text: paragraphText(element, spans), look: {} }];
  return spans;
}

/** Programs split a word into several runs at will, so neighbours that look alike share one pair of marks. */
function joinSpans(spans: Span[]): string {
  const merged: Span[] = [];
  for (const span of spans) {
    const last = merged.at(-1);
    if (last && haveSameMarks(last.look, span.look)) last.text += span.text;
    else if (span.text) merged.push({ ...span });
  }
  return merged.map(({ text, look }) => marked(text, look)).join("");
}

function paragraphText(paragraph: Element, spans: Span[]): string {
  const text = joinSpans(spans);
  return text ? `${markerOf(paragraph)}${text}\n` : "";
}

function rowText(row: Element, cellText: (cell: Element) => string): string {
  const isDeleted = childOf(childOf(row, "trPr"), "del");
  if (isDeleted) return "";
  const cells = find(row, "tc").map((cell) => cellText(cell).trim());
  const line = cells.join(" | ").replaceAll("\n", " ");
  return `${line}\n`;
}

/** What Markdown would put before a heading or an item of a list. */
function markerOf(paragraph: Element): string {
  const settings = childOf(paragraph, "pPr");
  const style = settingOf(childOf(settings, "pStyle")) ?? "";
  const [, level] = HEADING_STYLE.exec(style) ?? [];
  if (level) return `${"#".repeat(Number(level))} `;
  const isListItem = LIST_STYLE.test(style) || childOf(settings, "numPr");
  return isListItem ? "- " : "";
}
