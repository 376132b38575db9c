// Office files, with no library: each is a zip of XML. The model gives content, never markup, so whatever it writes,
// the file opens. `create` always asks for approval, and `inspect` only where read_file would.

import { join } from "node:path";
import { type Agent, type Args, attempt, fields, holdsSecrets, type Run, stat } from "../../../agent-loop-mini.ts";
import { checkReplaceable, fileNamedIn, type Sight, type Write, writeKeepingOld } from "../shared/files.ts";
import { type Content, create } from "./create.ts";
import { inspect, openReader, type Place } from "./inspect.ts";

type OfficeArgs = Content & Place & { action: string; path: string; overwrite?: boolean };

const TEXT = { type: "string" };
const ROW = { type: "array", items: { type: ["string", "number", "boolean", "null"] } };
const SLIDE = fields({}, { title: TEXT, body: { type: ["string", "array"], items: TEXT } });
const REQUIRED = { action: { type: "string", enum: ["create", "inspect"] }, path: TEXT };
const CONTENT = {
  title: TEXT,
  content: TEXT,
  data: { type: "array", items: ROW },
  slides: { type: "array", items: SLIDE },
};
const PLACE = { offset: { type: "integer", minimum: 0 }, sheet: TEXT, row: { type: "integer", minimum: 1 } };

/** The file that a call would write. Throws if it may not. */
function draft(args: OfficeArgs, run: Run): Write {
  if (args.sheet || args.row) throw new Error("sheet and row are for inspect. To name a new sheet, give title.");
  const path = fileNamedIn(args, run);
  const bytes = create(args.path, args);
  if (stat(path) && !args.overwrite) throw new Error(`${args.path} exists. Pick a new name, or set overwrite.`);
  const write = { path, bytes, args, sight: sightOf(path, run) };
  checkReplaceable(write, run);
  return write;
}

function sightOf(path: string, run: Run): Sight {
  const isOurs = (args: Args): boolean => attempt(() => fileNamedIn(args, run)) === path;
  return {
    tool: "office_artifact",
    textOf: (bytes) => openReader(bytes).pieces,
    isRead: (args) => args.action === "inspect" && isOurs(args),
    written: (args) => (args.action === "create" && isOurs(args) ? attempt(() => create(path, args)) : undefined),
  };
}

export default function (agent: Agent): void {
  agent.tools.set("office_artifact", {
    description:
      "create a .docx (title, content with # headings and lists), .xlsx (data: rows) or .pptx (slides), " +
      "or inspect one to get its text (of an .xlsx, one sheet if you name it, from any row).",
    parameters: fields(REQUIRED, { ...CONTENT, overwrite: { type: "boolean" }, ...PLACE }),
    risky: (args, run) => args.action === "create" || holdsSecrets(fileNamedIn(args, run), run.agent),
    preview(args: OfficeArgs, run) {
      if (args.action === "create") draft(args, run);
      return undefined; // the call itself shows all there is to approve
    },
    execute(args: OfficeArgs, run, signal) {
      if (args.action === "inspect") return inspect(fileNamedIn(args, run), { ...args, signal }, run);
      const file = draft(args, run);
      // The model has seen only the old file's text. Its pictures and formatting live on in the copy.
      const copy = writeKeepingOld(file, join(agent.home, "replaced"), run);
      return `Created ${args.path} (${file.bytes.length} bytes).${copy ? ` The old file is kept as ${copy}.` : ""}`;
    },
  });
}
