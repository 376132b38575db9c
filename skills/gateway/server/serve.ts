// bun run serve [--port N] [-w DIR] [--use NAME[,NAME]] [-y]
//
// The gateway: the one process that stays up, so that a run can begin without anyone at a terminal.
//
//   the page   http.ts ────────────────┐
//   Telegram   telegram.ts, chats.ts ──┼──▶ conversations.ts ──▶ runEmbeddedAgent
//   the clock  clock.ts ───────────────┘    one queue for each

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { type Agent, createAgent, describe, type Options, readSettings } from "../../../agent-loop-mini.ts";
import { defaultExtensions } from "../../companions/defaults/extension.ts";
import type { Channel } from "./channel.ts";
import { Chats } from "./chats.ts";
import { runClock } from "./clock.ts";
import { Conversations } from "./conversations.ts";
import { createHttpServer } from "./http.ts";
import { readTelegramSettings, Telegram } from "./telegram.ts";

const FLAGS = {
  port: { type: "string", default: "0" },
  workspace: { type: "string", short: "w" },
  use: { type: "string", multiple: true },
  yes: { type: "boolean", short: "y" },
} as const;
const DEMO_NOTE = "No model is configured, so this is the demo, with a scripted model. See .env.example.";

const log = (line: string): void => console.error(line);

function readSetup() {
  const { values: flags } = parseArgs({ options: FLAGS });
  if (!/^\d+$/.test(flags.port) || Number(flags.port) > 65535) throw new Error("--port must be from 0 to 65535.");
  const settings = readSettings();
  const named = flags.use?.flatMap((names) => names.split(",")) ?? [];
  const use = [...defaultExtensions(), "schedule", ...named];
  return {
    options: { ...settings, use, workspace: flags.workspace, log },
    telegram: readTelegramSettings(),
    port: Number(flags.port),
    yes: flags.yes,
    token: crypto.randomUUID().replaceAll("-", ""),
    keyless: undefined as string | undefined, // with no model configured: "demo" or "puppet", as the page chooses
  };
}
type Setup = ReturnType<typeof readSetup>;

/** An extension may supply a model, as the puppet does, so only a started agent can tell that there is none. */
async function startAgent(setup: Setup): Promise<Agent> {
  const options: Partial<Options> = setup.options;
  if (!setup.keyless) {
    const isConfigured = options.keys?.length || options.baseUrl;
    const agent = await createAgent({ ...options, model: isConfigured ? options.model : undefined });
    if (agent.model) return agent;
    await agent.close();
    if (isConfigured) throw new Error("LLM_MODEL is not set. Put the model's name in .env.");
    setup.keyless = "demo";
  }
  const use = [setup.keyless, ...setup.options.use];
  return createAgent({ ...options, use, log: setup.keyless === "demo" ? undefined : log });
}

/** To add a chat app, add it here. */
function openChannels({ telegram }: Setup, agent: Agent): Channel[] {
  const channels: Channel[] = [];
  if (telegram) {
    agent.secrets.hide(telegram.token);
    channels.push(new Telegram(telegram, log));
  }
  return channels;
}

/** Serves until `stop` is aborted, or a channel fails for good. */
async function runGateway(setup: Setup, stop: AbortController): Promise<void> {
  const agent = await startAgent(setup);
  const isDemo = agent.use?.includes("demo"); // its script runs only `ls`, in a folder of its own
  const conversations = new Conversations(agent, { askFirst: !setup.yes && !isDemo });
  const channels = openChannels(setup, agent);
  const chats = channels.map((channel) => new Chats(agent, conversations, channel));
  const chooseModel = (name: string): void => {
    setup.keyless = name;
    stop.abort();
  };
  const server = createHttpServer(agent, conversations, setup.token, setup.keyless ? chooseModel : undefined);
  const parts: Promise<void>[] = [];
  try {
    await once(server.listen(setup.port, "127.0.0.1"), "listening");
    setup.port = (server.address() as AddressInfo).port;
    // The token is after the #, which a browser never sends to any server.
    console.log(`http://127.0.0.1:${setup.port}/#token=${setup.token}`);
    if (isDemo) console.log(DEMO_NOTE);
    for (const { name, allowed } of channels) {
      console.log(`${name} is on, for ${allowed.join(", ") || "nobody yet: write to the bot, and it tells your id"}.`);
    }
    parts.push(...chats.map((chat) => chat.serve(stop.signal)));
    parts.push(runClock({ agent, conversations, chats, log }, stop.signal));
    await Promise.race(parts);
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    stop.abort();
    server.close();
    await Promise.allSettled([...parts, conversations.close()]);
    server.closeAllConnections();
  }
}

async function serve(): Promise<void> {
  const setup = readSetup();
  let stop: AbortController;
  let isLeaving = false;
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => {
      isLeaving = true;
      stop.abort();
    });
  }
  // It goes round again only when the page chooses another keyless model, which needs another agent.
  while (!isLeaving) {
    stop = new AbortController();
    await runGateway(setup, stop);
  }
}

serve().catch((error) => {
  log(describe(error));
  process.exitCode = 2;
});
