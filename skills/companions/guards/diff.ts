// What a change would do, line by line, for the person who is asked to approve it.
//
//   @@ line 7
//    keep
//   -old line
//   +new line

const CONTEXT = 2;
const MAX_COMPARISONS = 4_000_000;

/** `number` counts lines in the old text. */
type Row = { mark: " " | "-" | "+"; text: string; number: number };

export function diff(before: string, after: string): string {
  const rows = compare(linesOf(before), linesOf(after));
  const isNearChange = (at: number): boolean =>
    rows.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some((row) => row.mark !== " ");
  const shown: string[] = [];
  for (const [at, { mark, text, number }] of rows.entries()) {
    if (!isNearChange(at)) continue;
    if (at > 0 && !isNearChange(at - 1)) shown.push(`@@ line ${number}`);
    shown.push(mark + text);
  }
  return shown.join("\n") || "(no line changes)";
}

function linesOf(text: string): string[] {
  const lines = text.split(/\r\n|\r|\n/);
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

/** Walks both texts. Where they differ, it skips as few lines as it takes for them to agree again. */
function compare(old: string[], fresh: string[]): Row[] {
  const rows: Row[] = [];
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
    const number = oldAt + 1;
    for (const text of old.slice(oldAt, oldAt + removed)) rows.push({ mark: "-", text, number });
    for (const text of fresh.slice(freshAt, freshAt + added)) rows.push({ mark: "+", text, number });
    oldAt += removed;
    freshAt += added;
    if (oldAt < old.length) rows.push({ mark: " ", text: old[oldAt], number: oldAt + 1 });
    oldAt++;
    freshAt++;
  }
  return rows;
}
