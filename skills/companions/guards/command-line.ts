// Care that only the command line needs: with piped input, and with which session -c resumes.

import type { Agent } from "../../../agent-loop-mini.ts";

type Terminal = NonNullable<Agent["terminal"]>;

const MAX_PIPED_BYTES = 10 * 1024 * 1024;
const SILENCE_MS = 2000;

export function guardCommandLine({ terminal, sessions }: Agent): void {
  if (!terminal) return;
  const { readPipe } = terminal;
  terminal.readPipe = async (pipe = process.stdin) => {
    const { Readable } = await import("node:stream"); // slow to load, and most runs have no pipe
    return readPipe(Readable.from(watched(pipe, terminal)));
  };

  // A chat app's conversation (skills/gateway/server) belongs to that chat, and may be another person's.
  const list = sessions.list.bind(sessions);
  sessions.list = function* (workspace) {
    for (const id of list(workspace)) {
      if (!id.startsWith("telegram-")) yield id;
    }
  };
}

/** A pipe may never end, and a program that starts us may leave one open with nothing to say. */
async function* watched(pipe: AsyncIterable<Buffer>, terminal: Terminal): AsyncGenerator<Buffer> {
  const hint = "Waiting for piped input. If there is none, add < /dev/null to the command.";
  const silence = setTimeout(() => terminal.log(hint, "dim"), SILENCE_MS).unref();
  let size = 0;
  for await (const bytes of pipe) {
    clearTimeout(silence);
    size += bytes.length;
    if (size > MAX_PIPED_BYTES) throw new Error("The piped input is over the limit of 10 MB.");
    yield bytes;
  }
  clearTimeout(silence);
}
