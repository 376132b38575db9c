// How much of a long text the model is shown at once, and where the rest of a command's output is kept.

import { join } from "node:path";
import { type Agent, MAX_OUTPUT } from "../../agent-loop-mini.ts";

const ROOM_FOR_NOTES = 500;
const MIN_PAGE = 1000;

/** In bytes. At about four bytes to a token, that is an eighth of the window, within the file's cap on a result. */
export function pageSize({ contextTokens }: Agent): number {
  const share = Math.max(MIN_PAGE, Math.floor(contextTokens / 2));
  return Math.min(share, Math.max(MAX_OUTPUT - ROOM_FOR_NOTES, MAX_OUTPUT / 2));
}

export const keptOutputFolder = ({ home }: Agent): string => join(home, "output");
