// edit_file, for text as read_file showed it: the "view". The model saw \n where the file may have \r\n, so its edit is
// put into the file's own line endings. It is tried out first, so that nobody is asked about an edit that cannot work.

import { accessSync, constants } from "node:fs";
import type { Args, Edit, Run } from "../../../agent-loop-mini.ts";
import { applyEdit, attempt, holdsSecrets, locate, MAX_FILE_BYTES, readExactly } from "../../../agent-loop-mini.ts";
import { withPlainLineEnds } from "../../shared/slices.ts";
import { diff } from "./diff.ts";
import { editHint, withHint } from "./hints.ts";
import { replaceKeepingEnds } from "./style.ts";

const MAX_DIFFED_MATCHES = 1000;
const MAX_DIFFED_LENGTH = 1_000_000;
const MAX_GROWTH = 4 * MAX_FILE_BYTES; // a long `new` in a million places would fill the memory

export function preview(edit: Edit, run: Run): string | undefined {
  // Whether `old` is in a file of secrets is a secret too. So there the user is asked, even if the edit cannot work.
  const isSecret = holdsSecrets(edit.path, run.agent);
  const trial = isSecret ? attempt(() => tryOut(edit, run)) : tryOut(edit, run);
  if (!trial) return undefined;
  const { view, matches } = trial;
  const isTooMuch = matches > MAX_DIFFED_MATCHES || view.length > MAX_DIFFED_LENGTH;
  if (isTooMuch) return `Edits ${edit.path} (matches: ${matches})\n${diff(edit.old, edit.new)}`;
  return `Edits ${edit.path}\n${diff(view, applyEdit(view, edit))}`;
}

export async function execute(edit: Edit, run: Run, plain: (args: Args) => Promise<string>): Promise<string> {
  const { text, view } = tryOut(edit, run);
  let ownEdit = edit;
  if (view !== text) {
    // Each match may have line endings of its own, so the file's tool is handed one edit, of the whole text.
    run.emit({ type: "detail", label: "file's own form", data: edit.path });
    ownEdit = { ...edit, old: text, new: replaceKeepingEnds(text, view, edit) };
  }
  return plain(ownEdit);
}

/** Throws unless the edit would work. Nothing is written. */
function tryOut(edit: Edit, run: Run): { text: string; view: string; matches: number } {
  const real = locate(edit.path, [run.agent.workspace]);
  const text = readExactly(real);
  accessSync(real, constants.W_OK);
  const isLiteral = edit.old.includes("\r"); // then the model knows the real line endings
  const view = isLiteral ? text : withPlainLineEnds(text);
  // It is tried with the keys masked, too. Or else a model could spell one out, by seeing which of its guesses match.
  const masked = run.agent.secrets.mask(view);
  const matches = edit.old ? masked.split(edit.old).length - 1 : 0;
  if (edit.replace_all && matches * (edit.new.length - edit.old.length) > MAX_GROWTH) {
    throw new Error(`That would add over ${MAX_GROWTH / 2 ** 20} MB to ${edit.path}. Use exec with sed.`);
  }
  const isSureToWork = edit.replace_all && matches > MAX_DIFFED_MATCHES; // and costly to try
  try {
    if (!isSureToWork) for (const one of new Set([masked, view])) applyEdit(one, edit);
  } catch (error) {
    throw withHint(error, holdsSecrets(edit.path, run.agent) ? "" : editHint(masked, edit.old), run);
  }
  return { text, view, matches };
}
