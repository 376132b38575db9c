// From a little Markdown to a Word document: a paragraph (w:p) for each line, made of runs (w:r) of text in one look.

import { assemble } from "./template.ts";
import { escapeXml } from "./xml.ts";

/** Word numbers a list's items by a counter. Each list needs its own, or it would carry on from the one before. */
type Counter = { id: number; level: number; first: number; next: number };

const LINE = /^(?<indent>\s*)(?:(?<marker>#{1,6}|[-*•]|\d{1,4}[.)]) +)?(?<text>.*)/s;
const BOLD = /(?<!\w)\*\*(\S(?:[^*]*\S)?)\*\*(?!\w)/;
const DEEPEST_HEADING = 3;
const BULLETS_ID = 1; // the template's own counter
const FIRST_FREE_ID = 2;

/** All the counters so far, and by level, those of the lists that have not ended. */
type Numbering = { all: Counter[]; open: Counter[] };

/** The id of the counter for an item that was written with this number. */
function count({ all, open }: Numbering, level: number, number: number): number {
  // As in Markdown, "1. 1. 1." is one list. Any other jump starts a new one, at the number given.
  if (number !== open[level]?.next && number !== open[level]?.first) {
    open[level] = { id: FIRST_FREE_ID + all.length, level, first: number, next: number };
    all.push(open[level]);
  }
  open[level].next++;
  return open[level].id;
}

function counterXml({ id, level, first }: Counter): string {
  const start = `<w:lvlOverride w:ilvl="${level}"><w:startOverride w:val="${first}"/></w:lvlOverride>`;
  return `<w:num w:numId="${id}"><w:abstractNumId w:val="1"/>${start}</w:num>`;
}

function listXml(level: number, counterId: number): string {
  return `<w:numPr><w:ilvl w:val="${level}"/><w:numId w:val="${counterId}"/></w:numPr>`;
}

function paragraphXml(text: string, style: string, list = ""): string {
  const runs = text.split(BOLD).map((piece, index) => {
    // Splitting on **bold** leaves the bold pieces at the odd places.
    const look = index % 2 === 1 ? "<w:rPr><w:b/></w:rPr>" : "";
    return `<w:r>${look}<w:t xml:space="preserve">${escapeXml(piece)}</w:t></w:r>`;
  });
  return `<w:p><w:pPr><w:pStyle w:val="${style}"/>${list}</w:pPr>${runs.join("")}</w:p>`;
}

function lineXml(line: string, numbering: Numbering): string {
  const { indent, marker = "", text } = LINE.exec(line)?.groups ?? {};
  const level = indent.length >= 2 ? 1 : 0;
  const number = Number.parseInt(marker, 10);
  const isNumbered = !Number.isNaN(number);
  numbering.open.splice(isNumbered ? level + 1 : level); // a line ends the lists that it is no part of
  if (isNumbered) return paragraphXml(text, "ListNumber", listXml(level, count(numbering, level, number)));
  if (marker.startsWith("#")) return paragraphXml(text, `Heading${Math.min(marker.length, DEEPEST_HEADING)}`);
  if (marker) return paragraphXml(text, "ListBullet", listXml(level, BULLETS_ID));
  return paragraphXml(line, "Normal");
}

export function createDocx(title: string, content: string): Buffer {
  const numbering: Numbering = { all: [], open: [] };
  let body = title ? paragraphXml(title, "Title") : "";
  for (const line of content.split(/\r?\n/)) {
    if (line.trim()) body += lineXml(line, numbering);
  }
  const counters = numbering.all.map(counterXml).join("");
  return assemble("docx", { body, counters });
}
