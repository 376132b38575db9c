import { expect, test } from "bun:test";
import { calculate } from "../../skills/tools/calculator/parser.ts";
import { seeded, stage } from "../helpers.ts";

const SUMS = Object.entries({
  "1 + 2 * 3 - 4 / 8": "6.5",
  "10 - 3 - 2": "5",
  "2^3**2": "512",
  "-2^2 + 2^-1": "-3.5",
  "-7 % 4 * (1 + 1)": "-6",
  "max(1, sqrt(16), .5e1) + ln(E)": "6",
  "0.1 + 0.2": "0.3",
  "ceil(1.1 * 100)": "110",
  "floor(4.35 * 100)": "435",
  "round(1.005 * 100)": "101",
  "0.3 % 0.1": "0",
  "10^16 + 1 - 10^16": "1",
  "3^40": "12157665459056928801",
  "3^40 % 10": "1",
  "1 / 3": "0.333333333333333",
  "floor(log10(1000)) + ceil(log2(8)) + ceil(sqrt(1.21) * 10)": "17",
  "floor(8^(2/3)) + ceil(cbrt(-27)) + floor(hypot(3, 4))": "6",
  "sqrt(2)^2": "2",
  "sin(pi / 6)": "0.5",
  "10^400 / 10^399": "10",
});
test.each(SUMS)("%s is %s, as on paper", (expression, value) => {
  expect(calculate(expression)).toBe(value);
});

const MALFORMED = ["", "2 +", "(1", "1 2", "1,000", "sqrt(1, 2)", "constructor(1)", "process.exit()"];
const WITHOUT_A_VALUE = ["1/(1/0)", "sqrt(-1)", "9^9^9", "1e999999999", "tan(pi / 2)", "5 % 0"];
const UNSURE = ["ceil(sqrt(2)^2)", "(pi * 10^20) % 7", "sin(10^30)"];
test.each([...MALFORMED, ...WITHOUT_A_VALUE, ...UNSURE])("%p is refused", (expression) => {
  expect(() => calculate(expression)).toThrow();
});

test("digits that rounding has spoilt are not shown", () => {
  expect(Number.parseFloat(calculate("sin(pi)"))).toBe(0);
  expect(calculate("exp(0.000000000001) - 1")).toBe("1e-12");
  expect(calculate("10^20 / 3")).toStartWith("3.33333333333333e+19 ");
});

test("a mutated expression gives a number or one of our own errors", () => {
  const random = seeded(6);
  for (let round = 0; round < 2000; round++) {
    const expression = random.mutate(random.pick(SUMS)[0], [..."()+-*/^,.e9 é", "sqrt("]);
    let outcome = "";
    try {
      outcome = calculate(expression);
    } catch (error) {
      expect(error.name, expression).toBe("Error"); // and no TypeError or RangeError
      continue;
    }
    expect(outcome, expression).toMatch(/^-?\d/);
  }
});

test("the tool gives the result, and refuses by name an argument that it does not take", async () => {
  const calls = [{ expression: "1 / 4" }, { expression: "1 / 3", precision: 2 }].map((args) => ["calculator", args]);
  const results = await (await stage()).results(calls, { use: ["calculator"] });
  expect(results).toMatchObject([{ output: "0.25" }, { ok: false, output: expect.stringContaining("precision") }]);
});
