// A model sees every file as plain text with \n, and writes it back that way. These functions restore what it never
// saw: the byte order mark (BOM), UTF-16, and each line's own ending.

import { encodingOf } from "../../../agent-loop-mini.ts";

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

export function usualEnding(text: string): string {
  const counts: Record<string, number> = { "\n": 0, "\r\n": 0, "\r": 0 };
  for (const [ending] of text.matchAll(/\r\n|\r|\n/g)) counts[ending]++;
  const [commonest] = Object.keys(counts).sort((a, b) => counts[b] - counts[a]);
  return commonest;
}

/** A line that stood in `old` keeps the ending it had there, so one stray CRLF neither spreads nor is lost. */
export function withLineEnds(text: string, old: string, usual: string): string {
  if (text.includes("\r") || !text.includes("\n")) return text; // the model has chosen its own, or needs none
  const endings = new Map<string, string[]>();
  for (const [, line, ending] of old.matchAll(LINE)) {
    const ofThisLine = endings.get(line) ?? [];
    ofThisLine.push(ending);
    endings.set(line, ofThisLine);
  }
  return text.replace(LINE, (_, line: string) => line + (endings.get(line)?.shift() ?? usual));
}
