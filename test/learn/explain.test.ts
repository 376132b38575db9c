import { expect, test } from "bun:test";
import { resolve } from "node:path";
import { captionOf, captionOfRequest } from "../../skills/learn/explain/captions.ts";
import { asks, MAIN, says, stage } from "../helpers.ts";

const STOP = /^▸ (?<label>.*?) · (?<section>.*) · (?<path>\S+):(?<line>\d+)\n(?: {2}(?<comment>[^│\n].*))?/gm;
const stopsIn = (tour) => Array.from(tour.matchAll(STOP), (match) => match.groups);
const count = (text, part) => text.split(part).length - 1;

/** What --explain says of these prompts, sent to one session. */
async function tourOf(scene, prompts, { use = [], ...options } = {}) {
  const lines = [];
  const agent = await scene.agent({ use: [...use, "explain"], log: (line) => lines.push(line), ...options });
  for (const prompt of prompts) await scene.run({ agent, prompt });
  return `${lines.join("\n")}\n`;
}

test("each stop cites a line that emits, and quotes the comment above it once, even after an edit", async () => {
  const scene = await stage();
  const file = scene.copyProject();
  const edited = scene.read(file).replace(/^.*emit\(.*type: "user"/m, "\n\n// My own words.\n$&");
  scene.write(file, edited);
  const { stderr } = await scene.cli(["--demo", "--explain"], { file });
  expect(new Set(stopsIn(stderr).map((stop) => stop.section)).size).toBeGreaterThanOrEqual(7);
  for (const { path, line, comment } of stopsIn(stderr)) {
    const lines = scene.read(path).split("\n");
    expect(lines[line - 1]).toMatch(/(emit|warn|end)\(/);
    if (comment) expect(count(stderr, comment)).toBe(1);
  }
  expect(stderr).toContain("My own words.");
});

test("a real run is narrated with its own data, on stderr only", async () => {
  const scene = await stage(asks(["read_file", { path: "mine.txt" }]));
  const { stdout, stderr } = await scene.cli(["--explain", "go"]);
  expect(stdout).toBe("ok\n");
  expect(stderr).toMatch(/│ data: \{"choices".*mine\.txt/);
});

test("the first request is shown whole and as text, and later ones by what is new", async () => {
  const scene = await stage(asks(["read_file", { path: "a" }]));
  const rules = Array.from({ length: 300 }, (_, at) => `Rule number ${at}.`);
  scene.write("AGENTS.md", rules.join("\n"));
  scene.write("a", "text of a");
  const tour = await tourOf(scene, ["first prompt", "second prompt"]);
  for (const rule of rules) expect(count(tour, ` ${rule}\n`)).toBe(1);
  expect(count(tour, "name: edit_file")).toBe(1);
  const [, secondRequest, thirdRequest] = tour.split("▸ What is new in this request");
  expect(secondRequest).toContain("content: text of a");
  expect(thirdRequest).toContain("content: second prompt");
  expect(thirdRequest).not.toContain("text of a");
});

test("what is new in a request is found in any protocol's body", () => {
  const old = { role: "user", content: [{ text: "old words" }] };
  const marked = { role: "user", content: [{ text: "old words", cache_control: { type: "ephemeral" } }] };
  const previous = { instructions: "rules", input: [marked] };
  const { data } = captionOfRequest({ instructions: "rules", input: [old, { output: "new words" }] }, previous);
  expect(data).toBe('input: [{"output":"new words"}]');
  expect(captionOfRequest({ ...previous }, previous).label).toBe("The same request again");
});

test("a later step shows its request and its calls, and not the routine", async () => {
  const scene = await stage(...["a", "b"].map((path) => asks(["read_file", { path }])));
  const labels = stopsIn(await tourOf(scene, ["go"])).map((stop) => stop.label);
  const from = labels.findIndex((label) => label.startsWith("Step 2"));
  const to = labels.findIndex((label) => label.startsWith("Step 3"));
  expect(labels.slice(from + 1, to)).toEqual(["What is new in this request", "The model asks for a tool"]);
});

test("a detail is known by its topic, whatever its label says", () => {
  const caption = (topic, label) => captionOf({ type: "detail", topic, label, data: {} });
  expect(caption("call", "Any words")).toMatchObject({ label: "Any words", routine: true });
  expect(caption(undefined, "call")).toMatchObject({ label: "call", routine: false });
});

test("the request for a summary is told apart from the run's own", async () => {
  const scene = await stage();
  const prompt = 'read_file {"path":"a"} then read_file {"path":"b"} then fail 413';
  const tour = await tourOf(scene, [prompt], { use: ["puppet", "compaction"] });
  expect(tour).toMatch(/A side request.*The history is shortened.*What is new in this request.*cannot summarise/s);
});

test("a warning cites the line that warned, and its comment", async () => {
  const scene = await stage(says("half an ans", "length"));
  const stop = stopsIn(await tourOf(scene, ["go"])).find(({ label }) => label === "A warning");
  expect(scene.read(MAIN).split("\n")[stop.line - 1]).toMatch(/run\.(warn|end)\(/);
  expect(scene.read(MAIN)).toContain(`// ${stop.comment}`);
});

test("a companion that acts is named, with its own file and line", async () => {
  const scene = await stage(asks(["read_file", { path: "a", offset: "1" }]));
  const tour = await tourOf(scene, ["go"]);
  const stop = stopsIn(tour).find(({ section }) => section === "the companion guards");
  expect(scene.read(resolve(stop.path)).split("\n")[stop.line - 1]).toContain("emit(");
  expect(scene.read(resolve(stop.path))).toContain(`// ${stop.comment}`);
});
