// The sandbox's second back end: one Docker or Podman container, started on the first command and removed at the end.

import { execFile, spawn } from "node:child_process";
import { type Agent, randomId, setting } from "../../../agent-loop-mini.ts";
import { UNATTENDED } from "../../shared/unattended.ts";
import { probe, settingsToCover, skillFolders } from "./host.ts";

const REMOVE_MS = 20_000;
// `cat` ends when our end of its input closes, and the container ends with it. So even kill -9 leaves none behind.
const STAY_ALIVE = "command -v bash || echo sh; cat"; // what it prints is the best shell that the image has
// Both engines copy the user's proxy settings into a container unasked, and those may hold a password.
const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "ALL_PROXY", "NO_PROXY"];
const ENGINE_SETTING = /^(DOCKER|CONTAINERS?)_/;
const SAYS_ROOTLESS = /^\s*rootless(: true)?$/m; // in `docker info`; Podman, installed as docker, adds the "true"

type Container = { name: string; ready: Promise<string>; remove(): Promise<void> };

/** Throws if the engine does not work here, or lacks the image. */
export function useContainer(agent: Agent, engine: string): void {
  const image = setting("AGENT_SANDBOX_IMAGE");
  if (!image) throw new Error("AGENT_SANDBOX_IMAGE is not set");
  probe(engine, ["image", "inspect", "--", image]);
  const flags = [...confinement(agent), ...userFlags(engine)];

  let current: Container | undefined;
  let removal: Promise<unknown> | undefined;
  function discard(container: Container): void {
    if (container !== current) return; // it is gone already
    current = undefined;
    removal = container.remove();
  }

  const onHost = agent.runCommand;
  agent.runCommand = async (argv, run, options) => {
    await removal;
    options.signal.throwIfAborted();
    current ??= start(engine, image, [...flags, ...skillFolders(run).flatMap((folder) => volume(folder, "ro"))]);
    const container = current;
    // Killing `docker exec` leaves its command running inside. So the whole container goes, and the next is new.
    const giveUp = (): void => discard(container);
    options.signal.addEventListener("abort", giveUp);
    container.ready.catch(giveUp);
    try {
      const shell = await container.ready;
      const inside = argv[0] === "bash" ? [shell, ...argv.slice(1)] : argv;
      // `--env NAME` with no value copies it from the client's environment, which keeps it off the command line.
      const env = { ...UNATTENDED, ...options.env };
      const envFlags = Object.keys(env).flatMap((name) => ["--env", name]);
      const command = [engine, "exec", ...envFlags, container.name, ...inside];
      return await onHost(command, run, { ...options, env: { ...engineSettings(), ...env } });
    } finally {
      options.signal.removeEventListener("abort", giveUp); // a later cancel spares what this command left running
    }
  };

  agent.hooks.push({
    async onClose() {
      if (current) discard(current);
      await removal;
    },
  });
}

function start(engine: string, image: string, flags: string[]): Container {
  const name = `agent-loop-mini-${randomId()}`;
  const command = ["run", "--rm", "--interactive", "--name", name];
  const program = ["--entrypoint", "sh", "--", image, "-c", STAY_ALIVE];
  const client = spawn(engine, [...command, ...flags, ...program], { detached: true });

  let complaint = "";
  client.stderr.on("data", (text) => {
    complaint += text;
  });
  client.stdin.on("error", () => {}); // a client that died is reported when it closes
  const ready = new Promise<string>((resolve, reject) => {
    client.stdout.once("data", (text) => resolve(String(text).trim()));
    client.on("error", reject);
    client.on("close", () => reject(new Error(`The sandbox's container did not start: ${complaint.trim()}`)));
  });

  async function remove(): Promise<void> {
    client.stdin.end();
    await ready.catch(() => {}); // one that is still starting cannot be removed yet
    await new Promise((resolve) => execFile(engine, ["rm", "--force", name], { timeout: REMOVE_MS }, resolve));
  }
  return { name, ready, remove };
}

function confinement(agent: Agent): string[] {
  const flags = ["--read-only"];
  flags.push("--network", "none");
  flags.push("--cap-drop", "ALL");
  flags.push("--security-opt", "no-new-privileges");
  flags.push("--tmpfs", "/tmp");
  flags.push("--env", "HOME=/tmp");
  for (const name of PROXY_VARIABLES) flags.push("--env", `${name}=`, "--env", `${name.toLowerCase()}=`);
  flags.push(...volume(agent.workspace, "rw"), "--workdir", agent.workspace);
  const settings = settingsToCover(agent);
  if (settings) flags.push("--volume", `/dev/null:${settings}:ro`);
  return flags;
}

function volume(folder: string, mode: "ro" | "rw"): string[] {
  if (folder.includes(":")) throw new Error(`a container cannot mount ${folder} until it is renamed without a colon`);
  return ["--volume", `${folder}:${folder}:${mode}`];
}

/** Files made inside should belong to the user outside. */
function userFlags(engine: string): string[] {
  const user = process.getuid?.() ?? 0;
  const group = process.getgid?.() ?? 0;
  // Rootless Docker maps the container's root to the user, and any other id to one that cannot write the workspace.
  if (engine === "docker" && SAYS_ROOTLESS.test(probe(engine, ["info"]))) return ["--user", "0:0"];
  const flags = ["--user", `${user}:${group}`];
  // Rootless Podman does the same, unless it is told to keep the user's id.
  if (engine === "podman" && user !== 0) flags.push("--userns", "keep-id");
  return flags;
}

/** Commands get nothing that came from .env. The client must, or it would ask another daemon for our container. */
function engineSettings(): NodeJS.ProcessEnv {
  const entries = Object.entries(process.env).filter(([name]) => ENGINE_SETTING.test(name));
  return Object.fromEntries(entries);
}
