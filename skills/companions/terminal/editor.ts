// The text that the user is typing, and what each key does to it. It knows nothing of the screen or the agent.
// Not node:readline: that cannot hold a line break, and it expects to be the only one who writes to the screen.

import type { Key, KeyName } from "./keys.ts";
import { graphemes } from "./layout.ts";

const NEXT_WORD = /^\s*\S*/;

export class Editor {
  text = "";
  cursor = 0;
  private lastCut = "";
  private history: () => string[];
  private stepsBack = 0; // how far up the history the user has gone
  private ownText = ""; // what they had typed before they went

  /** `history` gives the earlier lines, oldest first. */
  constructor(history: () => string[]) {
    this.history = history;
  }

  press(key: Key): void {
    if ("text" in key) this.insert(key.text);
    else this.actions[key.name]?.();
  }

  /** Hands over the text, and starts afresh. */
  take(): string {
    const { text } = this;
    this.show("");
    this.stepsBack = 0;
    return text;
  }

  private actions: Partial<Record<KeyName, () => void>> = {
    newLine: () => this.insert("\n"),
    left: () => this.moveTo(this.characterBefore()),
    right: () => this.moveTo(this.characterAfter()),
    wordLeft: () => this.moveTo(this.wordBefore()),
    wordRight: () => this.moveTo(this.wordAfter()),
    home: () => this.moveTo(this.lineStart()),
    end: () => this.moveTo(this.lineEnd()),
    up: () => this.up(),
    down: () => this.down(),
    backspace: () => this.removeTo(this.characterBefore()),
    delete: () => this.removeTo(this.characterAfter()),
    endOfInput: () => this.removeTo(this.characterAfter()),
    cutWordLeft: () => this.cutTo(this.wordBefore()),
    cutWordRight: () => this.cutTo(this.wordAfter()),
    cutToStart: () => this.cutTo(0),
    cutToEnd: () => this.cutTo(this.lineEnd()),
    putBack: () => this.insert(this.lastCut),
  };

  private insert(text: string): void {
    this.text = this.text.slice(0, this.cursor) + text + this.text.slice(this.cursor);
    this.cursor += text.length;
  }

  private moveTo(place: number): void {
    this.cursor = place;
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

  private cutTo(place: number): void {
    this.lastCut = this.removeTo(place) || this.lastCut;
  }

  // The arrows move from line to line of the text, and from its first or last line into the history.
  private up(): void {
    if (this.lineStart() > 0) this.moveTo(this.lineStart() - 1);
    else this.recall(this.stepsBack + 1);
  }

  private down(): void {
    if (this.lineEnd() < this.text.length) this.moveTo(this.lineEnd() + 1);
    else this.recall(this.stepsBack - 1);
  }

  private recall(stepsBack: number): void {
    const lines = this.history();
    if (stepsBack < 0 || stepsBack > lines.length) return;
    if (this.stepsBack === 0) this.ownText = this.text;
    this.stepsBack = stepsBack;
    this.show(stepsBack === 0 ? this.ownText : lines[lines.length - stepsBack]);
  }

  private show(text: string): void {
    this.text = text;
    this.cursor = text.length;
  }

  private characterBefore(): number {
    return graphemes.segment(this.text).containing(this.cursor - 1)?.index ?? 0;
  }

  private characterAfter(): number {
    const character = graphemes.segment(this.text).containing(this.cursor);
    return character ? character.index + character.segment.length : this.cursor;
  }

  private wordBefore(): number {
    const before = this.text.slice(0, this.cursor).trimEnd();
    return Math.max(before.lastIndexOf(" "), before.lastIndexOf("\n")) + 1;
  }

  private wordAfter(): number {
    const [word = ""] = NEXT_WORD.exec(this.text.slice(this.cursor)) ?? [];
    return this.cursor + word.length;
  }

  private lineStart(): number {
    return this.text.slice(0, this.cursor).lastIndexOf("\n") + 1;
  }

  private lineEnd(): number {
    const lineBreak = this.text.indexOf("\n", this.cursor);
    return lineBreak < 0 ? this.text.length : lineBreak;
  }
}
