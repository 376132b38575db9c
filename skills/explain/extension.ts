// --explain: a guided tour of your own run. There is no table of line numbers and no second copy of the prose. Hooks
// are called directly by the code that emits an event, so the call stack says which line is acting, and the comment
// above that line is the explanation. Edit the file, and the tour follows.

import { readFileSync } from "node:fs";
import { basename, dirname, isAbsolute, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { type Agent, type AgentEvent, clip } from "../../agent-loop-mini.ts";

const FIRST_VISIT_CHARACTERS = 900;
const LATER_VISIT_CHARACTERS = 110;
const COMMENT_REACH = 6; // how many lines above the acting one its comment may end

export type Stop = { file: string; line: number; section: string; comment: string };
const sources = new Map<string, string[]>();

export function linesOf(file: string): string[] {
  const lines = sources.get(file) ?? readFileSync(file, "utf8").split(/\r?\n/);
  sources.set(file, lines);
  return lines;
}

/** Call this inside `onEvent`. The stack then reads: this function, the hook, `emit`, and the line that emitted. */
export function findStop(): Stop | undefined {
  const frames = (new Error().stack ?? "").split("\n").filter((frame) => /^\s+at /.test(frame));
  const caller = frames[frames.findIndex((frame) => /\bat (\w+\.)?emit /.test(frame)) + 1];
  const [, place, line] = /at (?:[^(/]* \()?(.+?)(?:\?[^/]*)?:(\d+):\d+\)?$/.exec(caller ?? "") ?? [];
  const file = place?.startsWith("file:") ? fileURLToPath(place) : place;
  return file && isAbsolute(file) ? stopAt(file, Number(line)) : undefined;
}

export function stopAt(file: string, line: number): Stop {
  const above = linesOf(file).slice(0, line - 1);
  const isComment = (text: string): boolean => /^\s*(\/\/|\/\*\*)/.test(text);
  const end = above.findLastIndex(isComment) + 1;
  const start = above.slice(0, end).findLastIndex((text) => !isComment(text)) + 1;
  const prose = line - end > COMMENT_REACH ? [] : above.slice(start, end);
  const comment = prose.map((text) => text.replace(/^\s*(\/\/|\/\*\*) ?| \*\/$/g, "")).join("\n");
  const heading = above.findLast((text) => /^\/\/\W*§\d+ /u.test(text));
  return { file, line, comment, section: heading?.match(/§[^─]*/)?.[0].trim() ?? `skills/${basename(dirname(file))}` };
}

/** The event's own data. Text is shown as text, since escaped line breaks are hard to read. */
function dataOf(event: AgentEvent): string {
  const { type, session: _session, time: _time, ...fields } = event;
  const data = event.type === "detail" ? event.data : fields;
  if (typeof data === "string") return data.trim().replaceAll("\n\n", "\n");
  return `${type === "detail" ? "" : `${type} `}${JSON.stringify(data)}`;
}

export default function (agent: Agent): void {
  const explained = new Set<string>();
  let afterExplanation = false;
  agent.hooks.push({
    onEvent(event, run) {
      if (event.type === "text" || event.type === "reasoning" || run.parent) return;
      const stop = findStop();
      if (!stop) return;
      const nearby = relative(process.cwd(), stop.file);
      const place = `${nearby.startsWith("..") ? stop.file : nearby}:${stop.line}`;
      const indent = (text: string, margin: string): string => text.replace(/^/gm, margin);
      // The first visit to a line gets the explanation. After that, one line of data is enough to keep your place.
      if (explained.has(place)) {
        const data = dataOf(event).replace(/\s+/g, " ");
        const brief = data.length > LATER_VISIT_CHARACTERS ? `${data.slice(0, LATER_VISIT_CHARACTERS)}…` : data;
        const gap = event.type === "request" || afterExplanation ? "\n" : "";
        agent.log(`${gap}${stop.section.split(" ")[0].padEnd(3)} ${place}  ${brief}`, "dim");
      } else {
        agent.log(`\n${stop.section} · ${place}`, "bold");
        if (stop.comment) agent.log(indent(stop.comment, "  "));
        agent.log(indent(clip(dataOf(event), FIRST_VISIT_CHARACTERS) || "(nothing)", "  │ "), "dim");
      }
      afterExplanation = !explained.has(place);
      explained.add(place);
    },
  });
}
