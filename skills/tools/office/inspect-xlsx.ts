// A workbook as text, a line for each row. Empty cells are not stored, so each value comes with its place.
//
//   <c r="A1" t="s"><v>0</v></c>        A1: "Rent"       the first of the strings that all sheets share
//   <c r="C1" s="1"><v>45658</v></c>    C1: 2025-01-01   a number, whose style makes it a date

import { columnName, MAX_COLUMNS } from "./create-xlsx.ts";
import { dateText, isDateFormat } from "./dates.ts";
import { type Look, lookOfFont, marked } from "./looks.ts";
import { follow, linked, type Part, parsePart } from "./parts.ts";
import { textOf } from "./text.ts";
import { attributeOf, childOf, cutOut, type Element, find, findFirst, isTrue, parseXml, peek } from "./xml.ts";

/** Which of a workbook to read: one sheet and not all, and its rows from this number on. */
export type Range = { sheet?: string; row?: number };
type Style = { isDate: boolean; look: Look };
/** What a cell needs from the rest of its workbook. */
type Tables = { sharedString(index: number): Element; styles: Style[]; from1904: boolean };

const PLAIN_STYLE: Style = { isDate: false, look: {} };
const MAX_NAMES_LISTED = 20;
const EXCEL_ESCAPE = /_x([\da-f]{4})_/gi; // _x0041_ is "A"

function readStyles(styleSheet: Element): Style[] {
  const codes = new Map<number, string | undefined>();
  for (const format of find(styleSheet, "numFmt")) {
    codes.set(Number(attributeOf(format, "numFmtId")), attributeOf(format, "formatCode"));
  }
  const fonts = find(findFirst(styleSheet, "fonts"), "font");
  return find(findFirst(styleSheet, "cellXfs"), "xf").map((style) => {
    const formatId = Number(attributeOf(style, "numFmtId"));
    const font = fonts[Number(attributeOf(style, "fontId"))];
    return { isDate: isDateFormat(formatId, codes.get(formatId)), look: lookOfFont(font) };
  });
}

/** The list may be as long as the sheets, so it is read only as far as the highest index asked for. */
function sharedStrings(part: Part | undefined): Tables["sharedString"] {
  const unread = cutOut(part?.read() ?? [], ["si"]);
  const strings: string[] = [];
  return (index) => {
    while (strings.length <= index) {
      const next = unread.next();
      if (next.done) break;
      strings.push(next.value);
    }
    return parseXml(strings[index] ?? "");
  };
}

function readTables(book: Part): Tables {
  const [strings] = linked(book, "sharedStrings");
  const [styles] = linked(book, "styles");
  const date1904 = attributeOf(findFirst(parsePart(book), "workbookPr"), "date1904");
  return { sharedString: sharedStrings(strings), styles: readStyles(parsePart(styles)), from1904: isTrue(date1904) };
}

/** Text is quoted, to tell "7" from 7. */
function quoted(text: string): string {
  const plain = text.replace(EXCEL_ESCAPE, (_whole, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return JSON.stringify(plain);
}

/** A run that has a font of its own takes nothing from the cell's. */
function lookOf(element: Element, inherited: Look): Look {
  const font = childOf(element, "rPr");
  return font ? lookOfFont(font) : inherited;
}

function cellText(cell: Element, tables: Tables): string {
  const type = attributeOf(cell, "t") ?? "n";
  const { isDate, look } = tables.styles[Number(attributeOf(cell, "s") ?? 0)] ?? PLAIN_STYLE;
  if (type === "inlineStr") {
    const text = childOf(cell, "is");
    return quoted(text ? textOf(text, lookOf, look) : "");
  }
  const value = childOf(cell, "v")?.text;
  if (!value) {
    // A library may save a formula that no spreadsheet has worked out yet.
    const formula = childOf(cell, "f");
    return formula ? marked(`formula(${formula.text})`, look) : "";
  }
  if (type === "s") return quoted(textOf(tables.sharedString(Number(value)), lookOf, look));
  if (type === "str") return quoted(marked(value, look));
  if (type === "b") return marked(value === "1" ? "TRUE" : "FALSE", look);
  if (type === "n" && isDate) return marked(dateText(Number(value), tables.from1904), look);
  return marked(value, look);
}

const isHidden = (element: Element): boolean => isTrue(attributeOf(element, "hidden"));

function rowText(row: Element, hiddenColumns: Set<string>, tables: Tables): string {
  const cells = [];
  for (const cell of find(row, "c")) {
    const place = attributeOf(cell, "r") ?? "?";
    const text = cellText(cell, tables);
    const isUnseen = isHidden(row) || hiddenColumns.has(place.replace(/\d+/, ""));
    if (text) cells.push(`${place}${isUnseen ? " (hidden)" : ""}: ${text}`);
  }
  return cells.length > 0 ? `${cells.join(" | ")}\n` : "";
}

function* readSheet(sheet: Part, firstRow: number, tables: Tables): Generator<string> {
  const hiddenColumns = new Set<string>();
  let number = 0;
  for (const xml of cutOut(sheet.read(), ["col", "row"])) {
    const element = peek(xml);
    const isRow = element?.name === "row";
    if (isRow) number = Number(attributeOf(element, "r") ?? number + 1);
    else if (element && isHidden(element)) for (const name of columnsOf(element)) hiddenColumns.add(name);
    // Even what is passed over gives a piece, since the caller can stop only between pieces.
    yield isRow && number >= firstRow ? rowText(parseXml(xml).children[0], hiddenColumns, tables) : "";
  }
}

/** <col min="2" max="3"/> describes B and C. */
function* columnsOf(col: Element): Generator<string> {
  const last = Math.min(Number(attributeOf(col, "max")), MAX_COLUMNS);
  for (let at = Math.max(Number(attributeOf(col, "min")), 1); at <= last; at++) yield columnName(at - 1);
}

const nameOf = (sheet: Element): string => attributeOf(sheet, "name") ?? "";

/** The sheets' names, to show in a message. */
export function listSheets(book: Part): string {
  const names = find(parsePart(book), "sheet").map((sheet) => `"${nameOf(sheet)}"`);
  if (names.length <= MAX_NAMES_LISTED) return names.join(", ");
  return `${names.slice(0, MAX_NAMES_LISTED).join(", ")} and ${names.length - MAX_NAMES_LISTED} more`;
}

export function* readXlsx(book: Part, { sheet: wanted, row = 1 }: Range): Generator<string> {
  const tables = readTables(book);
  let sheets = find(parsePart(book), "sheet");
  if (wanted) {
    sheets = sheets.filter((sheet) => nameOf(sheet).toLowerCase() === wanted.toLowerCase());
    if (sheets.length === 0) throw new Error(`it has no sheet "${wanted}", only ${listSheets(book)}.`);
  }
  for (const sheet of sheets) {
    const state = attributeOf(sheet, "state") ?? "visible";
    yield `## Sheet ${nameOf(sheet)}${state === "visible" ? "" : " (hidden)"}\n`;
    yield* readSheet(follow(book, sheet), row, tables);
  }
}
