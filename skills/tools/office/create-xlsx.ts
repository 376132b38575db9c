// From rows of values to a workbook of one sheet. Text stays text: no cell is ever a formula.

import { assemble } from "./template.ts";
import { escapeXml } from "./xml.ts";

export type Cell = string | number | boolean | null;

export const MAX_COLUMNS = 16_384;
const MAX_CELL_CHARACTERS = 32_767;
const MAX_NAME_CHARACTERS = 31;
const MIN_WIDTH = 10;
const MAX_WIDTH = 60;
const PADDING = 2;
const NOT_IN_SHEET_NAMES = /[\\/?*[\]:']/g;
const LOOKS_LIKE_FORMULA = /^[=+\-@]/;
// Excel reads _x0041_ as "A". That form carries the characters that XML cannot, and must itself be escaped.
const NEEDS_EXCEL_ESCAPE = /_(?=x[\da-f]{4}_)|[^\t\n -\ufffd]/gi;

/** 0 is A, 25 is Z, and 26 is AA. */
export function columnName(index: number): string {
  const letter = String.fromCharCode("A".charCodeAt(0) + (index % 26));
  if (index < 26) return letter;
  return columnName(Math.floor(index / 26) - 1) + letter;
}

function excelEscape(character: string): string {
  const hex = character.charCodeAt(0).toString(16);
  return `_x${hex.padStart(4, "0")}_`;
}

function cellXml(value: Cell, place: string): string {
  if (value === null) return "";
  if (typeof value === "number") return `<c r="${place}"><v>${value}</v></c>`;
  if (typeof value === "boolean") return `<c r="${place}" t="b"><v>${Number(value)}</v></c>`;
  if (value.length > MAX_CELL_CHARACTERS) {
    throw new Error(`Cell ${place} is over Excel's limit of ${MAX_CELL_CHARACTERS} characters.`);
  }
  const text = escapeXml(value.replace(NEEDS_EXCEL_ESCAPE, excelEscape));
  // The template's style 1 keeps such a cell as text even when someone edits it.
  const style = LOOKS_LIKE_FORMULA.test(value) ? ' s="1"' : "";
  return `<c r="${place}" t="inlineStr"${style}><is><t xml:space="preserve">${text}</t></is></c>`;
}

function rowXml(row: Cell[], index: number): string {
  const number = index + 1;
  if (row.length > MAX_COLUMNS) throw new Error(`Row ${number} is over Excel's limit of ${MAX_COLUMNS} columns.`);
  const cells = row.map((value, column) => cellXml(value, columnName(column) + number));
  return `<row r="${number}">${cells.join("")}</row>`;
}

/** Each column is as wide as its longest value, within limits. */
function columnWidths(data: Cell[][]): number[] {
  const widths = [MIN_WIDTH];
  for (const row of data) {
    for (const [column, value] of row.entries()) {
      const wanted = Math.min(String(value).length + PADDING, MAX_WIDTH);
      widths[column] = Math.max(widths[column] ?? MIN_WIDTH, wanted);
    }
  }
  return widths;
}

export function createXlsx(data: Cell[][], title = ""): Buffer {
  const rows = data.map(rowXml);
  const columns = columnWidths(data).map((width, index) => {
    return `<col min="${index + 1}" max="${index + 1}" width="${width}" customWidth="1"/>`;
  });
  const name = title.replace(NOT_IN_SHEET_NAMES, " ").slice(0, MAX_NAME_CHARACTERS).trim() || "Sheet1";
  return assemble("xlsx", { rows: rows.join(""), columns: columns.join(""), name: escapeXml(name) });
}
