import { expect, test } from "bun:test";
import { chanceOfLuck, interval, mean, sum, verdictOn } from "../../skills/learn/eval/statistics.ts";
import { seeded } from "../helpers.ts";

const EXPERIMENTS = 2000;
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));

/** A pretend model, which has a true chance of passing each task. */
function simulation(seed) {
  const { below } = seeded(seed);
  const chance = () => below(10_000) / 10_000;
  const rate = (truth, trials) => mean(times(trials, () => Number(chance() < truth)));
  const shareOf = (experiment) => mean(times(EXPERIMENTS, () => Number(experiment())));
  return { below, chance, rate, shareOf };
}

test.each([
  [24, 3, 3],
  [24, 1, 1],
  [10, 3, 3],
  [60, 5, 5],
  [24, 3, 2],
  [24, 3, 1],
])(
  "equal variants are called different at most one time in twenty: %d tasks, %d and %d trials",
  (tasks, one, other) => {
    const { chance, rate, shareOf } = simulation(tasks + one + other);
    function gain() {
      const truth = chance();
      return rate(truth, one) - rate(truth, other);
    }
    expect(shareOf(() => verdictOn(times(tasks, gain)) !== "unclear")).toBeLessThanOrEqual(0.05);
  },
);

test.each([
  [24, 0.22],
  [10, 0.4],
])("%d tasks, tried 3 times, mostly show a gain of %d", (tasks, points) => {
  const { chance, rate, shareOf } = simulation(tasks);
  function gain() {
    const truth = chance() * (1 - points);
    return rate(truth + points, 3) - rate(truth, 3);
  }
  expect(shareOf(() => verdictOn(times(tasks, gain)) === "better")).toBeGreaterThan(0.7);
});

test("the interval holds the true rate, even when each task always passes or always fails", () => {
  const { chance, shareOf } = simulation(1);
  function holds() {
    const truth = chance();
    const { low, high } = interval(times(24, () => Number(chance() < truth)));
    return low <= truth && truth <= high;
  }
  expect(shareOf(holds)).toBeGreaterThan(0.93);
  expect(interval(times(10, (at) => Number(at < 5)))).toEqual({
    low: expect.closeTo(0.237),
    high: expect.closeTo(0.763),
  });
});

test("the chance of luck is what trying every pattern of signs gives", () => {
  const { below } = simulation(2);
  for (let round = 0; round < 100; round++) {
    const sixths = times(below(9), () => below(13) - 6);
    const totalOf = (pattern) => sum(sixths.map((gain, at) => (pattern & (1 << at) ? gain : -gain)));
    const asFar = times(2 ** sixths.length, (pattern) => Number(Math.abs(totalOf(pattern)) >= Math.abs(sum(sixths))));
    expect(chanceOfLuck(sixths.map((gain) => gain / 6))).toBeCloseTo(mean(asFar), 10);
  }
});

test("no verdict is possible until six tasks differ", () => {
  const verdicts = [times(5, () => 1), times(6, () => 1), times(6, () => -1 / 3), []].map(verdictOn);
  expect(verdicts).toEqual(["unclear", "better", "worse", "unclear"]);
});
