// A model sees every file as plain text with \n, and writes it back that way. These functions restore what it never
// saw: the byte order mark (BOM), UTF-16, and each line's own ending.

import { type Edit, encodingOf } from "../../../agent-loop-mini.ts";

const LINE = /([^\r\n]*)(\r\n|\r|\n)/gy; // its text, and its ending
const BOM = "\uFEFF";

/** `text`, in the form in which `old` was saved. */
export function savedLike(old: Buffer, text: string): string | Buffer {
  const encoding: string = encodingOf(old);
  const oldText = new TextDecoder(encoding as "utf-8", { ignoreBOM: true }).decode(old);
  const bom = oldText.startsWith(BOM) && !text.startsWith(BOM) ? BOM : "";
  const restored = bom + withLineEnds(text, oldText.slice(bom.length), usualEnding(oldText));
  if (encoding === "utf-8") return restored;
  const littleEndian = Buffer.from(restored, "utf16le");
  return encoding === "utf-16le" ? littleEndian : littleEndian.swap16();
}

/** Makes in `text` an edit that fits `view`, the text as shown. What lies between the matches is untouched. */
export function replaceKeepingEnds(text: string, view: string, edit: Edit): string {
  const usual = usualEnding(text);
  let at = 0;
  /** The next characters of the text, counted as the model saw them: \r\n is one. */
  function take(count: number): string {
    const start = at;
    for (let taken = 0; taken < count; taken++) at += text.startsWith("\r\n", at) ? 2 : 1;
    return text.slice(start, at);
  }
  const parts = view.split(edit.old).map((unchanged, index) => {
    const replaced = index > 0 ? withLineEnds(edit.new, take(edit.old.length), usual) : "";
    return replaced + take(unchanged.length);
  });
  return parts.join("");
}

function usualEnding(text: string): string {
  const counts: Record<string, number> = { "\n": 0, "\r\n": 0, "\r": 0 };
  for (const [ending] of text.matchAll(/\r\n|\r|\n/g)) counts[ending]++;
  const [commonest] = Object.keys(counts).sort((a, b) => counts[b] - counts[a]);
  return commonest;
}

/** A line that stood in `old` keeps the ending it had there, so one stray CRLF neither spreads nor is lost. */
function withLineEnds(text: string, old: string, usual: string): string {
  if (text.includes("\r") || !text.includes("\n")) return text; // the model has chosen its own, or needs none
  const hasStrays = /[\r\n]/.test(old.replaceAll(usual, ""));
  if (!hasStrays) return text.replaceAll("\n", usual);
  const byLine = new Map<string, { endings: string[]; used: number }>(); // the same line may stand there many times
  for (const [, line, ending] of old.matchAll(LINE)) {
    const known = byLine.get(line) ?? { endings: [], used: 0 };
    known.endings.push(ending);
    byLine.set(line, known);
  }
  return text.replace(LINE, (_, line: string) => {
    const known = byLine.get(line);
    return line + (known?.endings[known.used++] ?? usual);
  });
}
