// The file hides a key that stands whole in a text. In a text that comes in pieces, a key may lie across two of them.

import type { Agent } from "../../agent-loop-mini.ts";

const MAX_SECRET_LENGTH = 2000;

/** An end that may be the start of a key is held back until the next piece. */
export function masker({ secrets }: Agent): (piece: string) => string {
  let held = "";
  return (piece) => {
    const text = secrets.mask(held + piece);
    held = text.slice(-MAX_SECRET_LENGTH); // now shrink this from the front, until some key starts with it
    while (held && !secrets.hidden.some((secret) => secret.startsWith(held))) held = held.slice(1);
    return text.slice(0, text.length - held.length);
  };
}
