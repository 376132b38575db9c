// A wiki that the model keeps for itself. Memory only grows: a correction is one more line under the mistake. A page
// can be rewritten, so the wiki is where notes become knowledge: one page to a subject, joined by [[links]].
//
//   AGENT_HOME/wiki/billing-service.md      Runs on [[Postgres]]. Deployed at noon on weekdays.
//
// The index and the backlinks are worked out from the pages each time, so they cannot go stale.

import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Agent, describe, fields, type Run, readBytes, readText } from "../../../agent-loop-mini.ts";
import { writeWhole } from "../../companions/guards/safe-writes.ts";
import { rank } from "../memory-search/extension.ts";

const MAX_PAGE = 15_000; // so that `read` always returns a page whole, and a rewrite loses nothing
const MAX_NAME = 60;
const MAX_GIST = 100;
const VALID_NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}.+#'()-]*$/u;
const LINK = /\[\[([^[\]|]+)[^[\]]*\]\]/g; // [[Page]] or [[Page|the words to show]]
const SECTION = /#(?=\p{L}).*/u; // the end of [[Page#Section]], but not of [[C#]]
const FIRST_LINE_OF_PROSE = /^[^#\n].*/m;
const TEXT = { type: "string" };
const ACTION = { type: "string", enum: ["write", "read", "search", "index", "backlinks"] };

type Page = { name: string; path: string; text: string };
type WikiArgs = { action: string; page?: string; content?: string; query?: string };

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

/** The user may add files by hand, so a page's name comes from its file's, however that is spelt. */
function loadPages(folder: string, run: Run): Page[] {
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith(".md")) : [];
  return files.sort().map((file) => {
    const page = { name: toName(file), path: join(folder, file) };
    try {
      return { ...page, text: readText(page.path) };
    } catch (error) {
      run.emit({ type: "warning", message: `Wiki page skipped: ${describe(error)}` });
      return { ...page, text: "" };
    }
  });
}

function write(folder: string, { name, path }: Omit<Page, "text">, content = ""): void {
  if (!content.trim() || content.length > MAX_PAGE) throw new Error(`Give content: 1 to ${MAX_PAGE} characters.`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // No approval is asked, so a rewrite must not be able to destroy anything. The old text is kept.
  const stamp = `${Date.now()}.${crypto.randomUUID().slice(0, 4)}`;
  const earlier = join(folder, "history", `${name}.${stamp}.md`);
  if (existsSync(path)) writeWhole(earlier, readBytes(path));
  writeWhole(path, content);
}

function gist(text: string): string {
  const [line = ""] = FIRST_LINE_OF_PROSE.exec(text) ?? [];
  return line.slice(0, MAX_GIST);
}

function index(pages: Page[]): string {
  const lines = pages.map(({ name, text }) => `[[${name}]] ${gist(text)}`);
  const wanted = new Set(pages.flatMap((page) => linksIn(page.text)));
  for (const { name } of pages) wanted.delete(name);
  if (wanted.size) lines.push(`Linked to, but not written yet: ${[...wanted].join(", ")}`);
  return lines.join("\n") || "The wiki is empty.";
}

function search(pages: Page[], query?: string): string {
  if (!query) throw new Error("search needs a query.");
  const lines = pages.flatMap((page) => {
    const texts = [page.name, ...page.text.split("\n")];
    return texts.map((text) => ({ source: page.name, text }));
  });
  return rank(query, lines).join("\n") || "No matches.";
}

function backlinks(pages: Page[], name: string): string {
  const sources = pages.filter((page) => linksIn(page.text).includes(name));
  return sources.map((source) => `[[${source.name}]]`).join("\n") || `No page links to ${name}.`;
}

export default function (agent: Agent): void {
  agent.tools.set("wiki", {
    description: "Your own linked notes: write (page, content), read (page), search (query), index, backlinks (page).",
    parameters: fields({ action: ACTION }, { page: TEXT, content: TEXT, query: TEXT }),
    execute({ action, page: title, content, query }: WikiArgs, run) {
      const folder = join(run.agent.home, "wiki");
      const pages = loadPages(folder, run);
      if (action === "index") return index(pages);
      if (action === "search") return search(pages, query);
      const name = checkName(title);
      if (action === "backlinks") return backlinks(pages, name);
      const page = pages.find((page) => page.name === name);
      if (action === "read") {
        if (!page) throw new Error(`There is no page ${name}. index lists them.`);
        return readText(page.path);
      }
      write(folder, page ?? { name, path: join(folder, `${name}.md`) }, content);
      return `${page ? "Replaced" : "Created"} [[${name}]].`;
    },
  });
}
