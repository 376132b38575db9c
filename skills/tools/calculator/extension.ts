// A calculator, because models are poor at arithmetic. `eval` would run whatever the model wrote, so this is a small
// parser instead: one function for each level of precedence, each calling the one that binds tighter.
//
//   sum = product (+|- product)*    product = signed (*|/|% signed)*    signed = (+|-) signed | power
//   power = atom (^ signed)?        atom = number | name | name(sum, …) | (sum)

import { type Agent, fields } from "../../../agent-loop-mini.ts";

const MAX_LENGTH = 1000; // which also bounds how deep the parser can go
// A token is a number, a name, ** or any other single character.
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z]\w*|\*\*|\S/gu;
const START_OF_NUMBER = /^\.?\d/;
const CONSTANTS: Record<string, number> = { pi: Math.PI, e: Math.E };
// The functions are JavaScript's own, from Math.
const ONE_ARGUMENT = "abs sqrt cbrt exp ln log log2 log10 sin cos tan asin acos atan floor ceil round trunc".split(" ");
const TWO_ARGUMENTS = ["pow", "atan2"];
const FUNCTIONS = [...ONE_ARGUMENT, ...TWO_ARGUMENTS, "min", "max", "hypot"];

export function calculate(expression: string): number {
  if (expression.length > MAX_LENGTH) throw new Error(`The expression is over ${MAX_LENGTH} characters.`);
  const tokens: string[] = expression.toLowerCase().match(TOKEN) ?? [];
  const value = sum(tokens);
  if (tokens.length > 0) throw unexpected(tokens[0]);
  return value;
}

// Each function of the grammar removes the tokens that it understands from the front of the list.

function sum(tokens: string[]): number {
  let value = product(tokens);
  while (true) {
    if (take(tokens, "+")) value += product(tokens);
    else if (take(tokens, "-")) value -= product(tokens);
    else return finite(value);
  }
}

function product(tokens: string[]): number {
  let value = signed(tokens);
  while (true) {
    if (take(tokens, "*")) value *= signed(tokens);
    else if (take(tokens, "/")) value /= signed(tokens);
    else if (take(tokens, "%")) value = remainder(value, signed(tokens));
    else return value;
  }
}

/** A remainder depends on the last digits, which are the very ones that a huge number has lost. */
function remainder(dividend: number, divisor: number): number {
  if (isRounded(dividend)) throw new Error(`${dividend} is too large for its remainder to be right.`);
  return dividend % divisor;
}

function signed(tokens: string[]): number {
  if (take(tokens, "+")) return signed(tokens);
  if (take(tokens, "-")) return -signed(tokens);
  return power(tokens);
}

function power(tokens: string[]): number {
  const base = finite(atom(tokens));
  // Going back to `signed` for the exponent is what makes 2^3^2 mean 2^(3^2).
  if (take(tokens, "^") || take(tokens, "**")) return finite(base ** signed(tokens));
  return base;
}

function atom(tokens: string[]): number {
  const token = tokens.shift() ?? "";
  if (START_OF_NUMBER.test(token)) return Number(token);
  if (Object.hasOwn(CONSTANTS, token)) return CONSTANTS[token];
  if (FUNCTIONS.includes(token)) return call(token, tokens);
  if (token !== "(") throw unexpected(token);
  const value = sum(tokens);
  demand(tokens, ")");
  return value;
}

function call(name: string, tokens: string[]): number {
  demand(tokens, "(");
  const values = [sum(tokens)];
  while (take(tokens, ",")) values.push(sum(tokens));
  demand(tokens, ")");
  if (ONE_ARGUMENT.includes(name) && values.length !== 1) throw new Error(`${name} takes 1 argument(s).`);
  if (TWO_ARGUMENTS.includes(name) && values.length !== 2) throw new Error(`${name} takes 2 argument(s).`);
  const compute = name === "ln" ? Math.log : Reflect.get(Math, name);
  return compute(...values);
}

/** Removes the next token if it is the wanted one, and says whether it was. */
function take(tokens: string[], wanted: string): boolean {
  if (tokens[0] !== wanted) return false;
  tokens.shift();
  return true;
}

function demand(tokens: string[], wanted: string): void {
  if (!take(tokens, wanted)) throw unexpected(tokens[0]);
}

function unexpected(token?: string): Error {
  return new Error(token ? `Unexpected "${token}".` : "The expression ends too soon.");
}

/** Checked at every level, or 1/(1/0) would pass as 0. */
function finite(value: number): number {
  if (!Number.isFinite(value)) throw new Error("The result is not a finite number.");
  return value;
}

const isRounded = (value: number): boolean => Math.abs(value) > Number.MAX_SAFE_INTEGER;

export default function (agent: Agent): void {
  agent.tools.set("calculator", {
    description: "Compute arithmetic, such as 2 * (3 + sqrt(16))^2.",
    parameters: fields({ expression: { type: "string" } }),
    execute({ expression }: { expression: string }) {
      const value = calculate(expression);
      if (isRounded(value)) return `${value.toPrecision(15)} (rounded to 15 digits)`;
      // Fifteen digits hide binary rounding, so that 0.1 + 0.2 is 0.3. Whole numbers keep all of theirs.
      return String(Number.isInteger(value) ? value : Number(value.toPrecision(15)));
    },
  });
}
