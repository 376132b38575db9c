import { expect, test } from "bun:test";
import { asks, stage } from "../helpers.ts";

const stops = (text) => [...text.matchAll(/^(§\d+) .* · \S*agent-loop-mini\.ts:(\d+)\n {2}(.*)/gm)];

test("each stop cites a line that emits, and quotes the comment above it, once", async () => {
  const scene = await stage();
  const file = scene.copyProject();
  const edited = scene.read(file).replace("\n", "\n\n\n\n").replace("A run begins.", "My own words.");
  scene.write(file, edited);
  const { stderr } = await scene.cli(["--demo", "--explain"], { file });
  const lines = edited.split("\n");
  expect(new Set(stops(stderr).map(([, section]) => section)).size).toBe(9);
  for (const [, , line, comment] of stops(stderr)) {
    expect(lines[line - 1]).toContain("emit(");
    expect(lines.slice(line - 8, line).join()).toContain(comment);
    expect(stderr.split(comment)).toHaveLength(2);
  }
  expect(stderr).toContain("My own words.");
});

test("a real run is narrated with its own data, on stderr only", async () => {
  const scene = await stage(asks(["read_file", { path: "mine.txt" }]));
  const { stdout, stderr } = await scene.cli(["--explain", "go"]);
  expect(stdout).toBe("ok\n");
  expect(stderr).toMatch(/│ data: \{"choices".*mine\.txt/);
});
