// The main file's tools are plain: they do what the model says. This companion adds the care that real files need. It
// acts before or after those very tools, so an edit to one still takes effect, and a tool that an extension puts in
// its place is left alone. Most runs use few tools, so the care for each is loaded at its first call.

import { type Agent, type Args, clip, inShell, type Run, setting, type Tool } from "../../../agent-loop-mini.ts";
import { withRealName } from "../../shared/look-alikes.ts";
import { keptOutputFolder } from "../../shared/page-size.ts";
import { checkTheRest } from "../../shared/schema.ts";
import { UNATTENDED } from "../../shared/unattended.ts";
import { joinCommand, repairFields, withNameAsRead } from "./arguments.ts";

/** The care for one tool: a module with these exports. `plain` runs the tool as the main file has it. */
type Guard = {
  preview?(args: Args, run: Run): string | undefined;
  execute(args: Args, run: Run, plain: (args: Args) => Promise<string>, signal: AbortSignal): Promise<string>;
};
/** `describe` is added to the tool's description, and `optional` to its arguments. */
type Wrapping = { load(): Promise<Guard>; repair?: Repair; describe?: string; optional?: Record<string, Args> };
type Repair = (args: Args, run: Run) => Args;

const MAX_COMMAND_SECONDS = 3600;
const MAX_QUOTED_FILE = 32_000;
const SWEEP_EVERY = 8_000_000; // characters of a command's output

/** By a guarded tool's `execute`, so that a tool which does something else by the same name gets none. */
const ownRepairs = new WeakMap<Tool["execute"], Repair>();

export default function (agent: Agent): void {
  agent.secrets.hide(setting("TELEGRAM_BOT_TOKEN") ?? "");
  agent.commandEnv = { ...agent.commandEnv, ...UNATTENDED, TELEGRAM_BOT_TOKEN: undefined };
  agent.hooks.push({ repairArgs, onStart: () => agent.readableFolders.push(keptOutputFolder(agent)) });
  capQuotedFiles(agent);
  if (process.platform === "linux") giveRealPipes(agent);
  if (process.versions.bun) sweepDuringFloods(agent);

  wrap(agent, "read_file", {
    load: () => import("./read.ts"),
    repair: withRealName,
    describe: "Give only path, unless a result was cut: then offset is the line to start at.",
    optional: { offset: { type: "integer", minimum: 1 }, limit: { type: "integer", minimum: 1 } },
  });
  wrap(agent, "write_file", { load: () => import("./write.ts"), repair: withNameAsRead });
  wrap(agent, "edit_file", { load: () => import("./edit.ts"), repair: withRealName });
  wrap(agent, "save_memory", {
    load: () => import("./memory.ts"),
    describe: "To correct a fact, give words from it as replaces; empty text forgets it.",
    optional: { replaces: { type: "string" } },
  });
  const exec = wrap(agent, "exec", {
    load: () => import("./exec.ts"),
    repair: joinCommand,
    describe: `Killed after ${agent.toolSeconds} s, or timeout seconds. Start a server with: nohup CMD >log 2>&1 &`,
    optional: { timeout: { type: "number", minimum: 0.01, maximum: MAX_COMMAND_SECONDS } },
  });
  if (exec) exec.seconds = ({ timeout }: { timeout?: number }) => timeout;
}

function wrap(agent: Agent, name: string, { load, repair, describe = "", optional }: Wrapping): Tool | undefined {
  const plain = agent.tools.get(name);
  if (!plain) return undefined; // a fork has taken it out
  let guard: Promise<Guard> | undefined;
  const execute: Tool["execute"] = async (args, run, signal) => {
    guard ??= load();
    return (await guard).execute(args, run, async (given) => plain.execute(given, run, signal), signal);
  };
  const guarded: Tool = {
    ...plain,
    description: `${plain.description} ${describe}`.trim(),
    parameters: { ...plain.parameters, properties: { ...plain.parameters.properties, ...optional } },
    execute,
    async preview(args, run) {
      // An extension may have kept this tool, but changed what it does. Then we cannot say what a call would do.
      if (run.tools.get(name)?.execute !== execute) return undefined;
      guard ??= load();
      const preview = (await guard).preview?.(args, run) ?? (await plain.preview?.(args, run));
      return preview && agent.secrets.mask(preview);
    },
  };
  agent.tools.set(name, guarded);
  if (repair) ownRepairs.set(execute, repair);
  return guarded;
}

function repairArgs(written: Args, { parameters, execute }: Tool, run: Run): Args {
  const typed = repairFields(written, parameters);
  const args = ownRepairs.get(execute)?.(typed, run) ?? typed;
  // The model got the form of an argument wrong, in a way that can mean only one thing. The tool gets it mended.
  if (JSON.stringify(args) !== JSON.stringify(written)) run.emit({ type: "detail", label: "mended call", data: args });
  checkTheRest(args, parameters, "arguments");
  return args;
}

/** AGENTS.md and the memory files go into every request, so one that has grown large must not crowd out the rest. */
function capQuotedFiles(agent: Agent): void {
  const { quoteFile } = agent;
  agent.quoteFile = (path, run) => {
    const text = agent.secrets.mask(quoteFile(path, run) ?? "");
    const limit = Math.min(MAX_QUOTED_FILE, agent.contextTokens); // in characters, so a quarter of a small window
    if (text.length > limit) run.warn(`${path} is over ${limit} characters, so its middle is left out.`);
    return clip(text, limit);
  };
}

/** A child's output is a socket, which Linux will not open as /dev/stderr. So it goes through a real pipe, to `cat`. */
function giveRealPipes(agent: Agent): void {
  const { runCommand } = agent;
  const throughCat = inShell('exec -- "$@" > >(command -p cat) 2>&1'); // "$@" is the words that follow, never parsed
  if (throughCat[0] !== "bash") return; // no other shell knows >(…)
  agent.runCommand = (argv, run, options) => runCommand([...throughCat, "agent", ...argv], run, options);
}

/** The file throws away the middle of a flood of output, but Bun would let 100 MB of that pile up before it swept. */
function sweepDuringFloods(agent: Agent): void {
  const { runCommand } = agent;
  agent.runCommand = (argv, run, options) => {
    let unswept = 0;
    function onOutput(text: string): void {
      options.onOutput?.(text);
      unswept += text.length;
      if (unswept < SWEEP_EVERY) return;
      unswept = 0;
      Bun.gc(true);
    }
    return runCommand(argv, run, { ...options, onOutput });
  };
}
