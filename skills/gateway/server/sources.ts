// The code behind an event. Clients get names and never paths, so they can ask only for source that an event has cited.

import { dirname, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { type Agent, listFolder, stat } from "../../../agent-loop-mini.ts";
import { linesOf, type Stop, stopAt } from "../../learn/explain/extension.ts";

const MAIN_FILE = fileURLToPath(new URL("../../../agent-loop-mini.ts", import.meta.url));
const besideThis = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
// The types of event that only this file emits.
const OWN_EVENTS = {
  [MAIN_FILE]: ["user", "request", "assistant", "tool_call", "observation", "block", "error", "final"],
  [besideThis("approvals.ts")]: ["approval", "decision"],
  [besideThis("clock.ts")]: ["reminder"],
};

export type Citation = { section: string; file: string; line: number; comment: string };
/** `isEdited` means that the file on disk is no longer the code that runs. */
type Excerpt = { file: string; firstLine: number; lines: string[]; isEdited: boolean };

const cited = new Map<string, Stop>(); // by section, and by FILE:LINE, since a skill's one section has several files
const emitters = new Map<string, Stop>(); // by event type

const nameOf = (stop: Stop): string => relative(dirname(MAIN_FILE), stop.file);

/** Line numbers are those of the code that was loaded. `linesOf` keeps what it reads, so we read before any edit. */
export function readSources(agent: Agent): void {
  const files = [...agent.extensions].flatMap(listFolder);
  for (const file of files) if (file.endsWith(".ts")) linesOf(file);
  for (const [file, types] of Object.entries(OWN_EVENTS)) {
    const lines = linesOf(file);
    for (const type of types) {
      const emitting = new RegExp(`(emit|announce)\\((.*\\{ type: "${type}"|${type}\\))`);
      const at = lines.findIndex((text) => emitting.test(text));
      if (at >= 0 && at === lines.findLastIndex((text) => emitting.test(text)))
        emitters.set(type, stopAt(file, at + 1));
    }
  }
}

/** A stored event has no call stack, nor has one of the server's own. So only a type that one line emits is cited. */
export const emitterOf = (type: string): Stop | undefined => emitters.get(type);

export function cite(stop?: Stop): Citation | undefined {
  if (!stop) return undefined;
  const file = nameOf(stop);
  cited.set(stop.section, stop);
  cited.set(`${file}:${stop.line}`, stop);
  return { section: stop.section, file, line: stop.line, comment: stop.comment };
}

/** The whole section around a cited line. */
export function excerptOf(name: string): Excerpt | undefined {
  const stop = cited.get(name);
  if (!stop) return undefined;
  const lines = linesOf(stop.file);
  const isHeading = (text: string): boolean => text.startsWith("// ───");
  const start = Math.max(0, lines.slice(0, stop.line).findLastIndex(isHeading));
  const end = lines.findIndex((text, at) => at >= stop.line && isHeading(text));
  const isEdited = (stat(stop.file)?.mtimeMs ?? Infinity) > performance.timeOrigin;
  return { file: nameOf(stop), firstLine: start + 1, lines: lines.slice(start, end < 0 ? undefined : end), isEdited };
}
