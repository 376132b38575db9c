// Most of a new file is XML that never changes. It is kept in assets/, as named parts with holes to fill:
//
//   === xl/workbook.xml
//   <workbook …><sheets><sheet name="{{name}}" …

import { readFileSync } from "node:fs";
import { zip } from "./zip.ts";

type Values = Record<string, string>;

const BEFORE_PART = /^(?==== )/m;
const PART = /^=== (\S+)\r?\n(.*)/s;
const HOLE = /\{\{(\w+)\}\}/g;
const XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';

/** Holes are filled in one pass, so text that looks like a hole stays text. */
function fill(template: string, values: Values): string {
  return template.replace(HOLE, (_whole, name) => values[name]);
}

/** A part whose name has {{n}} is made once for each of `items`. The others are filled from `values`. */
export function assemble(format: string, values: Values, items: Values[] = []): Buffer {
  const template = readFileSync(new URL(`assets/${format}.txt`, import.meta.url), "utf8");
  const parts = new Map<string, string>();
  for (const section of template.split(BEFORE_PART)) {
    const part = PART.exec(section);
    if (!part) continue; // the note at the top of the template
    const [, path, xml] = part;
    const copies = path.includes("{{n}}") ? items : [values];
    for (const copy of copies) {
      parts.set(fill(path, copy), XML_DECLARATION + fill(xml, copy));
    }
  }
  return zip(parts);
}
