// Office files, with no library: each is a zip of XML. The model gives content, never markup, so whatever it writes,
// the file opens. Only `create` changes anything, so only `create` asks for approval.

import { existsSync } from "node:fs";
import { extname } from "node:path";
import { type Agent, describe, locate, readBytes, writeWhole } from "../../agent-loop-mini.ts";
import { type Cell, createDocx, createPptx, createXlsx, type Slide } from "./create.ts";
import { inspect } from "./inspect.ts";

const MAX_FILE_BYTES = 100 * 1024 * 1024;
const PAGE_CHARACTERS = 15_000;

type Content = { title?: string; content?: string; data?: Cell[][]; slides?: Slide[] };
type OfficeArgs = Content & { action: string; path: string; overwrite?: boolean; offset?: number };

function build(path: string, { title = "", content = "", data = [], slides = [] }: Content): Buffer {
  const format = extname(path).toLowerCase();
  // Content meant for another format would be dropped without a word, so it is refused.
  const given = Object.entries({ content, data, slides }).flatMap(([name, value]) => (value.length ? [name] : []));
  const expect = (field: string): void => {
    if (given.join() !== field)
      throw new Error(`A ${format} is made from \`${field}\`. Give that, and no other content.`);
  };
  if (format === ".docx") {
    if (given.length || !title) expect("content");
    return createDocx(title, content);
  }
  if (format !== ".xlsx" && format !== ".pptx") throw new Error("The path must end in .docx, .xlsx or .pptx.");
  expect(format === ".xlsx" ? "data" : "slides");
  if (format === ".xlsx") return createXlsx(data, title);
  return createPptx(title && title !== slides[0].title ? [{ title }, ...slides] : slides);
}

function read(path: string, offset: number): string {
  const bytes = readBytes(path, MAX_FILE_BYTES);
  try {
    const [text, end] = [inspect(bytes), offset + PAGE_CHARACTERS];
    const more = end < text.length ? `\n[${text.length - end} more characters: use offset ${end}]` : "";
    return text.slice(offset, end) + more || "There is no text.";
  } catch (error) {
    throw new Error(`Cannot read ${path}: ${error instanceof RangeError ? "it is damaged." : describe(error)}`);
  }
}

export default function (agent: Agent): void {
  const text = { type: "string" };
  const slide = { title: text, body: { type: ["string", "array"], items: text } };
  agent.tools.set("office_artifact", {
    description:
      "create a .docx (title, content with # headings and lists), .xlsx (data: rows) or .pptx (slides), " +
      "or inspect one to get its text.",
    parameters: {
      type: "object",
      properties: {
        action: { type: "string", enum: ["create", "inspect"] },
        path: text,
        title: text,
        content: text,
        data: { type: "array", items: { type: "array", items: { type: ["string", "number", "boolean", "null"] } } },
        slides: { type: "array", items: { type: "object", properties: slide, additionalProperties: false } },
        overwrite: { type: "boolean" },
        offset: { type: "integer", minimum: 0 },
      },
      required: ["action", "path"],
    },
    risky: (args) => args.action !== "inspect",
    execute(args: OfficeArgs, run) {
      const path = locate(args.path, [run.agent.workspace]);
      if (args.action === "inspect") return read(path, args.offset ?? 0);
      const bytes = build(args.path, args);
      if (existsSync(path) && !args.overwrite)
        throw new Error(`${args.path} exists. Pick a new name, or set overwrite.`);
      writeWhole(path, bytes);
      return `Created ${args.path} (${bytes.length} bytes).`;
    },
  });
}
