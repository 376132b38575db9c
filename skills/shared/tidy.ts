// A command's output as a terminal would show it: with no colour codes, and a progress bar only in its last state.

import { stripVTControlCharacters } from "node:util";
import { inSlices } from "./slices.ts";

const CODE_START = "\x1b[";
// After a carriage return, what follows is printed over what came before. One at the end of a line changes nothing.
const REDRAWN = /^.*\r(?=[^\r])/s;

export function tidy(output: string): string {
  if (!output.includes("\x1b") && !output.includes("\r")) return output;
  return inSlices(output, "\n", (slice) => {
    const lines = inSlices(slice, CODE_START, stripVTControlCharacters).split("\n");
    return lines.map((line) => line.replace(REDRAWN, "")).join("\n");
  });
}
