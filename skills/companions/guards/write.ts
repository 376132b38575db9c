// write_file: the user is shown a diff, and is not asked about a write that the file's tool would refuse. A file in
// UTF-16, or with more than one kind of line ending, keeps that form.

import { accessSync, constants } from "node:fs";
import type { Args, Run } from "../../../agent-loop-mini.ts";
import {
  checkOverwrite,
  encodingOf,
  locate,
  readBytes,
  readExactly,
  readText,
  replaceFile,
  stat,
} from "../../../agent-loop-mini.ts";
import { withPlainLineEnds } from "../../shared/slices.ts";
import { diff } from "./diff.ts";
import { savedLike } from "./style.ts";

type Write = { path: string; content: string };

export function preview({ path, content }: Write, run: Run): string {
  const real = locate(path, [run.agent.workspace]);
  if (!stat(real)) return `Creates ${path}\n${diff("", content)}`;
  return `Overwrites ${path}\n${diff(withPlainLineEnds(replaceable(real, run)), content)}`;
}

export async function execute(write: Write, run: Run, plain: (args: Args) => Promise<string>): Promise<string> {
  const real = locate(write.path, [run.agent.workspace]);
  if (!stat(real)) return plain(write);
  const content = savedLike(readBytes(real), write.content);
  if (typeof content === "string") return plain({ ...write, content });
  // The file's tool writes only UTF-8, and this file is in UTF-16.
  run.emit({ type: "detail", label: "file's own form", data: write.path });
  replaceable(real, run);
  replaceFile(real, content);
  return `${write.path} was saved in UTF-16, as before.`;
}

/** The file's text. Throws if it may not be replaced. */
function replaceable(real: string, run: Run): string {
  const old = encodingOf(readBytes(real)) === "utf-8" ? readExactly(real) : readText(real);
  accessSync(real, constants.W_OK);
  checkOverwrite(real, old, run);
  return old;
}
