// `eval` would run whatever the model wrote, so this is a small parser instead: one function for each level of
// precedence, each calling the one that binds tighter.
//
//   sum = product (+|- product)*    product = signed (*|/|% signed)*    signed = (+|-) signed | power
//   power = atom (^ signed)?        atom = number | name | name(sum, …) | (sum)

import { add, divide, type Fraction, multiply, negate, show, subtract } from "./fraction.ts";
import { CONSTANTS, FUNCTIONS, fromDecimal, raise, remainder } from "./functions.ts";

const MAX_LENGTH = 1000; // which also bounds how deep the parser can go
// A token is a number, a name, ** or any other single character.
const TOKEN = /(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z]\w*|\*\*|\S/gu;
const START_OF_NUMBER = /^\.?\d/;

export function calculate(expression: string): string {
  if (expression.length > MAX_LENGTH) throw new Error(`The expression is over ${MAX_LENGTH} characters.`);
  const tokens: string[] = expression.toLowerCase().match(TOKEN) ?? [];
  const value = sum(tokens);
  if (tokens.length > 0) throw unexpected(tokens[0]);
  return show(value);
}

// Each function of the grammar removes the tokens that it understands from the front of the list.

function sum(tokens: string[]): Fraction {
  let value = product(tokens);
  while (true) {
    if (take(tokens, "+")) value = add(value, product(tokens));
    else if (take(tokens, "-")) value = subtract(value, product(tokens));
    else return value;
  }
}

function product(tokens: string[]): Fraction {
  let value = signed(tokens);
  while (true) {
    if (take(tokens, "*")) value = multiply(value, signed(tokens));
    else if (take(tokens, "/")) value = divide(value, signed(tokens));
    else if (take(tokens, "%")) value = remainder(value, signed(tokens));
    else return value;
  }
}

function signed(tokens: string[]): Fraction {
  if (take(tokens, "+")) return signed(tokens);
  if (take(tokens, "-")) return negate(signed(tokens));
  return power(tokens);
}

function power(tokens: string[]): Fraction {
  const base = atom(tokens);
  // Going back to `signed` for the exponent is what makes 2^3^2 mean 2^(3^2).
  if (take(tokens, "^") || take(tokens, "**")) return raise(base, signed(tokens));
  return base;
}

function atom(tokens: string[]): Fraction {
  const token = tokens.shift() ?? "";
  if (START_OF_NUMBER.test(token)) return fromDecimal(token);
  if (Object.hasOwn(CONSTANTS, token)) return CONSTANTS[token];
  if (Object.hasOwn(FUNCTIONS, token)) return call(token, tokens);
  if (token !== "(") throw unexpected(token);
  const value = sum(tokens);
  demand(tokens, ")");
  return value;
}

function call(name: string, tokens: string[]): Fraction {
  demand(tokens, "(");
  const values = [sum(tokens)];
  while (take(tokens, ",")) values.push(sum(tokens));
  demand(tokens, ")");
  const compute = FUNCTIONS[name];
  const wanted = compute.length || values.length; // one that takes any number of them has a length of 0
  if (values.length !== wanted) throw new Error(`${name} takes ${wanted} argument(s).`);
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
