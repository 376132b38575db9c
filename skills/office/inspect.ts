// Reading the three formats, as any program saves them. Part names and their order prove nothing: each part has a
// list of "relationships" that says where the others are, so we follow those.

import { posix } from "node:path";
import { attributeOf, type Element, find, parseXml } from "./xml.ts";
import { unzip } from "./zip.ts";

type Link = { id?: string; type: string; open(): Part };
type Part = { root: Element; links: Link[] };

const VAL = "(?:\\w+:)?val";
const LINK_ID = "\\w+:id";
// Tab stops, a second copy of a text box, text that was moved away, and pronunciation hints.
const NOT_CONTENT = ["pPr", "Fallback", "moveFrom", "rPh"];
const DATE_FORMATS = /^(1[4-9]|2[0-27-9]|3[0-6]|4[57]|5[0-8])$/; // the ids of Excel's built-in ones
const DAY_MS = 86_400_000;

function openPart(read: (path: string) => string | undefined, path: string): Part {
  const xml = path ? read(path) : "";
  if (xml === undefined) throw new Error(`its part ${path} is missing.`);
  const { dir, base } = posix.parse(path);
  const list = parseXml(read(posix.join(dir, "_rels", `${base}.rels`)) ?? "");
  const links = find(list, "Relationship").map((link) => {
    const [id, type = "", target = ""] = ["Id", "Type", "Target"].map((name) => attributeOf(link, name));
    return { id, type: posix.basename(type), open: () => openPart(read, posix.resolve("/", dir, target).slice(1)) };
  });
  return { root: parseXml(xml), links };
}

const linked = (part: Part, type: string): Part[] => part.links.flatMap((it) => (it.type === type ? [it.open()] : []));
function follow(part: Part, reference: Element): Part {
  const link = part.links.find(({ id }) => id === attributeOf(reference, LINK_ID));
  if (!link) throw new Error("it refers to a part that it does not have.");
  return link.open();
}

/** Word and PowerPoint share their names for text: paragraphs (p) of texts (t), and tables of rows (tr) of cells. */
function textOf(element: Element): string {
  const { name, text, children } = element;
  if (NOT_CONTENT.includes(name)) return "";
  if (name === "t") return text;
  if (name === "tr")
    return `${find(element, "tc")
      .map((cell) => textOf(cell).trim().replaceAll("\n", " "))
      .join(" | ")}\n`;
  const inner = children.map(textOf).join("");
  if (name === "p") return inner && `${markerOf(element)}${inner}\n`;
  return name === "tab" ? "\t" : name === "br" || name === "cr" ? "\n" : name === "noBreakHyphen" ? "-" : inner;
}

function markerOf(paragraph: Element): string {
  const properties = paragraph.children.find((child) => child.name === "pPr");
  const style = attributeOf(find(properties, "pStyle")[0], VAL) ?? "";
  const level = Number(/^Heading(\d)$/i.exec(style)?.[1]);
  if (level) return `${"#".repeat(level)} `;
  return /^List(Bullet|Number)/.test(style) || find(properties, "numPr").length ? "- " : "";
}

function readDocx(document: Part): string {
  const extras = ["header", "footer", "footnotes", "endnotes", "comments"].flatMap((type) => {
    const texts = linked(document, type).map((part) => textOf(part.root));
    return texts.filter((text) => text.trim()).map((text) => `[${type}] ${text}`);
  });
  return [textOf(document.root), ...new Set(extras)].join("");
}

function readPptx(deck: Part): string {
  const listed = find(find(deck.root, "sldIdLst")[0], "sldId");
  const slides = listed.map((reference, at) => {
    const slide = follow(deck, reference);
    const shapes = linked(slide, "notesSlide").flatMap((part) => find(part.root, "sp"));
    const notes = shapes
      .filter((shape) => attributeOf(find(shape, "ph")[0], "type") === "body")
      .map(textOf)
      .join("");
    return `## Slide ${at + 1}\n${textOf(slide.root)}${notes && `[notes] ${notes}`}`;
  });
  return slides.join("");
}

/** A date is stored as a count of days. Only the cell's style says that it is one. */
function dateStyles(styles?: Element): boolean[] {
  const codes = new Map(
    find(styles, "numFmt").map((it) => [attributeOf(it, "numFmtId"), attributeOf(it, "formatCode")]),
  );
  return find(find(styles, "cellXfs")[0], "xf").map((style) => {
    const id = attributeOf(style, "numFmtId");
    const code = codes.get(id)?.replace(/"[^"]*"|\[h+\].*|\[[^\]]*\]|[\\_*]./gi, "");
    return code === undefined ? DATE_FORMATS.test(id ?? "") : /[ymdh]/i.test(code);
  });
}

function readXlsx(book: Part): string {
  const strings = find(linked(book, "sharedStrings")[0]?.root, "si").map(textOf);
  const isDate = dateStyles(linked(book, "styles")[0]?.root);
  const from1904 = /^(1|true)$/.test(attributeOf(find(book.root, "workbookPr")[0], "date1904") ?? "");
  const dayZero = from1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, 30);
  const asDate = (days: number): string => {
    const leap = !from1904 && days >= 1 && days < 60 ? 1 : 0; // Excel counts a 29 February 1900
    const moment = new Date(dayZero + Math.round(((days + leap) * DAY_MS) / 1000) * 1000).toJSON() ?? `${days}`;
    return days >= 0 && days < 1 ? moment.slice(11, 19) : moment.replace(/(T00:00:00)?\.000Z/, "");
  };
  const quoted = (text = ""): string =>
    JSON.stringify(text.replace(/_x([\da-f]{4})_/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))));
  const shown = (cell: Element): string => {
    const [type = "n", value = ""] = [attributeOf(cell, "t"), find(cell, "v")[0]?.text];
    if (type === "inlineStr") return quoted(textOf(cell));
    if (value === "") return find(cell, "f")[0] ? `formula(${find(cell, "f")[0].text})` : "";
    if (type === "s" || type === "str") return quoted(type === "s" ? strings[Number(value)] : value);
    if (type === "b") return value === "1" ? "TRUE" : "FALSE";
    return type === "n" && isDate[Number(attributeOf(cell, "s"))] ? asDate(Number(value)) : value;
  };
  // Empty cells are not stored, so each value comes with its place. Text is quoted, to tell "7" from 7.
  const labelled = (cell: Element): string[] =>
    shown(cell) ? [`${attributeOf(cell, "r") ?? "?"}: ${shown(cell)}`] : [];
  const sheets = find(book.root, "sheet").map((sheet) => {
    const rows = find(follow(book, sheet).root, "row").map((row) => find(row, "c").flatMap(labelled).join(" | "));
    return [`## Sheet ${attributeOf(sheet, "name")}`, ...rows.filter(Boolean)].join("\n");
  });
  return sheets.join("\n");
}

export function inspect(bytes: Buffer): string {
  const [main] = linked(openPart(unzip(bytes), ""), "officeDocument");
  const readers = new Map(Object.entries({ document: readDocx, workbook: readXlsx, presentation: readPptx }));
  const reader = readers.get(main?.root.children[0]?.name);
  if (!reader) throw new Error("it is a zip file, but not a DOCX, XLSX or PPTX.");
  return reader(main).trimEnd();
}
