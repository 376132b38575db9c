// A Word document as text: its body, and then what is kept in parts of its own.

import { type Look, type LookOf, lookOfFont } from "./looks.ts";
import { linked, type Part, parsePart } from "./parts.ts";
import { NOT_CONTENT, textOf } from "./text.ts";
import { attributeOf, childOf, cutOut, type Element, find, parseXml, settingOf } from "./xml.ts";

// The body is read a paragraph, a table's row or an equation at a time. What must be left out is kept whole too.
const BLOCKS = ["p", "tr", "oMathPara", ...NOT_CONTENT];
const EXTRAS = ["header", "footer", "footnotes", "endnotes", "comments"];
const MAX_STYLE_DEPTH = 20; // a damaged file may base two styles on each other
const MIN_SHIFT = 6; // in half points. Less than this only lines a text up with its neighbours.

/** Besides a true superscript or subscript, Word can move text up or down by a distance. */
function lookOfWordFont(font: Element | undefined): Look {
  const look = lookOfFont(font);
  const position = Number(settingOf(childOf(font, "position")));
  if (position >= MIN_SHIFT) look.shift = "up";
  if (position <= -MIN_SHIFT) look.shift = "down";
  return look;
}

/** A run's look comes from its paragraph's style, then from its own style, and last from its own settings. */
function wordLooks(styleSheet: Element): LookOf {
  const styles = new Map<string, Element>();
  for (const style of find(styleSheet, "style")) {
    styles.set(attributeOf(style, "\\w+:styleId") ?? "", style);
  }

  function lookOfStyle(reference: Element | undefined, depth = 0): Look {
    const style = reference && styles.get(settingOf(reference) ?? "");
    if (!style || depth > MAX_STYLE_DEPTH) return {};
    const base = lookOfStyle(childOf(style, "basedOn"), depth + 1);
    return { ...base, ...lookOfWordFont(childOf(style, "rPr")) };
  }

  return (element, inherited) => {
    if (element.name === "p") {
      const settings = childOf(element, "pPr");
      return lookOfStyle(childOf(settings, "pStyle"));
    }
    if (element.name !== "r") return inherited;
    // In an equation, a run has the equation's own rPr before Word's.
    const font = element.children.findLast((child) => child.name === "rPr");
    return { ...inherited, ...lookOfStyle(childOf(font, "rStyle")), ...lookOfWordFont(font) };
  };
}

export function* readDocx(document: Part): Generator<string> {
  const [styles] = linked(document, "styles");
  const lookOf = wordLooks(parsePart(styles));
  for (const block of cutOut(document.read(), BLOCKS)) {
    yield textOf(parseXml(block), lookOf);
  }
  for (const type of EXTRAS) {
    // A set, because each section may have its own copy of the same header.
    const texts = new Set(linked(document, type).map((part) => textOf(parsePart(part), lookOf)));
    for (const text of texts) {
      if (text.trim()) yield `[${type}] ${text}`;
    }
  }
}
