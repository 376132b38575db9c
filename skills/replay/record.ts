// Recording: `agent.fetch` is wrapped, and each exchange is added to the tape when its reply ends.

import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { type Agent, appendLine } from "../../agent-loop-mini.ts";
import { portable, VERSION } from "./tape.ts";

export function record(agent: Agent, path: string): void {
  if (existsSync(path))
    throw new Error(`${path} exists, and a tape is never overwritten. Choose another AGENT_RECORD.`);
  accessSync(dirname(path), constants.W_OK);
  const send = agent.fetch;
  let failure: unknown;
  agent.hooks.push({
    onEvent(event) {
      if (event.type !== "user" || existsSync(path)) return;
      const { model, keys, contextTokens } = agent;
      const baseUrl = new URL(agent.baseUrl).origin;
      appendLine(
        path,
        JSON.stringify({ version: VERSION, model, baseUrl, keys: keys.length, contextTokens, prompt: event.text }),
      );
    },
    // A write that fails inside a stream has nobody to tell, so it is kept for the next moment that has.
    onClose: () => void (failure && agent.log(`The tape is incomplete: ${failure}`, "red")),
  });
  agent.fetch = async (url, init) => {
    const reads: Uint8Array[] = [];
    let saved = false;
    const save = (status: number, retryAfter?: string | null): void => {
      if (saved) return;
      saved = true;
      // As latin1, every byte is one character, so keys can be hidden without disturbing any other byte.
      const bytes = Buffer.from(agent.auth.mask(Buffer.concat(reads).toString("latin1")), "latin1");
      const encoding = bytes.equals(Buffer.from(bytes.toString())) ? "utf8" : "base64";
      const reply = {
        status,
        headers: { "retry-after": retryAfter ?? undefined },
        encoding,
        body: bytes.toString(encoding),
      };
      try {
        appendLine(path, JSON.stringify({ request: portable(agent, init.body), ...reply }));
      } catch (error) {
        failure = error;
      }
    };
    const response = await send(url, init).catch((error) => Promise.reject(save(0) ?? error));
    const finish = (): void => save(response.status, response.headers.get("retry-after"));
    const source = (response.body ?? new Blob().stream()).getReader();
    // The bytes are copied as they pass, so the reply still streams. It may end, break, or be abandoned.
    const copy = new ReadableStream({
      async pull(stream) {
        const { value } = await source.read().catch((error) => Promise.reject(finish() ?? error));
        if (value) reads.push(value);
        else finish();
        return value ? stream.enqueue(value) : stream.close();
      },
      cancel: () => finish() ?? source.cancel(),
    });
    return new Response(copy, { status: response.status, headers: response.headers });
  };
}
