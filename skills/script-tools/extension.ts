// Tools without TypeScript: each AGENT_HOME/tools/NAME.sh becomes a tool, described by its own header.
//
//   # Count the lines of a file.
//   # @param FILE:string:The file to count
//   # @param EVERY:int:Count every nth line (default: 1)
//
// Values travel as environment variables. Pasted into a command line, a value such as `; rm -r ~` would be code.

import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { type Agent, type Args, readText, type Tool, validate } from "../../agent-loop-mini.ts";

const TYPES = new Map(Object.entries({ int: "integer", float: "number", bool: "boolean" }));
for (const type of ["string", "integer", "number", "boolean"]) TYPES.set(type, type);

// Variables that change what a shell, a loader or a sandbox runs. The model must never get to set one.
const RESERVED_NAMES = "PATH IFS ENV HOME SHELL SHELLOPTS CDPATH GLOBIGNORE PS4 PROMPT_COMMAND TMPDIR PAGER EDITOR";
const SET_BY_THE_SHELL = "PWD OLDPWD PPID UID EUID RANDOM SECONDS LINENO OPTIND SHLVL GROUPS _";
const RESERVED_PREFIXES =
  /^(BASH|LD_|DYLD_|LLM_|AGENT_|NODE_|BUN_|PYTHON|PERL|RUBY|GIT_|XDG_|DOCKER_|CONTAINERS?_|GCONV_)/;
// The script's text is passed along, not its path: a sandbox hides the home folder, and an editor may have added CRs.
const LAUNCHER = 'command -v bash >/dev/null && exec bash -c "$1" "$0"; exec sh -c "$1" "$0"';
const MAX_SCRIPT_BYTES = 100_000; // Linux allows 128 KB in one argument

type Parameter = { type: string; description: string; default?: unknown };

function parseParameter(line: string): [string, Parameter] {
  const shape = /^@param\s+([A-Za-z_]\w*)\s*:\s*(\w+)\s*:(.*?)(?:\(default:(.*)\))?$/;
  const [, name, typeName, description, fallback] = shape.exec(line) ?? [];
  if (!name) throw new Error("expected # @param NAME:TYPE:DESCRIPTION, with (default: VALUE) if it is optional.");
  if (`${RESERVED_NAMES} ${SET_BY_THE_SHELL}`.split(" ").includes(name) || RESERVED_PREFIXES.test(name)) {
    throw new Error(`${name} has a meaning to shells or programs. Choose another name.`);
  }
  const type = TYPES.get(typeName.toLowerCase());
  if (!type) throw new Error(`"${typeName}" is not a type. Use one of: ${[...TYPES.keys()].join(", ")}.`);
  const parameter: Parameter = { type, description: description.trim() };
  if (fallback === undefined) return [name, parameter];
  const text = fallback.trim().replace(/^(["'])(.*)\1$/, "$2");
  const literal = /^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : Number(text || Number.NaN);
  parameter.default = type === "string" || Number.isNaN(literal) ? text : literal;
  validate(parameter.default, parameter, `the default of ${name}`);
  return [name, parameter];
}

function readTool(path: string): Tool {
  const script = readText(path);
  if (Buffer.byteLength(script) > MAX_SCRIPT_BYTES) throw new Error(`${path} is over ${MAX_SCRIPT_BYTES} bytes.`);
  const parameters = new Map<string, Parameter>();
  let description = "";
  for (const [at, line] of script.split("\n").entries()) {
    const comment = /^\s*#(?!!)#*(.*)/.exec(line)?.[1].trim() ?? "";
    if (!comment.startsWith("@")) description ||= comment;
    if (!comment.startsWith("@param")) continue;
    try {
      const [name, parameter] = parseParameter(comment);
      if (parameters.has(name)) throw new Error(`${name} is declared twice.`);
      parameters.set(name, parameter);
    } catch (error) {
      throw new Error(`${path}:${at + 1}: ${(error as Error).message}`);
    }
  }
  if (!description) throw new Error(`${path}:1: add a comment that says what the tool does.`);
  const required = [...parameters].flatMap(([name, parameter]) => ("default" in parameter ? [] : [name]));
  return {
    description,
    parameters: { type: "object", properties: Object.fromEntries(parameters), required, additionalProperties: false },
    risky: true,
    execute(args: Args, run) {
      const values = [...parameters].map(([name, parameter]) => [name, String(args[name] ?? parameter.default)]);
      return run.agent.runCommand(["sh", "-c", LAUNCHER, path, script], run, Object.fromEntries(values));
    },
  };
}

export default function (agent: Agent): void {
  const folder = join(agent.home, "tools");
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => /^[^.].*\.sh$/.test(file)) : [];
  if (files.length === 0) agent.log(`script-tools: there is no NAME.sh in ${folder} yet.`, "dim");
  for (const file of files.sort()) {
    const [name, path] = [basename(file, ".sh"), join(folder, file)];
    if (!/^[\w-]{1,64}$/.test(name)) throw new Error(`${path}: a tool's name is up to 64 letters, digits, _ and -.`);
    if (agent.tools.has(name)) throw new Error(`${path}: there is a tool named ${name} already. Rename the file.`);
    agent.tools.set(name, readTool(path));
  }
}
