// A calculator, because models are poor at arithmetic. Most runs never call it, so its code is loaded at the first call.

import { type Agent, fields } from "../../../agent-loop-mini.ts";

export default function (agent: Agent): void {
  agent.tools.set("calculator", {
    description: "Compute arithmetic, such as 2 * (3 + sqrt(16))^2.",
    parameters: fields({ expression: { type: "string" } }),
    selfContained: true,
    async execute({ expression }: { expression: string }) {
      const { calculate } = await import("./parser.ts");
      return calculate(expression);
    },
  });
}
