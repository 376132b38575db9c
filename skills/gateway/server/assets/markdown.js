// The Markdown that models commonly write, turned into elements. HTML in it stays text. Only http(s) links are links,
// and a picture is a link too, since loading one would tell its server whatever the model put in the address.

import { copyButton, element } from "./dom.js";

const FENCE = /^(?<indent>\s*)(?<marker>`{3,}(?!.*`)|~{3,})/;
const INDENTED = /^( {4}|\t)/;
const HEADING = /^(?<marks>#{1,6}) +(?<title>.*)/;
const RULE = /^ *(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ *> ?/;
const ITEM = /^(?<indent> *)(?:[-*+]|(?<number>\d{1,9})[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const CELL = /(?:\\\||`[^`]*`|[^|])*\|/g; // up to a pipe that is neither escaped nor in code
const MAX_DEPTH = 8; // of lists and quotes inside each other

// Whoever copies "rm -rf *cache*" must get what the model wrote. So a single star, an underscore and a backslash are
// always text. Two stars are a mark only at the edge of a word, and not beside a slash, as in "**/dist/**".
const OPENS = /(?<=^|[\s("']|\P{ASCII})/u.source;
const CLOSES = /(?=[.,;:!?)"']*(?:$|\s|\P{ASCII}))/u.source;
const PHRASE = /(?<inner>(?![\s/]).{1,999}?(?<![\s/\\]))/.source;
const between = (mark) => new RegExp(`${OPENS}${mark}${PHRASE}${mark}${CLOSES}`, "yu");
// Brackets belong to a link where they come in pairs.
const LABEL = /(?<label>(?:[^[\]]|\[[^[\]]{0,99}\]){1,999})/.source;
const ADDRESS = /(?<url>https?:\/\/(?:[^\s<>"()[\]]|\([^\s()]{0,99}\)|\[[^\s[\]]{0,99}\]){1,4000})/.source;

// Each kind of span, and what it becomes. Their lengths are bounded, so that a long line of stray marks stays quick.
const STYLES = [
  [/(?<ticks>`{1,3})(?<inner>.{1,999}?)\k<ticks>/y, ({ inner }) => element("code", inner)],
  [between("\\*\\*"), ({ inner }, kinds) => element("strong", ...spans(inner, kinds))],
  [between("~~"), ({ inner }, kinds) => element("s", ...spans(inner, kinds))],
];
const SPANS = [
  ...STYLES,
  [new RegExp(`!?\\[${LABEL}\\]\\(${ADDRESS}\\)`, "y"), ({ label, url }) => link(url, spans(label, STYLES))],
  [new RegExp(`${ADDRESS}(?<![.,;:!?'*])`, "y"), ({ url }) => link(url, [url])],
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
  if (INDENTED.test(line)) return readIndented;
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
  return codeBlock(code.join("\n"));
}

function readIndented(lines) {
  const own = takeWhile(lines, (line) => line.trim() === "" || INDENTED.test(line));
  const code = own.map((line) => line.replace(INDENTED, "")).join("\n");
  return codeBlock(code.trimEnd());
}

const codeBlock = (code) => element("pre", copyButton(code), element("code", code));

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

/** In a row with too many pipes, nobody can tell which belong to a command. So it is shown as it was written. */
function readTable(lines) {
  const [head, rule, ...body] = takeWhile(lines, (line) => line.includes("|"));
  const cellsOf = (line) => `${line.trim().replace(/^\||\|$/g, "")} |`.match(CELL).map((cell) => cell.slice(0, -1));
  const colSpan = cellsOf(rule).length;
  function row(line, tag) {
    if (cellsOf(line).length > colSpan) return element("tr", Object.assign(element(tag, line), { colSpan }));
    return element("tr", ...cellsOf(line).map((cell) => element(tag, ...spans(cell.trim().replaceAll("\\|", "|")))));
  }
  return element("table", row(head, "th"), ...body.map((line) => row(line, "td")));
}

function spans(text, kinds = SPANS) {
  const made = [];
  let plainFrom = 0;
  for (const { index } of text.matchAll(/[`![*~]|http/g)) {
    for (const [pattern, make] of kinds) {
      pattern.lastIndex = index;
      const match = index >= plainFrom && pattern.exec(text);
      if (!match) continue;
      made.push(text.slice(plainFrom, index), make(match.groups, kinds));
      plainFrom = index + match[0].length;
    }
  }
  return [...made, text.slice(plainFrom)];
}

function link(href, label) {
  return Object.assign(element("a", ...label), { href, title: href, target: "_blank", rel: "noopener noreferrer" });
}
