// Reading a file. Each format's reader is a generator that gives the text in pieces, such as a row at a time. So the
// work stops when a page is full, and the rest of a large file is never even unpacked.

import { describe, type Run, readBytes } from "../../../agent-loop-mini.ts";
import { pageOf } from "../shared/pages.ts";
import { readDocx } from "./inspect-docx.ts";
import { readPptx } from "./inspect-pptx.ts";
import { listSheets, type Range, readXlsx } from "./inspect-xlsx.ts";
import { kindOf, openMainPart } from "./parts.ts";

export type Place = Range & { offset?: number };

const MAX_OFFICE_BYTES = 100 * 1024 * 1024;

/** What is in the file picks the reader, whatever its name ends in. `hint` tells of a quicker way than page by page. */
export function openReader(bytes: Buffer, range: Range = {}): { pieces: Iterable<string>; hint?: string } {
  const main = openMainPart(bytes);
  const kind = kindOf(main);
  if (kind === "workbook")
    return { pieces: readXlsx(main, range), hint: `To jump, give row and sheet (${listSheets(main)}). ` };
  if (range.sheet || range.row) throw new Error("it is not a workbook, so leave out sheet and row.");
  if (kind === "document") return { pieces: readDocx(main) };
  if (kind === "presentation") return { pieces: readPptx(main) };
  throw new Error("it is a zip file, but not a DOCX, XLSX or PPTX.");
}

export async function inspect(path: string, place: Place & { signal: AbortSignal }, run: Run): Promise<string> {
  const { offset, signal } = place;
  const bytes = readBytes(path, MAX_OFFICE_BYTES);
  try {
    const { pieces, hint } = openReader(bytes, place);
    return await pageOf(pieces, { offset, hint, signal }, run);
  } catch (error) {
    // A RangeError comes of following a position that lies outside the file.
    throw new Error(`Cannot read ${path}: ${error instanceof RangeError ? "it is damaged." : describe(error)}`);
  }
}
