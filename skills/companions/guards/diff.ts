// What a change would do, line by line, for the person who is asked to approve it.
//
//   @@ line 7
//    keep
//   -old line
//   +new line

import { withPlainLineEnds } from "../../shared/slices.ts";

const CONTEXT = 2;
const MAX_COMPARISONS = 4_000_000;

/** At the index `at` of the old lines, `removed` of them go, and the lines `added` come. */
type Change = { at: number; removed: number; added: string[] };

export function diff(before: string, after: string): string {
  const old = linesOf(before);
  const changes = compare(old, linesOf(after));
  let shown = "";
  let shownTo = 0;
  for (const [index, { at, removed, added }] of changes.entries()) {
    const from = Math.max(shownTo, at - CONTEXT);
    if (from > shownTo) shown += `@@ line ${from + 1}\n`;
    const end = at + removed;
    shownTo = Math.min(end + CONTEXT, changes[index + 1]?.at ?? old.length);
    shown += marked(" ", old.slice(from, at)) + marked("-", old.slice(at, end));
    shown += marked("+", added) + marked(" ", old.slice(end, shownTo));
  }
  return shown.slice(0, -1) || "(no line changes)";
}

const marked = (mark: string, lines: string[]): string => (lines.length ? `${mark}${lines.join(`\n${mark}`)}\n` : "");

function linesOf(text: string): string[] {
  const lines = withPlainLineEnds(text).split("\n");
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

/** Walks both texts. Where they differ, it skips as few lines as it takes for them to agree again. */
function compare(old: string[], fresh: string[]): Change[] {
  const changes: Change[] = [];
  let comparisonsLeft = MAX_COMPARISONS;
  let oldAt = 0;
  let freshAt = 0;

  /** How many old lines go, and how many fresh ones come, before the next line that the two share. */
  function nextAgreement(): { removed: number; added: number } {
    const oldLeft = old.length - oldAt;
    const freshLeft = fresh.length - freshAt;
    for (let skipped = 0; skipped < oldLeft + freshLeft && comparisonsLeft > 0; skipped++) {
      for (let removed = Math.max(0, skipped - freshLeft + 1); removed <= skipped && removed < oldLeft; removed++) {
        const added = skipped - removed;
        if (old[oldAt + removed] === fresh[freshAt + added]) return { removed, added };
        comparisonsLeft--;
      }
    }
    return { removed: oldLeft, added: freshLeft }; // a longer diff than need be, but still a true one
  }

  while (oldAt < old.length || freshAt < fresh.length) {
    const { removed, added } = nextAgreement();
    if (removed + added > 0) changes.push({ at: oldAt, removed, added: fresh.slice(freshAt, freshAt + added) });
    oldAt += removed + 1; // and past the line that they share
    freshAt += added + 1;
  }
  return changes;
}
