// Office files, with no library: each is a zip of XML. The model gives content, never markup, so whatever it writes,
// the file opens. Only `create` changes anything, so only `create` asks for approval.

import { existsSync } from "node:fs";
import { type Agent, describe, locate, readBytes } from "../../../agent-loop-mini.ts";
import { writeWhole } from "../../companions/guards/safe-writes.ts";
import { type Content, create } from "./create.ts";
import { inspectPage, type PageRequest } from "./inspect.ts";

type OfficeArgs = Content & PageRequest & { action: string; path: string; overwrite?: boolean };

const MAX_FILE_BYTES = 100 * 1024 * 1024;

const TEXT = { type: "string" };
const ROW = { type: "array", items: { type: ["string", "number", "boolean", "null"] } };
const SLIDE = {
  type: "object",
  properties: { title: TEXT, body: { type: ["string", "array"], items: TEXT } },
  additionalProperties: false,
};
const PARAMETERS = {
  type: "object",
  properties: {
    action: { type: "string", enum: ["create", "inspect"] },
    path: TEXT,
    title: TEXT,
    content: TEXT,
    data: { type: "array", items: ROW },
    slides: { type: "array", items: SLIDE },
    overwrite: { type: "boolean" },
    offset: { type: "integer", minimum: 0 },
    sheet: TEXT,
    row: { type: "integer", minimum: 1 },
  },
  required: ["action", "path"],
  additionalProperties: false,
};

async function inspectFile(path: string, request: PageRequest, signal: AbortSignal): Promise<string> {
  const bytes = readBytes(path, MAX_FILE_BYTES);
  try {
    return await inspectPage(bytes, request, signal);
  } catch (error) {
    signal.throwIfAborted();
    // A RangeError comes of following a position that lies outside the file.
    const cause = error instanceof RangeError ? "it is damaged." : describe(error);
    throw new Error(`Cannot read ${path}: ${cause}`);
  }
}

function createFile(path: string, args: OfficeArgs): string {
  if (args.sheet || args.row) {
    throw new Error("sheet and row are for inspect. To name a new workbook's sheet, give title.");
  }
  const bytes = create(args.path, args);
  if (existsSync(path) && !args.overwrite) {
    throw new Error(`${args.path} exists. Pick a new name, or set overwrite.`);
  }
  writeWhole(path, bytes);
  return `Created ${args.path} (${bytes.length} bytes).`;
}

export default function (agent: Agent): void {
  agent.tools.set("office_artifact", {
    description:
      "create a .docx (title, content with # headings and lists), .xlsx (data: rows) or .pptx (slides), " +
      "or inspect one to get its text (of an .xlsx, one sheet if you name it, from any row).",
    parameters: PARAMETERS,
    risky: (args) => args.action !== "inspect",
    execute(args: OfficeArgs, run) {
      const path = locate(args.path, [run.agent.workspace]);
      if (args.action === "inspect") return inspectFile(path, args, run.signal);
      return createFile(path, args);
    },
  });
}
