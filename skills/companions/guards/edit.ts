// edit_file, for text as read_file showed it. The model saw \n where the file may have \r\n, so its edit is first put
// into the file's own line endings. An edit that fails is told where to look.

import { isUtf8 } from "node:buffer";
import { accessSync, constants, readFileSync } from "node:fs";
import { basename } from "node:path";
import type { Args, Edit, Run } from "../../../agent-loop-mini.ts";
import {
  applyEdit,
  attempt,
  clip,
  describe,
  holdsSecrets,
  KEY_MASK,
  locate,
  readBytes,
} from "../../../agent-loop-mini.ts";
import { diff } from "./diff.ts";
import { hintFor } from "./names.ts";
import { withSpareCopy } from "./safe-writes.ts";
import { markWritten, whatIsUnseen } from "./seen.ts";
import { usualEnding, withLineEnds } from "./style.ts";

const ANY_LINE_END = "(?:\\r\\n|\\r(?!\\n)|(?<!\\r)\\n)";
const MAX_DIFFED_MATCHES = 1000;
const MAX_LISTED_LINES = 20;
const MAX_NEAREST_LINES = 12;
const MAX_NEAREST_CHARACTERS = 1500;

export function preview(edit: Edit, run: Run): string | undefined {
  // Whether `old` is in a file of secrets is a secret too. So there the user is asked, even if the edit cannot work.
  const isSecret = holdsSecrets(locate(edit.path, [run.agent.workspace]));
  const { view, edited } = (isSecret ? attempt(() => tryOut(edit, run)) : tryOut(edit, run)) ?? {};
  if (view === undefined || edited === undefined) return undefined;
  const isEverywhere = view.split(edit.old, MAX_DIFFED_MATCHES + 1).length > MAX_DIFFED_MATCHES;
  if (isEverywhere) return `Edits ${edit.path}, making this change in every place\n${diff(edit.old, edit.new)}`;
  return `Edits ${edit.path}\n${diff(view, edited)}`;
}

export async function execute(edit: Edit, run: Run, plain: (args: Args) => string | Promise<string>): Promise<string> {
  const { real, bytes, view } = tryOut(edit, run);
  const text = bytes.toString();
  const wasKnown = !whatIsUnseen(run, real, bytes);
  const result = await withSpareCopy(real, bytes, () => plain(view === text ? edit : inFilesOwnEndings(edit, text)));
  // One edit does not show the model the rest of the file.
  if (wasKnown) markWritten(run, real, readFileSync(real));
  return result;
}

/** Makes the edit, by the main file's rule, on the text as the model saw it. Nothing is written. */
function tryOut(edit: Edit, { agent }: Run): { real: string; bytes: Buffer; view: string; edited: string } {
  const real = locate(edit.path, [agent.workspace]);
  let view: string | undefined;
  try {
    const bytes = readBytes(real);
    accessSync(real, constants.W_OK);
    if (!isUtf8(bytes)) applyEdit(bytes, edit); // for its refusal
    const isLiteral = edit.old.includes("\r"); // then the model knows the real line endings
    view = isLiteral ? bytes.toString() : bytes.toString().replace(/\r\n?/g, "\n");
    return { real, bytes, view, edited: applyEdit(Buffer.from(view), edit) };
  } catch (error) {
    if (holdsSecrets(real)) throw error;
    const hint = view === undefined ? hintFor(edit.path, agent.workspace) : whereToLook(agent.secrets.mask(view), edit);
    throw new Error(describe(error) + hint);
  }
}

/** Each match may have endings of its own, so this is one edit, of the whole text. */
function inFilesOwnEndings(edit: Edit, text: string): Edit {
  const literal = edit.old.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const matches = new RegExp(literal.replaceAll("\n", ANY_LINE_END), "g");
  const usual = usualEnding(text);
  return { ...edit, old: text, new: text.replace(matches, (matched) => withLineEnds(edit.new, matched, usual)) };
}

function whereToLook(view: string, { path, old }: Edit): string {
  if (old === "") return " It is empty: give some text that is in the file, or use write_file.";
  if (old.includes(KEY_MASK)) return ` ${KEY_MASK} stands for a key that you cannot see: leave it out of both texts.`;
  if (view.includes(old)) return ` It is at lines ${matchingLines(view, old).join(", ")}.`;
  if (basename(old) === basename(path)) return " This tool cannot rename a file: for that, call exec with mv.";
  return nearestLines(view, old);
}

function matchingLines(view: string, old: string): number[] {
  const lines: number[] = [];
  for (let at = view.indexOf(old); at >= 0 && lines.length < MAX_LISTED_LINES; at = view.indexOf(old, at + 1)) {
    lines.push(view.slice(0, at).split("\n").length);
  }
  return lines;
}

/** A small model that is only told "no" guesses again. Shown the lines that share most words with `old`, it copies. */
function nearestLines(view: string, old: string): string {
  const wordsOf = (text: string): string[] => text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const wanted = new Set(wordsOf(old));
  const lines = view.split("\n");
  const scores = lines.map((line) => new Set(wordsOf(line).filter((word) => wanted.has(word))).size);
  const height = Math.min(old.trim().split("\n").length, MAX_NEAREST_LINES);
  let best = { at: 0, score: 0 };
  for (const at of lines.keys()) {
    const score = scores.slice(at, at + height).reduce((sum, one) => sum + one, 0);
    if (score > best.score) best = { at, score };
  }
  const from = Math.max(0, best.at - 1); // and a line on each side
  const shown = lines.slice(from, best.at + height + 1).join("\n");
  return ` The file has this, from line ${from + 1}:\n${clip(shown, MAX_NEAREST_CHARACTERS)}`;
}
