// A variant is one way to start the agent. This reads one from the command line:
//
//   new="LLM_PROTOCOL=text ../fork/agent-loop-mini.ts --system @prompt.md --use ./mine"
//   name  a setting        another copy of the file   flags, with a file's text and a path

import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { BUNDLED_SKILLS, installedExtensions, isWithin, readText, splitList, stat } from "../../../agent-loop-mini.ts";
import { hashFiles, hashOf, MODEL_SETTINGS } from "./fingerprint.ts";

export const PROJECT = dirname(BUNDLED_SKILLS);
export const OUR_FILE = join(PROJECT, "agent-loop-mini.ts");
const NAMED = /^(?<name>\w[\w.-]{0,63})=(?<rest>.*)$/s;
const WORD = /(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'"\\])+/gs;
const QUOTED_PART = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)/gs;
const BARE_FLAG = /^--[\w-]+$/;
const FLAG_WITH_VALUE = /^(?<flag>--[\w-]+)=(?<value>.*)$/s;
const FOLDERS_OF_A_PATH = /(?<=^|[\s=,@])\/[^\s,]*\//g; // the /home/ada/ of /home/ada/mine
// Each trial has a home, a workspace and a session of its own.
const RESERVED = ["HOME", "AGENT_HOME", "-w", "--workspace", "-s", "--session", "-c", "--continue", "--demo"];

export type Variant = {
  name: string;
  file: string;
  env: Record<string, string>;
  args: string[];
  label: string; // the flags as they may be published
  sources: string[]; // the files and folders of its code
  flags: string; // this and `code` are hashes
  code: string;
};

export function readVariant(argument: string): Variant {
  const { name, rest } = NAMED.exec(argument)?.groups ?? {};
  if (!name) throw new Error(`"${argument}" is no variant. Write NAME=FLAGS, as in after="--use ./mine".`);
  const words = splitWords(rest);
  const label = words.map(publishable).join(" ");
  const env: Variant["env"] = {};
  let file = OUR_FILE;
  while (words.length > 0 && !words[0].startsWith("-")) {
    const word = words.shift() as string;
    const setting = NAMED.exec(word)?.groups;
    if (setting) env[setting.name] = setting.rest;
    else if (stat(resolve(PROJECT, word))?.isFile()) file = resolve(PROJECT, word);
    else throw new Error(`In the variant ${name}, "${word}" is no flag, setting or file.`);
  }
  const { args, used } = readFlags(words.flatMap(partFlagFromValue));
  const reserved = [...Object.keys(env), ...args].find((word) => RESERVED.includes(word.split("=")[0]));
  if (reserved) throw new Error(`The variant ${name} may not have ${reserved}: each trial starts afresh.`);
  const sources = [file, join(dirname(file), "skills"), ...used];
  const texts = args.filter((arg) => !arg.startsWith("--use=")); // what is used counts by its code, wherever it lies
  const flags = hashOf([label, texts, withoutKeys(env)]);
  return { name, file, env, args, label, sources, flags, code: hashFiles(sources) };
}

export const namesModel = ({ env, args }: Variant): boolean =>
  Boolean(env.LLM_MODEL) || args.some((arg) => arg.split("=")[0] === "--model");

/** The folder of the user's own extension of that name, which a trial's new home would not have. */
export function usersExtension(name: string): string | undefined {
  const folder = installedExtensions().find((path) => basename(path) === name);
  return folder && isWithin(folder, join(homedir(), ".agents")) ? folder : undefined;
}

/** At spaces, with quotes and backslashes as in a shell. */
export function splitWords(text: string): string[] {
  if (text.replace(WORD, "").trim()) throw new Error(`A quote is not closed in: ${text}`);
  const unquote = (_: string, single?: string, double?: string, escaped = "") =>
    single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped;
  return (text.match(WORD) ?? []).map((word) => word.replace(QUOTED_PART, unquote));
}

function partFlagFromValue(word: string): string[] {
  const { flag, value } = FLAG_WITH_VALUE.exec(word)?.groups ?? {};
  return flag && (flag === "--use" || value.startsWith("@")) ? [flag, value] : [word];
}

/** All other words are left to the agent, which knows its own flags. `used` has the folders that --use names. */
function readFlags(words: string[]): { args: string[]; used: string[] } {
  const args: string[] = [];
  const used: string[] = [];
  for (const word of words) {
    const value = word.startsWith("@") ? readText(resolve(PROJECT, word.slice(1))).trimEnd() : word;
    if (args.at(-1) === "--use") {
      const extensions = splitList(value).map(findExtension);
      used.push(...extensions.filter((extension) => isAbsolute(extension)));
      args.push(`${args.pop()}=${extensions.join()}`);
    } else if (word.startsWith("@") && BARE_FLAG.test(args.at(-1) ?? "")) {
      args.push(`${args.pop()}=${value}`); // joined to its flag, since the text may begin with a dash
    } else {
      args.push(word);
    }
  }
  return { args, used };
}

/** A bundled extension keeps its name, so that each copy of the agent loads its own. */
function findExtension(nameOrPath: string): string {
  const isPath = nameOrPath.startsWith(".") || nameOrPath.includes("/");
  return isPath ? resolve(PROJECT, nameOrPath) : (usersExtension(nameOrPath) ?? nameOrPath);
}

/** Results get shared, so they hold no path of this machine, and no value that could be a secret. */
function publishable(word: string): string {
  const setting = NAMED.exec(word)?.groups?.name;
  if (setting && !MODEL_SETTINGS.includes(setting)) return `${setting}=…`;
  const shown = word.replace(FOLDERS_OF_A_PATH, "…/");
  return /\s/.test(shown) ? JSON.stringify(shown) : shown;
}

const withoutKeys = (env: Variant["env"]) => Object.entries(env).filter(([name]) => !name.endsWith("_API_KEY"));
