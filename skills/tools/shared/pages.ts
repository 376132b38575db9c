// A long text, a page at a time. read_file counts lines, but a web page or a document may be one endless line, so these
// pages count characters.

import { setImmediate } from "node:timers/promises";
import type { Run } from "../../../agent-loop-mini.ts";
import { pageSize } from "../../shared/page-size.ts";

const WORK_BETWEEN_PAUSES_MS = 10;

/** `heading` opens every page, and `hint` joins the note on how to go on. */
type Paging = { offset?: number; heading?: string; hint?: string; signal: AbortSignal };

/** The text comes in pieces, and no more of them are taken than the page needs. */
export async function pageOf(pieces: Iterable<string>, paging: Paging, run: Run): Promise<string> {
  const { offset = 0, heading = "", hint = "", signal } = paging;
  const size = pageSize(run.agent);
  const room = Math.max(size - Buffer.byteLength(heading + hint), Math.ceil(size / 2));
  let rest = "";
  let position = 0;
  let lastPause = performance.now();
  for (const piece of pieces) {
    const text = run.agent.secrets.mask(piece); // before the cut, since half a key would not be recognised
    rest += text.slice(Math.max(0, offset - position));
    position += text.length;
    if (rest.slice(room).trim()) break;
    // The time limit and Ctrl-C come as events, and no event is handled until we give the event loop a turn.
    if (performance.now() - lastPause < WORK_BETWEEN_PAUSES_MS) continue;
    await setImmediate();
    signal.throwIfAborted();
    lastPause = performance.now();
  }
  if (offset > 0 && !rest) throw new Error(`There is no text at offset ${offset}. It ends at ${position}.`);

  const length = new TextEncoder().encodeInto(rest, new Uint8Array(room)).read; // the whole characters that fit
  const next = rest.slice(length).trim() ? offset + length : undefined;
  if (!next) return heading + (rest.trimEnd() || "There is no text.");
  const note = `[There is more. ${hint}To go on, make the same call and use offset ${next}]`;
  return `${heading}${rest.slice(0, length)}\n${note}`;
}
