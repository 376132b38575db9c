// Writing the three formats. The fixed XML is in assets/, as parts with {{holes}}; here is only what fills them.

import { readFileSync } from "node:fs";
import { escapeXml } from "./xml.ts";
import { zip } from "./zip.ts";

export type Slide = { title?: string; body?: string | string[] };
export type Cell = string | number | boolean | null;

const MAX_COLUMNS = 16_384;
const MAX_CELL = 32_767;
const MAX_SLIDE_LINES = 16;

/** A part whose name has {{n}} is made once for each item. Holes are filled in one pass, so text is never a hole. */
function assemble(format: string, values: Record<string, string>, items: Record<string, string>[] = []): Buffer {
  const template = readFileSync(new URL(`assets/${format}.txt`, import.meta.url), "utf8");
  const [, ...pieces] = template.split(/^=== (\S+)\r?\n/m);
  const parts = new Map<string, string>();
  for (let at = 0; at < pieces.length; at += 2) {
    for (const item of pieces[at].includes("{{n}}") ? items : [values]) {
      const fill = (text: string): string => text.replace(/\{\{(\w+)\}\}/g, (_, hole) => item[hole]);
      parts.set(fill(pieces[at]), `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n${fill(pieces[at + 1])}`);
    }
  }
  return zip(parts);
}

export function createDocx(title: string, content: string): Buffer {
  const paragraph = (text: string, style: string, extra = ""): string => {
    // Splitting on **bold** leaves the bold pieces at the odd places.
    const runs = text.split(/(?<!\w)\*\*(\S(?:[^*]*\S)?)\*\*(?!\w)/).map((piece, at) => {
      const words = `<w:t xml:space="preserve">${escapeXml(piece)}</w:t>`;
      return `<w:r>${at % 2 ? "<w:rPr><w:b/></w:rPr>" : ""}${words}</w:r>`;
    });
    return `<w:p><w:pPr><w:pStyle w:val="${style}"/>${extra}</w:pPr>${runs.join("")}</w:p>`;
  };
  const body = title ? [paragraph(title, "Title")] : [];
  // Each numbered list needs a counter of its own, or it would carry on from the one before. Counter 1 is bullets.
  const counters: string[] = [];
  const openLists: ({ id: number; first: number; next: number } | undefined)[] = []; // by level
  for (const line of content.split(/\r?\n/).filter((line) => line.trim())) {
    const [, indent, marker = "", text] = /^(\s*)(?:(#{1,6}|[-*•]|\d{1,4}[.)]) +)?(.*)/s.exec(line) ?? [];
    const [level, number] = [indent.length >= 2 ? 1 : 0, Number.parseInt(marker, 10)];
    openLists.length = number >= 0 ? level + 1 : level; // a line ends the lists that are deeper, or of another kind
    // As in Markdown, "1. 1. 1." is one list. Any other jump starts a new one, at the number given.
    if (number >= 0 && number !== openLists[level]?.next && number !== openLists[level]?.first) {
      openLists[level] = { id: counters.length + 2, first: number, next: number };
      const restart = `<w:lvlOverride w:ilvl="${level}"><w:startOverride w:val="${number}"/></w:lvlOverride>`;
      counters.push(`<w:num w:numId="${counters.length + 2}"><w:abstractNumId w:val="1"/>${restart}</w:num>`);
    }
    const numbered = openLists[level];
    if (numbered) numbered.next++;
    const list = `<w:numPr><w:ilvl w:val="${level}"/><w:numId w:val="${numbered?.id ?? 1}"/></w:numPr>`;
    if (marker.startsWith("#")) body.push(paragraph(text, `Heading${Math.min(marker.length, 3)}`));
    else
      body.push(marker ? paragraph(text, number >= 0 ? "ListNumber" : "ListBullet", list) : paragraph(line, "Normal"));
  }
  return assemble("docx", { body: body.join(""), counters: counters.join("") });
}

const columnName = (at: number): string =>
  (at >= 26 ? columnName(Math.floor(at / 26) - 1) : "") + String.fromCharCode(65 + (at % 26));

function cellXml(value: Cell, place: string): string {
  if (value === null) return "";
  if (typeof value === "number") return `<c r="${place}"><v>${value}</v></c>`;
  if (typeof value === "boolean") return `<c r="${place}" t="b"><v>${Number(value)}</v></c>`;
  if (value.length > MAX_CELL) throw new Error(`Cell ${place} is over Excel's limit of ${MAX_CELL} characters.`);
  // Excel reads _x0041_ as "A". That form carries the characters that XML cannot, and must itself be escaped.
  const hex = (character: string): string => `_x${character.charCodeAt(0).toString(16).padStart(4, "0")}_`;
  const text = escapeXml(value.replace(/_(?=x[\da-f]{4}_)|[^\t\n -\ufffd]/gi, hex));
  // A string cell is never a formula. Style 1 also keeps it as text when someone edits it.
  const style = /^[=+\-@]/.test(value) ? ' s="1"' : "";
  return `<c r="${place}" t="inlineStr"${style}><is><t xml:space="preserve">${text}</t></is></c>`;
}

export function createXlsx(data: Cell[][], title = ""): Buffer {
  // A sheet's name has at most 31 characters, and none of a few that formulas use.
  const name =
    title
      .replace(/[\\/?*[\]:']/g, " ")
      .slice(0, 31)
      .trim() || "Sheet1";
  const widths = [10];
  const rows = data.map((row, y) => {
    if (row.length > MAX_COLUMNS) throw new Error(`Row ${y + 1} is over Excel's limit of ${MAX_COLUMNS} columns.`);
    for (const [x, value] of row.entries()) widths[x] = Math.max(widths[x] ?? 10, Math.min(`${value}`.length + 2, 60));
    return `<row r="${y + 1}">${row.map((value, x) => cellXml(value, `${columnName(x)}${y + 1}`)).join("")}</row>`;
  });
  const columns = widths.map((width, x) => `<col min="${x + 1}" max="${x + 1}" width="${width}" customWidth="1"/>`);
  return assemble("xlsx", { rows: rows.join(""), columns: columns.join(""), name: escapeXml(name) });
}

export function createPptx(slides: Slide[]): Buffer {
  const items = slides.map(({ title = "", body = "" }, at) => {
    const lines = [body].flat().flatMap((text) => text.split(/\r?\n/).filter((line) => line.trim()));
    if (lines.length > MAX_SLIDE_LINES) throw new Error(`Slide ${at + 1} has over ${MAX_SLIDE_LINES} lines. Split it.`);
    const size = lines.length > 8 ? 1600 : 2400; // in hundredths of a point
    const points = lines.map((line) => {
      const text = escapeXml(line.replace(/^\s*[-*•] +/, ""));
      return `<a:p><a:r><a:rPr sz="${size}"/><a:t>${text}</a:t></a:r></a:p>`;
    });
    return { n: `${at + 1}`, title: escapeXml(title), body: points.join("") || "<a:p/>" };
  });
  const each = (write: (n: number) => string): string => items.map((_, at) => write(at + 1)).join("");
  const slideType = "application/vnd.openxmlformats-officedocument.presentationml.slide+xml";
  const slideLink = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/slide";
  const types = each((n) => `<Override PartName="/ppt/slides/slide${n}.xml" ContentType="${slideType}"/>`);
  const links = each((n) => `<Relationship Id="slide${n}" Type="${slideLink}" Target="slides/slide${n}.xml"/>`);
  const order = each((n) => `<p:sldId id="${255 + n}" r:id="slide${n}"/>`);
  return assemble("pptx", { types, links, order }, items);
}
