// Text from the terminal in, keys out. A key that is no letter arrives as a control character or an escape sequence.
//
//   "hi\x1b[D\r"                        the text "hi", then left, then enter
//   "\x1b[200~one\rtwo\r\x1b[201~"      a paste: the text "one\ntwo\n", and no enter

const ESC = "\x1b";
const PASTE_START = `${ESC}[200~`;
const PASTE_END = `${ESC}[201~`;
const BURST_MS = 40; // no finger is this fast, so what follows sooner belongs to the same key or the same paste

const ctrl = (letter: string): string => String.fromCharCode(letter.charCodeAt(0) - 64);
const alt = (key: string): string => ESC + key;

/** Each key, and the ways in which terminals send it. */
const KEYS = {
  enter: ["\r", "\n"],
  newLine: [alt("\r"), alt("\n"), `${ESC}[13;2u`, `${ESC}[27;2;13~`], // the last two are Shift-Enter
  escape: [ESC],
  interrupt: [ctrl("C")],
  endOfInput: [ctrl("D")],
  suspend: [ctrl("Z")],
  clearScreen: [ctrl("L")],
  up: [`${ESC}[A`, `${ESC}OA`, ctrl("P")],
  down: [`${ESC}[B`, `${ESC}OB`, ctrl("N")],
  right: [`${ESC}[C`, `${ESC}OC`, ctrl("F")],
  left: [`${ESC}[D`, `${ESC}OD`, ctrl("B")],
  wordRight: [`${ESC}[1;5C`, `${ESC}[1;3C`, alt(`${ESC}[C`), alt("f")],
  wordLeft: [`${ESC}[1;5D`, `${ESC}[1;3D`, alt(`${ESC}[D`), alt("b")],
  home: [`${ESC}[H`, `${ESC}OH`, `${ESC}[1~`, `${ESC}[7~`, ctrl("A")],
  end: [`${ESC}[F`, `${ESC}OF`, `${ESC}[4~`, `${ESC}[8~`, ctrl("E")],
  backspace: ["\x7f", ctrl("H")],
  delete: [`${ESC}[3~`],
  cutWordLeft: [ctrl("W"), alt("\x7f")],
  cutWordRight: [alt("d")],
  cutToStart: [ctrl("U")],
  cutToEnd: [ctrl("K")],
  putBack: [ctrl("Y")],
};
export type KeyName = keyof typeof KEYS | "redraw";
export type Key = { name: KeyName } | { name: "text" | "paste"; text: string };

const SEQUENCE = `${ESC}{1,2}\\[[0-?]*[@-~]|${ESC}O.|${ESC}[^${ESC}]?`;
const TOKEN = new RegExp(`${SEQUENCE}|\\P{Cc}+|\\p{Cc}`, "gu");
const UNFINISHED_SEQUENCE = new RegExp(`${ESC}(\\[[0-?]*|O)?$`);
const TEXT = /^[\P{Cc}\t]/u;

export class KeyReader {
  onKey: (key: Key) => void;
  private unfinished = "";
  private lastToken = "";
  private isPasting = false;
  private hasEnter = false; // an Enter that is not passed on yet, as more of a paste may follow it
  private quiet?: NodeJS.Timeout;

  constructor(onKey: (key: Key) => void) {
    this.onKey = onKey;
  }

  push(fresh: string): void {
    clearTimeout(this.quiet);
    const text = this.unfinished + fresh;
    this.unfinished = UNFINISHED_SEQUENCE.exec(text)?.[0] ?? "";
    const whole = text.slice(0, text.length - this.unfinished.length);
    for (const [token] of whole.matchAll(TOKEN)) this.take(token);
    if (!this.isPasting) this.quiet = setTimeout(() => this.settle(), BURST_MS);
  }

  /** Nothing followed. So an Enter was the user's own, and an ESC was the Esc key and not the start of a sequence. */
  private settle(): void {
    this.passEnter({ name: "enter" });
    if (this.unfinished === ESC) this.onKey({ name: "escape" });
    this.unfinished = "";
    this.lastToken = "";
  }

  private take(token: string): void {
    const isRestOfLineBreak = this.lastToken === "\r" && token === "\n";
    this.lastToken = token;
    if (isRestOfLineBreak) return;
    const name = nameOf(token);
    // Not every terminal marks a paste. There, it is a burst of lines, and only the last Enter counts as one.
    const isBurst = name === "enter" || TEXT.test(token);
    this.passEnter(isBurst ? { name: "paste", text: "\n" } : { name: "enter" });

    if (name === "interrupt") this.isPasting = false; // the way out, if a paste's end was lost
    if (token === PASTE_START || token === PASTE_END) this.isPasting = token === PASTE_START;
    else if (this.isPasting) this.onKey({ name: "paste", text: name === "enter" ? "\n" : token });
    else if (name === "enter") this.hasEnter = true;
    else if (name) this.onKey({ name });
    else if (TEXT.test(token)) this.onKey({ name: "text", text: token });
  }

  private passEnter(as: Key): void {
    if (!this.hasEnter) return;
    this.hasEnter = false;
    this.onKey(as);
  }
}

function nameOf(token: string): KeyName | undefined {
  const names = Object.keys(KEYS) as (keyof typeof KEYS)[];
  return names.find((name) => KEYS[name].includes(token));
}
