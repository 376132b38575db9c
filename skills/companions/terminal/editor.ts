// The text that the user is typing, and what each key does to it. It knows nothing of the screen or the agent.
// Not readline's editor: that cannot hold a line break, and it expects to be the only one who writes to the screen.

import { graphemes } from "./layout.ts";
import type { Press } from "./presses.ts";

const LAST_WORD = /(?<!\S)\S+\s*$/;
const FIRST_WORD = /^\s*\S*/;
// A syllable of Thai or Hindi is typed, and taken back, one sign at a time. An emoji or an accented letter goes whole.
const TYPED_WHOLE = /\p{Extended_Pictographic}|\p{RI}|\p{Variation_Selector}|\u20e3|[\u0300-\u036f]/u;

/** Finds a place in the text, starting from the cursor. */
type Place = (text: string, at: number) => number;
const previous: Place = (text, at) => graphemes.segment(text).containing(at - 1)?.index ?? 0;
const next: Place = (text, at) => at + (graphemes.segment(text).containing(at)?.segment.length ?? 0);
const previousSign: Place = (text, at) => {
  const character = text.slice(previous(text, at), at);
  return at - (TYPED_WHOLE.test(character) ? character : ([...character].at(-1) ?? "")).length;
};
const wordStart: Place = (text, at) => Math.max(text.slice(0, at).search(LAST_WORD), 0);
const wordEnd: Place = (text, at) => at + (text.slice(at).match(FIRST_WORD)?.[0].length ?? 0);
const lineStart: Place = (text, at) => text.slice(0, at).lastIndexOf("\n") + 1;
const lineEnd: Place = (text, at) => `${text}\n`.indexOf("\n", at);

// Most keys name a place. They move the cursor there, or delete as far as there, or cut that much to be put back.
const BINDINGS: { keys: string[]; action: "move" | "delete" | "cut"; to: Place }[] = [
  { keys: ["left", "ctrl-b"], action: "move", to: previous },
  { keys: ["right", "ctrl-f"], action: "move", to: next },
  { keys: ["alt-b", "alt-left", "ctrl-left"], action: "move", to: wordStart },
  { keys: ["alt-f", "alt-right", "ctrl-right"], action: "move", to: wordEnd },
  { keys: ["home", "ctrl-a"], action: "move", to: lineStart },
  { keys: ["end", "ctrl-e"], action: "move", to: lineEnd },
  { keys: ["backspace"], action: "delete", to: previousSign },
  { keys: ["delete", "ctrl-d"], action: "delete", to: next },
  { keys: ["ctrl-w", "alt-backspace"], action: "cut", to: wordStart },
  { keys: ["alt-d"], action: "cut", to: wordEnd },
  { keys: ["ctrl-u"], action: "cut", to: () => 0 },
  { keys: ["ctrl-k"], action: "cut", to: lineEnd },
];

export class Editor {
  text = "";
  cursor = 0;
  history: string[] = []; // the earlier lines, oldest first
  private lastCut = "";
  private stepsBack = 0; // how far up the history the user has gone
  private ownText = ""; // what they had typed before they went

  press({ name, text = "" }: Press): void {
    const binding = BINDINGS.find(({ keys }) => keys.includes(name));
    const place = binding?.to(this.text, this.cursor) ?? this.cursor;
    if (binding?.action === "move") this.cursor = place;
    else if (binding?.action === "delete") this.removeTo(place);
    else if (binding?.action === "cut") this.lastCut = this.removeTo(place) || this.lastCut;
    else if (name === "up" || name === "ctrl-p") this.step(lineStart(this.text, this.cursor) - 1, this.stepsBack + 1);
    else if (name === "down" || name === "ctrl-n") this.step(lineEnd(this.text, this.cursor) + 1, this.stepsBack - 1);
    else if (name === "ctrl-y") this.insert(this.lastCut);
    else if (name === "alt-return" || name === "alt-enter") this.insert("\n");
    else this.insert(text);
  }

  /** Hands over the text, and starts afresh. */
  take(): string {
    this.stepsBack = 0;
    this.cursor = 0;
    return this.removeTo(this.text.length);
  }

  private insert(text: string): void {
    this.text = this.text.slice(0, this.cursor) + text + this.text.slice(this.cursor);
    this.cursor += text.length;
  }

  /** Removes what lies between the cursor and `place`, and returns it. */
  private removeTo(place: number): string {
    const start = Math.min(this.cursor, place);
    const end = Math.max(this.cursor, place);
    const removed = this.text.slice(start, end);
    this.text = this.text.slice(0, start) + this.text.slice(end);
    this.cursor = start;
    return removed;
  }

  /** Up and Down go to a place in the next line of the text. If there is no such line, they go through the history. */
  private step(place: number, stepsBack: number): void {
    if (place >= 0 && place <= this.text.length) this.cursor = place;
    else if (stepsBack >= 0 && stepsBack <= this.history.length) this.recall(stepsBack);
  }

  private recall(stepsBack: number): void {
    if (this.stepsBack === 0) this.ownText = this.text;
    this.stepsBack = stepsBack;
    this.text = stepsBack === 0 ? this.ownText : this.history[this.history.length - stepsBack];
    this.cursor = this.text.length;
  }
}
