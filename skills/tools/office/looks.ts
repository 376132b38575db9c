// Most formatting can be dropped, but some changes what a text says. Without it, a struck-out 100 and then 80 would
// read as 10080, and a million as 106.
//
//   struck out   ~~100~~80      raised   10⁶  or  1^(st)      lowered   H₂O  or  V_(max)      hidden   [hidden: 5]

import { childOf, type Element, isTrue, settingOf } from "./xml.ts";

/** A field that is absent is inherited, from a style or from the element around this one. */
export type Look = { struck?: boolean; doubleStruck?: boolean; hidden?: boolean; shift?: Shift };
type Shift = "up" | "down" | "none";
/** Each format has its own way of saying how an element looks. */
export type LookOf = (element: Element, inherited: Look) => Look;

const SWITCHES = [
  ["strike", "struck"],
  ["dstrike", "doubleStruck"],
  ["vanish", "hidden"],
] as const;
const SHIFTS: Record<string, Shift> = { superscript: "up", subscript: "down" };

// Unicode has a raised and a lowered form of each of these characters.
const PLAIN = "0123456789+-−";
const RAISED = { characters: "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻", sign: "^" };
const LOWERED = { characters: "₀₁₂₃₄₅₆₇₈₉₊₋₋", sign: "_" };

/** Word and Excel describe a font alike: <rPr><strike/><vertAlign val="superscript"/></rPr>. */
export function lookOfFont(font: Element | undefined): Look {
  const look: Look = {};
  for (const [name, field] of SWITCHES) {
    const setting = childOf(font, name);
    // A switch is on unless it says otherwise.
    if (setting) look[field] = isTrue(settingOf(setting) ?? "true");
  }
  const alignment = childOf(font, "vertAlign");
  if (alignment) look.shift = SHIFTS[settingOf(alignment) ?? ""] ?? "none";
  return look;
}

export function shifted(text: string, shift: Shift = "none"): string {
  if (shift === "none") return text;
  const { characters, sign } = shift === "up" ? RAISED : LOWERED;
  const places = [...text].map((character) => PLAIN.indexOf(character));
  if (places.includes(-1)) return `${sign}(${text})`;
  return places.map((place) => characters[place]).join("");
}

/** The text with the marks of its look. Spaces and line ends around it stay outside them. */
export function marked(text: string, look: Look): string {
  const words = text.trim();
  if (!words) return text;
  let result = shifted(words, look.shift);
  if (look.struck || look.doubleStruck) result = `~~${result}~~`;
  if (look.hidden) result = `[hidden: ${result}]`;
  const start = text.indexOf(words);
  return text.slice(0, start) + result + text.slice(start + words.length);
}

export const haveSameMarks = (one: Look, other: Look): boolean => marked("x", one) === marked("x", other);
