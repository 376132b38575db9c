// node:readline names the keys in what a terminal sends. We add one thing: a line break in a paste is no Enter.
//
//   "hi\x1b[D\r"                        the text "hi", then left, then return
//   "\x1b[200~one\rtwo\r\x1b[201~"      a paste, between its two marks: the text "one\ntwo\n"
//   "one\rtwo\r"                        a paste with no marks: the text "one\ntwo", then return

import { emitKeypressEvents, type Interface, type Key } from "node:readline";

/** `name` is "text", or a key such as "left", "ctrl-w" or "alt-return". */
export type Press = { name: string; text?: string };

const BURST_MS = 40; // no finger is this fast, so what follows sooner belongs to the same key or the same paste
const TEXT = /^[\P{Cc}\t\r\n]/u;
const FINAL_LINE_BREAK = /(\r\n|\r|\n)?$/;
const HALF_A_SEQUENCE = /^\p{Cc}\[[0-?]+$/u; // readline passes on a long one in pieces
const SHIFT_ENTER = ["\x1b[13;2u", "\x1b[27;2;13~"];

export function listenForPresses(input: NodeJS.ReadableStream, onPress: (press: Press) => void): void {
  let burst = ""; // text that is not passed on yet
  let unfinished = "";
  let isPasting = false;
  let pause: NodeJS.Timeout | undefined;

  /** A final line break is kept back, since what follows decides whether it was Enter. */
  function passText(): void {
    const text = burst.replace(FINAL_LINE_BREAK, "");
    burst = burst.slice(text.length);
    if (text) onPress({ name: "text", text: text.replace(/\r\n?/g, "\n") });
  }

  function endBurst(): void {
    passText();
    if (burst) onPress(isPasting ? { name: "text", text: "\n" } : { name: "return" });
    burst = "";
  }

  function onKey(_text: string, key: Key): void {
    const sequence = unfinished + key.sequence;
    unfinished = !isPasting && HALF_A_SEQUENCE.test(sequence) ? sequence : "";
    if (unfinished) return;
    const name = SHIFT_ENTER.includes(sequence) ? "alt-return" : nameOf(key);
    const endsPaste = name === "paste-end" || name === "ctrl-c"; // Ctrl-C is the way out, if the end was lost
    if (TEXT.test(sequence) || (isPasting && !endsPaste)) {
      burst += sequence;
      return;
    }
    endBurst();
    isPasting = name === "paste-start";
    onPress({ name });
  }

  emitKeypressEvents(input, { escapeCodeTimeout: BURST_MS } as unknown as Interface); // or Esc would take half a second
  input.on("keypress", onKey);
  // This comes after the keys of each read.
  input.on("data", () => {
    passText();
    clearTimeout(pause);
    if (!isPasting) pause = setTimeout(endBurst, BURST_MS);
  });
}

function nameOf({ name = "", ctrl, meta, sequence = "" }: Key): string {
  if (name === "escape") return name; // readline reports Alt with it
  const hasAlt = meta || sequence.startsWith("\x1b\x1b"); // but not with an arrow that has an ESC before it
  return `${ctrl ? "ctrl-" : ""}${hasAlt ? "alt-" : ""}${name}`;
}
