// Powers, rounding and the rest. Each is exact where it can be. Otherwise JavaScript's Math does it, with a doubt.

import type { Fraction } from "./fraction.ts";
import {
  add,
  digitsOf,
  divide,
  fraction,
  MAX_DIGITS,
  multiply,
  negate,
  roughly,
  subtract,
  toNumber,
} from "./fraction.ts";

const HALF = fraction(1n, 2n);
const TWO = fraction(2n);
const TEN = fraction(10n);
const GUESSED_DIGITS = 14;
const isWhole = (value: Fraction): boolean => value.bottom === 1n && value.doubt === 0;
const isBelow = (a: Fraction, b: Fraction): boolean => a.top * b.bottom < b.top * a.bottom;

export const CONSTANTS: Record<string, Fraction> = { pi: roughly(Math.PI), e: roughly(Math.E) };
export const FUNCTIONS: Record<string, (...values: Fraction[]) => Fraction> = {
  abs: (x) => (x.top < 0n ? negate(x) : x),
  floor,
  ceil,
  trunc,
  round: (x) => floor(add(x, HALF)),
  min: (...values) => least(values),
  max: (...values) => negate(least(values.map(negate))),
  pow: raise,
  sqrt: (x) => raise(x, HALF),
  cbrt: (x) => (x.top < 0n ? negate(FUNCTIONS.cbrt(negate(x))) : raise(x, fraction(1n, 3n))),
  hypot: (...values) => raise(values.map((x) => multiply(x, x)).reduce(add), HALF),
  log2: (x) => logarithm(Math.log2, TWO, x),
  log10: (x) => logarithm(Math.log10, TEN, x),
  ln: (x) => logarithm(Math.log, CONSTANTS.e, x),
  log: (x) => FUNCTIONS.ln(x),
  exp: (x) => estimate(Math.exp, x),
  sin: (x) => estimate(Math.sin, angle(x)),
  cos: (x) => estimate(Math.cos, angle(x)),
  tan: (x) => divide(FUNCTIONS.sin(x), FUNCTIONS.cos(x)),
  asin: (x) => estimate(Math.asin, x),
  acos: (x) => estimate(Math.acos, x),
  atan: (x) => estimate(Math.atan, x),
  atan2: (y, x) => estimate(Math.atan2, y, x),
};

/** 12.5e3 is 125 times ten to the power of 3 - 1. */
export function fromDecimal(text: string): Fraction {
  const [digits, exponent = "0"] = text.split("e");
  const [whole, decimals = ""] = digits.split(".");
  return multiply(fraction(BigInt(whole + decimals)), raise(TEN, fraction(BigInt(exponent) - BigInt(decimals.length))));
}

export const remainder = (a: Fraction, b: Fraction): Fraction => subtract(a, multiply(b, trunc(divide(a, b))));

function floor(x: Fraction): Fraction {
  const towardsZero = fraction(x.top / x.bottom);
  const below = isBelow(x, towardsZero) ? fraction(towardsZero.top - 1n) : towardsZero;
  const rest = toNumber(subtract(x, below));
  const isUnsure = x.doubt > 0 && Math.min(rest, 1 - rest) <= x.doubt;
  if (isUnsure) throw new Error("A value that is not exact lies too close to where it would round the other way.");
  return below;
}

function ceil(x: Fraction): Fraction {
  return negate(floor(negate(x)));
}

function trunc(x: Fraction): Fraction {
  return x.top < 0n ? ceil(x) : floor(x);
}

function least(values: Fraction[]): Fraction {
  const doubt = Math.max(...values.map((value) => value.doubt));
  return { ...values.reduce((a, b) => (isBelow(b, a) ? b : a)), doubt };
}

export function raise(base: Fraction, exponent: Fraction): Fraction {
  if (isWhole(exponent) && exponent.top === 0n) return fraction(1n);
  const digitsAtMost = Math.max(digitsOf(base.top), digitsOf(base.bottom)) * Math.abs(toNumber(exponent));
  if (isWhole(exponent) && base.doubt === 0 && digitsAtMost <= 2 * MAX_DIGITS) {
    if (exponent.top < 0n) return divide(fraction(1n), raise(base, negate(exponent)));
    return fraction(base.top ** exponent.top, base.bottom ** exponent.top);
  }
  const rough = estimate(Math.pow, base, exponent);
  const isRoot = exponent.bottom > 1n && exponent.doubt === 0 && digitsOf(exponent.bottom) < 3;
  if (!isRoot) return rough;
  // 8^(2/3) is exactly 4, since 4^3 is exactly 8^2.
  const guess = fromDecimal(toNumber(rough).toExponential(GUESSED_DIGITS - 1));
  return isPower(guess, fraction(exponent.bottom), raise(base, fraction(exponent.top))) ? guess : rough;
}

function logarithm(compute: (x: number) => number, base: Fraction, x: Fraction): Fraction {
  const rough = estimate(compute, x);
  const guess = fraction(BigInt(Math.round(toNumber(rough))));
  return isPower(base, guess, x) ? guess : rough;
}

function isPower(base: Fraction, exponent: Fraction, result: Fraction): boolean {
  const difference = subtract(raise(base, exponent), result);
  return difference.top === 0n && difference.doubt === 0;
}

/** If the doubt spans a whole wave, a look at its two ends would tell nothing. */
function angle(x: Fraction): Fraction {
  if (roughly(toNumber(x), x.doubt).doubt > 0.1) throw new Error("The angle is too large to be sure of the result.");
  return x;
}

/** The result's doubt is how far it moves when each argument moves by its own. */
function estimate(compute: (...numbers: number[]) => number, ...values: Fraction[]): Fraction {
  const numbers = values.map(toNumber);
  const result = compute(...numbers);
  let doubt = 0;
  for (const [at, value] of values.entries()) {
    const number = numbers[at];
    if (isWhole(value) && Number.isSafeInteger(number)) continue;
    const step = roughly(number, value.doubt).doubt;
    const ends = [number - step, number + step].map((end) => compute(...numbers.with(at, end)));
    doubt += Math.max(...ends.map((end) => Math.abs(end - result) || 0)); // an end that has no result counts as 0
  }
  return roughly(result, doubt);
}
