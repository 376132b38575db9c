// Recording: `agent.fetch` is wrapped, and each exchange is added to the tape when its reply ends.

import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import { type Agent, appendLine } from "../../../agent-loop-mini.ts";
import { ENDPOINT } from "../../shared/model.ts";
import { withoutKeys } from "./keys.ts";
import { type Exchange, type Header, NO_REPLY, portable, VERSION } from "./tape.ts";

const PROTOCOL_BY_PATH: Record<string, string> = { responses: "responses", messages: "anthropic" };

export function record(agent: Agent, path: string): void {
  if (existsSync(path)) {
    throw new Error(`${path} exists, and a tape is never overwritten. Choose another AGENT_RECORD.`);
  }
  accessSync(dirname(path), constants.W_OK);
  // A write that fails inside a stream has nobody to tell, so it is kept for the next moment that has.
  let failure: unknown;

  function save(init: RequestInit, response: Response | undefined, bytes: Buffer): void {
    const status = response?.status ?? NO_REPLY;
    const headers = { "retry-after": response?.headers.get("retry-after") ?? undefined };
    try {
      const request = portable(agent, init.body);
      appendLine(path, JSON.stringify({ request, status, headers, ...encode(bytes, agent) }));
    } catch (error) {
      failure = error;
    }
  }

  let firstPrompt: string | undefined;
  function recorded(send: Agent["fetch"]): Agent["fetch"] {
    return async (url, init) => {
      if (!ENDPOINT.test(url)) return send(url, init); // not a question for the model
      if (!existsSync(path)) appendLine(path, JSON.stringify(headerFor(agent, url, firstPrompt ?? "")));
      try {
        const response = await send(url, init);
        return copyAsItPasses(response, (bytes) => save(init, response, bytes));
      } catch (error) {
        save(init, undefined, Buffer.alloc(0));
        throw error;
      }
    };
  }

  agent.hooks.push({
    // By now, any extension that replaces `fetch`, as the puppet does, has done so.
    onStart() {
      agent.fetch = recorded(agent.fetch);
    },
    onEvent(event) {
      if (event.type === "user") firstPrompt ??= event.text;
    },
    onClose() {
      if (failure) agent.log(`The tape is incomplete: ${failure}`, "red");
    },
  });
}

function headerFor(agent: Agent, url: string, prompt: string): Header {
  const protocol = agent.protocolName || PROTOCOL_BY_PATH[ENDPOINT.exec(url)?.[1] ?? ""];
  return {
    version: VERSION,
    protocol: protocol ?? "chat",
    mayChange: !protocol,
    model: agent.model,
    baseUrl: new URL(agent.baseUrl).origin,
    keys: agent.auth.pool.length,
    contextTokens: agent.contextTokens,
    prompt,
  };
}

/** A reply's bytes without any key, as text if they are text. */
function encode(raw: Buffer, agent: Agent): Pick<Exchange, "encoding" | "body"> {
  // As latin1, every byte is one character, so keys can be hidden without disturbing any other byte.
  const bytes = Buffer.from(withoutKeys(raw.toString("latin1"), agent), "latin1");
  const isText = bytes.equals(Buffer.from(bytes.toString()));
  const encoding = isText ? "utf8" : "base64";
  return { encoding, body: bytes.toString(encoding) };
}

/** The same response, still streaming. `onEnd` gets its bytes once, whether it ends, breaks or is abandoned. */
function copyAsItPasses(response: Response, onEnd: (bytes: Buffer) => void): Response {
  const source = (response.body ?? new Blob().stream()).getReader();
  const reads: Uint8Array[] = [];
  let hasEnded = false;
  function end(): void {
    if (!hasEnded) onEnd(Buffer.concat(reads));
    hasEnded = true;
  }

  const copy = new ReadableStream({
    async pull(stream) {
      try {
        const { value } = await source.read();
        if (value) {
          reads.push(value);
          stream.enqueue(value);
        } else {
          end();
          stream.close();
        }
      } catch (error) {
        end();
        throw error;
      }
    },
    cancel() {
      end();
      return source.cancel();
    },
  });
  return new Response(copy, { status: response.status, headers: response.headers });
}
