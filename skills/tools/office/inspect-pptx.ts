// A deck as text: each slide in the order of showing, with the speaker's notes.

import type { Look } from "./looks.ts";
import { follow, linked, type Part, parsePart } from "./parts.ts";
import { textOf } from "./text.ts";
import { attributeOf, childOf, type Element, find, findFirst, isTrue } from "./xml.ts";

const SHAPES = new Set(["sp", "grpSp", "graphicFrame"]); // a text box, a group, a table

/** PowerPoint has a run's look in attributes: <a:rPr strike="sngStrike" baseline="30000"/>. It hides only shapes. */
function lookOf(element: Element, inherited: Look): Look {
  const look = { ...inherited };
  if (SHAPES.has(element.name)) {
    const description = childOf(element.children[0], "cNvPr");
    look.hidden ||= isTrue(attributeOf(description, "hidden"));
  }
  const font = childOf(element, "rPr");
  if (font) {
    const strike = attributeOf(font, "strike");
    look.struck = strike === "sngStrike" || strike === "dblStrike";
    const baseline = Number.parseFloat(attributeOf(font, "baseline") ?? "0");
    if (baseline > 0) look.shift = "up";
    if (baseline < 0) look.shift = "down";
  }
  return look;
}

/** A page of notes has other placeholders (ph) too, for the slide's picture and number. */
function holdsNotes(shape: Element): boolean {
  return attributeOf(findFirst(shape, "ph"), "type") === "body";
}

function notesOf(slide: Part): string {
  const shapes = linked(slide, "notesSlide").flatMap((page) => find(parsePart(page), "sp"));
  const texts = shapes.filter(holdsNotes).map((shape) => textOf(shape, lookOf));
  const notes = texts.join("");
  return notes ? `[notes] ${notes}` : "";
}

export function* readPptx(deck: Part): Generator<string> {
  const list = findFirst(parsePart(deck), "sldIdLst");
  for (const [index, reference] of find(list, "sldId").entries()) {
    const slide = follow(deck, reference);
    const content = parsePart(slide);
    const isShown = isTrue(attributeOf(childOf(content, "sld"), "show") ?? "true");
    yield `## Slide ${index + 1}${isShown ? "" : " (hidden)"}\n`;
    yield textOf(content, lookOf) + notesOf(slide);
  }
}
