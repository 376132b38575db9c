// A command's output as plain text: with no colour codes, and with \n for every line ending. A lone carriage return may
// redraw a progress bar, but it may as well end a row of data. So it is a line break, and no text is dropped.

import { stripVTControlCharacters } from "node:util";
import { inSlices, withPlainLineEnds } from "./slices.ts";

const CODE_START = "\x1b[";

export function tidy(output: string): string {
  if (!output.includes("\x1b")) return withPlainLineEnds(output);
  // A line at a time, so that a code which never ends cannot swallow the lines after it.
  return inSlices(withPlainLineEnds(output), "\n", (slice) => slice.split("\n").map(withoutCodes).join("\n"));
}

const withoutCodes = (line: string): string => inSlices(line, CODE_START, stripVTControlCharacters);
