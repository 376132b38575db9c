// The file reads each value of a skill's front matter as plain text. This reads those that are more than that, and
// above all the "gates", which come from the agent OpenClaw. A skill that cannot work here is not offered, or the model
// would spend steps finding that out:
//
//   metadata: { openclaw: { requires: { bins: [git] } } }       without git, the skill is off

import { constants } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import type { Agent, Args } from "../../../agent-loop-mini.ts";
import { asObject, fieldIn, installedExtensions, readSkill, stat } from "../../../agent-loop-mini.ts";
import { entriesIn, parseValue } from "./yaml.ts";

const MORE_THAN_PLAIN = /["'#|>]|\n\s*\n|\n\S/; // quotes may hold escapes, # starts a comment, and line breaks may count
const asList = (value: unknown): string[] => (value ? [value].flat().map(String) : []);

export default function (agent: Agent): void {
  agent.hooks.push({
    onSkill(skill) {
      const entries = entriesIn(skill.front);
      for (const field of ["name", "description"] as const) {
        const written = entries[field] ?? "";
        const value = (MORE_THAN_PLAIN.test(written) || !fieldIn(skill.front, field)) && parseValue(written);
        if (value && typeof value === "string") skill[field] = value;
      }
      const { openclaw, clawdbot } = asObject(parseValue(entries.metadata ?? "")); // its name, and its old one
      const gates = asObject(openclaw ?? clawdbot);
      skill.off ??= closedGate(gates);
      if (skill.off) return;
      // Commands get only the shell's variables. A skill whose gate names one has scripts that read it.
      for (const name of asList(asObject(gates.requires).env)) agent.commandEnv[name] ||= process.env[name];
    },
  });
  refuseIfOff(agent);
}

/** An extension is loaded because the user chose it. So if it is off, the agent does not start, and none of it runs. */
function refuseIfOff(agent: Agent): void {
  for (const nameOrPath of agent.use ?? []) {
    const isPath = nameOrPath.startsWith(".") || nameOrPath.includes("/");
    const folder = isPath ? resolve(nameOrPath) : installedExtensions().find((path) => basename(path) === nameOrPath);
    const off = folder && stat(join(folder, "SKILL.md")) && readSkill(folder, agent).off;
    if (!off) continue;
    // Thrown from here, the error would be taken for this companion's own.
    agent.hooks.unshift({ onStart: () => Promise.reject(new Error(`${basename(folder)} cannot start: ${off}`)) });
    agent.use = [];
  }
}

function closedGate(gates: Args): string | null {
  const systems = asList(gates.os);
  if (systems.length > 0 && !systems.includes(process.platform)) return `needs ${systems.join(" or ")}`;
  if (gates.always === "true") return null; // our YAML reader leaves every plain value a string
  const needs = asObject(gates.requires);
  const choices = asList(needs.anyBins);
  if (choices.length > 0 && !choices.some(onPath)) return `needs ${choices.join(" or ")} on the PATH`;
  const programs = asList(needs.bins).filter((name) => !onPath(name));
  const variables = asList(needs.env).filter((name) => !process.env[name]);
  const missing = [...programs, ...variables];
  return missing.length > 0 ? `needs ${missing.join(", ")}` : null;
}

function onPath(program: string): boolean {
  return (process.env.PATH ?? "").split(delimiter).some((folder) => {
    const info = stat(join(folder, program));
    return info?.isFile() && info.mode & constants.S_IXUSR;
  });
}
