// The sandbox's first back end: bubblewrap builds a new, nearly empty view of the machine for each command.

import { existsSync } from "node:fs";
import { type Agent, isWithin } from "../../../agent-loop-mini.ts";
import { UNATTENDED } from "../../shared/unattended.ts";
import { privateFolders, probe, settingsToCover, skillFolders } from "./host.ts";

// No network, no view of other processes, no privileges. When bubblewrap is killed, all inside dies with it.
const ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"];
// What is not listed does not exist inside. In particular /run and /var do not, with their sockets to other services.
const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix"];
const KEPT_VARIABLES = /^(PATH|LANG|LC_\w+|TERM|TZ)$/;

/** Throws if bubblewrap does not work here. */
export function useBubblewrap(agent: Agent): void {
  probe("bwrap", [...ISOLATION, ...mounts(agent, []), "--", "true"]);
  const onHost = agent.runCommand;
  agent.runCommand = (argv, run, options) => {
    const command = ["bwrap", ...ISOLATION, ...mounts(agent, skillFolders(run)), "--", ...argv];
    const env = { ...withoutUsersVariables(agent), ...UNATTENDED, HOME: "/tmp", ...options.env };
    return onHost(command, run, { ...options, env });
  };
}

/** Mounts apply in order, and a later one covers an earlier one. A "tmpfs" is an empty folder, kept in memory. */
function mounts(agent: Agent, readable: string[]): string[] {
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
  for (const folder of readable) args.push("--ro-bind", folder, folder);
  args.push("--bind", agent.workspace, agent.workspace);
  const settings = settingsToCover(agent);
  if (settings) args.push("--ro-bind", "/dev/null", settings);
  args.push("--chdir", agent.workspace);
  args.push("--remount-ro", "/");
  return args;
}

// Bubblewrap can unset variables for the command, but it stays inside itself, as process 1, where anyone may read its
// own in /proc/1/environ. So it must not be given them at all. To `runCommand`, undefined means "leave this out".
function withoutUsersVariables({ commandEnv }: Agent): NodeJS.ProcessEnv {
  const hidden = Object.keys(commandEnv).filter((name) => !KEPT_VARIABLES.test(name));
  return Object.fromEntries(hidden.map((name) => [name, undefined]));
}
