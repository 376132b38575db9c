#!/usr/bin/env -S bun --no-env-file --config=/dev/null --tsconfig-override=/dev/null
// The gateway: the one process that stays up, so that a run can begin without anyone at a terminal.
//
//   the page   http.ts ────────────────┐
//   Telegram   telegram.ts, chats.ts ──┼──▶ conversations.ts ──▶ runEmbeddedAgent
//   the clock  clock.ts ───────────────┘    one queue for each

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { parseArgs } from "node:util";
import type { Agent, Options } from "../../../agent-loop-mini.ts";
import { BUNDLED_SKILLS, createAgent, describe, readSettings, splitList } from "../../../agent-loop-mini.ts";
import { defaultExtensions } from "../../companions/defaults/extension.ts";
import { Approvals } from "./approvals.ts";
import type { Channel } from "./channel.ts";
import { Chats } from "./chats.ts";
import { runClock } from "./clock.ts";
import { Conversations } from "./conversations.ts";
import { createHttpServer } from "./http.ts";
import { readSources } from "./sources.ts";
import { readTelegramSettings, Telegram } from "./telegram.ts";

const USAGE = "Usage: agent-loop-mini-serve [--port N] [-w DIR] [--model NAME] [--use NAME[,NAME]] [-y]";
const FLAGS = {
  port: { type: "string", default: "0" },
  workspace: { type: "string", short: "w" },
  model: { type: "string" },
  use: { type: "string", multiple: true },
  yes: { type: "boolean", short: "y" },
  help: { type: "boolean", short: "h" },
} as const;

const log = (line: string): void => console.error(line);

/** An extension may supply a model, so only a started agent can tell that there is none. */
async function startAgent(options: Options & { use: string[] }): Promise<Agent> {
  const agent = await createAgent(options);
  if (agent.model) return agent;
  await agent.close();
  if (options.baseUrl || options.keys?.length) throw new Error("LLM_MODEL is not set. Put its name in .env.");
  log("No model is configured, so the page runs the puppet. To connect one, see .env.example.");
  return createAgent({ ...options, use: [join(BUNDLED_SKILLS, "learn", "puppet"), ...options.use] });
}

/** To add a chat app, add it here. */
function openChannels(): Channel[] {
  const telegram = readTelegramSettings();
  return telegram ? [new Telegram(telegram, log)] : [];
}

/** Serves until it is told to stop, or a channel fails for good. */
async function serve(): Promise<void> {
  const { values: flags } = parseArgs({ options: FLAGS });
  if (flags.help) return console.log(USAGE);
  if (!/^\d+$/.test(flags.port) || Number(flags.port) > 65535) throw new Error("--port must be from 0 to 65535.");
  const stop = new AbortController();
  const { signal } = stop;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => stop.abort());

  const settings = readSettings(flags.model);
  const channels = openChannels();
  const approvals = new Approvals();
  const agent = await startAgent({
    ...settings,
    use: [...defaultExtensions(), "schedule", ...splitList(flags.use?.join())],
    workspace: flags.workspace,
    approve: (call, run) => flags.yes || approvals.ask(call, run),
    log,
  });
  const conversations = new Conversations(agent, approvals);
  const token = crypto.randomUUID().replaceAll("-", "");
  const server = createHttpServer(agent, conversations, token);
  const parts: Promise<void>[] = [];
  try {
    readSources(agent);
    const chats = channels.map((channel) => new Chats(agent, conversations, channel));
    await once(server.listen(Number(flags.port), "127.0.0.1"), "listening");
    // The token is after the #, which a browser never sends to any server.
    console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`);
    for (const { name, allowed } of channels) {
      console.log(`${name} is on, for ${allowed.join(", ") || "nobody yet: write to the bot, and it tells your id"}.`);
    }
    parts.push(...chats.map((chat) => chat.serve(signal)), runClock({ agent, conversations, chats, signal }));
    await Promise.race(parts);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    stop.abort();
    server.close();
    await Promise.allSettled([...parts, conversations.close()]);
    server.closeAllConnections();
  }
}

serve().catch((error) => {
  log(describe(error));
  process.exitCode = 2;
});
