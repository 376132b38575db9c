// edit_file, for text as read_file showed it. The model saw \n where the file may have \r\n, so we find `old` in that
// view, and then hand the plain tool the file's own bytes. An edit that fails says where to look.

import { isUtf8 } from "node:buffer";
import { accessSync, constants, existsSync } from "node:fs";
import { basename } from "node:path";
import { type Args, clip, locate, type Run, readBytes, type Tool } from "../../../agent-loop-mini.ts";
import { diff } from "./diff.ts";
import type { Guard } from "./extension.ts";
import { noSuchFile } from "./namesakes.ts";
import { hasChangedSinceSeen, markSeen } from "./seen.ts";
import { usualEnding, withLineEnds } from "./style.ts";
import { KEY_MASK } from "./write.ts";

type Edit = Args & { path: string; old: string; new: string; replace_all?: boolean };
/** The file from `start` to `end` covers every match, and is to become `replacement`. */
type Plan = { real: string; bytes: Buffer; start: number; end: number; replacement: string; count: number };

const MAX_LISTED_LINES = 20;
const MAX_NEAREST_LINES = 12;
const MAX_NEAREST_CHARACTERS = 1500;

export const guard: Guard = { preview, execute };

function preview(edit: Edit, run: Run): string {
  const { bytes, start, end, replacement } = plan(edit, run);
  const text = bytes.toString();
  return `Edits ${edit.path}\n${diff(text, text.slice(0, start) + replacement + text.slice(end))}`;
}

async function execute(edit: Edit, run: Run, plain: Tool): Promise<string> {
  const { real, bytes, start, end, replacement, count } = plan(edit, run);
  const wasUpToDate = !hasChangedSinceSeen(run, real, bytes);
  const result = await plain.execute({ ...edit, old: bytes.toString().slice(start, end), new: replacement }, run);
  // One edit does not show the model what someone else has changed elsewhere in the file.
  if (wasUpToDate) markSeen(run, real, readBytes(real, Infinity));
  return count > 1 ? `${result} Replaced ${count} matches.` : result;
}

function plan(edit: Edit, run: Run): Plan {
  const real = locate(edit.path, [run.agent.workspace]);
  if (!existsSync(real)) throw new Error(noSuchFile(edit.path, run.agent.workspace));
  const bytes = readBytes(real);
  accessSync(real, constants.W_OK);
  if (!isUtf8(bytes)) throw new Error(`${edit.path} is not UTF-8, and an edit would damage it.`);
  const text = bytes.toString();
  const isLiteral = edit.old.includes("\r"); // then the model knows the real line endings
  const view = isLiteral ? text : text.replace(/\r\n?/g, "\n");
  checkMatches(view, edit);

  // Walk through the file and the view together. The file is one character longer at each \r\n.
  let at = 0;
  function take(inView: string): string {
    const from = at;
    for (let left = inView.length; left > 0; left--) at += !isLiteral && text.startsWith("\r\n", at) ? 2 : 1;
    return text.slice(from, at);
  }
  const usual = usualEnding(text);
  const [before, ...afterEachMatch] = view.split(edit.old);
  const start = take(before).length;
  let replacement = "";
  for (const [index, after] of afterEachMatch.entries()) {
    const matched = take(edit.old);
    replacement += isLiteral ? edit.new : withLineEnds(edit.new, matched, usual);
    if (index < afterEachMatch.length - 1) replacement += take(after);
  }
  return { real, bytes, start, end: at, replacement, count: afterEachMatch.length };
}

function checkMatches(view: string, { path, old, replace_all }: Edit): void {
  if (old === "") throw new Error("`old` is empty. Give some text that is in the file, or use write_file.");
  const first = view.indexOf(old);
  if (first < 0 && old.includes(KEY_MASK)) {
    throw new Error(`${KEY_MASK} stands for a key that you cannot see. Leave it out of \`old\` and \`new\`.`);
  }
  if (first < 0 && basename(old) === basename(path)) {
    throw new Error(`\`old\` is not in ${path}. This tool cannot rename a file: for that, call exec with mv.`);
  }
  if (first < 0) throw new Error(`\`old\` is not in ${path}. Copy the text exactly.${nearestLines(view, old)}`);
  if (replace_all || first === view.lastIndexOf(old)) return;
  const lines = matchingLines(view, old).join(", ");
  throw new Error(
    `\`old\` is in ${path} more than once, at lines ${lines}. Include more around it, or set replace_all.`,
  );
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
