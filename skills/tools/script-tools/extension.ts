// Tools without TypeScript: each AGENT_HOME/tools/NAME.sh becomes a tool, described by its own header.
//
//   # Count the lines of a file.
//   # @param FILE:string:The file to count
//   # @param EVERY:int:Count every nth line (default: 1)
//
// Values travel as environment variables. Pasted into a command line, a value such as `; rm -r ~` would be code.

import { basename, join } from "node:path";
import { type Agent, type Args, inShell, listFolder, readText, type Tool } from "../../../agent-loop-mini.ts";
import { readHeader } from "./header.ts";

const MAX_SCRIPT_BYTES = 100_000; // Linux allows 128 KB in one argument
const SCRIPT_FILE = /^[^.].*\.sh$/;
const TOOL_NAME = /^[\w-]{1,64}$/;

function readTool(path: string): Tool {
  const script = readText(path);
  if (Buffer.byteLength(script) > MAX_SCRIPT_BYTES) throw new Error(`${path} is over ${MAX_SCRIPT_BYTES} bytes.`);
  const { description, parameters } = readHeader(script, path);
  const properties = Object.fromEntries(parameters);
  const required = Object.keys(properties).filter((name) => properties[name].default === undefined);
  return {
    description,
    parameters: { type: "object", properties, required, additionalProperties: false },
    risky: true,
    execute(args: Args, run, signal) {
      const env: Record<string, string> = {};
      for (const [name, parameter] of parameters) env[name] = String(args[name] ?? parameter.default);
      // The shell gets the text, and the path only as $0: a sandbox hides the file, and an editor may have added CRs.
      return run.agent.runCommand([...inShell(script), path], run, { signal, env });
    },
  };
}

export default function (agent: Agent): void {
  const folder = join(agent.home, "tools");
  const paths = listFolder(folder).filter((path) => SCRIPT_FILE.test(basename(path)));
  if (paths.length === 0) agent.log(`script-tools: there is no NAME.sh in ${folder} yet.`, "dim");
  for (const path of paths) {
    const name = basename(path, ".sh");
    if (!TOOL_NAME.test(name)) throw new Error(`${path}: a tool's name is up to 64 letters, digits, _ and -.`);
    if (agent.tools.has(name)) throw new Error(`${path}: there is a tool named ${name} already. Rename the file.`);
    agent.tools.set(name, readTool(path));
  }
}
