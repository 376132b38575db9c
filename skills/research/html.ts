// From a page's bytes to text that is worth a model's tokens: most of a page is markup, scripts and menus.

const HIDDEN = /^(script|style|noscript|template|svg|title|nav|iframe|select)$/;
const BLOCKS = /^(p|div|br|hr|tr|ul|ol|dl|dt|dd|table|section|article|header|footer|blockquote|pre|li|h[1-6])$/;
// HTML names the characters from U+00A0 to U+00FF in this order.
const LATIN_1 = `nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 sup3
  acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml Aring AElig
  Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave
  Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave
  iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml`;
const OTHERS = `amp& lt< gt> quot" apos' ndash– mdash— hellip… lsquo‘ rsquo’ ldquo“ rdquo” bull• euro€ trade™ minus− rarr→`;
const ENTITIES = new Map([
  ...LATIN_1.split(/\s+/).map((name, at) => [name, String.fromCharCode(0xa0 + at)] as const),
  ...OTHERS.split(" ").map((pair) => [pair.slice(0, -1), pair.slice(-1)] as const),
]);

export function decodeEntities(text: string): string {
  return text.replace(/&(?:#(\d{1,7}|x[\da-f]{1,6})|(\w{2,8}));/gi, (whole, digits, name) => {
    const code = Number(`0${digits}`);
    // Old pages use 128 to 159 for Windows' quotes and dashes, and browsers go along with it.
    if (code >= 128 && code < 160) return decodePage(Buffer.of(code), "charset=windows-1252");
    return name ? (ENTITIES.get(name) ?? whole) : code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : whole;
  });
}

/** As in a browser: a byte order mark decides, then the header, then the page's own <meta>. */
export function decodePage(bytes: Buffer, contentType: string): string {
  const mark = { efbb: "utf-8", fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  const declared = /charset\s*=\s*["']?([\w-]+)/i.exec(contentType)?.[1];
  const inPage = /<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)/i.exec(
    bytes.toString("latin1", 0, 2048),
  );
  for (const charset of [mark, declared, inPage?.[1]].filter(Boolean)) {
    try {
      // Streaming, because some releases of Node otherwise take windows-1252 for Latin-1.
      return new TextDecoder(charset as "utf-8").decode(bytes, { stream: true });
    } catch {} // a name that means nothing is passed over
  }
  return bytes.toString();
}

export function attribute(tag: string, name: string): string {
  const [, ...forms] = new RegExp(`\\s${name}\\s*=\\s*(?:"([^"]*)"|'([^']*)'|([^\\s>]+))`, "i").exec(tag) ?? [];
  return decodeEntities(forms.find(Boolean) ?? "");
}

/** One pass from left to right, so that no page, however broken, takes long. Links become [text](address). */
export function readable(html: string, base?: URL): { title: string; text: string } {
  const token =
    /<!--|<(\/?)([a-z!?][^\s/<>]{0,40})[^<>"']*(?:(?:"[^"]*"|'[^']*')[^<>"']*){0,60}>|<[a-z][^<>]*>|[^<]+|</gi;
  const skipPast = (end: RegExp): string => {
    const start = token.lastIndex;
    end.lastIndex = start;
    const found = end.exec(html);
    token.lastIndex = found ? end.lastIndex : html.length;
    return html.slice(start, found?.index);
  };
  const lastNavEnd = html.toLowerCase().lastIndexOf("</nav"); // a menu that never closes must not hide the page
  const parts: string[] = [];
  let [title, link, inPre] = ["", "", false];
  for (let match = token.exec(html); match; match = token.exec(html)) {
    const [whole, closing] = match;
    const name = match[2]?.toLowerCase();
    if (whole === "<!--") skipPast(/-->/g);
    else if (!name)
      parts.push(/^<./.test(whole) ? "" : decodeEntities(inPre ? keep(whole) : whole.replace(/\s+/g, " ")));
    else if (name === "nav" && match.index > lastNavEnd) parts.push("\n");
    else if (HIDDEN.test(name) && !closing && !whole.endsWith("/>")) {
      const inside = skipPast(new RegExp(`</${name}\\s*>`, "gi"));
      if (name === "title") title ||= decodeEntities(inside).replace(/\s+/g, " ").trim();
    } else if (name === "a" && base) {
      if (link) parts.push(`](${link})`);
      const href = closing ? "" : attribute(whole, "href");
      const target = /^[^#]/.test(href) && URL.canParse(href, base.href) ? new URL(href, base).href : "";
      link = target.startsWith("http") ? target : "";
      if (link) parts.push("[");
    } else if (BLOCKS.test(name)) {
      if (name === "pre") inPre = !closing;
      const marker = name === "li" ? "- " : /^h\d/.test(name) ? `${"#".repeat(Number(name[1]))} ` : "";
      parts.push(`\n${closing ? "" : marker}`);
    } else if (/^t[dh]$/.test(name) && !closing) parts.push(" | ");
  }
  const lines = parts.join("").split("\n");
  const tidy = lines.map((line) => line.trim().replace(/ +/g, " ").replaceAll(KEPT_SPACE, " ")).filter(Boolean);
  return { title, text: tidy.join("\n") };
}

// Spaces in <pre> matter, so they are disguised until the others have been tidied away.
const KEPT_SPACE = "\ufdd0";
const keep = (text: string): string => text.replaceAll("\t", "    ").replaceAll(" ", KEPT_SPACE);
