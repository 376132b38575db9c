// The main file's tools are plain: they do what the model says. This companion adds the care that real files and
// repositories need. It wraps those very tools, so an edit to one still takes effect, and a tool that an extension
// puts in its place is left alone. Most runs use few tools, so the care for each is loaded at its first call.

import type { Agent, Args, Run, Tool } from "../../../agent-loop-mini.ts";
import { repairArgs } from "./arguments.ts";
import { guardCommandLine } from "./command-line.ts";
import { guardEnvironment } from "./environment.ts";
import { readRepository } from "./repository.ts";

/** The care for one tool. `plain` is that tool as the main file has it. */
export type Guard = {
  preview?(args: Args, run: Run): string;
  execute(args: Args, run: Run, plain: Tool): string | Promise<string>;
};
/** `describe` is added to the tool's description, and `optional` to its arguments. */
type Wrapping = { load(): Promise<{ guard: Guard }>; describe?: string; optional?: Record<string, Args> };

const MAX_COMMAND_SECONDS = 3600;

export default function (agent: Agent): void {
  agent.repairArgs = repairArgs;
  guardEnvironment(agent);
  readRepository(agent);
  guardCommandLine(agent);

  wrap(agent, "read_file", { load: () => import("./read.ts") });
  wrap(agent, "write_file", { load: () => import("./write.ts") });
  wrap(agent, "edit_file", {
    load: () => import("./edit.ts"),
    optional: { replace_all: { type: "boolean" } },
  });
  wrap(agent, "save_memory", {
    load: () => import("./memory.ts"),
    describe: "To correct a fact, give words from it as replaces; empty text forgets it.",
    optional: { replaces: { type: "string" } },
  });
  const exec = wrap(agent, "exec", {
    load: () => import("./exec.ts"),
    describe: `Killed after ${agent.toolSeconds} s, or timeout seconds. Start a server with: nohup CMD >log 2>&1 &`,
    optional: { timeout: { type: "number", minimum: 0.01, maximum: MAX_COMMAND_SECONDS } },
  });
  if (exec) exec.seconds = ({ timeout }: { timeout?: number }) => timeout;
}

function wrap(agent: Agent, name: string, { load, describe = "", optional }: Wrapping): Tool | undefined {
  const plain = agent.tools.get(name);
  if (!plain) return undefined; // a fork has taken it out
  let guard: Guard | undefined;
  const execute = async (args: Args, run: Run): Promise<string> => {
    guard ??= (await load()).guard;
    return guard.execute(args, run, plain);
  };
  const guarded: Tool = {
    ...plain,
    description: `${plain.description} ${describe}`.trim(),
    parameters: { ...plain.parameters, properties: { ...plain.parameters.properties, ...optional } },
    execute,
    async preview(args, run) {
      // An extension may have kept this tool, but changed what it does. Then we cannot say what a call would do.
      if (run.agent.tools.get(name)?.execute !== execute) return undefined;
      guard ??= (await load()).guard;
      const preview = guard.preview?.(args, run) ?? (await plain.preview?.(args, run));
      return preview && run.agent.auth.mask(preview);
    },
  };
  agent.tools.set(name, guarded);
  return guarded;
}
