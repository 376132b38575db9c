// Telegram cannot be called from a test. So the calls that the bot makes to a stand-in are written out as TypeScript,
// and the compiler checks them against the Bot API's types, as the grammY project keeps them.

import { expect, test } from "bun:test";
import { join } from "node:path";
import { fakeTelegram, refusal, serve } from "../gateway/server-helpers.ts";
import { asks, PROJECT, stage, until } from "../helpers.ts";
import { install } from "./outside.ts";

test("every call that the bot makes, and all that it reads, fits the Bot API's types", async () => {
  const scene = await stage(asks(["exec", { command: "true" }]));
  const bot = await fakeTelegram();
  bot.refusals.getUpdates = [refusal(409, "Conflict: a webhook is active")];
  await serve(scene, { env: bot.env });
  bot.write("go");
  bot.press(await bot.question("true"), "Allow");
  await bot.hears("ok");
  const source = scene.read(join(PROJECT, "skills/gateway/server/telegram.ts"));
  const methods = Array.from(source.matchAll(/(?:call|attempt)\S*\("(\w+)"/g), ([, method]) => method);
  await until(() => methods.every((method) => bot.callsTo(method).length > 0));

  const textSource = scene.read(join(PROJECT, "skills/gateway/server/telegram-text.ts"));
  const ourTypes =
    textSource.slice(textSource.indexOf("type Entity"), textSource.indexOf("export function")) +
    source.slice(source.indexOf("type Message"), source.indexOf("type Settings"));
  const program = `import type * as Theirs from ${JSON.stringify(join(install("@grammyjs/types", "5.0.0"), "mod.js"))};
    type Methods = Theirs.ApiMethods<never>;
    declare function call<Name extends keyof Methods>(name: Name, body: Parameters<Methods[Name]>[0]): void;
    ${ourTypes}
    declare const theirs: Theirs.ApiResponse<ReturnType<Methods["getUpdates"]>>;
    export const ours: Answer<Update[]> = theirs;
    ${bot.calls.map(({ method, body }) => `call("${method}", ${JSON.stringify(body)});`).join("\n")}
    // @ts-expect-error: a field that the API does not have is noticed
    call("sendMessage", { chat_id: 7, text: "", colour: "red" });
    export const reply = (message: Theirs.Message) => [message.quote?.text, message.reply_to_message?.caption];`;
  const compiler = join(install("typescript", "5.9.3"), "bin/tsc");
  const flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
  const { stdout, exitCode } = Bun.spawnSync(
    [process.execPath, compiler, ...flags, scene.write("calls.mts", program)],
    {
      cwd: scene.work,
    },
  );
  expect([new Set(methods).size, stdout.toString(), exitCode]).toEqual([6, "", 0]);
}, 120_000);
