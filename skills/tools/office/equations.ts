// An equation keeps its meaning in its structure, as in <f><num>1</num><den>2</den></f>. Its bare text would be "12",
// so each structure is written out on one line: (1)/(2).

import { shifted } from "./looks.ts";
import { childOf, type Element, settingOf } from "./xml.ts";

type TextOf = (element: Element) => string;

// Every structure holds one of these. A drawing has elements named <f> too, and they do not.
const OPERANDS = new Set(["e", "num", "mr"]);

/** The text of a structure in an equation. Undefined if the element is not one that needs writing out. */
export function equationText(element: Element, textOf: TextOf): string | undefined {
  if (!element.children.some((child) => OPERANDS.has(child.name))) return undefined;
  const settings = childOf(element, `${element.name}Pr`); // those of <d> are in <dPr>
  const isDeleted = childOf(childOf(settings, "ctrlPr"), "del");
  if (isDeleted) return element.children.map(textOf).join("");

  const parts = (name: string): string[] => element.children.filter((child) => child.name === name).map(textOf);
  const part = (name: string): string => parts(name).join("");
  const symbol = (name: string, usual: string): string => settingOf(childOf(settings, name)) ?? usual;
  const scripts = (): string => shifted(part("sub"), "down") + shifted(part("sup"), "up");

  // In each of them, <e> is what the structure applies to.
  switch (element.name) {
    case "sSup":
    case "sSub":
    case "sSubSup":
      return part("e") + scripts();
    case "sPre":
      return scripts() + part("e");
    case "f":
      return `(${part("num")})/(${part("den")})`;
    case "rad":
      return `${shifted(part("deg"), "up")}√(${part("e")})`;
    case "nary": // a sum, a product or an integral
      return `${symbol("chr", "∫")}${scripts()} ${part("e")}`;
    case "d": // brackets
      return symbol("begChr", "(") + parts("e").join(symbol("sepChr", "|")) + symbol("endChr", ")");
    case "m": // a matrix
      return parts("mr").join("; ");
    case "mr":
      return parts("e").join(", ");
    case "eqArr": // equations one above another
      return parts("e").join("; ");
    default:
      return undefined;
  }
}
