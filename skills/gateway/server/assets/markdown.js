// The Markdown that models commonly write, turned into elements. HTML in it stays text. Only http(s) links are links,
// and a picture is a link too, since loading one would tell its server whatever the model put in the address.

import { element } from "./dom.js";

const FENCE = /^(?<indent>\s*)(?<marker>`{3,}(?!.*`)|~{3,})/;
const HEADING = /^(?<marks>#{1,6}) +(?<title>.*)/;
const RULE = /^ *(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ *> ?/;
const ITEM = /^(?<indent> *)(?:[-*+]|(?<number>\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const MAX_DEPTH = 8; // of lists and quotes inside each other

// A star or an underscore is a mark only at the edge of a word. Anywhere else it is text, and so is every backslash:
// whoever copies "rm build/*.o dist/*.o" must get what the model wrote.
const OPENS = /(?<=^|[\s("']|\P{ASCII})/u.source;
const CLOSES = /(?=[.,;:!?)"']*(?:$|\s|\P{ASCII}))/u.source;
const PHRASE = /(?<inner>(?![\s./]).{1,999}?(?<![\s/\\]))/.source;
const WORDS = /(?<inner>[\p{L}\d][^*_/\\\n]{0,999}(?<!\s))/u.source; // one mark is common in commands, so it holds less
const between = (mark, inner) => new RegExp(`${OPENS}${mark}${inner}${mark}${CLOSES}`, "yu");
// Brackets belong to a link where they come in pairs.
const LABEL = /(?<label>(?:[^[\]]|\[[^[\]]{0,99}\]){1,999})/.source;
const ADDRESS = /(?<url>https?:\/\/(?:[^\s<>"()[\]]|\([^\s()]{0,99}\)|\[[^\s[\]]{0,99}\]){1,4000})/.source;

// Each kind of span, and what it becomes. Their lengths are bounded, so that a long line of stray marks stays quick.
const SPANS = [
  [/(?<ticks>`{1,3})(?<inner>.{1,999}?)\k<ticks>/y, ({ inner }) => element("code", inner)],
  [new RegExp(`!?\\[${LABEL}\\]\\(${ADDRESS}\\)`, "y"), ({ label, url }) => link(url, label)],
  [new RegExp(`${ADDRESS}(?<![.,;:!?'*])`, "y"), ({ url }) => link(url, url)],
  [between("\\*\\*", PHRASE), ({ inner }) => element("strong", ...spans(inner))],
  [between("~~", PHRASE), ({ inner }) => element("s", ...spans(inner))],
  [between("\\*", WORDS), ({ inner }) => element("em", ...spans(inner))],
  [between("_", WORDS), ({ inner }) => element("em", ...spans(inner))],
];

export function markdown(text) {
  return blocks(text.split(/\r?\n/), 0);
}

/** Each reader takes its own lines off the front of `lines`. */
function blocks(lines, depth) {
  const made = [];
  while (lines.length > 0) {
    if (lines[0].trim() === "") lines.shift();
    else made.push((readerFor(lines, depth) ?? readParagraph)(lines, depth));
  }
  return made;
}

function readerFor([line, next = ""], depth) {
  if (FENCE.test(line)) return readCode;
  if (HEADING.test(line)) return readHeading;
  if (RULE.test(line)) return readRule;
  if (QUOTE.test(line) && depth < MAX_DEPTH) return readQuote;
  if (ITEM.test(line) && depth < MAX_DEPTH) return readList;
  if (line.includes("|") && TABLE_RULE.test(next)) return readTable;
}

function takeWhile(lines, belongs) {
  const end = lines.findIndex((line, at) => !belongs(line, at));
  return lines.splice(0, end < 0 ? lines.length : end);
}

const indentOf = (line) => line.length - line.trimStart().length;
const dedent = (line, width) => line.slice(Math.min(width, indentOf(line)));

function readParagraph(lines, depth) {
  const own = takeWhile(lines, (line, at) => line.trim() !== "" && !readerFor([line, lines[at + 1]], depth));
  return element("p", ...spans(own.join("\n")));
}

/** A block that is still arriving has no closing fence yet, and runs to the end. */
function readCode(lines) {
  const { indent, marker } = FENCE.exec(lines.shift()).groups;
  const closing = new RegExp(`^\\s*${marker}+\\s*$`);
  const code = takeWhile(lines, (line) => !closing.test(line)).map((line) => dedent(line, indent.length));
  lines.shift();
  return element("pre", element("code", code.join("\n")));
}

function readHeading(lines) {
  const { marks, title } = HEADING.exec(lines.shift()).groups;
  return element(marks.length <= 2 ? "h3" : "h4", ...spans(title)); // the page's own headings are above these
}

function readRule(lines) {
  lines.shift();
  return element("hr");
}

function readQuote(lines, depth) {
  const quoted = takeWhile(lines, (line) => QUOTE.test(line)).map((line) => line.replace(QUOTE, ""));
  return element("blockquote", ...blocks(quoted, depth + 1));
}

/** An item owns the lines below it that are indented further. */
function readList(lines, depth) {
  const { indent, number } = ITEM.exec(lines[0]).groups;
  const list = element(number ? "ol" : "ul");
  if (number) list.start = Number(number);
  while (true) {
    const item = ITEM.exec(lines[0] ?? "");
    if (!item || Boolean(item.groups.number) !== Boolean(number)) return list;
    const width = item[0].length;
    const first = lines.shift().slice(width);
    const rest = takeWhile(lines, (line) => line.trim() === "" || indentOf(line) > indent.length);
    list.append(element("li", ...blocks([first, ...rest.map((line) => dedent(line, width))], depth + 1)));
  }
}

function readTable(lines) {
  const [head, _rule, ...body] = takeWhile(lines, (line) => line.includes("|"));
  const row = (line, tag) => {
    const inside = line.trim().replace(/^\||\|$/g, "");
    const cells = inside.split(/(?<!\\)\|/).map((cell) => element(tag, ...spans(cell.trim())));
    return element("tr", ...cells);
  };
  return element("table", row(head, "th"), ...body.map((line) => row(line, "td")));
}

function spans(text) {
  const made = [];
  let plainFrom = 0;
  for (const { index } of text.matchAll(/[`![*_~]|http/g)) {
    const span = index >= plainFrom && spanAt(text, index);
    if (!span) continue;
    made.push(text.slice(plainFrom, index), span.node);
    plainFrom = index + span.length;
  }
  return [...made, text.slice(plainFrom)];
}

function spanAt(text, index) {
  for (const [pattern, make] of SPANS) {
    pattern.lastIndex = index;
    const match = pattern.exec(text);
    if (match) return { node: make(match.groups), length: match[0].length };
  }
}

function link(url, label) {
  return Object.assign(element("a", label), { href: url, title: url, target: "_blank", rel: "noopener noreferrer" });
}
