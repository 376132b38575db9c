// The sandbox's second back end: one Docker or Podman container, started on the first command and removed at the end.

import { execFile, spawn } from "node:child_process";
import type { Agent } from "../../agent-loop-mini.ts";

const REMOVE_MS = 20_000;

type Settings = { engine: string; image: string; skillFolders: string[] };
type Container = { name: string; ready: Promise<void>; remove(): Promise<void> };

function start(workspace: string, { engine, image, skillFolders }: Settings): Container {
  const name = `agent-loop-mini-${crypto.randomUUID().slice(0, 8)}`;
  const [uid, gid] = [process.getuid?.() ?? 0, process.getgid?.() ?? 0];
  const args = [
    ...["run", "--rm", "--interactive", "--name", name, "--network", "none", "--read-only", "--tmpfs", "/tmp"],
    ...["--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--env", "HOME=/tmp"],
    // Files made inside should belong to the user outside.
    ...(engine === "podman" && uid !== 0 ? ["--userns", "keep-id"] : ["--user", `${uid}:${gid}`]),
    ...skillFolders.flatMap((folder) => ["--volume", `${folder}:${folder}:ro`]),
    ...["--volume", `${workspace}:${workspace}`, "--workdir", workspace],
    // The container lives only as long as our end of its input is open, so even kill -9 leaves none behind.
    ...["--entrypoint", "sh", "--", image, "-c", "echo ready; cat"],
  ];
  const client = spawn(engine, args, { detached: true });
  let complaint = "";
  client.stderr.on("data", (text) => (complaint += text));
  client.stdin.on("error", () => {});
  const ready = new Promise<void>((resolve, reject) => {
    client.stdout.once("data", () => resolve());
    client.on("error", reject);
    client.on("close", () => reject(new Error(`The sandbox's container did not start: ${complaint.trim()}`)));
  });
  const remove = async (): Promise<void> => {
    client.stdin.end();
    await ready.catch(() => {});
    await new Promise((resolve) => execFile(engine, ["rm", "--force", name], { timeout: REMOVE_MS }, resolve));
  };
  return { name, ready, remove };
}

export function useContainer(agent: Agent, settings: Settings): void {
  const awkward = [agent.workspace, ...settings.skillFolders].find((folder) => folder.includes(":"));
  if (awkward) throw new Error(`A container cannot mount ${awkward}, as it has a colon. Rename the folder.`);
  const onHost = agent.runCommand;
  let current: Container | undefined;
  let removals: Promise<unknown> = Promise.resolve();
  const discard = (container?: Container): void => {
    if (!container || container !== current) return;
    current = undefined;
    removals = Promise.all([removals, container.remove()]);
  };

  agent.runCommand = async (argv, run, env = {}) => {
    await removals;
    run.signal.throwIfAborted();
    current ??= start(agent.workspace, settings);
    const container = current;
    // Killing `docker exec` leaves its command running inside. So the whole container goes, and the next is new.
    run.signal.addEventListener("abort", () => discard(container));
    await container.ready.catch((error) => {
      discard(container);
      throw error;
    });
    // `--env NAME` with no value copies it from the client's environment, which keeps it off the command line.
    const names = Object.keys(env).flatMap((name) => ["--env", name]);
    return onHost([settings.engine, "exec", ...names, container.name, ...argv], run, env);
  };
  agent.hooks.push({
    async onClose() {
      discard(current);
      await removals;
    },
  });
}
