// From titles and points to a deck. Each slide is a part of its own, and the deck lists them in order.

import { assemble } from "./template.ts";
import { escapeXml } from "./xml.ts";

export type Slide = { title?: string; body?: string | string[] };

const MAX_LINES = 16;
const MAX_LINES_IN_LARGE_TYPE = 8;
const LARGE_TYPE = 2400; // in hundredths of a point
const SMALL_TYPE = 1600;
const FIRST_SLIDE_ID = 256; // the lowest that the format allows
const BULLET = /^\s*[-*•] +/;

function bodyXml(body: string | string[], slideNumber: number): string {
  const texts = Array.isArray(body) ? body : [body];
  const lines = texts.flatMap((text) => text.split(/\r?\n/));
  const points = lines.filter((line) => line.trim());
  if (points.length === 0) return "<a:p/>"; // a text box must hold a paragraph
  if (points.length > MAX_LINES) throw new Error(`Slide ${slideNumber} has over ${MAX_LINES} lines. Split it.`);
  const size = points.length > MAX_LINES_IN_LARGE_TYPE ? SMALL_TYPE : LARGE_TYPE;
  const paragraphs = points.map((point) => {
    // The slide draws bullets of its own.
    const text = escapeXml(point.replace(BULLET, ""));
    return `<a:p><a:r><a:rPr sz="${size}"/><a:t>${text}</a:t></a:r></a:p>`;
  });
  return paragraphs.join("");
}

export function createPptx(given: Slide[], deckTitle = ""): Buffer {
  const needsOpeningSlide = deckTitle && deckTitle !== given[0].title;
  const slides: Slide[] = needsOpeningSlide ? [{ title: deckTitle }, ...given] : given;
  const items = slides.map(({ title = "", body = "" }, index) => {
    return { n: String(index + 1), title: escapeXml(title), body: bodyXml(body, index + 1) };
  });
  const order = items.map(({ n }, index) => `<p:sldId id="${FIRST_SLIDE_ID + index}" r:id="slide${n}"/>`);
  return assemble("pptx", { order: order.join("") }, items);
}
