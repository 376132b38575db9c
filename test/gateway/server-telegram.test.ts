import { expect, onTestFinished, setDefaultTimeout, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Chats, WAITS } from "../../skills/gateway/server/chats.ts";
import { Telegram } from "../../skills/gateway/server/telegram.ts";
import { textOf } from "../../skills/gateway/server/telegram-text.ts";
import { asks, frame, PROJECT, refuses, SLOW, says, seeded, sse, stage, until } from "../helpers.ts";
import {
  BOT_TOKEN,
  breakDisk,
  fakeTelegram,
  gatewayFor,
  OWNER,
  refusal,
  serve,
  startServer,
} from "./server-helpers.ts";

setDefaultTimeout(SLOW);

async function withBot(scene, { args, forgetful } = {}) {
  const bot = await fakeTelegram({ forgetful });
  const restart = () => serve(scene, { args, env: bot.env });
  return { bot, restart, server: await restart() };
}

/** The bot in this process, where a test can choose how long it waits, and see its events. */
async function withBotHere(scene, { waits, ...options } = {}) {
  const usual = { ...WAITS };
  Object.assign(WAITS, { nextMessageMs: 0 }, waits);
  const bot = await fakeTelegram();
  const { agent, conversations, events, signal } = await gatewayFor(scene, options);
  const channel = new Telegram(
    { token: BOT_TOKEN, url: bot.env.TELEGRAM_API_URL, allowed: [`${OWNER}`, "77"] },
    () => {},
  );
  new Chats(agent, conversations, channel).serve(signal).catch(() => {});
  onTestFinished(() => Object.assign(WAITS, usual));
  const origins = () => events.filter(({ type }) => type === "user" || type === "steer").map(({ origin }) => origin);
  return { bot, origins };
}

const FORWARDED = { forward_origin: { type: "user", sender_user: { first_name: "Bo", last_name: "Li" } } };

test("a long answer arrives whole and in order, as plain text, through a 429", async () => {
  const lines = Array.from({ length: 500 }, (_, at) => `Point ${at}: <b>a_b</b> *c*.`);
  const scene = await stage(says(`<think>Hmm.</think>${lines.join("\n")}`));
  const { bot } = await withBotHere(scene);
  bot.refusals.sendMessage = [refusal(429, "Too Many Requests", { retry_after: 0.01 })];
  bot.write("go");
  await bot.hears("Point 499");
  expect(bot.textsTo().join("\n")).toBe(lines.join("\n"));
  expect(bot.sent.filter((message) => message.parse_mode)).toEqual([]);
  expect(bot.callsTo("sendChatAction")[0].body).toEqual({ chat_id: OWNER, action: "typing" });
});

test("thinking stays out of the chat however it is tagged, but a mention of a tag is kept", async () => {
  const mention = "Write <think> and then\n</think>\nto close it.";
  const scene = await stage(says("<reasoning>Hmm.</reasoning>One"), says("Hmm.\n</think>\n\nTwo"), says(mention));
  const { bot } = await withBotHere(scene);
  for (const count of [1, 2, 3]) {
    bot.write("go");
    await until(() => bot.sent.length === count);
  }
  expect(bot.textsTo()).toEqual(["One", "Two", mention]);
});

test("a stranger is told their id, a group hears nothing, and each user has a session of their own", async () => {
  const scene = await stage();
  const { bot, server } = await withBot(scene);
  bot.write("from a stranger", { from: 777 });
  bot.write("from a group", { type: "group" });
  bot.write(undefined);
  bot.write("from the other user", { from: 77 });
  await bot.hears("ok", 77);
  await bot.hears("Your id is 777", 777);
  await bot.hears("only text");
  expect(bot.textsTo()).toHaveLength(1);
  expect(scene.requests).toHaveLength(1);
  expect(await server.json("GET conversations")).toMatchObject([{ title: "from the other user" }]);
  const [header] = scene.read(scene.sessionFile("telegram-77")).split("\n");
  expect(JSON.parse(header).channel).toBe("telegram");
});

test("only the chat's own user can press its buttons, and only once", async () => {
  const scene = await stage(asks(["exec", { command: "echo ran >> log" }]));
  const { bot } = await withBotHere(scene);
  bot.write("go");
  const question = await bot.question("echo ran");
  bot.press(question, "Allow", 77);
  await until(() => bot.callsTo("answerCallbackQuery").length === 1);
  expect(scene.has("log")).toBe(false);
  bot.press(question, "Allow");
  await bot.hears("ok");
  bot.press(question, "Allow");
  await until(() => bot.callsTo("answerCallbackQuery").length === 3);
  const answers = bot.callsTo("answerCallbackQuery").map(({ body }) => body.text);
  expect(answers.join(" ")).toMatch(/not yours.*Allowed.*no longer open/);
  expect(scene.read("log")).toBe("ran\n");
  expect(bot.callsTo("editMessageReplyMarkup")[0].body.message_id).toBe(question.message_id);
});

test("a long command is shown whole, with the buttons below its end", async () => {
  const scene = await stage(asks(["exec", { command: `echo first ${"word ".repeat(1500)}; echo last` }]));
  const { bot } = await withBotHere(scene);
  bot.write("go");
  expect(await bot.question("echo last")).toBe(bot.sent.at(-1));
  expect(bot.textsTo().join(" ").match(/word/g)).toHaveLength(1500);
});

test("a command that is too long to show, or whose start did not arrive, gets no buttons", async () => {
  const echo = (words) => asks(["exec", { command: `echo ${"word ".repeat(words)}` }]);
  const scene = await stage(echo(9000), echo(1500));
  const { bot, server } = await withBot(scene);
  bot.write("go");
  await bot.hears("too long to show");
  bot.refusals.sendMessage = [refusal(400, "Bad Request: not this one")];
  bot.write("Make it shorter");
  await until(() => server.printed.stderr.includes("not this one"));
  bot.write("Leave it");
  await bot.hears("ok");
  expect(bot.sent.filter((message) => message.reply_markup)).toEqual([]);
});

test("the model is told that the chat shows plain text, the time, and what a reply quotes", async () => {
  const scene = await stage(says("first"), says("second"));
  const { bot, server } = await withBot(scene);
  const reply_to_message = { text: "Dentist on Friday. Tea on Monday." };
  bot.write("Move this", { reply_to_message });
  await bot.hears("first");
  expect(scene.sent()).toMatch(/plain text.*Move this.*It is now \w+ \d{4}-.*Dentist on Friday/);
  bot.write("And this", { reply_to_message, quote: { text: "Tea on Monday" } });
  await bot.hears("second");
  expect(scene.requests[1].messages.at(-1).content).toMatch(/And this.*It is now.*:\nTea on Monday]/s);
  await server.chat("from the page");
  expect(scene.sent()).not.toContain("plain text");
});

test("/help lists a skill, and that skill gets only the user's words as its arguments", async () => {
  const scene = await stage();
  scene.write(".agents/skills/ticket/SKILL.md", "---\ndescription: Shows one.\n---\nRead tickets/$ARGUMENTS.txt");
  const { bot } = await withBotHere(scene);
  bot.write("/help");
  await bot.hears("/ticket: Shows one.");
  bot.write("/ticket 58");
  await until(() => scene.requests.length);
  expect(scene.sent()).toMatch(/tickets\/58\.txt.*It is now/);
});

test("a paste that was split, in a word or at a break, is one prompt, and a long message alone is answered", async () => {
  const scene = await stage(says("first"), says("second"));
  const { bot } = await withBotHere(scene, { waits: { nextPartMs: 400 } });
  const parts = ["a".repeat(4096), "b".repeat(2100), "the end"];
  for (const part of parts) bot.write(part);
  await bot.hears("first");
  expect(scene.requests[0].messages.at(-1).content).toStartWith(`${parts[0]}${parts[1]}\nthe end\n\n[`);
  bot.write("c".repeat(3000));
  await bot.hears("second");
  expect(scene.requests).toHaveLength(2);
});

test.each(["/new", "/stop", "/code-review", "/absent"])("a forwarded %s is no command, and is marked", async (text) => {
  const scene = await stage(says("first"), says("second"));
  const { bot, origins } = await withBotHere(scene);
  bot.write("earlier words");
  await bot.hears("first");
  bot.write(text, FORWARDED);
  await bot.hears("second");
  expect(scene.sent()).toMatch(new RegExp(`earlier words.*Bo Li.*${text}`));
  expect(origins()).toEqual([undefined, { kind: "forward", typed: "" }]);
});

test("a comment and the forwards that follow it are one prompt, of which only the comment is the user's", async () => {
  const scene = await stage();
  const { bot, origins } = await withBotHere(scene, { waits: { nextMessageMs: 400 } });
  bot.write("Is this true?");
  bot.write("one\ntwo", FORWARDED);
  bot.write(undefined, { caption: "three", forward_origin: { type: "channel", chat: { title: "The News" } } });
  await bot.hears("ok");
  expect(scene.requests[0].messages.at(-1).content).toMatch(/^Is this true.*Bo Li.*> one\n> two.*The News.*> three/s);
  expect(origins()).toEqual([{ kind: "forward", typed: "Is this true?" }]);
});

test("an album gets one answer, and the model is told of the pictures beside a comment", async () => {
  const scene = await stage();
  const { bot } = await withBotHere(scene, { waits: { nextMessageMs: 200 } });
  for (const _picture of [1, 2, 3]) bot.write(undefined);
  await until(() => bot.sent.length);
  bot.write("What is this?");
  bot.write(undefined, FORWARDED);
  await bot.hears("ok");
  expect([bot.textsTo().length, scene.requests.length]).toEqual([2, 1]);
  expect(scene.sent()).toMatch(/What is this.*Bo Li.*cannot see/);
});

test("the words after /new begin the new conversation", async () => {
  const scene = await stage(says("first"), says("second"));
  const { bot } = await withBotHere(scene);
  bot.write("earlier words");
  await bot.hears("first");
  bot.write("/new plan my trip");
  await bot.hears("second");
  expect(scene.requests[1].messages.slice(1)).toMatchObject([{ content: expect.stringMatching(/^plan my trip/) }]);
});

test("a forward or a quote during an approval denies the call, and is still marked when it steers", async () => {
  const scene = await stage(asks(["exec", { command: "touch a" }]), asks(["exec", { command: "touch b" }]));
  const { bot, origins } = await withBotHere(scene);
  bot.write("go");
  await bot.question("touch a");
  bot.write("yes", FORWARDED);
  await bot.question("touch b");
  bot.write("Not that", { reply_to_message: { text: "touch b" } });
  await bot.hears("ok");
  expect([scene.has("a"), scene.has("b")]).toEqual([false, false]);
  expect(origins().slice(1)).toEqual([
    { kind: "forward", typed: "" },
    { kind: "quote", typed: "Not that" },
  ]);
});

test("a link keeps its address, in a message and in what it replies to", async () => {
  const scene = await stage();
  const { bot } = await withBotHere(scene);
  const entities = [
    { offset: 0, length: 2 },
    { offset: 3, length: 4, url: "https://a.example" },
  ];
  const reply_to_message = { rich_message: { blocks: [{ text: { text: "that", url: "https://b.example" } }] } };
  bot.write("😀 this one", { entities, reply_to_message });
  await bot.hears("ok");
  expect(scene.sent()).toMatch(/😀 this \(https:..a.example\) one.*that \(https:..b.example\)/);
});

test("a formatted message keeps its lists, tables and folded parts", () => {
  const paragraph = (text) => [{ type: "paragraph", text }];
  const item = { label: "1.", has_checkbox: true, is_checked: true, blocks: paragraph(["Buy ", { text: "tea" }]) };
  const blocks = [
    { type: "list", items: [item] },
    { type: "divider" },
    { type: "table", cells: [[{ text: "a" }, {}, { text: "c" }]], caption: "Prices" },
    { type: "details", summary: "More", blocks: paragraph([{ expression: "x^2" }, { alternative_text: "🙂" }]) },
  ];
  expect(textOf({ rich_message: { blocks } })).toBe("1. [x] Buy tea\na |  | c\nPrices\nMore\nx^2🙂");
});

test("however a formatted message is nested, all its words come out, in order", () => {
  const { below, pick } = seeded(3);
  for (let round = 0; round < 200; round++) {
    let count = 0;
    const some = (make, depth) => Array.from({ length: 1 + below(3) }, () => make(depth + 1));
    const text = (depth) => (depth > 3 || below(2) ? `<${count++}>` : { text: some(text, depth) });
    const block = (depth) =>
      depth > 2 || below(2) ? { text: text(depth) } : { [pick(["blocks", "items"])]: some(block, depth) };
    const numbers = textOf({ rich_message: { blocks: some(block, 0) } }).match(/\d+/g);
    expect(numbers.map(Number)).toEqual([...Array(count).keys()]);
  }
});

test("a message that cannot be stored is refused with the cause, and the server goes on", async () => {
  const scene = await stage();
  const { bot } = await withBotHere(scene);
  bot.write("/help");
  await until(() => bot.sent.length === 1 && scene.read("../home/telegram.json").includes('"unfinished": []'));
  const mend = breakDisk(scene);
  bot.write("lost");
  await bot.hears("could not be stored");
  bot.write("/stop");
  await bot.hears("Nothing is running");
  mend();
  bot.write("kept");
  await until(() => bot.textsTo().includes("ok"));
  expect([scene.requests.length, scene.sent().includes("lost")]).toEqual([1, false]);
});

test("a kill at the first event of a message's run does not drop it in silence", async () => {
  const scene = await stage();
  const kill =
    'export default (agent) => { agent.hooks.push({ onEvent: () => process.kill(process.pid, "SIGKILL") }) }';
  const bot = await fakeTelegram();
  bot.write("Book the table");
  const args = ["--use", dirname(scene.write("../crash/extension.ts", kill))];
  await (await startServer(scene, { args, env: bot.env })).ended;
  await serve(scene, { env: bot.env });
  await bot.hears("interrupted");
  expect(scene.requests).toEqual([]);
});

test("a message during an approval denies the call, skips the rest, and steers", async () => {
  const scene = await stage(asks(["exec", { command: "touch a" }], ["exec", { command: "touch b" }]));
  const { bot } = await withBotHere(scene);
  bot.write("go");
  await bot.question("touch a");
  bot.write("No, leave it");
  await bot.hears("ok");
  expect([scene.has("a"), scene.has("b"), scene.requests.length]).toEqual([false, false, 2]);
  expect(scene.sent()).toMatch(/did not approve.*skipped.*No, leave it/i);
});

test("messages that arrive together are all heard, in order", async () => {
  const scene = await stage();
  const bot = await fakeTelegram();
  for (const text of ["one", "two", "three"]) bot.write(`number-${text}`);
  await serve(scene, { env: bot.env });
  await until(() => scene.requests.length > 0 && scene.sent().includes("number-three"));
  expect(scene.sent()).toMatch(/number-one.*number-two.*number-three/);
});

test("/help explains, /stop cancels, and /new begins a conversation that outlives a restart", async () => {
  const scene = await stage(() => {});
  const { bot, server, restart } = await withBot(scene);
  bot.write("/help");
  await bot.hears("/new");
  bot.write("earlier words");
  await until(() => scene.requests.length === 1);
  bot.write("/stop@some_bot");
  bot.write("straight after");
  await bot.hears("Cancelled");
  await bot.hears("ok");
  bot.write("/new");
  await bot.hears("This is a new conversation");
  await server.stop();
  await restart();
  scene.replies.push(says("afresh"));
  bot.write("later words");
  await bot.hears("afresh");
  expect(scene.sent()).not.toContain("earlier words");
  expect(bot.textsTo().join()).not.toContain("interrupted");
});

test("a question, a cut answer, a failure and an unknown command are told, but a failed attempt is not", async () => {
  const brokenOff = sse(frame({ content: "Lost words. ".repeat(900) }));
  const scene = await stage(asks(["wait", { question: "Which one?" }]), brokenOff, says("Half", "length"));
  scene.replies.push(refuses(400, { error: { message: "No such model" } }));
  const { bot } = await withBotHere(scene);
  for (const [text, expected] of [
    ["go", "Which one?"],
    ["That one", "length limit"],
    ["again", "No such model"],
    ["/absent", "no skill /absent"],
  ]) {
    bot.write(text);
    await bot.hears(expected);
  }
  expect(bot.textsTo().join()).not.toContain("Lost words");
});

test.each(["SIGKILL", "SIGTERM"])(
  "after %s in mid-run the chat is told once, and nothing runs twice",
  async (signal) => {
    const scene = await stage(() => {});
    const { bot, server, restart } = await withBot(scene, { forgetful: true });
    bot.write("only once");
    await until(() => scene.requests.length === 1);
    await server.stop(signal);
    const second = await restart();
    await bot.hears("interrupted");
    await second.stop();
    await restart();
    bot.write("/start");
    await bot.hears("/new");
    expect([bot.textsTo().length, scene.requests.length]).toEqual([2, 1]);
  },
);

test("a message is heard even if its id is one that Telegram has used before", async () => {
  const scene = await stage(says("first"), says("second"));
  const { bot, server, restart } = await withBot(scene);
  bot.write("one");
  await bot.hears("first");
  await until(() => bot.callsTo("getUpdates").length === 2);
  await server.stop();
  bot.startIdsAt(5000);
  await restart();
  bot.write("two");
  await bot.hears("second");
  expect(scene.requests).toHaveLength(2);
});

test("polling goes on after a proxy's error page, a webhook and a second poller", async () => {
  const scene = await stage();
  const bot = await fakeTelegram();
  bot.refusals.getUpdates = [
    "<html>Bad gateway</html>",
    refusal(409, "Conflict: can't use getUpdates method while webhook is active"),
    refusal(409, "Conflict: terminated by other getUpdates request"),
  ];
  const { printed } = await serve(scene, { env: bot.env });
  bot.write("go");
  await bot.hears("ok");
  expect(bot.callsTo("deleteWebhook")).toHaveLength(1);
  expect(printed.stderr).toMatch(/HTTP 502.*Removing the webhook.*Another program is polling/s);
});

test("a user who has blocked the bot costs only that message", async () => {
  const scene = await stage(says("first"), says("second"));
  const { bot, server } = await withBot(scene);
  bot.refusals.sendMessage = [refusal(403, "Forbidden: bot was blocked by the user")];
  bot.write("one");
  await until(() => server.printed.stderr.includes("blocked"));
  bot.write("two");
  await bot.hears("second");
  expect(bot.textsTo()).toEqual(["second"]);
});

test.each([
  [{ TELEGRAM_BOT_TOKEN: "123456:not-the-right-token" }, /TELEGRAM_BOT_TOKEN.*BotFather/],
  [{ TELEGRAM_BOT_TOKEN: "not-the-right shape" }, /TELEGRAM_BOT_TOKEN.*BotFather/],
  [{ TELEGRAM_ALLOW: "@ada" }, /TELEGRAM_ALLOW.*ids/],
  [{ TELEGRAM_API_URL: "nowhere" }, /TELEGRAM_API_URL/],
])("the setting %j ends the command with exit 2 and the fix", async (wrong, fix) => {
  const bot = await fakeTelegram();
  const { ended } = await startServer(await stage(), { env: { ...bot.env, ...wrong } });
  const { code, stdout, stderr } = await ended;
  expect([code, stderr]).toEqual([2, expect.stringMatching(fix)]);
  expect(stdout + stderr).not.toContain("not-the-right");
});

test("the token reaches no command, model, chat, output or stored file", async () => {
  const scene = await stage(asks(["exec", { command: "env > seen; cat .env" }]));
  scene.write(".env", `TELEGRAM_BOT_TOKEN=${BOT_TOKEN}`);
  const bot = await fakeTelegram();
  const server = await serve(scene, { args: ["-y"], env: { ...bot.env, BUN_CONFIG_VERBOSE_FETCH: "curl" } });
  bot.write(`My token is ${BOT_TOKEN}`);
  await bot.hears("ok");
  const { stdout, stderr } = await server.stop();
  const files = readdirSync(scene.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map((file) => readFileSync(join(file.parentPath, file.name), "utf8"));
  expect([scene.read("seen"), scene.sent(), stdout, stderr, ...stored].join()).not.toContain(BOT_TOKEN);
});

test("a job's answer goes to its chat even after /new, and NO_REPLY makes no sound at all", async () => {
  const add = (prompt) => ["schedule", { action: "add", in: 0.01, prompt }];
  const listCall = { index: 0, id: "look", function: { name: "schedule", arguments: '{"action":"list"}' } };
  const look = sse(frame({ content: "Let me look." }) + frame({ tool_calls: [listCall] }, "tool_calls"));
  const scene = await stage(asks(add("quiet"), add("loud")), () => {}, look, says("NO_REPLY."), says("Your tea!"));
  const { bot } = await withBot(scene, { args: ["-y"] });
  bot.write("go");
  await until(() => scene.requests.length === 2);
  bot.write("/new");
  await bot.hears("Cancelled");
  const typedBefore = bot.callsTo("sendChatAction").length;
  await bot.hears("Your tea!");
  expect(bot.textsTo()).toEqual(["This is a new conversation.", "Cancelled.", "Your tea!"]);
  expect(bot.callsTo("sendChatAction")).toHaveLength(typedBefore);
});

test("a reminder after /new runs in the new conversation, which is still a chat's", async () => {
  const scene = await stage(says("Noted."), says("Your tea!"), says("Snoozed."));
  const { bot, server } = await withBot(scene);
  bot.write("earlier words");
  await bot.hears("Noted.");
  bot.write("/new");
  await until(() => bot.sent.length === 2);
  const job = { id: "job-1", prompt: "tea", due: new Date(), session: `telegram-${OWNER}`, workspace: scene.work };
  scene.write("../home/schedules.json", JSON.stringify({ version: 1, nextId: 2, jobs: [job] }));
  await bot.hears("Your tea!");
  bot.write("snooze that");
  await bot.hears("Snoozed.");
  expect(scene.sent()).toMatch(/Your tea!.*snooze that/);
  expect(scene.sent()).not.toContain("earlier words");
  const session = JSON.parse(scene.read("../home/telegram.json")).sessions[OWNER];
  expect(JSON.parse(scene.read(scene.sessionFile(session)).split("\n")[0]).channel).toBe("telegram");
  expect(await server.json("GET conversations")).toContainEqual(expect.objectContaining({ session, title: "tea" }));
});

test("an approval that nobody answers is denied, and both the chat and the model hear that it timed out", async () => {
  const scene = await stage(asks(["exec", { command: "touch a" }]));
  const { bot } = await withBotHere(scene, { patienceSeconds: 0.001 });
  bot.write("go");
  await bot.hears("timed out");
  await until(() => scene.requests.length === 2);
  expect([scene.has("a"), scene.sent()]).toEqual([false, expect.stringContaining("timed out")]);
});

test("a stored version 1 state is obeyed, and a damaged one is reported and left alone", async () => {
  const scene = await stage();
  scene.write("../home/telegram.json", scene.read(join(PROJECT, "test/fixtures/telegram-v1.json")));
  const { bot, server } = await withBot(scene);
  bot.write("go");
  await bot.hears("ok");
  expect(bot.textsTo()[0]).toContain("interrupted");
  expect(scene.has(scene.sessionFile("telegram-7.0a1b2c3d"))).toBe(true);
  await server.stop();

  scene.write("../home/telegram.json", "{torn");
  const { code, stderr } = await (await startServer(scene, { env: bot.env })).ended;
  expect([code, stderr]).toEqual([2, expect.stringContaining("telegram.json is damaged")]);
  expect(scene.read("../home/telegram.json")).toBe("{torn");
});
