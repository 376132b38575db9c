// Most of a new file is XML that never changes. It is kept in assets/, as parts with holes to fill. A part's first line
// gives its path, its type, and the kinds of part that it links to. A part's kind is the last word of its type.
//
//   === xl/workbook.xml spreadsheetml.sheet.main worksheet styles
//   <workbook …><sheets><sheet name="{{name}}" r:id="sheet1" …

import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { zip } from "./zip.ts";

type Values = Record<string, string>;
type Part = { path: string; type: string; linksTo: string[]; xml: string };

const HOLE = /\{\{(\w+)\}\}/g;
const DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = "http://schemas.openxmlformats.org";
const VENDOR = "application/vnd.openxmlformats";

/** Holes are filled in one pass, so text that looks like a hole stays text. */
function fill(section: string, values: Values): Part {
  const [heading, ...lines] = section.replace(HOLE, (_whole, name) => values[name]).split("\n");
  const [path, type, ...linksTo] = heading.trim().split(" ");
  return { path, type, linksTo, xml: lines.join("\n") };
}

/** A part with the hole {{n}} is made once for each of `items`. */
export function assemble(format: string, values: Values, items: Values[] = []): Buffer {
  const template = readFileSync(new URL(`assets/${format}.txt`, import.meta.url), "utf8");
  const [_note, ...sections] = template.split(/^=== /m);
  const parts = sections.flatMap((section) => {
    return section.includes("{{n}}") ? items.map((item) => fill(section, item)) : fill(section, values);
  });
  const files = new Map([["[Content_Types].xml", typesXml(parts)]]);
  files.set("_rels/.rels", linksXml("", ["main"], parts)); // the file as a whole links to its main part
  for (const { path, linksTo, xml } of parts) {
    const { dir, base } = posix.parse(path);
    files.set(path, DECLARATION + xml);
    if (linksTo.length > 0) files.set(`${dir}/_rels/${base}.rels`, linksXml(dir, linksTo, parts));
  }
  return zip(files);
}

function typesXml(parts: Part[]): string {
  const types = [
    `<Default Extension="rels" ContentType="${VENDOR}-package.relationships+xml"/>`,
    '<Default Extension="xml" ContentType="application/xml"/>',
    ...parts.map(
      ({ path, type }) => `<Override PartName="/${path}" ContentType="${VENDOR}-officedocument.${type}+xml"/>`,
    ),
  ];
  return `${DECLARATION}<Types xmlns="${SCHEMAS}/package/2006/content-types">${types.join("")}</Types>`;
}

/** A link's id is the name of the part that it leads to, such as sheet1. */
function linksXml(folder: string, kinds: string[], parts: Part[]): string {
  let links = "";
  for (const { path, type } of parts) {
    const kind = type.slice(type.lastIndexOf(".") + 1);
    if (!kinds.includes(kind)) continue;
    const linkType = `${SCHEMAS}/officeDocument/2006/relationships/${kind === "main" ? "officeDocument" : kind}`;
    const target = posix.relative(`/${folder}`, `/${path}`);
    links += `<Relationship Id="${posix.parse(path).name}" Type="${linkType}" Target="${target}"/>`;
  }
  return `${DECLARATION}<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${links}</Relationships>`;
}
