// Just enough XML for Office files. Prefixes are dropped from names, since each program chooses its own.

export type Element = { name: string; tag: string; text: string; children: Element[] };

/** Text stays text. Characters that XML cannot hold at all become U+FFFD, rather than breaking the file. */
export function escapeXml(text: string): string {
  const legal = text.toWellFormed().replace(/[^\t\n\r -\ufffd]/g, "\ufffd");
  return legal.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };
const decodeEntities = (text: string): string =>
  text.replace(/&(?:#(\d+|x[\da-fA-F]+)|(amp|lt|gt|quot|apos));/g, (_, digits, name) =>
    name ? ENTITIES[name] : String.fromCodePoint(Number(`0${digits}`)),
  );

export function parseXml(xml: string): Element {
  const open: Element[] = [{ name: "", tag: "", text: "", children: [] }];
  const token =
    /<!\[CDATA\[(.*?)(?:\]\]>|$)|<!--.*?(?:-->|$)|<(\/?)([\w:.-]{1,99})(?:"[^"<]*"|'[^'<]*'|[^<>"'])*>|<[^<>]*>|([^<]+)/gs;
  for (const [tag, literal, closing, fullName, text] of xml.matchAll(token)) {
    const parent = open[open.length - 1];
    if (!fullName) parent.text += literal ?? decodeEntities(text ?? "");
    else if (closing) open.length = Math.max(1, open.length - 1);
    else {
      const element = { name: fullName.replace(/.*:/, ""), tag, text: "", children: [] };
      parent.children.push(element);
      if (!tag.endsWith("/>")) open.push(element);
    }
  }
  return open[0];
}

/** The outermost elements of that name, in order. */
export function find(element: Element | undefined, name: string): Element[] {
  return element?.children.flatMap((child) => (child.name === name ? [child] : find(child, name))) ?? [];
}

/** `name` is a pattern: "(?:\\w+:)?val" finds `val` under any prefix. */
export function attributeOf(element: Element | undefined, name: string): string | undefined {
  const value = new RegExp(`\\s${name}\\s*=\\s*(["'])(.*?)\\1`, "s").exec(element?.tag ?? "")?.[2];
  return value && decodeEntities(value);
}
