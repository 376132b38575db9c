// A terminal usually edits the line itself, and hands it over at Enter. In "raw mode" we get each key as it is pressed,
// Ctrl-C and Ctrl-Z too. A shell that is left in that mode is unusable, so every way out must switch it off.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import type { Terminal } from "./extension.ts";
import { type Key, KeyReader } from "./keys.ts";

const MARK_PASTES = "\x1b[?2004h"; // "bracketed paste"
const DO_NOT_MARK_PASTES = "\x1b[?2004l";
const SUSPEND_MS = 100;

export class Keyboard {
  isOn = false;
  private isPrepared = false;
  private isSuspended = false;
  private reader: KeyReader;
  private terminal: Terminal;

  constructor(terminal: Terminal, onKey: (key: Key) => void) {
    this.terminal = terminal;
    this.reader = new KeyReader(onKey);
  }

  start(): void {
    if (this.isOn) return;
    if (!this.isPrepared) this.prepare();
    this.isOn = true;
    process.stdin.setRawMode(true);
    process.stdin.resume();
    process.stderr.write(MARK_PASTES);
  }

  stop(): void {
    if (!this.isOn) return;
    this.isOn = false;
    process.stderr.write(DO_NOT_MARK_PASTES);
    process.stdin.setRawMode(false);
    process.stdin.pause();
  }

  /** Ctrl-Z: the shell gets its terminal back until `fg`. */
  suspend(): void {
    this.stop();
    this.isSuspended = true;
    process.kill(0, "SIGTSTP"); // 0 is our whole job, which may include a launcher such as npx
    setTimeout(() => this.wake(), SUSPEND_MS); // where no shell could wake us, the signal is ignored
  }

  private wake(): void {
    if (!this.isSuspended || !isInForeground()) return;
    this.isSuspended = false;
    this.start();
    this.reader.onKey({ name: "redraw" });
  }

  private prepare(): void {
    this.isPrepared = true;
    const leave = (): void => this.terminal.cancel({ leaving: true });
    process.stdin.setEncoding("utf8");
    process.stdin.on("data", (text: string) => this.reader.push(text));
    process.stdin.on("end", leave); // the window was closed
    process.stdin.on("error", leave);
    process.on("SIGQUIT", leave); // the main file does the same for the other signals that would end us at once
    process.on("SIGCONT", () => this.wake());
    process.on("exit", () => this.stop());
  }
}

/** False after `command &`, and under `timeout`. The system stops such a job if it touches the keyboard. */
export function isInForeground(): boolean {
  if (!existsSync("/proc/self/stat")) {
    const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", String(process.pid)], { encoding: "utf8" });
    return !stdout || stdout.includes("+");
  }
  const record = readFileSync("/proc/self/stat", "utf8");
  const [_state, _parent, group, _session, _device, foreground] = record.slice(record.lastIndexOf(") ") + 2).split(" ");
  return foreground === group || foreground === "-1"; // -1: no shell controls this terminal
}
