// A model may spell out a key over several frames, and then no search of the raw reply finds it. Every protocol streams
// a text as the values of one field, frame after frame. So we join the values of each field, and search that.
//
//   {"content":"It is sk-1"}  {"content":"23."}      →      {"content":""}  {"content":"It is [key hidden]."}

import type { Agent } from "../../../agent-loop-mini.ts";

const STRING_FIELD = /"(\w+)":\s*"([^"\\]*(?:\\.[^"\\]*)*)"/g;
const MAX_KEY_LENGTH = 2000;

export function withoutKeys(body: string, agent: Agent): string {
  const masked = agent.secrets.mask(body);
  const byField = new Map<string, string[]>();
  for (const [, field, piece] of masked.matchAll(STRING_FIELD)) {
    const pieces = byField.get(field) ?? [];
    pieces.push(piece);
    byField.set(field, pieces);
  }
  const cleaned = new Map(Array.from(byField, ([field, pieces]) => [field, maskAcross(pieces, agent).values()]));
  return masked.replace(STRING_FIELD, (original, field: string, piece: string) => {
    const clean = cleaned.get(field)?.next().value;
    return clean === piece ? original : `"${field}":"${clean}"`;
  });
}

/** The pieces that together hold a key are moved into the last of them, and masked there. The others stay. */
function maskAcross(pieces: string[], { secrets }: Agent): string[] {
  const holdsKey = (text: string): boolean => secrets.mask(text) !== text;
  if (!holdsKey(pieces.join(""))) return pieces;
  const cleaned: string[] = [];
  let recent = "";
  for (let piece of pieces) {
    recent = recent.slice(-MAX_KEY_LENGTH) + piece;
    if (holdsKey(recent)) {
      for (let at = cleaned.length - 1; !holdsKey(piece); at--) {
        piece = cleaned[at] + piece;
        cleaned[at] = "";
      }
      piece = secrets.mask(piece);
      recent = piece;
    }
    cleaned.push(piece);
  }
  return cleaned;
}
