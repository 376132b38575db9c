// exec: a time-out says how to get longer, and output that must be cut is first kept where the model can read it.

import { type Args, describe, type Hooks, type Run, type Tool } from "../../../agent-loop-mini.ts";
import type { Guard } from "./extension.ts";
import { keepOutput, pageSize } from "./pages.ts";

export const guard: Guard = { execute };

async function execute(args: Args, run: Run, plain: Tool): Promise<string> {
  // Our hook goes last, so that what another hook hides from the model is not kept on disk either.
  if (!run.hooks.includes(KEEP_LONG_OUTPUT)) run.hooks.push(KEEP_LONG_OUTPUT);
  try {
    return await plain.execute(args, run);
  } catch (error) {
    const ranOutOfTime = run.signal.aborted && describe(run.signal.reason).startsWith("Timed out");
    if (!ranOutOfTime) throw error;
    throw new Error(`${describe(error)}\nIf it needs longer, give timeout, in seconds.`);
  }
}

const KEEP_LONG_OUTPUT: Hooks = {
  afterTool(call, result, run) {
    const size = pageSize(run);
    if (call.name !== "exec" || result.output.length <= size) return undefined;
    const output = run.agent.auth.mask(result.output);
    const head = output.slice(0, size / 2);
    const tail = output.slice(-size / 2);
    return `${head}\n[… the middle is cut. ${whereItIsKept(output, run)} …]\n${tail}`.toWellFormed();
  },
};

function whereItIsKept(output: string, run: Run): string {
  try {
    return `To see it, use read_file on ${keepOutput(output, run)}`;
  } catch (error) {
    return `It could not be kept: ${describe(error)}`; // the command has run, so its two ends are still worth having
  }
}
