// Writing a file: the path's ending picks the format, and each format is made from one kind of content.

import { extname } from "node:path";
import { createDocx } from "./create-docx.ts";
import { createPptx, type Slide } from "./create-pptx.ts";
import { type Cell, createXlsx } from "./create-xlsx.ts";

export { type Cell, createDocx, createPptx, createXlsx, type Slide };

export type Content = { title?: string; content?: string; data?: Cell[][]; slides?: Slide[] };

const CONTENT_FIELDS = ["content", "data", "slides"] as const;
const FIELD_OF_FORMAT = new Map([
  [".docx", "content"],
  [".xlsx", "data"],
  [".pptx", "slides"],
]);

/** Content meant for another format would be dropped without a word, so it is refused. */
function checkContent(format: string, fields: Content): void {
  const needed = FIELD_OF_FORMAT.get(format);
  if (!needed) throw new Error("The path must end in .docx, .xlsx or .pptx.");
  const given = CONTENT_FIELDS.filter((name) => fields[name]?.length);
  if (given.length === 1 && given[0] === needed) return;
  if (given.length === 0 && format === ".docx" && fields.title) return; // a title alone makes a document
  throw new Error(`A ${format} is made from \`${needed}\`. Give that, and no other content.`);
}

export function create(path: string, fields: Content): Buffer {
  const format = extname(path).toLowerCase();
  checkContent(format, fields);
  const { title = "", content = "", data = [], slides = [] } = fields;
  if (format === ".docx") return createDocx(title, content);
  if (format === ".xlsx") return createXlsx(data, title);
  const needsOpeningSlide = title && title !== slides[0].title;
  return createPptx(needsOpeningSlide ? [{ title }, ...slides] : slides);
}
