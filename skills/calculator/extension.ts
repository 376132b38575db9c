// A calculator, because models are poor at arithmetic. `eval` would run whatever the model wrote, so this is a small
// parser instead: one function for each level of precedence, each calling the one that binds tighter.
//
//   sum = product (+|- product)*    product = signed (*|/|% signed)*    signed = (+|-) signed | power
//   power = atom (^ signed)?        atom = number | name | name(sum, …) | (sum)

import type { Agent } from "../../agent-loop-mini.ts";

const MAX_LENGTH = 1000; // which also bounds how deep the parser can go
const CONSTANTS = new Map(Object.entries({ pi: Math.PI, e: Math.E }));
const ONE_ARGUMENT = "abs sqrt cbrt exp log log2 log10 sin cos tan asin acos atan floor ceil round trunc".split(" ");
const FUNCTIONS = new Map<string, number | "any">([
  ...ONE_ARGUMENT.map((name) => [name, 1] as const),
  ...Object.entries({ ln: 1, pow: 2, atan2: 2, min: "any", max: "any", hypot: "any" } as const),
]);

export function calculate(expression: string): number {
  if (expression.length > MAX_LENGTH) throw new Error(`The expression is over ${MAX_LENGTH} characters.`);
  const tokens = expression.toLowerCase().match(/(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|[a-z]\w*|\*\*|\S/gu) ?? [];
  let at = 0;
  const take = (...wanted: string[]): string | undefined => (wanted.includes(tokens[at]) ? tokens[at++] : undefined);
  const unexpected = (): never => {
    throw new Error(at < tokens.length ? `Unexpected "${tokens[at]}".` : "The expression ends too soon.");
  };
  // Checked at every level, or 1/(1/0) would pass as 0.
  const finite = (value: number): number => {
    if (!Number.isFinite(value)) throw new Error("The result is not a finite number.");
    return value;
  };

  function sum(): number {
    let value = product();
    for (let sign = take("+", "-"); sign; sign = take("+", "-")) value += sign === "+" ? product() : -product();
    return finite(value);
  }
  function product(): number {
    let value = signed();
    for (let sign = take("*", "/", "%"); sign; sign = take("*", "/", "%")) {
      const right = signed();
      value = sign === "*" ? value * right : sign === "/" ? value / right : value % right;
    }
    return value;
  }
  function signed(): number {
    const sign = take("+", "-");
    return sign ? (sign === "-" ? -1 : 1) * signed() : power();
  }
  // Going back to `signed` for the exponent is what makes 2^3^2 mean 2^(3^2).
  function power(): number {
    const base = finite(atom());
    return take("^", "**") ? finite(base ** signed()) : base;
  }
  function atom(): number {
    const token = tokens[at] ?? unexpected();
    if (/^\.?\d/.test(token)) return Number(tokens[at++]);
    if (CONSTANTS.has(token)) return Number(CONSTANTS.get(tokens[at++]));
    const count = token === "(" ? 1 : (FUNCTIONS.get(token) ?? unexpected());
    if (token !== "(") at++;
    if (!take("(")) unexpected();
    const values = [sum()];
    while (token !== "(" && take(",")) values.push(sum());
    if (!take(")")) unexpected();
    if (count !== "any" && values.length !== count) throw new Error(`${token} takes ${count} argument(s).`);
    return token === "(" ? values[0] : Reflect.get(Math, token === "ln" ? "log" : token)(...values);
  }

  const value = sum();
  return at < tokens.length ? unexpected() : value;
}

export default function (agent: Agent): void {
  agent.tools.set("calculator", {
    description: "Compute an arithmetic expression, such as 2 * (3 + sqrt(16))^2.",
    parameters: { type: "object", properties: { expression: { type: "string" } }, required: ["expression"] },
    execute({ expression }: { expression: string }) {
      const value = calculate(expression);
      // Fifteen digits hide binary rounding, so that 0.1 + 0.2 is 0.3. Whole numbers keep all of theirs.
      return String(Number.isInteger(value) ? value : Number(value.toPrecision(15)));
    },
  });
}
