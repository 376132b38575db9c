// A wiki that the model keeps for itself. Memory only grows: a correction is one more line under the mistake. A page
// can be rewritten, so the wiki is where notes become knowledge: one page to a subject, joined by [[links]].
//
//   AGENT_HOME/wiki/billing-service.md      Runs on [[Postgres]]. Deployed at noon on weekdays.
//
// The index and the backlinks are worked out from the pages each time, so they cannot go stale.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Agent, type Args, decode, fields, holdsSecrets, type Run, readText } from "../../../agent-loop-mini.ts";
import { type Note, notesIn, rank } from "../memory-search/extension.ts";
import { type Sight, writeKeepingOld } from "../shared/files.ts";
import { pageOf } from "../shared/pages.ts";

const MAX_NAME = 60;
const MAX_GIST = 100;
const VALID_NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}.+#'()-]*$/u;
const LINK = /\[\[([^[\]|]+)[^[\]]*\]\]/g; // [[Page]] or [[Page|the words to show]]
const SECTION = /#(?=\p{L}).*/u; // the end of [[Page#Section]], but not of [[C#]]
const FIRST_LINE_OF_PROSE = /^[^#\n].*/m;
const TEXT = { type: "string" };
const ACTION = { type: "string", enum: ["write", "read", "search", "index", "backlinks"] };
const OFFSET = { type: "integer", minimum: 0 };

type WikiArgs = { action: string; page?: string; content?: string; query?: string; offset?: number };

/** "Billing Service" and "billing-service" are one page. */
function toName(title: string): string {
  const plain = title.normalize("NFC").trim().toLowerCase();
  return plain.replace(/\.md$/, "").replace(/[\s_]+/g, "-");
}

function linksIn(text: string): string[] {
  return Array.from(text.matchAll(LINK), ([, target]) => toName(target.replace(SECTION, "")));
}

function checkName(title = ""): string {
  const name = toName(title);
  if (name.length <= MAX_NAME && VALID_NAME.test(name)) return name;
  throw new Error(`Give page: a name of up to ${MAX_NAME} letters, digits, spaces and hyphens. "${title}" is not one.`);
}

function gist(text: string): string {
  const [line = ""] = FIRST_LINE_OF_PROSE.exec(text) ?? [];
  return line.slice(0, MAX_GIST);
}

function index(pages: Note[]): string {
  const lines = pages.map(({ name, text }) => `[[${name}]] ${gist(text)}`);
  const wanted = new Set(pages.flatMap((page) => linksIn(page.text)));
  for (const { name } of pages) wanted.delete(name);
  if (wanted.size) lines.push(`Linked to, but not written yet: ${[...wanted].join(", ")}`);
  return lines.join("\n") || "The wiki is empty.";
}

function search(pages: Note[], query?: string): string {
  if (!query) throw new Error("search needs a query.");
  const withNames = pages.map((page) => ({ ...page, text: `${page.name}\n${page.text}` }));
  return rank(query, withNames);
}

function backlinks(pages: Note[], name: string): string {
  const sources = pages.filter((page) => linksIn(page.text).includes(name));
  return sources.map((source) => `[[${source.name}]]`).join("\n") || `No page links to ${name}.`;
}

function sightOf(name: string): Sight {
  const isOurs = (args: Args): boolean => toName(String(args.page)) === name;
  return {
    tool: "wiki",
    textOf: (bytes) => [decode(bytes, name)],
    isRead: (args) => args.action === "read" && isOurs(args),
    written: (args) => (args.action === "write" && isOurs(args) ? Buffer.from(String(args.content)) : undefined),
  };
}

function execute(args: WikiArgs, run: Run, signal: AbortSignal): string | Promise<string> {
  const { action, content = "", offset } = args;
  const folder = join(run.agent.home, "wiki");
  // The user may add files by hand, so a page's name comes from its file's, however that is spelt.
  const pages = notesIn(folder, run).map((note) => ({ ...note, name: toName(note.name) }));
  if (action === "index") return pageOf([index(pages)], { offset, signal }, run);
  if (action === "search") return search(pages, args.query);

  const name = checkName(args.page);
  if (action === "backlinks") return backlinks(pages, name);
  const page = pages.find((page) => page.name === name);
  const path = page?.path ?? join(folder, `${name}.md`);
  if (action === "read") {
    if (!page) throw new Error(`There is no page ${name}. index lists them.`);
    if (holdsSecrets(path, run.agent)) throw new Error(`${path} leads to a file of secrets.`);
    return pageOf([readText(path)], { offset, signal }, run);
  }

  if (!content.trim()) throw new Error("Give content: the whole text of the page.");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const write = { path, bytes: Buffer.from(content), args, sight: sightOf(name) };
  writeKeepingOld(write, join(folder, "history"), run);
  return `${page ? "Replaced" : "Created"} [[${name}]].`;
}

export default function (agent: Agent): void {
  agent.tools.set("wiki", {
    description: "Your own linked notes: write (page, content), read (page), search (query), index, backlinks (page).",
    parameters: fields({ action: ACTION }, { page: TEXT, content: TEXT, query: TEXT, offset: OFFSET }),
    execute,
  });
}
