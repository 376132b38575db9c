// A script's header: the comments that say what it does and which values it takes.

import { describe, validate } from "../../../agent-loop-mini.ts";

const COMMENT = /^\s*#(?!!)#*(?<text>.*)/; // any but the #! line
const PARAMETER =
  /^@param\s+(?<name>[A-Za-z_]\w*)\s*:\s*(?<type>\w+)\s*:(?<about>.*?)(?:\(default:(?<fallback>.*)\))?$/;
const QUOTED = /^(["'])(?<inside>.*)\1$/;
const TYPES = ["string", "integer", "number", "boolean"];
const SHORT_NAMES: Record<string, string> = { int: "integer", float: "number", bool: "boolean" };

// Variables that change what a shell, a loader or a sandbox runs. The model must never get to set one.
const READ_BY_THE_SHELL = "PATH IFS ENV HOME SHELL SHELLOPTS CDPATH GLOBIGNORE PS4 PROMPT_COMMAND TMPDIR PAGER EDITOR";
const SET_BY_THE_SHELL = "PWD OLDPWD PPID UID EUID RANDOM SECONDS LINENO OPTIND SHLVL GROUPS _";
const RESERVED_NAMES = `${READ_BY_THE_SHELL} ${SET_BY_THE_SHELL}`.split(" ");
const RESERVED_PREFIXES =
  /^(BASH|LD_|DYLD_|LLM_|AGENT_|NODE_|BUN_|PYTHON|PERL|RUBY|GIT_|XDG_|DOCKER_|CONTAINERS?_|GCONV_)/;

type Parameter = { type: string; description: string; default?: unknown };
type Header = { description: string; parameters: Map<string, Parameter> };

export function readHeader(script: string, path: string): Header {
  const header: Header = { description: "", parameters: new Map() };
  for (const [index, line] of script.split("\n").entries()) {
    const comment = COMMENT.exec(line)?.groups?.text.trim() ?? "";
    try {
      if (comment.startsWith("@param")) addParameter(header, comment);
      else if (!comment.startsWith("@")) header.description ||= comment;
    } catch (error) {
      throw new Error(`${path}:${index + 1}: ${describe(error)}`);
    }
  }
  if (!header.description) throw new Error(`${path}:1: add a comment that says what the tool does.`);
  return header;
}

function addParameter({ parameters }: Header, comment: string): void {
  const parts = PARAMETER.exec(comment)?.groups;
  if (!parts) throw new Error("expected # @param NAME:TYPE:DESCRIPTION, with (default: VALUE) if it is optional.");
  const { name, about, fallback } = parts;
  if (RESERVED_NAMES.includes(name) || RESERVED_PREFIXES.test(name)) {
    throw new Error(`${name} has a meaning to shells or programs. Choose another name.`);
  }
  const type = SHORT_NAMES[parts.type.toLowerCase()] ?? parts.type.toLowerCase();
  if (!TYPES.includes(type)) throw new Error(`"${parts.type}" is not a type. Use one of: ${TYPES.join(", ")}.`);

  const parameter: Parameter = { type, description: about.trim() };
  if (fallback !== undefined) {
    parameter.default = parseDefault(fallback, type);
    validate(parameter.default, parameter, `the default of ${name}`);
  }
  if (parameters.has(name)) throw new Error(`${name} is declared twice.`);
  parameters.set(name, parameter);
}

/** What cannot be read as a boolean or a number stays text, for `validate` to refuse. */
function parseDefault(written: string, type: string): unknown {
  const text = written.trim().replace(QUOTED, "$<inside>");
  if (type === "string" || text === "") return text;
  if (text.toLowerCase() === "true") return true;
  if (text.toLowerCase() === "false") return false;
  const number = Number(text);
  return Number.isNaN(number) ? text : number;
}
