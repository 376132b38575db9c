// What a Telegram message says, as plain text. Its formatting is dropped, but a link keeps its address.
//
//   {"text":"Read this","entities":[{"offset":5,"length":4,"url":"https://a.example"}]}   Read this (https://a.example)
//   {"rich_message":{"blocks":[{"text":["Buy ",{"type":"bold","text":"onions"}]}]}}       Buy onions

const UNSEEN = "[That is the caption of a picture or a file, which you cannot see.]";

type Entity = { offset: number; length: number; url?: string }; // it counts in UTF-16 units, as JavaScript does
type Name = { first_name?: string; last_name?: string; title?: string };
export type Source = { type: string; sender_user?: Name; sender_user_name?: string; sender_chat?: Name; chat?: Name };
export type Words = {
  text?: string;
  entities?: Entity[];
  caption?: string;
  caption_entities?: Entity[];
  rich_message?: { blocks: unknown[] };
};

/** A formatted message is a tree. Its nodes are of some fifty types, which keep their words in these fields. */
type Rich = string | Rich[] | Node | undefined;
type Node = {
  text?: Rich;
  summary?: Rich; // of a block that folds
  expression?: string; // a formula
  alternative_text?: string; // of a custom emoji
  button?: Node;
  url?: string;
  label?: string; // of a list's item, as are the next two
  has_checkbox?: true;
  is_checked?: true;
  blocks?: Node[];
  items?: Node[];
  buttons?: Node[];
  cells?: Node[][];
  caption?: Rich;
  credit?: Rich;
};

export function textOf({ text = "", entities, caption, caption_entities, rich_message }: Words): string {
  if (rich_message) return flatten(rich_message as Node);
  if (caption) return `${withAddresses(caption, caption_entities)}\n${UNSEEN}`;
  return withAddresses(text, entities);
}

export function authorOf({ sender_user, sender_user_name, sender_chat, chat }: Source): string {
  const { first_name, last_name, title } = sender_user ?? sender_chat ?? chat ?? {};
  return sender_user_name ?? title ?? joined([first_name, last_name], " ");
}

function withAddresses(text: string, entities: Entity[] = []): string {
  let result = "";
  let done = 0;
  for (const { offset, length, url } of entities.toSorted((a, b) => a.offset - b.offset)) {
    if (!url) continue;
    result += `${text.slice(done, offset + length)} (${url})`;
    done = offset + length;
  }
  return result + text.slice(done);
}

function flatten(rich: Rich = ""): string {
  if (typeof rich === "string") return rich;
  if (Array.isArray(rich)) return rich.map(flatten).join("");
  const { blocks = [], items = [], buttons = [], cells = [] } = rich;
  const words = flatten(rich.text ?? rich.summary ?? rich.expression ?? rich.alternative_text ?? rich.button);
  const rows = cells.map((row) => row.map(flatten).join(" | "));
  const below = [...blocks, ...items, ...buttons, ...rows, rich.caption, rich.credit].map(flatten);
  const checkbox = rich.has_checkbox && (rich.is_checked ? "[x]" : "[ ]");
  return joined([flatten(rich.label), checkbox, joined([words, ...below], "\n"), rich.url && `(${rich.url})`], " ");
}

const joined = (texts: (string | undefined)[], gap: string): string => texts.filter(Boolean).join(gap);
