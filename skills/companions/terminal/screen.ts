// Output scrolls by, while the status and the line being typed stay below it, in a "footer". So each write wipes the
// footer, prints, and draws the footer again. The printing is still the main file's, which disarms the text.
//
//   ✓ read_file {"path":"a.ts"} → …            output
//   … running exec npm test · 12 s             the footer: status
//   » use yarn instead▌                        the footer: typing

import { isatty } from "node:tty";
import { setting, type Terminal } from "../../../agent-loop-mini.ts";
import { fit, layOut, type Typing } from "./layout.ts";

export const STDIN = 0;
export const STDOUT = 1;
export const STDERR = 2;

// A terminal takes its orders as "escape sequences" in the text.
const COLOURS = { bold: "\x1b[1m", dim: "\x1b[2m", red: "\x1b[31m", green: "\x1b[32m", yellow: "\x1b[33m" };
const PLAIN = "\x1b[0m";
const WIPE_BELOW = "\r\x1b[J";
const up = (rows: number): string => (rows > 0 ? `\x1b[${rows}A` : "");
const toColumn = (column: number): string => `\x1b[${column + 1}G`;

export type Colour = keyof typeof COLOURS;
export type Log = (line: string, colour?: Colour) => void; // the file knows no "green", but it only hands a colour on
export type Footer = { status: string[]; typing?: Typing };
type Piece = { output: number; text: string; colour?: Colour; isThought?: boolean };

export class Screen {
  status = (_hint: string): string[] => []; // activity.ts fills this in
  footer = (): Footer => ({ status: this.status("") }); // and input.ts adds the line being typed
  canDraw = isatty(STDERR) && setting("TERM") !== "dumb";
  private hasColour = !setting("NO_COLOR") && setting("TERM") !== "dumb";
  private print: Terminal["write"];
  private drawn = { text: "", cursorRow: 0 };
  private held: Piece[] = []; // the start of a line, kept back while the user types
  private last: Piece = { output: STDERR, text: "" };
  private isMidLine = false;

  constructor(terminal: Terminal) {
    this.print = terminal.write.bind(terminal);
    terminal.write = (output, text, colour) => this.write({ output, text, colour });
    if (!this.canDraw) return;
    process.stderr.on("error", () => terminal.cancel({ leaving: true })); // the window was closed
    process.stderr.on("resize", () => this.draw());
    process.on("exit", () => this.wipe());
    this.makeRoomForConsole();
  }

  /** The last column stays empty, as terminals differ on where the cursor is once it is filled. */
  get width(): number {
    return (process.stderr.columns || 80) - 1;
  }

  /** An answer arrives in pieces, so its last line may be unfinished when something else has to be said. */
  endLine(): void {
    if (this.isMidLine || this.held.length > 0) this.write({ ...this.last, text: "\n" });
  }

  /** Brings the footer up to date. */
  draw(): void {
    const { status, typing } = this.footer();
    if (!typing) this.release();
    if (!this.canDraw || (this.isMidLine && !typing)) return;
    if (this.isMidLine) process.stderr.write("\n");
    this.isMidLine = false;

    const { width } = this;
    const dim = (line: string): string => (this.hasColour ? COLOURS.dim + line + PLAIN : line);
    const height = Math.floor((process.stderr.rows || 24) / 2);
    const typed = typing ? layOut(typing, width, height) : { rows: [], row: 0, column: 0 };
    const statusRows = status.slice(0, height - 1).map((line) => dim(fit(line, width)));
    const rows = [...statusRows, ...typed.rows];
    const cursorRow = typing ? statusRows.length + typed.row : 0;
    const text = rows.length > 0 ? rows.join("\n") + up(rows.length - 1 - cursorRow) + toColumn(typed.column) : "";
    if (text === this.drawn.text) return;
    process.stderr.write(up(this.drawn.cursorRow) + WIPE_BELOW + text);
    this.drawn = { text, cursorRow };
  }

  wipe(): void {
    if (this.drawn.text) process.stderr.write(up(this.drawn.cursorRow) + WIPE_BELOW);
    this.drawn = { text: "", cursorRow: 0 };
  }

  /** The footer needs rows of its own. So while the user types, output goes out in whole lines. */
  write(piece: Piece): void {
    const { output, text } = piece;
    if (!isatty(output)) {
      this.wipe(); // what goes down a pipe may come back to this screen
      this.print(output, text);
      return;
    }
    if (output !== this.last.output || piece.isThought !== this.last.isThought) this.endLine();
    this.last = piece;
    const wholeLines = text.slice(0, text.lastIndexOf("\n") + 1);
    const rest = text.slice(wholeLines.length);
    if (wholeLines) {
      this.held.push({ ...piece, text: wholeLines });
      this.release();
    }
    if (rest) this.held.push({ ...piece, text: rest });
    this.draw();
  }

  private release(): void {
    for (const { output, text, colour } of this.held.splice(0)) {
      this.wipe();
      const stream = output === STDOUT ? process.stdout : process.stderr;
      const code = this.hasColour && colour && COLOURS[colour];
      if (code) stream.write(code);
      this.print(output, text);
      if (code) stream.write(PLAIN);
      this.isMidLine = !text.endsWith("\n");
    }
  }

  /** A console.log in someone's hook would land in the footer, and be wiped with it. */
  private makeRoomForConsole(): void {
    for (const name of ["log", "info", "debug", "warn", "error", "clear"] as const) {
      const plain = console[name];
      console[name] = (...values) => {
        this.wipe();
        plain(...values);
      };
    }
  }
}
