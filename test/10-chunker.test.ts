import { expect } from "bun:test";
import { BlockChunker } from "../agent-loop-mini.ts";
import { constant, frame, says, seeded, sse } from "./helpers.ts";
import { hint, plainStage, rule, skipWaits } from "./rules.ts";

const LIMIT = 60; // so a third of it is 20
const FENCE = "```";
const WORDS = "one two three four five six"; // 27 long
const LONG_WORD = "x".repeat(45);

function chunk(deltas, limit = LIMIT) {
  const chunker = new BlockChunker(limit);
  return [...deltas.flatMap((delta) => chunker.push(delta)), ...chunker.push("", true)];
}

const about = (text, limit = LIMIT) => `of ${JSON.stringify(text)}, with a limit of ${limit}`;
const expectBlocks = (text, blocks) => expect(chunk([text]), `the blocks ${about(text)}`).toBeEqual(blocks);
const expectFirst = (text, block) => expect(chunk([text])[0], `the first block ${about(text)}`).toBeEqual(block);
const code = (lines, opening = FENCE, closing = FENCE) => `${opening}\n${lines.join("\n")}\n${closing}`;
const numbered = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => `step(${from + at}); go();`);

rule("a text that just fits is not cut", () => {
  hint("If the text is no longer than the limit, take all of it. Look for no break.");
  const text = `${WORDS}. ${"x".repeat(31)}`;
  expectBlocks(text, [text]);
});

rule("a text that does not fit is cut after the last word that does", () => {
  hint("In bestBreak, a break is match.index + match[0].length. Take the last that is at most `room`.");
  expectBlocks(`${WORDS} seven ${LONG_WORD}`, [`${WORDS} seven`, LONG_WORD]);
  expectFirst(`${WORDS} ${"x".repeat(31)} more`, `${WORDS} ${"x".repeat(31)}`);
});

rule("the end of a clause is better than that of a later word", () => {
  hint("Go through the levels in order, and stop at the first that has a usable break.");
  expectFirst(`${WORDS}, and then ${LONG_WORD}`, `${WORDS},`);
});

rule("the end of a sentence is better than that of a later clause", () => {
  hint("PROSE_BREAKS has the levels in the right order.");
  expectFirst(`${WORDS}. Then, ${LONG_WORD}`, `${WORDS}.`);
  expectFirst(`${"好".repeat(30)}。好，${"好".repeat(40)}`, `${"好".repeat(30)}。`);
});

rule("the end of a paragraph is better than that of a later sentence", () => {
  hint("PROSE_BREAKS has the levels in the right order.");
  expectFirst(`${WORDS}\n\nShort. ${LONG_WORD}`, WORDS);
});

rule("a break in the first third is passed over, however good", () => {
  hint("Hand this.limit / 3 to bestBreak as `earliest`. A level with no usable break gives way to the next.");
  expectFirst(`Hi.\n\n${WORDS} ${LONG_WORD}`, `Hi.\n\n${WORDS}`);
});

rule("a break at exactly a third is passed over too", () => {
  hint("In bestBreak, a usable break is above `earliest`, and not equal to it.");
  const third = `${"a".repeat(18)}\n\n`;
  expectFirst(`${third}${WORDS} ${LONG_WORD}`, `${third}${WORDS}`);
});

rule("a text with no break is cut at the limit", () => {
  hint("When no level has a usable break, fall back on the starts of graphemes.");
  expectBlocks("x".repeat(130), ["x".repeat(60), "x".repeat(60), "x".repeat(10)]);
});

rule("an emoji is not cut in two", () => {
  hint("This one has a length of 8. new Intl.Segmenter().segment(text) says where each begins.");
  expectBlocks("👨‍👩‍👧".repeat(10), ["👨‍👩‍👧".repeat(7), "👨‍👩‍👧".repeat(3)]);
});

rule("a grapheme that is longer than a block is cut all the same", () => {
  hint("With no usable start of a grapheme, return `room`. A cut at 0 would never end.");
  const lengths = chunk([`e${"\u0301".repeat(99)}`]).map((block) => block.length);
  expect(lengths, "the lengths of the blocks of a letter with 99 accents").toBeEqual([60, 40]);
});

rule("a code block that does not fit begins a new block", () => {
  hint("Ask scanFences(text, this.limit). If its codeEdge is past a third of the limit, cut there.");
  expectBlocks(`${WORDS}\n${code(numbered(1, 3))}`, [WORDS, code(numbered(1, 3))]);
});

rule("the end of a code block is better than that of a later paragraph", () => {
  hint("codeEdge is also where a code block ended. Try it before bestBreak.");
  expectFirst(`${code(numbered(1, 2))}\nEnd.\n\n${LONG_WORD}`, code(numbered(1, 2)));
});

rule("an edge in the first third is passed over too", () => {
  hint("Compare codeEdge with this.limit / 3.");
  expectFirst(`${code(["a"])}\n${WORDS}. ${LONG_WORD}`, `${code(["a"])}\n${WORDS}.`);
});

rule("a code block that the model left open is closed", () => {
  hint('If scanFences gives an openFence, add "\\n" + its marks, even when all of the text fits.');
  expectBlocks(`${FENCE}js\nlet a;`, [code(["let a;"], `${FENCE}js`)]);
});

rule("long code is cut at the end of a line, and its fence is closed", () => {
  hint("With a fence open, use CODE_BREAKS, and add the closing fence to the block.");
  expectFirst(code(numbered(1, 6)), code(numbered(1, 3)));
});

rule("the next block opens the fence again, with its language", () => {
  hint('After this.take, put openFence.line and "\\n" at the front of this.buffer.');
  const python = (lines) => code(lines, "~~~py", "~~~");
  expectBlocks(python(numbered(1, 6)), [python(numbered(1, 3)), python(numbered(4, 6))]);
});

rule("the closing fence counts towards the limit", () => {
  hint("The room is this.limit less the length of what you will add. Use it for bestBreak, and to see what fits.");
  expectFirst(code(["x".repeat(99)]), code(["x".repeat(52)]));
  expectBlocks(`${FENCE}\n${"x".repeat(54)}`, [code(["x".repeat(52)]), code(["xx"])]);
});

rule("a line of code that is too long is cut after a word, and a full stop there means nothing", () => {
  hint("CODE_BREAKS has line ends, and then words.");
  expectFirst(code([`${WORDS}. seven ${LONG_WORD}`]), code([`${WORDS}. seven`]));
});

rule("a long opening line is not left alone in its block, and only its marks are repeated", () => {
  hint("`earliest` is the larger of a third and openFence.end + 1. Reopen with `marks` if `line` is long.");
  const opening = `${FENCE}js title="a long title"`;
  expectBlocks(code(["x".repeat(60)], opening), [code(["x".repeat(29)], opening), code(["x".repeat(31)])]);
});

rule("a fence is closed only by as many of the same marks, and nothing else", () => {
  hint("scanFences knows which lines close a fence. Close with openFence.marks, and not with three backticks.");
  for (const inner of [FENCE, "~~~~", "````js"]) expectBlocks(`\`${FENCE}\n${inner}`, [code([inner], "````", "````")]);
});

/** Reads text as Markdown does: its characters apart from fences and spaces, and whether a fence is left open. */
function readBack(text) {
  let open = "";
  const content = text.split("\n").filter((line) => {
    const [, marks, language] = /^\s*(`{3,}|~{3,})([^`]*)$/.exec(line) ?? [];
    if (!marks || (open && (!marks.startsWith(open) || language.trim()))) return true;
    open = open ? "" : marks;
    return false;
  });
  return { content: content.join("").replace(/\s/g, ""), open };
}

const PROSE = [
  "word ",
  "word ",
  "End. ",
  "so, ",
  "\n",
  "\n\n",
  "\r\n",
  "好。",
  "👨‍👩‍👧",
  "x".repeat(70),
  " ".repeat(60),
];
const FENCES = ["\n```\n", "\n```js\n", "\n````md\n", "\n````\n", "\n~~~\n", "\n  ```\n"];

/** Texts of prose and fences, the shortest first, so that the first to fail is easy to follow. */
function* anyTexts() {
  const random = seeded(5);
  for (let round = 0; round < 600; round++) {
    const parts = Array.from({ length: 1 + round / 20 }, () => random.pick([...PROSE, ...FENCES]));
    const text = parts.join("");
    const limit = 50 + random.below(50);
    yield { text, limit, blocks: chunk([text], limit), deltas: random.split(text, 7) };
  }
}

rule("in any text, no block is over the limit", () => {
  hint("Is the closing fence counted on every path? Does bestBreak ever return more than `room`?");
  for (const { text, limit, blocks } of anyTexts()) {
    const tooLong = blocks.filter((block) => block.length > limit);
    expect(tooLong, `the blocks that are too long, ${about(text, limit)}`).toBeEqual([]);
  }
});

rule("in any text, no block leaves a fence open", () => {
  hint("Every path with an openFence, other than a cut at codeEdge, must add the closing fence.");
  for (const { text, limit, blocks } of anyTexts()) {
    const unclosed = blocks.filter((block) => readBack(block).open);
    expect(unclosed, `the blocks with an open fence, ${about(text, limit)}`).toBeEqual([]);
  }
});

rule("in any text, nothing is lost or said twice", () => {
  hint("Only this.take may remove text from the buffer, and only an opening fence may be put back.");
  for (const { text, limit, blocks } of anyTexts()) {
    const content = blocks.map((block) => readBack(block).content).join("");
    expect(content, `all but fences and spaces, ${about(text, limit)}`).toBeEqual(readBack(text).content);
  }
});

rule("any text gives the same blocks however its deltas are split", () => {
  hint("Look only at this.buffer.slice(0, this.limit + LOOKAHEAD), and cut early only when more than that is there.");
  for (const { text, limit, blocks, deltas } of anyTexts()) {
    expect(chunk(deltas, limit), `the blocks from small deltas ${about(text, limit)}`).toBeEqual(blocks);
  }
});

// The rest is about lines that the exercise leaves in place.

const blocksOf = ({ of }) => of("block").map((block) => block.text);

rule("a limit under MIN_BLOCK counts as that", () => {
  const least = "x".repeat(constant("MIN_BLOCK"));
  expect(chunk([`${least}y`], 1)).toEqual([least, "y"]);
});

rule("a run's answer comes as block events", async () => {
  const scene = await plainStage(says(`${WORDS} ${LONG_WORD}`));
  expect(blocksOf(await scene.run({ chunk: LIMIT }))).toEqual([WORDS, LONG_WORD]);
});

rule("what a failed attempt left in the buffer is dropped", async () => {
  const scene = await plainStage(sse(frame({ content: "A false start" })), says("The answer."));
  skipWaits();
  expect(blocksOf(await scene.run({ chunk: LIMIT, retries: 1 }))).toEqual(["The answer."]);
});

rule("a short text is one block, which comes at the end", () => {
  const chunker = new BlockChunker(LIMIT);
  const returned = [chunker.push("Hel"), chunker.push("lo"), chunker.push(".", true)];
  expect(returned, 'what came back for "Hel", "lo" and a last "."').toBeEqual([[], [], ["Hello."]]);
});

rule("a blank text gives no block", () => {
  expectBlocks("", []);
  expectBlocks(" \n\n", []);
});

rule("blocks go out while the text is arriving, once the lookahead is full", () => {
  const chunker = new BlockChunker(LIMIT);
  const counts = [LIMIT + constant("LOOKAHEAD"), 1, 2 * LIMIT].map((length) => chunker.push("x".repeat(length)).length);
  expect(counts).toBeEqual([0, 1, 2]);
});

rule("a code block with nothing in it is left out", () => {
  expectBlocks(code([""], `${FENCE}js`), []);
});

rule("code between backticks on one line opens no fence", () => {
  expectBlocks(`${FENCE}ls${FENCE}\nDone.`, [`${FENCE}ls${FENCE}\nDone.`]);
});
