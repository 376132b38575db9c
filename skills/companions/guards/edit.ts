// edit_file, for text as read_file showed it: the "view". The model saw \n where the file may have \r\n, so its edit is
// put into the file's own line endings. It is tried out first, so that nobody is asked about an edit that cannot work.

import { isUtf8 } from "node:buffer";
import { accessSync, constants } from "node:fs";
import type { Args, Edit, Run } from "../../../agent-loop-mini.ts";
import { applyEdit, attempt, holdsSecrets, locate, MAX_FILE_BYTES, readBytes } from "../../../agent-loop-mini.ts";
import { diff } from "./diff.ts";
import { editHint, editPathHint, withHint } from "./hints.ts";
import { type Existing, withSpareCopy } from "./safe-writes.ts";
import { markWritten, whatIsSeen } from "./seen.ts";
import { asShown, replaceKeepingEnds } from "./style.ts";

const MAX_DIFFED_MATCHES = 1000;
const MAX_DIFFED_LENGTH = 1_000_000;
const MAX_GROWTH = 4 * MAX_FILE_BYTES; // a long `new` in a million places would fill the memory

export function preview(edit: Edit, run: Run): string | undefined {
  // Whether `old` is in a file of secrets is a secret too. So there the user is asked, even if the edit cannot work.
  const isSecret = holdsSecrets(locate(edit.path, [run.agent.workspace]));
  const trial = isSecret ? attempt(() => tryOut(edit, run)) : tryOut(edit, run);
  if (!trial) return undefined;
  const { view, matches } = trial;
  const isTooMuch = matches > MAX_DIFFED_MATCHES || view.length > MAX_DIFFED_LENGTH;
  if (isTooMuch) return `Edits ${edit.path} (matches: ${matches})\n${diff(edit.old, edit.new)}`;
  return `Edits ${edit.path}\n${diff(view, applyEdit(Buffer.from(view), edit))}`;
}

export async function execute(edit: Edit, run: Run, plain: (args: Args) => Promise<string>): Promise<string> {
  const { real, old, view } = tryOut(edit, run);
  const text = old.toString();
  let ownEdit = edit;
  if (view !== text) {
    // Each match may have line endings of its own, so the file's tool is handed one edit, of the whole text.
    run.emit({ type: "detail", label: "file's own form", data: edit.path });
    ownEdit = { ...edit, old: text, new: replaceKeepingEnds(text, view, edit) };
  }
  const { results } = whatIsSeen(run, real, old);
  const result = await withSpareCopy({ real, old }, run, () => plain(ownEdit));
  if (results) markWritten(run, real, applyEdit(old, ownEdit), results); // an edit shows nothing that was unseen
  return result;
}

/** Throws unless the edit would work. Nothing is written. */
function tryOut(edit: Edit, run: Run): Existing & { view: string; matches: number } {
  const { real, old } = open(edit, run);
  const isLiteral = edit.old.includes("\r"); // then the model knows the real line endings
  const view = isLiteral ? old.toString() : asShown(old.toString());
  // It is tried with the keys masked, too. Or else a model could spell one out, by seeing which of its guesses match.
  const masked = run.agent.secrets.mask(view);
  const matches = countMatches(masked, edit.old);
  if (edit.replace_all && matches * (edit.new.length - edit.old.length) > MAX_GROWTH) {
    throw new Error(`That would add over ${MAX_GROWTH / 2 ** 20} MB to ${edit.path}. Use exec with sed.`);
  }
  const isSureToWork = edit.replace_all && matches > MAX_DIFFED_MATCHES; // and costly to try
  try {
    if (!isSureToWork) for (const text of new Set([masked, view])) applyEdit(Buffer.from(text), edit);
  } catch (error) {
    throw withHint(error, holdsSecrets(real) ? "" : editHint(masked, edit), run);
  }
  return { real, old, view, matches };
}

function open(edit: Edit, run: Run): Existing {
  const real = locate(edit.path, [run.agent.workspace]);
  try {
    const old = readBytes(real);
    accessSync(real, constants.W_OK);
    if (!isUtf8(old)) applyEdit(old, edit); // for its refusal
    return { real, old };
  } catch (error) {
    throw withHint(error, editPathHint(edit, run.agent.workspace), run);
  }
}

function countMatches(view: string, old: string): number {
  if (old === "") return 0;
  let count = 0;
  for (let at = view.indexOf(old); at >= 0; at = view.indexOf(old, at + old.length)) count++;
  return count;
}
