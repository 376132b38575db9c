// A global replace holds all of its matches at once, and in 10 MB there may be millions. A slice has few.

const SLICE = 16_000;

/** Changes a text a slice at a time. It is cut only where `boundary` begins. */
export function inSlices(text: string, boundary: string, change: (slice: string) => string): string {
  let changed = "";
  for (let start = 0; start < text.length; ) {
    const found = text.indexOf(boundary, start + SLICE);
    const end = found < 0 ? text.length : found;
    changed += change(text.slice(start, end));
    start = end;
  }
  return changed;
}

/** With \n for every line ending, as read_file shows a text. */
export function withPlainLineEnds(text: string): string {
  return inSlices(text, "\r", (slice) => slice.replace(/\r\n?/g, "\n"));
}
