// The sandbox's first back end: bubblewrap builds a new, nearly empty view of the machine for each command.

import { existsSync } from "node:fs";
import type { Agent } from "../../../agent-loop-mini.ts";
import { isWithin, PAGERS_AND_EDITORS, privateFolders, probe } from "./host.ts";

// No network, no view of other processes, no privileges. When bubblewrap is killed, all inside dies with it.
const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
// What is not listed does not exist inside. In particular /run and /var do not, with their sockets to other services.
const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix"];
const KEPT_VARIABLES = /^(PATH|LANG|LC_\w+|TERM|TZ)$/;

/** Throws if bubblewrap does not work here. */
export function useBubblewrap(agent: Agent, skillFolders: string[]): void {
  probe("bwrap", [...ISOLATION, ...mounts(agent, skillFolders), "--", "true"]);
  const onHost = agent.runCommand;
  agent.runCommand = (argv, run, command) => {
    const options = [...ISOLATION, ...mounts(agent, skillFolders)];
    return onHost(["bwrap", ...options, "--", ...argv], run, {
      ...command,
      env: { ...withoutUsersVariables(), ...command.env },
    });
  };
}

/** Mounts apply in order, and a later one covers an earlier one. A "tmpfs" is an empty folder, kept in memory. */
function mounts(agent: Agent, skillFolders: string[]): string[] {
  const args: string[] = [];
  for (const folder of SYSTEM_FOLDERS) args.push("--ro-bind-try", folder, folder);
  args.push("--proc", "/proc");
  args.push("--ro-bind", "/proc/sys", "/proc/sys");
  args.push("--dev", "/dev");
  args.push("--tmpfs", "/tmp");
  // A home such as /usr/home/ada came in with the system's folders, so it is covered up again.
  for (const home of privateFolders(agent)) {
    const cameIn = SYSTEM_FOLDERS.some((folder) => isWithin(home, folder));
    if (cameIn && existsSync(home)) args.push("--tmpfs", home);
  }
  for (const folder of skillFolders) args.push("--ro-bind", folder, folder);
  args.push("--bind", agent.workspace, agent.workspace);
  args.push("--chdir", agent.workspace);
  args.push("--remount-ro", "/");
  return args;
}

// Bubblewrap can unset variables for the command, but it stays inside itself, as process 1, where anyone may read its
// own in /proc/1/environ. So it must not be given them at all. To `runCommand`, undefined means "leave this out".
function withoutUsersVariables(): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = {};
  for (const name of Object.keys(process.env)) {
    const isKept = KEPT_VARIABLES.test(name) || PAGERS_AND_EDITORS.includes(name);
    if (!isKept) env[name] = undefined;
  }
  return { ...env, HOME: "/tmp" };
}
