// Piped input joins the prompt, as in:   git diff | agent-loop-mini "review this"
//
// A pipe may never end, and a program that starts us may leave one open with nothing to say.

import { fstatSync } from "node:fs";
import { type Agent, decode, MAX_FILE_BYTES, type Terminal, unlessAborted } from "../../../agent-loop-mini.ts";

const SILENCE_MS = 2000;
const HINT = "Waiting for piped input. If there is none, add < /dev/null to the command.";

export default function (agent: Agent): void {
  const { terminal } = agent;
  if (!terminal || fstatSync(0).isCharacterDevice()) return;
  const typed = terminal.prompt;
  let isJoined = false;
  agent.hooks.push({
    async onStart() {
      const hasOwnPrompt = terminal.prompt !== typed; // as the demo has
      if (!agent.model || terminal.isDone || hasOwnPrompt) return;
      const piped = await unlessAborted(terminal.turn.signal, readPipe(terminal));
      terminal.prompt = `${typed}\n\n${piped}`.trim();
      isJoined = Boolean(typed && piped.trim()); // by itself, what is piped is the user's prompt
    },
    beforeRun(run) {
      if (isJoined && run.session === terminal.session) run.origin = { kind: "pipe", typed };
    },
  });
}

async function readPipe(terminal: Terminal): Promise<string> {
  const silence = setTimeout(() => terminal.log(HINT, "dim"), SILENCE_MS).unref();
  const reads: Buffer[] = [];
  let size = 0;
  for await (const bytes of process.stdin) {
    clearTimeout(silence);
    size += bytes.length;
    if (size > MAX_FILE_BYTES) throw new Error(`The piped input is over the limit of ${MAX_FILE_BYTES / 2 ** 20} MB.`);
    reads.push(bytes);
  }
  clearTimeout(silence);
  return decode(Buffer.concat(reads), "The input");
}
