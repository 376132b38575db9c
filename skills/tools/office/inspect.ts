// Reading a file. Each format's reader is a generator that gives the text in pieces, such as a row at a time. So the
// work stops when a page is full, and the rest of a large file is never even unpacked.

import { setImmediate } from "node:timers/promises";
import { readDocx } from "./inspect-docx.ts";
import { readPptx } from "./inspect-pptx.ts";
import { listSheets, type Range, readXlsx } from "./inspect-xlsx.ts";
import { kindOf, openMainPart } from "./parts.ts";

export type PageRequest = Range & { offset?: number };
/** `hint` tells of a quicker way through the file than page by page, if there is one. */
type Reader = { pieces: Iterable<string>; hint: string };

const PAGE_CHARACTERS = 15_000;
const WORK_BETWEEN_PAUSES_MS = 10;

/** What is in the file picks the reader, whatever its name ends in. */
function openReader(bytes: Buffer, range: Range): Reader {
  const main = openMainPart(bytes);
  const kind = main && kindOf(main);
  if (main && kind === "workbook") {
    const hint = `To jump, give row and sheet (${listSheets(main)}). `;
    return { pieces: readXlsx(main, range), hint };
  }
  if (main && (kind === "document" || kind === "presentation")) {
    if (range.sheet || range.row) throw new Error("it is not a workbook, so leave out sheet and row.");
    return { pieces: kind === "document" ? readDocx(main) : readPptx(main), hint: "" };
  }
  throw new Error("it is a zip file, but not a DOCX, XLSX or PPTX.");
}

/** All of a file's text at once. */
export function inspect(bytes: Buffer): string {
  const { pieces } = openReader(bytes, {});
  return [...pieces].join("").trimEnd();
}

/** One page of the text, from `offset` characters in. */
export async function inspectPage(bytes: Buffer, request: PageRequest, signal: AbortSignal): Promise<string> {
  const { pieces, hint } = openReader(bytes, request);
  const { offset = 0 } = request;
  let page = "";
  let position = 0;
  let lastPause = performance.now();
  for (const piece of pieces) {
    const unwanted = Math.max(0, offset - position);
    page += piece.slice(unwanted);
    position += piece.length;
    if (page.length > PAGE_CHARACTERS && page.slice(PAGE_CHARACTERS).trim()) {
      const howToGoOn = `To go on, make the same call and use offset ${offset + PAGE_CHARACTERS}`;
      return `${page.slice(0, PAGE_CHARACTERS)}\n[There is more. ${hint}${howToGoOn}]`;
    }
    // The time limit and Ctrl-C come as events, and no event is handled until we give the event loop a turn.
    if (performance.now() - lastPause > WORK_BETWEEN_PAUSES_MS) {
      await setImmediate();
      signal.throwIfAborted();
      lastPause = performance.now();
    }
  }
  if (offset > 0 && offset >= position) return `There is no text at offset ${offset}. It ends at ${position}.`;
  return page.trimEnd() || "There is no text.";
}
