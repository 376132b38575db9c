// Our Office files in other programs, and theirs in ours.

import { expect, setDefaultTimeout, test } from "bun:test";
import { readFileSync } from "node:fs";
import { extname, join } from "node:path";
import { createDocx } from "../../skills/tools/office/create-docx.ts";
import { createPptx } from "../../skills/tools/office/create-pptx.ts";
import { createXlsx } from "../../skills/tools/office/create-xlsx.ts";
import { stage } from "../helpers.ts";
import { inspect } from "../tools/office-helpers.ts";
import { picturesFolder, run } from "./outside.ts";

setDefaultTimeout(300_000);
const hasPython =
  Boolean(Bun.which("python3")) && Bun.spawnSync(["python3", "-c", "import docx, openpyxl, pptx"]).success;
const hasLibreOffice = Boolean(Bun.which("soffice") && Bun.which("pdftotext"));
const PYTHON = "(needs python3 with python-docx, openpyxl and python-pptx)";
const python = (scene, code) =>
  run(["python3", "-c", `import datetime, json, docx, openpyxl, pptx\n${code}`], scene.work);
const inspected = (scene, path) => inspect(readFileSync(join(scene.work, path)));
const ODD = 'R&D <café> "50%"';

/** Has LibreOffice save a file in the folder "saved". */
function convert(scene, file, format) {
  const profile = `-env:UserInstallation=file://${scene.user}`;
  run(["soffice", profile, "--headless", "--convert-to", format, "--outdir", "saved", file], scene.work);
}

async function ours() {
  const scene = await stage();
  const content = `# Summary\n${ODD} is **bold** here.\n- First\n  - Nested\n## Steps\n1. One\n2. Two\nAnd again:\n1. Anew`;
  scene.write("report.docx", createDocx("The report", content));
  scene.write(
    "sheet.xlsx",
    createXlsx([
      ["Item", "Cost", "Paid"],
      [ODD, 2.5, true],
      ["=1+1", -3, null],
      ["007", 1e6, false],
    ]),
  );
  const long = Array.from({ length: 16 }, (_, at) => `Point ${at + 1}`);
  scene.write(
    "deck.pptx",
    createPptx([
      { title: ODD, body: "One\nTwo" },
      { title: "A full slide", body: long },
    ]),
  );
  return scene;
}

test.if(hasPython)(`Python's libraries open ours ${PYTHON}`, async () => {
  const code = `print(json.dumps([
    [[p.style.name, p.text] for p in docx.Document("report.docx").paragraphs],
    [[[c.value, c.data_type] for c in row] for row in openpyxl.load_workbook("sheet.xlsx").active.rows],
    [[s.shapes.title.text, s.placeholders[1].text] for s in pptx.Presentation("deck.pptx").slides]]))`;
  const [paragraphs, rows, slides] = JSON.parse(python(await ours(), code));
  expect(paragraphs.slice(0, 4).flat()).toEqual([
    "Title",
    "The report",
    "Heading 1",
    "Summary",
    "Normal",
    `${ODD} is bold here.`,
    "List Bullet",
    "First",
  ]);
  expect([rows[1].flat(), rows[2][0], rows[3][0]]).toEqual([
    [ODD, "s", 2.5, "n", true, "b"],
    ["=1+1", "s"],
    ["007", "s"],
  ]);
  expect(slides[0]).toEqual([ODD, "One\nTwo"]);
});

test.if(hasPython)(`we read what Python's libraries write ${PYTHON}`, async () => {
  const scene = await stage();
  python(
    scene,
    `
d = docx.Document()
d.add_heading("Head", 2)
d.add_paragraph("a\\tb & é").add_run("c").bold = True
table = d.add_table(1, 2)
table.cell(0, 0).text = "x"
table.cell(0, 1).text = "y"
d.sections[0].footer.paragraphs[0].text = "foot"
d.save("a.docx")

w = openpyxl.Workbook()
w.active.append(["é", 1.5, None, datetime.date(2026, 3, 14), "=B1*2"])
w.create_sheet("First", 0)["B2"] = datetime.datetime(2026, 3, 14, 9, 30)
w.save("a.xlsx")

deck = pptx.Presentation()
for n in range(11):
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text = f"T{n}"
slide.notes_slide.notes_text_frame.text = "say this"
order = deck.slides._sldIdLst
order.insert(0, order[-1])
deck.save("a.pptx")`,
  );
  expect(inspected(scene, "a.docx")).toBe("## Head\na\tb & éc\nx | y\n[footer] foot");
  expect(inspected(scene, "a.xlsx")).toBe(
    '## Sheet First\nB2: 2026-03-14T09:30:00\n## Sheet Sheet\nA1: "é" | B1: 1.5 | D1: 2026-03-14 | E1: formula(B1*2)',
  );
  expect(inspected(scene, "a.pptx")).toStartWith("## Slide 1\nT10\n[notes] say this\n## Slide 2\nT0\n");
});

const MARKED_FILES = `
d = docx.Document()
p = d.add_paragraph()
p.add_run("1").font.strike = True
p.add_run("00").font.double_strike = True
p.add_run("secret").font.hidden = True
p.add_run("80 10")
p.add_run("6").font.superscript = True
p.add_run(" CO")
d.styles.add_style("Low", docx.enum.style.WD_STYLE_TYPE.CHARACTER).font.subscript = True
p.add_run("2", "Low")
d.save("a.docx")

from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
w = openpyxl.Workbook()
struck = TextBlock(InlineFont(strike=True), "100")
raised = TextBlock(InlineFont(vertAlign="superscript"), "6")
w.active["A1"] = CellRichText(struck, "80 10", raised)
w.active["B1"] = 100
w.active["B1"].font = openpyxl.styles.Font(strike=True)
w.active["A2"] = 2
w.active["C1"] = 3
w.active.row_dimensions[2].hidden = True
w.active.column_dimensions["C"].hidden = True
w.create_sheet("Old").sheet_state = "hidden"
w.save("a.xlsx")

deck = pptx.Presentation()
p = deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text_frame.paragraphs[0]
for text, name, value in [("100", "strike", "sngStrike"), ("80 10", "b", "0"), ("6", "baseline", "30000")]:
    run = p.add_run()
    run.text = text
    run.font._element.set(name, value)
deck.save("a.pptx")`;

test.if(hasPython)(`we mark what Python's libraries strike, raise, lower and hide ${PYTHON}`, async () => {
  const scene = await stage();
  python(scene, MARKED_FILES);
  for (const [file, text] of [
    ["a.docx", "~~100~~[hidden: secret]80 10⁶ CO₂"],
    [
      "a.xlsx",
      '## Sheet Sheet\nA1: "~~100~~80 10⁶" | B1: ~~100~~ | C1 (hidden): 3\nA2 (hidden): 2\n## Sheet Old (hidden)',
    ],
    ["a.pptx", "## Slide 1\n~~100~~80 10⁶"],
  ]) {
    expect(inspected(scene, file)).toBe(text);
    if (!hasLibreOffice) continue;
    convert(scene, file, extname(file).slice(1));
    expect(inspected(scene, `saved/${file}`)).toBe(text);
  }
});

test.if(hasLibreOffice)("LibreOffice renders ours, and we read what it saves (needs soffice and poppler)", async () => {
  const scene = await ours();
  for (const [name, format, shown] of [
    ["report", "docx", /1\.\s+One\s+2\.\s+Two.*1\.\s+Anew/s],
    ["sheet", "xlsx", /=1\+1\s+-3/],
    ["deck", "pptx", /Point 16/],
  ]) {
    const file = `${name}.${format}`;
    const pdf = `saved/${name}.pdf`;
    convert(scene, file, "pdf");
    const text = run(["pdftotext", "-layout", pdf, "-"], scene.work);
    expect(text).toContain(ODD);
    expect(text).toMatch(shown);
    run(["pdftoppm", "-png", "-r", "50", pdf, join(picturesFolder(scene), name)], scene.work);

    convert(scene, file, format);
    expect(inspected(scene, `saved/${file}`)).toBe(inspected(scene, file));
  }
});
