import { expect, test } from "bun:test";
import { join } from "node:path";
import { findSkills } from "../../agent-loop-mini.ts";
import { PROJECT, stage } from "../helpers.ts";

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

test("the weather skills stay out of the catalog until one of them is chosen, and then both are in", async () => {
  const scene = await stage();
  async function offered(use) {
    const names = findSkills(await scene.agent({ use })).map(({ name }) => name);
    return ["batch-weather", "weather-report"].filter((name) => names.includes(name));
  }
  expect(await offered(undefined)).toEqual([]);
  expect(await offered(["batch-weather"])).toHaveLength(2);
  expect(await offered(["weather-report"])).toHaveLength(2);
});
