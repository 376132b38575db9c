// Writing a file: the path's ending picks the format, and each format is made from one kind of content.

import { extname } from "node:path";
import { createDocx } from "./create-docx.ts";
import { createPptx, type Slide } from "./create-pptx.ts";
import { type Cell, createXlsx } from "./create-xlsx.ts";

export type Content = { title?: string; content?: string; data?: Cell[][]; slides?: Slide[] };

export function create(path: string, { title = "", content = "", data = [], slides = [] }: Content): Buffer {
  const format = extname(path).toLowerCase();
  // Content meant for another format would be dropped without a word, so it is refused.
  const given = Object.entries({ content, data, slides }).filter(([, value]) => value.length > 0);
  const names = given.map(([name]) => name).join();
  if (format === ".docx" && (names === "content" || (title && !names))) return createDocx(title, content);
  if (format === ".xlsx" && names === "data") return createXlsx(data, title);
  if (format === ".pptx" && names === "slides") return createPptx(slides, title);
  throw new Error("Give content for a path that ends in .docx, data for .xlsx or slides for .pptx, and only that one.");
}
