// A terminal usually edits the line itself, and hands it over at Enter. In "raw mode" we get each key as it is pressed,
// Ctrl-C and Ctrl-Z too. A shell that is left in that mode is unusable, so every way out must switch it off.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { attempt, type Terminal } from "../../../agent-loop-mini.ts";
import { listenForPresses, type Press } from "./presses.ts";
import type { Screen } from "./screen.ts";

const MARK_PASTES = "\x1b[?2004h"; // "bracketed paste"
const DO_NOT_MARK_PASTES = "\x1b[?2004l";
const SUSPEND_MS = 100;

export class Keyboard {
  isOn = false;
  private isSuspended = false;
  private screen: Screen;
  private onPress: (press: Press) => void;

  constructor(terminal: Terminal, screen: Screen, onPress: (press: Press) => void) {
    this.screen = screen;
    this.onPress = onPress;
    const leave = (): void => terminal.cancel({ leaving: true });
    process.stdin.on("end", leave).on("error", leave); // the window was closed
    process.on("SIGQUIT", leave); // the main file does the same for the other signals that would end us at once
    process.on("SIGCONT", () => this.wake());
    process.on("exit", () => this.stop());
  }

  start(): void {
    if (this.isOn) return;
    this.isOn = true;
    process.stdin.setRawMode(true).resume();
    if (process.stdin.listenerCount("keypress") === 0) listenForPresses(process.stdin, this.onPress);
    process.stderr.write(MARK_PASTES);
  }

  stop(): void {
    if (!this.isOn) return;
    this.isOn = false;
    process.stderr.write(DO_NOT_MARK_PASTES);
    process.stdin.setRawMode(false).pause();
  }

  /** Ctrl-Z: the shell gets its terminal back until `fg`. */
  suspend(): void {
    this.screen.endLine();
    this.screen.wipe();
    this.stop();
    this.isSuspended = true;
    process.kill(0, "SIGTSTP"); // 0 is our whole job, which may include a launcher such as npx
    setTimeout(() => this.wake(), SUSPEND_MS); // where no shell could wake us, the signal is ignored
  }

  private wake(): void {
    if (!this.isSuspended || !isInForeground()) return;
    this.isSuspended = false;
    this.start();
    this.screen.draw();
  }
}

/** False after `command &`, and under `timeout`. The system stops such a job if it touches the keyboard. */
export function isInForeground(): boolean {
  const record = attempt(() => readFileSync("/proc/self/stat", "utf8"));
  if (!record) {
    const { stdout } = spawnSync("ps", ["-o", "stat=", "-p", String(process.pid)], { encoding: "utf8" });
    return !stdout || stdout.includes("+");
  }
  const [_state, _parent, group, _session, _device, foreground] = record.slice(record.lastIndexOf(") ") + 2).split(" ");
  return foreground === group || foreground === "-1"; // -1: no shell controls this terminal
}
