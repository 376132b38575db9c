// The code behind an event. Clients get names and never paths, so they can ask only for source that an event has cited.

import { dirname, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { linesOf, type Stop, stopAt } from "../../learn/explain/extension.ts";

const MAIN_FILE = fileURLToPath(new URL("../../../agent-loop-mini.ts", import.meta.url));

export type Citation = { section: string; file: string; line: number; comment: string };
export type Excerpt = { file: string; firstLine: number; lines: string[] };

const cited = new Map<string, Stop>(); // by section, and by FILE:LINE, since a skill's one section has several files
const emitters = new Map<string, Stop | undefined>(); // by event type

const nameOf = (stop: Stop): string => relative(dirname(MAIN_FILE), stop.file);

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
  return { file: nameOf(stop), firstLine: start + 1, lines: lines.slice(start, end < 0 ? undefined : end) };
}

/** A stored event has no call stack. If just one line emits its type, that is the one; a guess would mislead. */
export function emitterOf(type: string): Stop | undefined {
  if (type === "warning") return undefined; // many lines warn, all through one helper
  if (!emitters.has(type)) {
    const lines = linesOf(MAIN_FILE);
    const emits = (text: string): boolean => text.includes(`emit({ type: "${type}"`) || text.includes(`emit(${type})`);
    const at = lines.findIndex(emits);
    emitters.set(type, at >= 0 && at === lines.findLastIndex(emits) ? stopAt(MAIN_FILE, at + 1) : undefined);
  }
  return emitters.get(type);
}
