// bun run serve [--port N] [-w DIR] [--use NAME[,NAME]] [-y]

import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { parseArgs } from "node:util";
import { createAgent, describe, readSettings } from "../../agent-loop-mini.ts";
import { Conversations } from "./conversations.ts";
import { createHttpServer } from "./http.ts";

const FLAGS = {
  port: { type: "string", default: "0" },
  workspace: { type: "string", short: "w" },
  use: { type: "string", multiple: true },
  yes: { type: "boolean", short: "y" },
} as const;

async function serve(): Promise<void> {
  const { values: flags } = parseArgs({ options: FLAGS });
  if (!/^\d+$/.test(flags.port) || Number(flags.port) > 65535) throw new Error("--port must be from 0 to 65535.");
  const settings = readSettings();
  const isDemo = !settings.keys?.length && !settings.baseUrl;
  if (!isDemo && !settings.model) throw new Error("LLM_MODEL is not set. Put the model's name in .env.");
  const named = flags.use?.flatMap((names) => names.split(",")) ?? [];
  const use = [...(isDemo ? ["demo"] : []), ...(settings.use ?? []), ...named];
  const agent = await createAgent({
    ...settings,
    use,
    workspace: flags.workspace,
    log: isDemo ? undefined : (line) => console.error(line),
  });

  const conversations = new Conversations(agent, { askFirst: !flags.yes && !isDemo });
  const token = crypto.randomUUID().replaceAll("-", "");
  const server = createHttpServer(agent, conversations, token);
  try {
    await once(server.listen(Number(flags.port), "127.0.0.1"), "listening");
    // The token is after the #, which a browser never sends to any server.
    console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`);
    if (isDemo) console.log("No model is configured, so this is the demo, with a scripted model. See .env.example.");
    await new Promise((stop) => process.on("SIGINT", stop).on("SIGTERM", stop).on("SIGHUP", stop));
  } finally {
    server.close();
    await conversations.close();
    server.closeAllConnections();
  }
}

serve().catch((error) => {
  console.error(describe(error));
  process.exitCode = 2;
});
