// A model marks its thoughts and its calls with tags. But it can also talk about tags, and a stream can cut one in two.

/** A tag inside one of these is only quoted. A block that is never closed runs to the end. */
const CODE_IN_A_LINE = /(?<!`)`+[^`\n]+`+/;
const CODE_BLOCK = /(?<marks>`{3,}|~{3,})[\s\S]*?(\n[ \t]*\k<marks>|(?![\s\S]))/;
const QUOTED_LINE = /^>.*/;

/** A search that steps over code and quotations by finding them too, so `wanted` must name its groups. */
export function outsideQuotes(...wanted: RegExp[]): RegExp {
  const patterns = [CODE_IN_A_LINE, CODE_BLOCK, QUOTED_LINE, ...wanted];
  return new RegExp(patterns.map(({ source }) => source).join("|"), "gm");
}

/** Lets a stream through, up to the first of some tags. */
export class Gate {
  held = ""; // what may be the first half of a tag, or else the tag and all that followed it
  isShut = false;
  tags: string[];
  constructor(...tags: string[]) {
    this.tags = tags;
  }

  push(piece: string): string {
    this.held += piece;
    if (this.isShut) return "";
    const text = this.held;
    const mayBeTag = (at: number) => this.tags.some((tag) => tag.startsWith(text.slice(at, at + tag.length)));
    let end = text.indexOf("<");
    while (end >= 0 && !mayBeTag(end)) end = text.indexOf("<", end + 1);
    this.held = end < 0 ? "" : text.slice(end);
    this.isShut = this.tags.some((tag) => this.held.startsWith(tag));
    return text.slice(0, text.length - this.held.length);
  }
}
