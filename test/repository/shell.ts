// Runs commands from the repository's text as a reader would: in a shell, in a copy of the project, with no key.

import { onTestFinished } from "bun:test";
import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { NO_MODEL, PROJECT, stage, until } from "../helpers.ts";

export async function readersCopy() {
  const scene = await stage();
  const folder = dirname(scene.copyProject());
  for (const path of ["LICENSE", "README.md", "CHANGELOG.md"])
    cpSync(join(PROJECT, path), join(folder, path), { recursive: true });
  // The commands say `bun`, which need not be on the PATH.
  const programs = join(scene.root, "bin");
  mkdirSync(programs);
  symlinkSync(process.execPath, join(programs, "bun"));
  const PATH = programs + delimiter + process.env.PATH;
  const options = { cwd: folder, env: scene.env({ ...NO_MODEL, AGENT_HOME: "", NO_COLOR: "1", PATH }) };

  /** With its output in a pipe. */
  function run(command) {
    const { stdout, exitCode } = Bun.spawnSync(["sh", "-c", `exec 2>&1; ${command}`], options);
    return { code: exitCode, output: stdout.toString() };
  }

  /** In a terminal, typing `lines` at the prompt. Returns the screen once the command ends or asks for approval. */
  async function runInTerminal(command, lines = []) {
    let screen = "";
    let isClosed = false;
    const decoder = new TextDecoder();
    const terminal = {
      cols: 200,
      data: (_terminal, bytes) => (screen += decoder.decode(bytes, { stream: true })),
      exit: () => (isClosed = true),
    };
    const child = Bun.spawn(["sh", "-c", `exec ${command}`], { ...options, terminal });
    onTestFinished(() => child.kill("SIGKILL"));
    let seen = 0;
    for (const line of lines.length > 0 ? [...lines, "/exit"] : []) {
      await until(() => isClosed || /\n.*> /s.test(screen.slice(seen)));
      seen = screen.length;
      if (!isClosed) child.terminal.write(`${line}\r`);
    }
    await until(() => isClosed || screen.includes("Allow?"));
    child.kill("SIGKILL");
    return stripVTControlCharacters(screen);
  }

  return { scene, folder, run, runInTerminal };
}
