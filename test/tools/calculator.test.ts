import { expect, test } from "bun:test";
import { calculate } from "../../skills/tools/calculator/extension.ts";
import { seeded, stage } from "../helpers.ts";

const SUMS = Object.entries({
  "1 + 2 * 3 - 4 / 8": 6.5,
  "10 - 3 - 2": 5,
  "2^3**2": 512,
  "-2^2 + 2^-1": -3.5,
  "7 % 4 * (1 + 1)": 6,
  "max(1, sqrt(16), .5e1) + ln(E)": 6,
});
test.each(SUMS)("%s is %d", (expression, value) => {
  expect(calculate(expression)).toBe(value);
});

test.each([
  "",
  "2 +",
  "(1",
  "1 2",
  "1,000",
  "1/(1/0)",
  "sqrt(-1)",
  "9^9^9",
  "sqrt(1, 2)",
  "constructor(1)",
  "process.exit()",
])("%p is an error", (expression) => {
  expect(() => calculate(expression)).toThrow(/Unexpected|too soon|finite|takes/);
});

test("a mutated expression gives a finite number or one of our own errors", () => {
  const random = seeded(6);
  for (let round = 0; round < 5000; round++) {
    const expression = random.mutate(random.pick(SUMS)[0], [..."()+-*/^,.e9 é", "sqrt("]);
    let outcome = "";
    try {
      outcome = Number.isFinite(calculate(expression)) ? "a number" : "not a number";
    } catch (error) {
      outcome = error.message;
    }
    expect(outcome).toMatch(/^a number|^Unexpected|too soon|not a finite|takes \d|over 1000|too large/);
  }
});

test("the tool hides binary rounding", async () => {
  const [result] = await (await stage()).results([["calculator", { expression: "0.1 + 0.2" }]], {
    use: ["calculator"],
  });
  expect(result.output).toBe("0.3");
});

test("an argument that the tool does not take is refused by name", async () => {
  const scene = await stage();
  const call = ["calculator", { expression: "1 / 3", precision: 2 }];
  const [result] = await scene.results([call], { use: ["calculator"] });
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining("precision") });
});

test("digits that a huge number has lost are never passed off as exact", async () => {
  const calls = ["2^53 - 1", "3^40", "3^40 % 10"].map((expression) => ["calculator", { expression }]);
  const results = await (await stage()).results(calls, { use: ["calculator"] });
  expect(results).toMatchObject([
    { output: "9007199254740991" },
    { output: "1.21576654590569e+19 (rounded to 15 digits)" },
    { ok: false },
  ]);
});
