// An experiment is a Markdown file in this folder: a title, a diff, and a console block that shows what to run and what
// to look for. In the diff, "--- path" starts a change. Its lines begin with a space (find this, and add after it),
// "-" (take this out) or "+" (put this in). A change with only "+" lines is a new file.

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const FOLDER = dirname(fileURLToPath(import.meta.url));
const EXPERIMENT_FILE = /^\d+-.*\.md$/;
const DIFF_BLOCK = /^```diff\n(.*?)^```$/ms;
const CONSOLE_BLOCK = /^```console\n(.*?)\n```$/ms;

type Change = { path: string; anchor: string; removed: string; added: string };
export type Experiment = { number: number; title: string; text: string; changes: Change[]; transcript: string[] };
/** A file's text, or undefined where there is no file. */
type Content = string | undefined;

export function readExperiments(): Experiment[] {
  const names = fs.readdirSync(FOLDER).filter((name) => EXPERIMENT_FILE.test(name));
  return names.sort().map((name) => {
    const text = fs.readFileSync(join(FOLDER, name), "utf8").replaceAll("\r\n", "\n");
    const [heading] = text.split("\n");
    const [, diff = ""] = DIFF_BLOCK.exec(text) ?? [];
    const [, transcript = ""] = CONSOLE_BLOCK.exec(text) ?? [];
    return {
      number: Number.parseInt(name, 10),
      title: heading.replace("# ", ""),
      text,
      changes: diff.split(/^--- /m).slice(1).map(readChange),
      transcript: transcript.split("\n"),
    };
  });
}

function readChange(text: string): Change {
  const [path, ...lines] = text.trimEnd().split("\n");
  function marked(mark: string): string {
    const chosen = lines.filter((line) => line.startsWith(mark));
    return chosen.map((line) => line.slice(1)).join("\n");
  }
  return { path, anchor: marked(" "), removed: marked("-"), added: marked("+") };
}

const isNewFile = (change: Change): boolean => !change.anchor && !change.removed;

/** True if any of it is there, even with edits of your own. The first line that a change adds is the sign. */
export function isApplied({ changes }: Experiment, project: string): boolean {
  return changes.some((change) => {
    const content = read(join(project, change.path));
    const [firstLine] = change.added.split("\n");
    return isNewFile(change) ? content !== undefined : content?.includes(firstLine);
  });
}

export function apply({ changes }: Experiment, project: string): void {
  rewrite(changes, project, (content, change) => {
    const { path, anchor, removed, added } = change;
    if (isNewFile(change)) return `${added}\n`;
    if (anchor) return replaceOnce(content, { path, old: anchor, fresh: `${anchor}\n${added}` });
    return replaceOnce(content, { path, old: removed, fresh: added });
  });
}

export function undo({ changes }: Experiment, project: string): void {
  rewrite(changes, project, (content, change) => {
    const { path, anchor, removed, added } = change;
    if (anchor) return replaceOnce(content, { path, old: `\n${added}`, fresh: "" });
    if (removed) return replaceOnce(content, { path, old: added, fresh: removed });
    const isEdited = content !== undefined && content.replaceAll("\r\n", "\n").trim() !== added;
    if (isEdited) throw new Error(`${path} has edits of yours. If you can do without them, delete it and try again.`);
    return undefined;
  });
}

function replaceOnce(content: Content, { path, old, fresh }: { path: string; old: string; fresh: string }): string {
  if (content === undefined) throw new Error(`There is no file ${path}.`);
  const lineEnd = content.includes("\r\n") ? "\r\n" : "\n";
  const pieces = content.split(old.replaceAll("\n", lineEnd));
  if (pieces.length === 2) return pieces.join(fresh.replaceAll("\n", lineEnd));
  const problem = pieces.length > 2 ? "has this more than once" : "has changed, and no longer has this";
  throw new Error(`${path} ${problem}:\n\n${old.replace(/^\n/, "")}\n\nMake the change by hand, or put that back.`);
}

/** Works out every file before it writes any, so that a change that does not fit leaves all of them as they were. */
function rewrite(changes: Change[], project: string, edit: (content: Content, change: Change) => Content): void {
  const files = new Map<string, Content>();
  for (const change of changes) {
    const path = join(project, change.path);
    files.set(path, edit(files.get(path) ?? read(path), change));
  }
  for (const [path, content] of files) {
    const folder = dirname(path);
    fs.mkdirSync(folder, { recursive: true });
    if (content !== undefined) fs.writeFileSync(path, content);
    else fs.rmSync(path, { force: true });
    if (fs.readdirSync(folder).length === 0) fs.rmdirSync(folder);
  }
}

function read(path: string): Content {
  return fs.existsSync(path) ? fs.readFileSync(path, "utf8") : undefined;
}
