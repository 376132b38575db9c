// In binary, 1.1 * 100 is a little over 110, and so its ceiling is 111. Here a number is a fraction of two whole numbers,
// as on paper. What no fraction can hold, such as pi, carries a `doubt`: how far from the truth it may be.

export type Fraction = { top: bigint; bottom: bigint; doubt: number }; // `bottom` is above 0

export const MAX_DIGITS = 1000; // of a top or a bottom. Past that we round, so that no calculation takes long
const TOO_LONG = 10n ** BigInt(MAX_DIGITS);
const SHOWN_DIGITS = 15;
const SHOWN_DECIMALS = 30; // a number that ends within this many is shown whole
const FLOAT_DIGITS = 20; // more than a JavaScript number holds

const magnitude = (whole: bigint): bigint => (whole < 0n ? -whole : whole);
const sizeOf = (value: Fraction): number => Math.abs(toNumber(value));
export const digitsOf = (whole: bigint): number => String(magnitude(whole)).length;

export function fraction(top: bigint, bottom = 1n, doubt = 0): Fraction {
  if (bottom < 0n) return fraction(-top, -bottom, doubt);
  if (!Number.isFinite(doubt)) throw new Error("The result is too large to be sure of.");
  const divisor = commonDivisor(magnitude(top), bottom);
  const value = { top: top / divisor, bottom: bottom / divisor, doubt };
  const isTooLong = magnitude(value.top) > TOO_LONG || value.bottom > TOO_LONG;
  return isTooLong ? roughly(toNumber(value), doubt) : value;
}

function commonDivisor(a: bigint, b: bigint): bigint {
  while (b !== 0n) [a, b] = [b, a % b]; // Euclid's method
  return a;
}

/** From a JavaScript number, whose last digit may be wrong. */
export function roughly(number: number, doubt = 0): Fraction {
  if (!Number.isFinite(number)) throw new Error("The result is too large, or is no real number.");
  let top = number;
  let bottom = 1n;
  for (; !Number.isInteger(top); top *= 2) bottom *= 2n;
  return fraction(BigInt(top), bottom, doubt + Math.abs(number) * Number.EPSILON + Number.MIN_VALUE);
}

/** The top and the bottom may each be too large for a JavaScript number, so we divide first. */
export function toNumber({ top, bottom }: Fraction): number {
  const places = digitsOf(bottom) + FLOAT_DIGITS;
  return Number(`${(top * 10n ** BigInt(places)) / bottom}e-${places}`);
}

export const negate = (value: Fraction): Fraction => ({ ...value, top: -value.top });
export const subtract = (a: Fraction, b: Fraction): Fraction => add(a, negate(b));

export function add(a: Fraction, b: Fraction): Fraction {
  return fraction(a.top * b.bottom + b.top * a.bottom, a.bottom * b.bottom, a.doubt + b.doubt);
}

export function multiply(a: Fraction, b: Fraction): Fraction {
  const isExact = a.doubt === 0 && b.doubt === 0;
  const doubt = isExact ? 0 : a.doubt * sizeOf(b) + b.doubt * sizeOf(a) + a.doubt * b.doubt;
  return fraction(a.top * b.top, a.bottom * b.bottom, doubt);
}

export function divide(a: Fraction, b: Fraction): Fraction {
  if (b.top === 0n) throw new Error("That divides by 0.");
  if (b.doubt === 0) return multiply(a, fraction(b.bottom, b.top));
  const smallest = sizeOf(b) - b.doubt;
  if (smallest <= 0) throw new Error("A divisor is too close to 0 to be sure of the result.");
  return multiply(a, fraction(b.bottom, b.top, b.doubt / sizeOf(b) / smallest));
}

/** Every digit of a number that ends soon, and otherwise only those that we are sure of. */
export function show(value: Fraction): string {
  const scaled = fraction(value.top * 10n ** BigInt(SHOWN_DECIMALS), value.bottom, value.doubt);
  if (scaled.doubt === 0 && scaled.bottom === 1n) return withPoint(scaled.top);
  const number = toNumber(value);
  const { doubt } = roughly(number, value.doubt);
  const sureDigits = Math.min(Math.floor(Math.log10(Math.abs(number) / doubt)), SHOWN_DIGITS);
  if (sureDigits < 1) return `0 (give or take ${(Math.abs(number) + doubt).toPrecision(1)})`;
  const rounded = Number(number.toPrecision(sureDigits));
  const hasLostWholeDigits = Math.abs(rounded) >= 10 ** sureDigits;
  return hasLostWholeDigits ? `${rounded.toExponential()} (rounded to ${sureDigits} digits)` : String(rounded);
}

function withPoint(scaled: bigint): string {
  const digits = String(magnitude(scaled)).padStart(SHOWN_DECIMALS + 1, "0");
  const whole = `${scaled < 0n ? "-" : ""}${digits.slice(0, -SHOWN_DECIMALS)}`;
  const decimals = digits.slice(-SHOWN_DECIMALS).replace(/0+$/, "");
  return decimals ? `${whole}.${decimals}` : whole;
}
