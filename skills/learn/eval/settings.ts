// What every trial inherits from the user: their way to the model, and nothing that they have taught their own agent.

import { homedir } from "node:os";
import { join } from "node:path";
import { setting, splitList } from "../../../agent-loop-mini.ts";
import { hashOf, MODEL_SETTINGS } from "./fingerprint.ts";
import type { Setup } from "./launch.ts";
import { usersExtension } from "./variant.ts";

// A trial has a new home, where the sandbox's Docker or Podman would find neither its settings nor its images.
const ENGINE_FOLDERS = {
  DOCKER_CONFIG: join(homedir(), ".docker"),
  XDG_CONFIG_HOME: join(homedir(), ".config"),
  XDG_DATA_HOME: join(homedir(), ".local", "share"),
};

export function sharedSettings(hasSandbox: boolean): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = { ...(hasSandbox ? ENGINE_FOLDERS : {}), ...process.env };
  const names = splitList(setting("AGENT_USE"));
  if (names.length > 0) env.AGENT_USE = names.filter((name) => !usersExtension(name)).join() || "none";
  return env;
}

/** For the header of the results. */
export function modelOf({ env, puppet }: Setup): { model: string; settings: string } {
  const model = puppet ? "puppet" : env.LLM_MODEL || "each variant's own";
  const values = ["LLM_BASE_URL", ...MODEL_SETTINGS].map((name) => env[name] || "");
  return { model, settings: hashOf([model, values]) };
}
