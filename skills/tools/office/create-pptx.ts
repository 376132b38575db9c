// From titles and points to a deck. Each slide is a part of its own, which three other parts must list.

import { assemble } from "./template.ts";
import { escapeXml } from "./xml.ts";

export type Slide = { title?: string; body?: string | string[] };

const MAX_LINES = 16;
const MAX_LINES_IN_LARGE_TYPE = 8;
const LARGE_TYPE = 2400; // in hundredths of a point
const SMALL_TYPE = 1600;
const FIRST_SLIDE_ID = 256; // the lowest that the format allows
const BULLET = /^\s*[-*•] +/;
const SLIDE_TYPE = "application/vnd.openxmlformats-officedocument.presentationml.slide+xml";
const SLIDE_LINK = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide";

function bodyXml(body: string | string[], slideNumber: number): string {
  const texts = Array.isArray(body) ? body : [body];
  const lines = texts.flatMap((text) => text.split(/\r?\n/));
  const points = lines.filter((line) => line.trim());
  if (points.length === 0) return "<a:p/>"; // a text box must hold a paragraph
  if (points.length > MAX_LINES) {
    throw new Error(`Slide ${slideNumber} has over ${MAX_LINES} lines. Split it.`);
  }
  const size = points.length > MAX_LINES_IN_LARGE_TYPE ? SMALL_TYPE : LARGE_TYPE;
  const paragraphs = points.map((point) => {
    // The slide draws bullets of its own.
    const text = escapeXml(point.replace(BULLET, ""));
    return `<a:p><a:r><a:rPr sz="${size}"/><a:t>${text}</a:t></a:r></a:p>`;
  });
  return paragraphs.join("");
}

export function createPptx(slides: Slide[]): Buffer {
  const items = [];
  const lists = { types: "", links: "", order: "" };
  for (const [index, { title = "", body = "" }] of slides.entries()) {
    const number = index + 1;
    const name = `slide${number}`;
    items.push({ n: String(number), title: escapeXml(title), body: bodyXml(body, number) });
    lists.types += `<Override PartName="/ppt/slides/${name}.xml" ContentType="${SLIDE_TYPE}"/>`;
    lists.links += `<Relationship Id="${name}" Type="${SLIDE_LINK}" Target="slides/${name}.xml"/>`;
    lists.order += `<p:sldId id="${FIRST_SLIDE_ID + index}" r:id="${name}"/>`;
  }
  return assemble("pptx", lists, items);
}
