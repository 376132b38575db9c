import { expect, setDefaultTimeout, test } from "bun:test";
import { statSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { Editor } from "../../skills/companions/terminal/editor.ts";
import { layOut } from "../../skills/companions/terminal/layout.ts";
import { listenForPresses } from "../../skills/companions/terminal/presses.ts";
import { KEY, SLOW, seeded, stage, until } from "../helpers.ts";
import { openTerminal } from "../terminal.ts";

setDefaultTimeout(SLOW);

const [UP, DOWN, LEFT] = ["\x1b[A", "\x1b[B", "\x1b[D"];
const pasted = (text) => `\x1b[200~${text}\x1b[201~`;
const lastPrompt = (scene) => scene.requests.at(-1).messages.at(-1).content;

/** The editor's text after these reads from the terminal, with the cursor as ▌. */
function textAfter(reads, history = []) {
  const editor = new Editor();
  editor.history = history;
  const input = new PassThrough();
  listenForPresses(input, (press) => editor.press(press));
  for (const read of reads) input.emit("data", read);
  return `${editor.text.slice(0, editor.cursor)}▌${editor.text.slice(editor.cursor)}`;
}

test.each([
  ["the arrows move the cursor", `ac${LEFT}b`, "ab▌c"],
  ["backspace removes a whole emoji", "a👨‍👩‍👧\x7f", "a▌"],
  ["backspace removes a whole flag, keycap or accented letter", "a🇹🇭1️⃣e\u0301\x7f\x7f\x7f", "a▌"],
  ["backspace takes one sign of a Thai syllable", "นี่\x7f", "นี▌"],
  ["backspace takes one sign of a Hindi syllable", "क्षि\x7f\x7f", "क्▌"],
  ["Home and Delete work", "xab\x1b[H\x1b[3~", "▌ab"],
  ["Ctrl-W cuts a word, and Ctrl-Y puts it back", "one two\x17\x01\x19", "two▌one "],
  ["Alt-B goes back a word, and Ctrl-K cuts the rest", "one two\x1bb\x0b", "one ▌"],
  ["Alt-Enter starts a new line, and Up goes to the one above", `one\x1b\rtwo${UP}!`, "one!▌\ntwo"],
  ["Shift-Enter starts a new line, in both of its forms", "a\x1b[13;2ub\x1b[27;2;13~c", "a\nb\nc▌"],
  ["Ctrl-Left and Alt-Right go by words", "one two six\x1b[1;5D\x1b[1;5D\x1b\x1b[C", "one two▌ six"],
  ["Alt-D cuts the next word, and Ctrl-U all before the cursor", "one two six\x1bb\x1bb\x1bd\x15", "▌ six"],
  ["Down goes to the line below, even an empty one", `one\x1b\r${UP}${DOWN}two`, "one\ntwo▌"],
  ["Ctrl-C ends a paste whose last mark was lost", `\x1b[200~ab\x03${LEFT}`, "a▌b"],
  ["a key that means nothing here types nothing", "a\x1b[15~\x1bOP\x07\x1b[?1;2cb", "ab▌"],
  ["a paste keeps its tabs, and its line breaks of any kind", pasted("a\r\n\tb\rc\n"), "a\n\tb\nc\n▌"],
  ["keys inside a paste are text", pasted(`a${LEFT}\x15`), `a${LEFT}\x15▌`],
])("%s, wherever the reads are cut", (_, keys, expected) => {
  expect(textAfter([keys])).toBe(expected);
  expect(textAfter([...keys])).toBe(expected);
});

test("any paste arrives as it was, wherever the reads are cut", () => {
  const random = seeded(7);
  const parts = ["a", " ", "\t", "\r\n", "\\", "é", "😀", "~", "[", "\x04", "\x7f", UP, "\x1b[38;5;196m"];
  for (let round = 0; round < 200; round++) {
    const text = Array.from({ length: random.below(20) }, () => random.pick(parts)).join("");
    const reads = random.split(Buffer.from(pasted(text)), 6);
    expect(textAfter(reads)).toBe(`${text.replaceAll("\r\n", "\n")}▌`);
  }
});

test("going through the history does not lose what was being typed", () => {
  const history = ["first", "second"];
  expect(textAfter(["mine", UP, UP, UP], history)).toBe("first▌");
  expect(textAfter(["mine", UP, UP, DOWN, DOWN, DOWN], history)).toBe("mine▌");
});

test("rows are broken by their width on the screen, and a tall text shows those near the cursor", () => {
  const wide = layOut({ prompt: "> ", text: "日本語です", cursor: 4 }, 7, 10);
  expect(wide).toEqual({ rows: ["> 日本", "語です"], row: 1, column: 4 });
  const tall = layOut({ prompt: "> ", text: "a\nb\nc\nd", cursor: 5 }, 20, 2);
  expect(tall).toEqual({ rows: ["b", "c"], row: 1, column: 1 });
});

test("a sign beside its letter takes a column, and one above it takes none", () => {
  const columnAfter = (text) => layOut({ prompt: "", text, cursor: text.length }, 80, 1).column;
  expect(["कि", "นี่"].map(columnAfter)).toEqual([2, 1]);
});

test("Ctrl-L clears the screen, and keeps the line", async () => {
  const terminal = openTerminal(await stage());
  await terminal.see("> ");
  terminal.type("draft");
  await terminal.see("draft");
  terminal.type("\x0c");
  await until(() => /\[(1;1)?H.*> draft/s.test(terminal.output()));
  expect(terminal.screen()).toEndWith("> draft");
});

test("a paste waits for Enter, and what is typed after it is in the same prompt", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene);
  await terminal.see("\x1b[?2004h");
  terminal.type(pasted("an error\r  in a file\r"));
  await terminal.see("in a file");
  terminal.type("why?\r");
  await terminal.see("[done");
  expect(lastPrompt(scene)).toBe("an error\n  in a file\nwhy?");
});

test("where pastes are not marked, a burst of lines is one prompt", async () => {
  const scene = await stage();
  await openTerminal(scene).say("a \\\rb\r\rc");
  expect(lastPrompt(scene)).toBe("a \\\nb\n\nc");
});

test("a backslash and Enter start a new line", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene);
  await terminal.say("one\\", "> one");
  await until(() => terminal.screen().endsWith("> one\n"));
  terminal.type("two\r");
  await terminal.see("[done");
  expect(lastPrompt(scene)).toBe("one\ntwo");
});

test("a backslash that ends a paste is kept, and Enter sends it", async () => {
  const scene = await stage();
  await openTerminal(scene).say(pasted("C:\\temp\\"));
  expect(lastPrompt(scene)).toBe("C:\\temp\\");
});

test("Ctrl-C at the prompt drops the line, and the conversation goes on", async () => {
  const scene = await stage();
  const terminal = openTerminal(scene);
  await terminal.see("> ");
  terminal.type("never mind\x03");
  await terminal.see("^C");
  await terminal.say("this");
  expect(lastPrompt(scene)).toBe("this");
});

test("the history lasts, in a private file and without keys", async () => {
  const scene = await stage();
  await openTerminal(scene).say(`two\x1b\rlines ${KEY}`);
  await openTerminal(scene).say(UP);
  expect(lastPrompt(scene)).toBe("two\nlines [key hidden]");
  const path = join(scene.home, "history.jsonl");
  expect(scene.read(path)).toBe('"two\\nlines [key hidden]"\n');
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("a long history is trimmed, and a damaged line in it is passed over", async () => {
  const scene = await stage();
  const path = scene.write(join(scene.home, "history.jsonl"), `${'"old"\n'.repeat(2000)}"latest"\n"torn`);
  await openTerminal(scene).say(UP);
  expect(lastPrompt(scene)).toBe("latest");
  expect(scene.read(path).split("\n").length).toBeLessThan(510);
});
