// Text into rows. To wipe the footer we must know how many rows it took, so we break the lines, and not the terminal.

/** `cursor` is an index into `text`. */
export type Typing = { prompt: string; text: string; cursor: number };
/** `row` and `column` are where the cursor goes. */
type Layout = { rows: string[]; row: number; column: number };

const MAX_NEAR_CURSOR = 4000; // of a huge paste, no more than this can be on the screen
const CONTROL = /[\p{Cc}\p{Bidi_Control}]/u;
const EMOJI = /\p{Emoji_Presentation}|\ufe0f/u;
const EAST_ASIAN = /[\p{sc=Han}\p{sc=Hangul}\u3000-\u33ff\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6]/u;
const TAKES_A_COLUMN = /[^\p{Mn}\p{Me}\p{Cf}]/gu; // some signs of a syllable stand beside its letter, and some above

/** Splits text into what a reader sees as characters ("graphemes"): é or 👨‍👩‍👧 can be several in a string. */
export const graphemes = new Intl.Segmenter();

function visible(character: string): string {
  if (character === "\t") return "  ";
  return CONTROL.test(character) ? "\ufffd" : character;
}

function columnsOf(character: string): number {
  const isWide = character === "\t" || EMOJI.test(character) || EAST_ASIAN.test(character);
  return isWide ? 2 : (character.match(TAKES_A_COLUMN)?.length ?? 1);
}

/** As much of the line as fits in one row. */
export function fit(line: string, width: number): string {
  const [row, overflow] = layOut({ prompt: "", text: line, cursor: 0 }, width - 1, 2).rows;
  return overflow ? `${row}…` : row;
}

/** The prompt and the text after it. If they take more than `height` rows, those nearest the cursor. */
export function layOut({ prompt, text, cursor }: Typing, width: number, height: number): Layout {
  const before = prompt + text.slice(Math.max(0, cursor - MAX_NEAR_CURSOR), cursor);
  const after = text.slice(cursor, cursor + MAX_NEAR_CURSOR);
  const rows = [""];
  let columns = 0;

  function add(part: string): void {
    for (const { segment } of graphemes.segment(part)) {
      if (segment === "\n" || columns + columnsOf(segment) > width) {
        rows.push("");
        columns = 0;
      }
      if (segment === "\n") continue;
      rows[rows.length - 1] += visible(segment);
      columns += columnsOf(segment);
    }
  }

  add(before);
  const row = rows.length - 1;
  const column = columns;
  add(after);
  const first = Math.max(0, row - height + 1);
  return { rows: rows.slice(first, first + height), row: row - first, column };
}
