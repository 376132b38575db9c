// Finds a function in the main file by its name, takes its body out, and puts it back. A learner's file may not parse,
// so this goes by indentation: a declaration lasts until the next line that is no deeper than its first.

/** Lines from `start` up to `end`, which is the line of the closing brace. The body begins at `body`. */
type Place = { start: number; body: number; end: number };
/** `name` is that of a function or class, or is like "Class.method". `stub` replaces the usual throw. */
export type Hole = { name: string; task: string; stub?: string };
/** `removed` has the lines of the attempt that had to go. */
type Swap = { source: string; removed: string[] };

export const YOUR_TURN = "// YOUR TURN";
const MODIFIERS = "(?:(?:export|private|public|async|function|class) )";
const HEADING = "// ─── ";
const BLANK_OR_COMMENT = /^\s*(\/\/|$)/;
const COMMENT = /^\s*\/[/*]/;
const REST_OF_SIGNATURE = /^\s*[)}].*[{(,]\s*$/;

const depthOf = (line: string): number => line.search(/\S/);

/** Each line keeps its own line break, so that joining them gives the same bytes. */
export const toLines = (text: string): string[] => text.split(/(?<=\n)/);

export function find(lines: string[], name: string): Place | undefined {
  let place: Place | undefined;
  for (const word of name.split(".")) {
    const opening = place ? `^\\s+${MODIFIERS}*${word}\\((.*\\{)?\\s*$` : `^${MODIFIERS}+${word}\\b`;
    const { body = 0, end = lines.length } = place ?? {};
    const start = lines.findIndex((line, at) => at >= body && at < end && RegExp(opening).test(line));
    place = start < 0 ? undefined : placeAt(lines, start);
    if (!place) return undefined;
  }
  return place;
}

function placeAt(lines: string[], start: number): Place | undefined {
  const depth = depthOf(lines[start]);
  const isOuter = (line: string): boolean => !BLANK_OR_COMMENT.test(line) && depthOf(line) <= depth;
  const end = lines.findIndex((line, at) => at > start && isOuter(line) && !REST_OF_SIGNATURE.test(line));
  if (lines[end]?.trim() !== "}" || depthOf(lines[end]) !== depth) return undefined;
  const lastOfSignature = lines.findLastIndex((line, at) => at < end && isOuter(line));
  return { start, body: lastOfSignature + 1, end };
}

function withLineBreaksOf(model: string, text: string): string {
  return text.replace(/\r?\n/g, model.includes("\r\n") ? "\r\n" : "\n");
}

/** The source with a task and a stub in place of each body. */
export function takeOut(source: string, holes: Hole[]): string {
  const lines = toLines(source);
  for (const { name, task, stub = `throw new Error("${name} is not written yet.");` } of holes) {
    const place = find(lines, name);
    if (!place) throw new Error(`This exercise needs ${name}, and cannot find where that begins and ends.`);
    const comment = task.replace(/^/gm, "// ").replace(/ +$/gm, "");
    const margin = " ".repeat(depthOf(lines[place.start]) + 2);
    const body = `${YOUR_TURN}\n${comment}\n${stub}`.replace(/^/gm, margin);
    lines.splice(place.body, place.end - place.body, ...toLines(withLineBreaksOf(source, `${body}\n`)));
  }
  return lines.join("");
}

/** A function as it stands in the source, with the comment above it. */
export function textOf(source: string, name: string): string {
  const lines = toLines(source);
  const place = find(lines, name);
  if (!place) return "";
  const above = lines.findLastIndex((line, at) => at < place.start && !COMMENT.test(line));
  return lines.slice(above + 1, place.end + 1).join("");
}

/** Puts back as little as it can: the functions; if they cannot be found, the section; failing that, the file. */
export function putBack(
  attempt: string,
  original: string,
  { section, holes }: { section: number; holes: Hole[] },
): Swap & { extent: "functions" | "section" | "file" } {
  const mine = aroundSection(attempt, section);
  const theirs = aroundSection(original, section);
  if (!mine || !theirs) {
    const swapped = swapFunctions(attempt, original, holes);
    return swapped ? { ...swapped, extent: "functions" } : { ...swapAll(attempt, original), extent: "file" };
  }
  const swapped = swapFunctions(mine.inside, theirs.inside, holes);
  const { source, removed } = swapped ?? swapAll(mine.inside, withLineBreaksOf(attempt, theirs.inside));
  return { source: mine.before + source + mine.after, removed, extent: swapped ? "functions" : "section" };
}

function swapAll(attempt: string, original: string): Swap {
  const kept = new Set(toLines(withLineBreaksOf(attempt, original)));
  return { source: original, removed: toLines(attempt).filter((line) => !kept.has(line)) };
}

function aroundSection(source: string, section: number): { before: string; inside: string; after: string } | undefined {
  const start = source.indexOf(`${HEADING}§${section} `);
  const end = source.indexOf(`${HEADING}§${section + 1} `);
  if (start < 0 || end < start) return undefined;
  return { before: source.slice(0, start), inside: source.slice(start, end), after: source.slice(end) };
}

function swapFunctions(attempt: string, original: string, holes: Hole[]): Swap | undefined {
  const lines = toLines(attempt);
  const originalLines = toLines(original);
  const removed: string[] = [];
  for (const { name } of holes) {
    const mine = find(lines, name);
    const theirs = find(originalLines, name);
    if (!mine || !theirs) return undefined;
    const text = withLineBreaksOf(attempt, originalLines.slice(theirs.start, theirs.end + 1).join(""));
    const old = lines.splice(mine.start, mine.end + 1 - mine.start, ...toLines(text));
    if (old.join("") !== text) removed.push(...old);
  }
  try {
    new Bun.Transpiler({ loader: "ts" }).transformSync(lines.join("")); // a stray brace may have left half an attempt
    return { source: lines.join(""), removed };
  } catch {
    return undefined;
  }
}
