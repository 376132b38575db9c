// Just enough XML for Office files. Prefixes are dropped from names, since each program chooses its own.
//
//   <w:t xml:space="preserve">Hi</w:t>   becomes   { name: "t", tag: '<w:t xml:space="preserve">', text: "Hi", … }

export type Element = { name: string; tag: string; text: string; children: Element[] };

const ILLEGAL_IN_XML = /[^\t\n\r -\ufffd]/g;
const MARKUP_CHARACTER = /[&<>"]/g;
const ENTITY = /&(?:#(\d+|x[\da-fA-F]+)|(amp|lt|gt|quot|apos));/g;
const NAMED_ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

const CDATA = /<!\[CDATA\[(.*?)(?:\]\]>|$)/.source; // captures text that is to be taken as it stands
const COMMENT = /<!--.*?(?:-->|$)/.source;
const ATTRIBUTES = /(?:"[^"<]*"|'[^'<]*'|[^<>"'])*/.source; // a quoted value may hold a >
const TAG = `<(/?)([\\w:.-]{1,99})${ATTRIBUTES}>`; // captures the slash of a closing tag, and the name
const DECLARATION = /<[^<>]*>/.source;
const TEXT = /([^<]+)/.source;
const TOKEN = new RegExp([CDATA, COMMENT, TAG, DECLARATION, TEXT].join("|"), "gs");

/** Text stays text. Characters that XML cannot hold at all become U+FFFD, rather than breaking the file. */
export function escapeXml(text: string): string {
  const legal = text.toWellFormed().replace(ILLEGAL_IN_XML, "\ufffd");
  return legal.replace(MARKUP_CHARACTER, (character) => `&#${character.charCodeAt(0)};`);
}

function decodeEntities(text: string): string {
  return text.replace(ENTITY, (_whole, digits, name) => {
    if (name) return NAMED_ENTITIES[name];
    // With a zero in front, Number reads both "65" and "x41".
    return String.fromCodePoint(Number(`0${digits}`));
  });
}

function newElement(fullName: string, tag: string): Element {
  const name = fullName.slice(fullName.lastIndexOf(":") + 1);
  return { name, tag, text: "", children: [] };
}

/** Returns a nameless element that holds the document. */
export function parseXml(xml: string): Element {
  const root = newElement("", "");
  const open = [root];
  for (const [tag, literal, closing, fullName, text = ""] of xml.matchAll(TOKEN)) {
    const parent = open[open.length - 1];
    if (!fullName) {
      parent.text += literal ?? decodeEntities(text);
    } else if (closing) {
      if (parent !== root) open.pop();
    } else {
      const element = newElement(fullName, tag);
      parent.children.push(element);
      if (!tag.endsWith("/>")) open.push(element);
    }
  }
  return root;
}

/** The first element, with its attributes and none of its content. That costs far less than parsing. */
export function peek(xml: string): Element | undefined {
  for (const [tag, , , fullName] of xml.matchAll(TOKEN)) {
    if (fullName) return newElement(fullName, tag);
  }
  return undefined;
}

// A parsed tree takes some thirty times the memory of its XML. So a long part is cut, as it arrives, into the XML of
// its outermost elements with these names, such as rows. Those can be parsed one at a time, or passed over.
export function* cutOut(chunks: Iterable<string>, names: string[]): Generator<string> {
  const wantedTag = `<(/?)((?:[\\w.-]+:)?(?:${names.join("|")}))(?=[\\s/>])${ATTRIBUTES}>`;
  const scanner = new RegExp([CDATA, COMMENT, wantedTag].join("|"), "gs");
  let xml = "";
  let depth = 0;
  for (const chunk of chunks) {
    // What the last chunk left unfinished is scanned again from its start.
    xml += chunk;
    depth = 0;
    let start = 0;
    let end = 0;
    for (const match of xml.matchAll(scanner)) {
      const [tag, , closing, fullName] = match;
      if (!fullName) continue;
      if (depth === 0) start = match.index;
      if (closing) depth--;
      else if (!tag.endsWith("/>")) depth++;
      if (depth === 0) {
        end = match.index + tag.length;
        yield xml.slice(start, end);
      }
    }
    xml = xml.slice(end);
  }
  if (depth !== 0) throw new Error("its XML is damaged.");
}

/** The outermost elements of that name, in order. */
export function find(element: Element | undefined, name: string): Element[] {
  if (!element) return [];
  return element.children.flatMap((child) => (child.name === name ? [child] : find(child, name)));
}

export const findFirst = (element: Element | undefined, name: string): Element | undefined => find(element, name)[0];

/** Unlike `findFirst`, this looks only one level down. */
export function childOf(element: Element | undefined, name: string): Element | undefined {
  return element?.children.find((child) => child.name === name);
}

// Making a regular expression takes longer than using it, and a sheet asks for the same few over and over.
const attributePatterns = new Map<string, RegExp>();

/** `name` is a pattern: "(?:\\w+:)?val" finds `val` under any prefix. */
export function attributeOf(element: Element | undefined, name: string): string | undefined {
  let pattern = attributePatterns.get(name);
  if (!pattern) {
    pattern = new RegExp(`\\s${name}\\s*=\\s*(?<quote>["'])(?<value>.*?)\\k<quote>`, "s");
    attributePatterns.set(name, pattern);
  }
  const value = pattern.exec(element?.tag ?? "")?.groups?.value;
  return value && decodeEntities(value);
}

/** Most settings are an element with a `val`, such as <w:pStyle w:val="Title"/>. */
export function settingOf(element: Element | undefined): string | undefined {
  return attributeOf(element, "(?:\\w+:)?val");
}

export const isTrue = (value = ""): boolean => ["1", "true", "on"].includes(value);
