// Is a difference more than luck? The unit of evidence is the task. Trying one task a hundred times tells you a lot
// about that task, and nothing about the next one. So each task counts once, by its pass rate.

const Z_95 = 1.96; // 95% of a bell curve lies within this many standard deviations
const MAX_LUCK = 0.05; // one time in twenty
const UNITS = 27_720; // every number up to 12 divides this, so rates become whole numbers, whose sums tie exactly

export type Verdict = "better" | "worse" | "unclear";
export const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
export const mean = (numbers: number[]): number => (numbers.length > 0 ? sum(numbers) / numbers.length : 0);

/** Where the pass rate on other tasks of this kind probably lies. Wilson's formula stays honest near 0 and 1. */
export function interval(rates: number[]): { low: number; high: number } {
  const count = rates.length;
  if (count === 0) return { low: 0, high: 1 };
  const rate = mean(rates);
  const doubt = Z_95 ** 2 / count;
  const middle = (rate + doubt / 2) / (1 + doubt);
  const margin = Math.sqrt(doubt * rate * (1 - rate) + doubt ** 2 / 4) / (1 + doubt);
  return { low: Math.max(0, middle - margin), high: Math.min(1, middle + margin) };
}

// If two variants are equal, each task's gain might as well have been a loss of the same size. So we give the gains
// every possible pattern of signs, and see how often the total is as far from zero as the real one: a "sign-flip test".
//
//   gains +1 +1 +1     8 patterns, of which +++ and --- reach 3     luck does that 2 times in 8
export function chanceOfLuck(gains: number[]): number {
  const steps = gains.map((gain) => Math.sign(gain) * Math.round(Math.abs(gain) * UNITS));
  let chances = new Map([[0, 1]]); // of each total. Patterns with the same total are merged, so this stays small
  for (const step of steps) {
    const next = new Map<number, number>();
    for (const [total, chance] of chances) {
      for (const reached of [total + step, total - step]) next.set(reached, (next.get(reached) ?? 0) + chance / 2);
    }
    chances = next;
  }
  const distance = Math.abs(sum(steps));
  const asFar = [...chances].filter(([total]) => Math.abs(total) >= distance);
  return sum(asFar.map(([, chance]) => chance));
}

/** `gains` has, for each task, one variant's pass rate less the other's. */
export function verdictOn(gains: number[]): Verdict {
  if (chanceOfLuck(gains) > MAX_LUCK) return "unclear";
  return sum(gains) > 0 ? "better" : "worse";
}
