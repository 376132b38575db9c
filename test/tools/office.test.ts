import { expect, setDefaultTimeout, test } from "bun:test";
import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createDocx } from "../../skills/tools/office/create-docx.ts";
import { createPptx } from "../../skills/tools/office/create-pptx.ts";
import { openArchive, zip } from "../../skills/tools/office/zip.ts";
import { asks, KEY, SLOW, stage } from "../helpers.ts";
import { inspect } from "./office-helpers.ts";

setDefaultTimeout(SLOW);
const use = ["office"];
const unzip = (bytes) => (path) => [...openArchive(bytes)(path)].join("");
const create = (path, fields) => ["office_artifact", { action: "create", path, ...fields }];
const look = (path, fields) => ["office_artifact", { action: "inspect", path, ...fields }];
const NASTY = '<b> & "{{body}}" $& 世界👋';

function links(...list) {
  const items = list.map(([id, type, target]) => `<Relationship Id="${id}" Type="x/${type}" Target="${target}"/>`);
  return `<Relationships>${items.join("")}</Relationships>`;
}

function pack(main, parts) {
  const all = { "_rels/.rels": links(["r", "officeDocument", main]), ...parts };
  return zip(new Map(Object.entries(all)));
}

/** A workbook with the sheets "First" and "Second", each given as the XML of its rows. */
function workbook({ first = "", second = "", strings = "", styles = "" }) {
  return pack("book.xml", {
    "book.xml": '<workbook><sheet name="First" r:id="a"/><sheet name="Second" r:id="b"/></workbook>',
    "_rels/book.xml.rels": links(
      ["a", "worksheet", "1.xml"],
      ["b", "worksheet", "2.xml"],
      ["s", "sharedStrings", "strings.xml"],
      ["y", "styles", "styles.xml"],
    ),
    "1.xml": `<worksheet>${first}</worksheet>`,
    "2.xml": `<worksheet>${second}</worksheet>`,
    "strings.xml": `<sst>${strings}</sst>`,
    "styles.xml": `<styleSheet>${styles}</styleSheet>`,
  });
}

function wordDocument(body, styles = "") {
  return pack("document.xml", {
    "document.xml": `<w:document><w:body>${body}</w:body></w:document>`,
    "_rels/document.xml.rels": links(["y", "styles", "styles.xml"]),
    "styles.xml": `<w:styles>${styles}</w:styles>`,
  });
}

/** What `write` gives for each number from 1 to `count`, joined. */
function numbered(count, write) {
  return Array.from({ length: count }, (_, index) => write(index + 1)).join("");
}

/** Follows the offsets from the first page to the last, and returns the text of each. */
async function allPages(scene, path, options = {}, offset = 0) {
  const [{ output }] = await scene.results([look(path, { offset })], { use, ...options });
  const [text, note] = output.split("\n[There is more.");
  return note ? [text, ...(await allPages(scene, path, options, Number(/offset (\d+)/.exec(note)[1])))] : [text];
}

const numberRow = (n) => `<row r="${n}"><c r="A${n}"><v>${n}</v></c></row>`;

test.each([
  [
    "a.docx",
    { title: "T", content: `## Head\n${NASTY}\x07\n- **one**\n1. two` },
    `T\n## Head\n${NASTY}\ufffd\n- one\n- two`,
  ],
  [
    "a.xlsx",
    {
      data: [
        ["=1+1", 2.5, "007"],
        [null, true, "_x0041_\x07<"],
      ],
    },
    '## Sheet Sheet1\nA1: "=1+1" | B1: 2.5 | C1: "007"\nB2: TRUE | C2: "_x0041_\\u0007<"',
  ],
  [
    "a.PPTX",
    { slides: [{ title: NASTY, body: "- a\nb" }, { title: "End" }] },
    `## Slide 1\n${NASTY}\na\nb\n## Slide 2\nEnd`,
  ],
])("%s keeps text as text", async (path, fields, text) => {
  const scene = await stage();
  const [, read] = await scene.results([create(path, fields), look(path)], { use });
  expect(read.output).toBe(text);
});

test("only create needs approval, and bad input changes no file", async () => {
  const scene = await stage();
  scene.write("mine.docx", createDocx("Mine", ""));
  const bad = [
    create("mine.docx", { content: "x" }),
    create("a.pdf", { content: "x" }),
    create("a.xlsx", { content: "x" }),
    create("../a.docx", { content: "x" }),
    create("a.xlsx", { data: [[{}]] }),
  ];
  const refusals = await scene.results(bad, { use });
  expect(refusals.filter((result) => result.ok)).toEqual([]);
  const calls = [create("mine.docx", { content: "x", overwrite: true }), look("mine.docx")];
  const results = await scene.results(calls, { use, approve: () => false });
  expect(results).toMatchObject([{ ok: false }, { output: "Mine" }]);
});

test("a workbook as others save it: prefixes, shared and rich strings, dates, formulas, its own order of sheets", () => {
  const bytes = pack("/book/main.xml", {
    "book/main.xml":
      '<x:workbook><x:sheets><x:sheet name="B &amp; C" q:id="b"/><x:sheet name="A" q:id="a"/></x:sheets></x:workbook>',
    "book/_rels/main.xml.rels": links(
      ["a", "worksheet", "1.xml"],
      ["b", "worksheet", "/book/2.xml"],
      ["s", "sharedStrings", "s.xml"],
      ["y", "styles", "y.xml"],
    ),
    "book/s.xml": "<sst><si><r><t>Ri</t></r><r><t>ch</t></r><rPh><t>hint</t></rPh></si></sst>",
    "book/y.xml":
      '<styleSheet><numFmt numFmtId="164" formatCode="0 &quot;days&quot;"/><cellXfs><xf numFmtId="164"/><xf numFmtId="14"/></cellXfs></styleSheet>',
    "book/1.xml": '<worksheet><row><c r="A9"><f>1+1</f></c></row></worksheet>',
    "book/2.xml":
      '<worksheet><row><c r="A1" t="s"><v>0</v></c><c r="C1" s="1"><v>45658</v></c><c r="D1" s="0"><v>3</v></c></row></worksheet>',
  });
  expect(inspect(bytes)).toBe('## Sheet B & C\nA1: "Rich" | C1: 2025-01-01 | D1: 3\n## Sheet A\nA9: formula(1+1)');
});

test("a file that is damaged, not Office, or unpacks to too much is refused with the cause", async () => {
  const scene = await stage();
  const whole = createDocx("T", "text");
  scene.write("cut.docx", whole.subarray(0, -40));
  scene.write("shifted.docx", whole.subarray(100));
  scene.write("other.docx", zip(new Map([["a", "b"]])));
  scene.write("bomb.docx", pack("d.xml", { "d.xml": " ".repeat(60e6) }));
  const calls = ["cut.docx", "shifted.docx", "other.docx", "bomb.docx"].map((path) => look(path));
  const [cut, shifted, other, bomb] = await scene.results(calls, { use });
  expect(cut.output).toContain("not a whole zip");
  expect(shifted.output).toContain("damaged");
  expect(other.output).toContain("not a DOCX");
  expect(bomb.output).toContain("50 MB");
});

test("each numbered list counts for itself", () => {
  const bytes = createDocx("", "- A\n  1. x\n  2. y\n- B\n  1. z\n1. one\n1. two");
  const xml = unzip(bytes)("word/document.xml");
  const counterIds = xml.match(/(?<=numId w:val=")\d/g).map(Number);
  expect(counterIds).toEqual([1, 2, 2, 1, 3, 4, 4]);
});

test("a title is never dropped", async () => {
  const scene = await stage();
  const calls = [
    create("a.pptx", { title: "Deck", slides: [{ title: "One" }] }),
    create("a.xlsx", { title: "Q1: a/b", data: [[1]] }),
  ];
  const results = await scene.results([...calls, look("a.pptx"), look("a.xlsx")], { use });
  expect(results.slice(2).map((result) => result.output)).toEqual([
    "## Slide 1\nDeck\n## Slide 2\nOne",
    "## Sheet Q1  a b\nA1: 1",
  ]);
});

test("an argument that the tool does not take is refused, and no file is made", async () => {
  const scene = await stage();
  const [result] = await scene.results([create("a.docx", { content: "x", font: "Arial" })], { use });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("font") });
  expect(scene.has("a.docx")).toBe(false);
});

test.each([
  ["presProps", "presentationPr"],
  ["viewProps", "viewPr"],
])("a deck has the %s part that PowerPoint expects, linked and with its type", (name, root) => {
  const read = unzip(createPptx([{ title: "One" }]));
  expect(read(`ppt/${name}.xml`)).toContain(`<p:${root} `);
  expect(read("ppt/_rels/presentation.xml.rels")).toContain(`/relationships/${name}" Target="${name}.xml"`);
  const type = `application/vnd.openxmlformats-officedocument.presentationml.${name}+xml`;
  expect(read("[Content_Types].xml")).toContain(`PartName="/ppt/${name}.xml" ContentType="${type}"`);
});

test("pages join up to the whole text, wherever a step of unpacking ends", async () => {
  const bytes = workbook({
    first: numbered(5000, (n) => `<row><!-- </row> --><c r="A${n}" t="s"><v>${5000 - n}</v></c></row>`),
    strings: numbered(5000, (n) => `<si><t><![CDATA[世界</si>${n}]]></t></si>`),
  });
  const scene = await stage();
  scene.write("a.xlsx", bytes);
  const rows = numbered(5000, (n) => `A${n}: "世界</si>${5001 - n}"\n`);
  expect((await allPages(scene, "a.xlsx")).join("")).toBe(`## Sheet First\n${rows}## Sheet Second`);
  const [beyond] = await scene.results([look("a.xlsx", { offset: 1e6 })], { use });
  expect(beyond).toMatchObject({ ok: false, output: expect.stringContaining("no text at offset") });
});

test("a first page is read without unpacking the rest, which here is over the limit", async () => {
  const scene = await stage();
  const tooMuch = " ".repeat(51 * 1024 * 1024);
  const paragraphs = numbered(20_000, (n) => `<w:p><w:r><w:t>Line ${n}</w:t></w:r></w:p>`);
  for (const bytes of [
    workbook({ first: numbered(20_000, numberRow) + tooMuch }),
    wordDocument(paragraphs + tooMuch),
  ]) {
    scene.write("big", bytes);
    const [first] = await scene.results([look("big")], { use });
    expect(first.output).toMatch(/use offset \d+\]$/);
    expect(() => inspect(bytes)).toThrow("50 MB");
  }
});

test("pages fit a small window, and none holds a part of a key", async () => {
  const scene = await stage();
  scene.write("a.docx", createDocx("", `${KEY} é`.repeat(400)));
  const pages = await allPages(scene, "a.docx", { contextTokens: 4000 });
  expect(Math.max(...pages.map((page) => Buffer.byteLength(page)))).toBeWithin(1990, 2001);
  expect(pages.join("")).toBe("[key hidden] é".repeat(400));
});

test("a file among secrets needs approval, by any name, and a name that only looks the same finds its file", async () => {
  const scene = await stage();
  symlinkSync(scene.write(".aws/logins.docx", createDocx("hush", "")), join(scene.work, "plain.docx"));
  scene.write("cafe\u0301.docx", createDocx("Menu", ""));
  const calls = [".aws/logins.docx", "plain.docx", "café.docx"].map((path) => look(path));
  const results = await scene.results(calls, { use, approve: () => false });
  expect(results.map(({ ok, output }) => ok && output)).toEqual([false, false, "Menu"]);
  expect(await scene.results([calls[1]], { use })).toMatchObject([{ output: "hush" }]);
});

const replace = (path, content = "new") => create(path, { content, overwrite: true });

test("a file is replaced only after every page of it was seen, and the old one is kept", async () => {
  const scene = await stage();
  const old = createDocx("", "word ".repeat(5000));
  scene.write("a.docx", old);
  const asked = [];
  scene.replies.push(asks(replace("a.docx")), asks(look("a.docx")), asks(replace("a.docx")));
  const early = await scene.run({ use, approve: (call) => asked.push(call) });
  expect([early.of("observation").map(({ ok }) => ok), asked]).toEqual([[false, true, false], []]);

  await allPages(scene, "a.docx");
  const blind = ["write_file", { path: "a.docx", content: "x" }];
  const results = await scene.results([blind, replace("a.docx"), replace("a.docx", "newer"), look("a.docx")], { use });
  expect(results).toMatchObject([{ ok: false }, { ok: true }, { ok: true }, { output: "newer" }]);
  expect(readFileSync(/kept as (.*)\.$/.exec(results[1].output)[1])).toEqual(old);
  expect(readdirSync(join(scene.home, "replaced"))).toHaveLength(2);
});

test("one sheet does not count as seeing a workbook", async () => {
  const scene = await stage();
  scene.write("a.xlsx", workbook({ first: numberRow(1), second: numberRow(2) }));
  await scene.results([look("a.xlsx", { sheet: "First" })], { use });
  const [result] = await scene.results([create("a.xlsx", { data: [[1]], overwrite: true })], { use });
  expect(result.output).toContain("not seen all");
});

test("a file that changes while the user is asked is not replaced, nor a real key by its mask", async () => {
  const scene = await stage();
  scene.write("a.docx", createDocx("", KEY));
  const [page] = await allPages(scene, "a.docx");
  const approve = () => scene.write("a.docx", createDocx("", "changed"));
  const [masked, late] = await scene.results([replace("a.docx", page), replace("a.docx")], { use, approve });
  expect(masked.output).toContain("would replace a real key");
  expect(late.output).toContain("as it is now");
});

test("cells in hidden rows and columns are labelled", () => {
  const cells = (n) => [..."ABCD"].map((column) => `<c r="${column}${n}"><v>${n}</v></c>`).join("");
  const columns = '<cols><col min="1" max="1"/><col min="2" max="3" hidden="1"/></cols>';
  const first = `${columns}<row>${cells(1)}</row><row hidden="true"><c r="A2"><v>2</v></c></row>`;
  expect(inspect(workbook({ first, second: '<row><c r="B1"><v>5</v></c></row>' })).split("\n")).toEqual([
    "## Sheet First",
    "A1: 1 | B1 (hidden): 1 | C1 (hidden): 1 | D1: 1",
    "A2 (hidden): 2",
    "## Sheet Second",
    "B1: 5",
  ]);
});

test("sheet and row go straight to a place in a workbook, and are refused elsewhere", async () => {
  const scene = await stage();
  scene.write("a.xlsx", workbook({ first: numbered(5000, numberRow), second: numberRow(2) + numberRow(70) }));
  scene.write("a.docx", createDocx("T", ""));
  const calls = [
    look("a.xlsx"),
    look("a.xlsx", { sheet: "second", row: 3 }),
    look("a.xlsx", { sheet: "Third" }),
    look("a.docx", { row: 3 }),
    create("b.xlsx", { data: [[1]], sheet: "Mine" }),
  ];
  const [start, place, noSheet, noWorkbook, created] = await scene.results(calls, { use });
  expect(start.output).toContain('give row and sheet ("First", "Second")');
  expect(place.output).toBe("## Sheet Second\nA70: 70");
  expect(noSheet.output).toEndWith('no sheet "Third", only "First", "Second".');
  expect(noWorkbook.output).toContain("not a workbook");
  expect(created.output).toContain("give title");
});

test("a long read obeys the time limit", async () => {
  const scene = await stage();
  scene.write("a.xlsx", workbook({ first: numbered(200_000, numberRow) }));
  const [result] = await scene.results([look("a.xlsx", { offset: 1e9 })], { use, toolSeconds: 0.001 });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("0.001") });
});

test("XML that breaks off in a row is called damaged, not read as shorter", () => {
  const bytes = workbook({ first: `${numberRow(1)}<row><c r="A2"><v>2` });
  expect(() => inspect(bytes)).toThrow("damaged");
});

const wordRun = (text, font = "") => `<w:r><w:rPr>${font}</w:rPr><w:t>${text}</w:t></w:r>`;
const STRIKE = "<w:strike/>";
const RAISE = '<w:vertAlign w:val="superscript"/>';
const LOWER = '<w:vertAlign w:val="subscript"/>';
const WORD_STYLES = `
  <w:style w:styleId="Old"><w:rPr>${STRIKE}</w:rPr></w:style>
  <w:style w:styleId="Older"><w:basedOn w:val="Old"/></w:style>
  <w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>`;

test.each([
  ["a struck-out price", "~~100~~80", wordRun("100", STRIKE) + wordRun("80")],
  ["a double strike", "~~100~~ 80", wordRun("100 ", "<w:dstrike/>") + wordRun("80")],
  ["a strike over two runs", "~~100~~", wordRun("1", STRIKE) + wordRun("") + wordRun("00", STRIKE)],
  ["a strike switched off", "100", wordRun("100", '<w:strike w:val="false"/>')],
  ["a strike since removed", "100", wordRun("100", `<w:rPrChange><w:rPr>${STRIKE}</w:rPr></w:rPrChange>`)],
  ["a strike in a style's base", "~~100~~80", wordRun("100", '<w:rStyle w:val="Older"/>') + wordRun("80")],
  ["a style based on itself", "100", wordRun("100", '<w:rStyle w:val="Loop"/>')],
  [
    "a strike in the paragraph's style",
    "~~100~~80",
    `<w:pPr><w:pStyle w:val="Old"/></w:pPr>${wordRun("100")}${wordRun("80", '<w:strike w:val="0"/>')}`,
  ],
  ["a power", "10⁻⁶", wordRun("10") + wordRun("-6", RAISE)],
  ["a power raised by a distance", "10⁶", wordRun("10") + wordRun("6", '<w:position w:val="8"/>')],
  ["raised letters", "1^(st)", wordRun("1") + wordRun("st", RAISE)],
  ["subscripts", "H₂O_(x)", wordRun("H") + wordRun("2", LOWER) + wordRun("O") + wordRun("x", LOWER)],
  ["hidden text", "[hidden: 100]80", wordRun("100", "<w:vanish/>") + wordRun("80")],
  [
    "a tracked change",
    "$80",
    `${wordRun("$")}<w:del><w:r><w:tab/><w:delText>100</w:delText></w:r></w:del><w:ins>${wordRun("80")}</w:ins>`,
  ],
])("in Word, %s reads as %p", (_, text, runs) => {
  const bytes = wordDocument(`<w:p>${runs}</w:p>`, WORD_STYLES);
  expect(inspect(bytes)).toBe(text);
});

test("a table keeps its marks, and loses a row that was deleted", () => {
  const cell = `<w:tc><w:p>${wordRun("100", STRIKE)}${wordRun("80")}</w:p></w:tc>`;
  const rows = `<w:tr><w:trPr><w:del/></w:trPr>${cell}${cell}</w:tr><w:tr>${cell}${cell}</w:tr>`;
  expect(inspect(wordDocument(`<w:tbl>${rows}</w:tbl>`))).toBe("~~100~~80 | ~~100~~80");
});

const math = (name, text) => `<m:${name}><m:r><m:t>${text}</m:t></m:r></m:${name}>`;

test.each([
  ["10⁶", `<m:sSup>${math("e", 10)}${math("sup", 6)}</m:sSup>`],
  ["(1)/(2)", `<m:f>${math("num", 1)}${math("den", 2)}</m:f>`],
  ["³√(27)", `<m:rad>${math("deg", 3)}${math("e", 27)}</m:rad>`],
  ["(a+b)²", `<m:sSup><m:e><m:d>${math("e", "a+b")}</m:d></m:e>${math("sup", 2)}</m:sSup>`],
  [
    "∑₁⁹ n",
    `<m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr>${math("sub", 1)}${math("sup", 9)}${math("e", "n")}</m:nary>`,
  ],
  ["1, 2; 3", `<m:m><m:mr>${math("e", 1)}${math("e", 2)}</m:mr><m:mr>${math("e", 3)}</m:mr></m:m>`],
  ["", `<m:f><m:fPr><m:ctrlPr><w:del/></m:ctrlPr></m:fPr><m:num><w:del>${math("e", 1)}</w:del></m:num></m:f>`],
])("an equation reads as %p", (text, equation) => {
  const bytes = wordDocument(`<w:p><m:oMath>${equation}</m:oMath></w:p>`);
  expect(inspect(bytes)).toBe(text);
});

test("the formulas of a drawing are no equation", () => {
  const picture = '<w:r><w:pict><v:formulas><v:f eqn="sum @0 1 0"/></v:formulas></w:pict></w:r>';
  expect(inspect(wordDocument(`<w:p>${picture}${wordRun("Logo")}</w:p>`))).toBe("Logo");
});

test("a slide marks what is struck, raised, lowered or hidden", () => {
  const run = (text, font) => `<a:r><a:rPr ${font}/><a:t>${text}</a:t></a:r>`;
  const shape = (runs, flags = "") => `<p:sp><p:nvSpPr><p:cNvPr ${flags}/></p:nvSpPr><a:p>${runs}</a:p></p:sp>`;
  const shapes = [
    shape(run("100", 'strike="sngStrike"') + run("80", 'strike="noStrike" baseline="0"')),
    shape(run("90", 'strike="dblStrike"')),
    shape(run("10", "") + run("6", 'baseline="30000"') + run(" CO", "") + run("2", 'baseline="-25%"')),
    shape(run("draft", ""), 'hidden="1"'),
  ];
  const bytes = pack("deck.xml", {
    "deck.xml": '<p:presentation><p:sldIdLst><p:sldId r:id="a"/></p:sldIdLst></p:presentation>',
    "_rels/deck.xml.rels": links(["a", "slide", "1.xml"]),
    "1.xml": `<p:sld show="0">${shapes.join("")}</p:sld>`,
  });
  expect(inspect(bytes)).toBe("## Slide 1 (hidden)\n~~100~~80\n~~90~~\n10⁶ CO₂\n[hidden: draft]");
});

test("a cell is marked by its own font, except in the runs that have another", () => {
  const power = '<r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r>';
  const bytes = workbook({
    styles: '<fonts><font/><font><strike/></font></fonts><cellXfs><xf fontId="0"/><xf fontId="1"/></cellXfs>',
    strings: "<si><r><t>100</t></r><r><rPr><b/></rPr><t>80</t></r></si>",
    first: `<row><c r="A1" t="s" s="1"><v>0</v></c><c r="B1" s="1"><v>100</v></c></row>
      <row><c r="A2" t="inlineStr"><is>${power}</is></c></row>`,
  });
  expect(inspect(bytes)).toBe('## Sheet First\nA1: "~~100~~80" | B1: ~~100~~\nA2: "10⁶"\n## Sheet Second');
});
