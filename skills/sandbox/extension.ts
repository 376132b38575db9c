// The sandbox. Approval depends on a person reading every command, and `--yes` removes even that. Here the operating
// system sets the bounds instead. Every program that the agent runs goes through `agent.runCommand`, so wrapping that
// one function covers exec, script tools and the evaluator's check. There is no path back to the host.

import { spawnSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, sep } from "node:path";
import { type Agent, onPath } from "../../agent-loop-mini.ts";
import { useContainer } from "./container.ts";

// What is not listed does not exist inside. In particular /run and /var do not, with their sockets to other services.
const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix"];
const KEPT_VARIABLES = /^(PATH|LANG|LC_\w+|TERM|TZ)$/;
const PROBE_MS = 20_000;

const isWithin = (path: string, folder: string): boolean => (path + sep).startsWith(join(folder, sep));
const realFolder = (path: string): string[] => (existsSync(path) ? [realpathSync(path)] : []);

/** Undefined if the command works, and otherwise what it said. */
function probe(program: string, args: string[]): string | undefined {
  if (!onPath(program)) return `${program} is not installed`;
  const { status, stderr } = spawnSync(program, args, { encoding: "utf8", timeout: PROBE_MS });
  return status === 0 ? undefined : `${program}: ${stderr?.trim().split("\n").at(-1) || "no answer"}`;
}

/** Mounts apply in order, and a later one covers an earlier one. */
function bubblewrapArgs(agent: Agent, skillFolders: string[], passed: string[]): string[] {
  const homes = [homedir(), agent.home].flatMap(realFolder);
  const hide = (folders: string[]): string[] => folders.flatMap((folder) => ["--tmpfs", folder]);
  const dropped = Object.keys(process.env).filter((name) => !KEPT_VARIABLES.test(name) && !passed.includes(name));
  return [
    // No network, no view of other processes, no privileges. When bubblewrap is killed, all inside dies with it.
    ...["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"],
    ...SYSTEM_FOLDERS.flatMap((folder) => ["--ro-bind-try", folder, folder]),
    ...["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev", "--tmpfs", "/tmp"],
    ...hide(homes.filter((home) => SYSTEM_FOLDERS.some((folder) => isWithin(home, folder)))),
    ...skillFolders.flatMap((folder) => ["--ro-bind", folder, folder]),
    ...["--bind", agent.workspace, agent.workspace, "--chdir", agent.workspace, "--remount-ro", "/"],
    ...dropped.flatMap((name) => ["--unsetenv", name]),
    ...["--setenv", "HOME", "/tmp", "--"],
  ];
}

export default function (agent: Agent): void {
  const exposed = [homedir(), agent.home].find((home) => isWithin(realFolder(home)[0] ?? home, agent.workspace));
  if (exposed)
    throw new Error(`The workspace holds ${exposed}, which must stay hidden. Use -w with a project's folder.`);
  // Skills may bring scripts, so their folders can be read.
  const folders = agent.skills.flatMap((skill) => (skill.off ? [] : [skill.folder]));
  const skillFolders = folders.filter((folder) => !isWithin(folder, agent.workspace));

  const image = process.env.AGENT_SANDBOX_IMAGE?.trim();
  const choice = process.env.AGENT_SANDBOX?.trim();
  const backEnds = ["bwrap", "docker", "podman"].filter((name) => !choice || name === choice);
  if (backEnds.length === 0) throw new Error(`AGENT_SANDBOX must be bwrap, docker or podman, not "${choice}".`);
  const problems = new Set<string>();
  const backEnd = backEnds.find((name) => {
    const args =
      name === "bwrap" ? [...bubblewrapArgs(agent, skillFolders, []), "true"] : ["image", "inspect", "--", `${image}`];
    const problem = name === "bwrap" || image ? probe(name, args) : "AGENT_SANDBOX_IMAGE is not set";
    if (problem) problems.add(problem);
    return !problem;
  });
  if (!backEnd) {
    const fix = "Install bubblewrap, or pull an image with Docker or Podman and name it in AGENT_SANDBOX_IMAGE.";
    throw new Error(`${[...problems].join("; ")}. ${fix}`);
  }

  const onHost = agent.runCommand;
  if (backEnd !== "bwrap") useContainer(agent, { engine: backEnd, image: `${image}`, skillFolders });
  else {
    agent.runCommand = (argv, run, env = {}) =>
      onHost(["bwrap", ...bubblewrapArgs(agent, skillFolders, Object.keys(env)), ...argv], run, env);
  }
  agent.hooks.push({ systemPrompt: () => "Commands run in a sandbox: no network, and only the workspace is kept." });
}
