// From what a page sends to the characters that it means: first its bytes, and then entities such as &eacute;.

import { attempt } from "../../../agent-loop-mini.ts";

const BYTE_ORDER_MARKS: Record<string, string> = { efbb: "utf-8", fffe: "utf-16le", feff: "utf-16be" };
const CHARSET_IN_HEADER = /charset\s*=\s*["']?(?<charset>[\w-]+)/i;
const CHARSET_IN_PAGE = /<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?(?<charset>[\w-]+)/i;
const OPENING_BYTES = 2048; // how far into a page its charset is looked for

const ENTITY = /&(?:#(\d{1,7}|x[\da-f]{1,6})|(\w{2,8}));/gi;
const LAST_CODE_POINT = 0x10ffff;
// HTML names the characters from U+00A0 to U+00FF in this order.
const LATIN_1_START = 0xa0;
const LATIN_1_NAMES = `nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr
  deg plusmn sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest
  Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml
  ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig
  agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave iacute icirc iuml
  eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml`.split(/\s+/);
// Each of the other common ones, as its name and then its character.
const OTHER_NAMES = `amp & lt < gt > quot " apos ' ndash – mdash — hellip … lsquo ‘ rsquo ’ ldquo “ rdquo ”
  bull • euro € trade ™ minus − rarr → le ≤ ge ≥ ne ≠`;
const NAMED = new Map(LATIN_1_NAMES.map((name, index) => [name, String.fromCharCode(LATIN_1_START + index)]));
for (const [, name, character] of OTHER_NAMES.matchAll(/(\w+) (\S)/g)) NAMED.set(name, character);

function decodeAs(charset: string, bytes: Buffer): string {
  // Streaming, because some releases of Node otherwise take windows-1252 for Latin-1.
  return new TextDecoder(charset as "utf-8").decode(bytes, { stream: true });
}

/** As in a browser: a byte order mark decides, then the header, then the page's own <meta>. */
export function decodePage(bytes: Buffer, contentType: string): string {
  const opening = bytes.toString("latin1", 0, OPENING_BYTES);
  const charsets = [
    BYTE_ORDER_MARKS[bytes.toString("hex", 0, 2)],
    CHARSET_IN_HEADER.exec(contentType)?.groups?.charset,
    CHARSET_IN_PAGE.exec(opening)?.groups?.charset,
  ];
  for (const charset of charsets) {
    const text = charset && attempt(() => decodeAs(charset, bytes)); // a name that means nothing is passed over
    if (text) return text;
  }
  return bytes.toString();
}

function characterNumbered(digits: string): string | undefined {
  // With a zero in front, Number reads both "65" and "x41".
  const code = Number(`0${digits}`);
  if (code === 0 || code > LAST_CODE_POINT) return undefined;
  // Old pages use 128 to 159 for Windows' quotes and dashes, and browsers go along with it.
  if (code >= 128 && code <= 159) return decodeAs("windows-1252", Buffer.of(code));
  return String.fromCodePoint(code);
}

/** An entity that we do not know stays as it was written. */
export function decodeEntities(text: string): string {
  return text.replace(ENTITY, (whole, digits, name) => {
    const character = name ? NAMED.get(name) : characterNumbered(digits);
    return character ?? whole;
  });
}
