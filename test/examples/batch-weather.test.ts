import { expect, test } from "bun:test";
import { join } from "node:path";
import { PROJECT } from "../helpers.ts";

const report = (...values) =>
  Bun.spawnSync(["sh", join(PROJECT, "skills/batch-weather/scripts/format_report.sh"), ...values]);

test("the report has the warmest first, and a name stays text in one cell", () => {
  const { stdout } = report("Oslo", "-3.5", "snow", "a|b\n$(id) %s", "-", "not found", "São Paulo", "24", "clear");
  expect(stdout.toString().split("\n").slice(2)).toEqual([
    "| São Paulo | 24 | clear |",
    "| Oslo | -3.5 | snow |",
    "| a\\|b $(id) %s | - | not found |",
    "",
  ]);
});

test("values that do not make rows are refused", () => {
  expect([report().exitCode, report("Oslo", "3").exitCode]).toEqual([2, 2]);
  expect(report("Oslo", "warm", "clear").stderr.toString()).toContain('not "warm"');
});
