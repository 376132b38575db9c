// What the gateway's tests share: the server as a process or in this one, and a stand-in for Telegram on loopback.

import { onTestFinished } from "bun:test";
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { Approvals } from "../../skills/gateway/server/approvals.ts";
import { Conversations } from "../../skills/gateway/server/conversations.ts";
import { listen, PROJECT, until } from "../helpers.ts";

export const OWNER = 7;
export const BOT_TOKEN = "123456:a-token-for-tests";
const ADDRESS = /^(?<origin>http:\/\/127\.0\.0\.1:\d+)\/#token=(?<token>\w{32})$/m;

const shorterWaits = (folder) => `
  import { WAITS } from ${JSON.stringify(join(folder, "chats.ts"))};
  import { TICK } from ${JSON.stringify(join(folder, "clock.ts"))};
  import { BACKOFF } from ${JSON.stringify(join(folder, "telegram.ts"))};
  export default function () {
    BACKOFF.firstMs = 1;
    WAITS.nextMessageMs = 0;
    TICK.ms = 50;
  }`;

/** Unless the test brings one, Telegram is a stand-in even so: a token in your own .env must never be used. */
export async function startServer(scene, { args = [], env = {}, project = PROJECT } = {}) {
  const TELEGRAM_API_URL = env.TELEGRAM_API_URL ?? (await listen(() => {}));
  const hasty = scene.write("../hasty/extension.ts", shorterWaits(join(project, "skills/gateway/server")));
  return scene.start(["--use", dirname(hasty), ...args], {
    file: join(project, "skills/gateway/server/serve.ts"),
    env: { ...env, TELEGRAM_API_URL, OPEN_METEO_URL: TELEGRAM_API_URL },
  });
}

export async function serve(scene, options) {
  const { child, printed, ended } = await startServer(scene, options);
  await until(() => ADDRESS.test(printed.stdout) || child.exitCode !== null);
  const found = ADDRESS.exec(printed.stdout);
  if (!found) throw new Error(`The server did not start: ${printed.stderr}`);
  const { origin, token } = found.groups;

  function api(route, body, extra = {}) {
    const [method, path] = route.split(" ");
    const headers = { authorization: `Bearer ${token}` };
    const data = typeof body === "object" ? JSON.stringify(body) : body;
    return fetch(`${origin}/api/${path}`, { method, headers, body: data, ...extra });
  }
  async function chat(prompt, session = "s") {
    const stream = await (await api("POST chat", { prompt, session })).text();
    const frames = stream.split("\n\n").slice(0, -1);
    return frames.map((frame) => JSON.parse(frame.slice("data: ".length)));
  }
  function stop(signal = "SIGTERM") {
    child.kill(signal);
    return ended;
  }
  const json = async (route, body) => (await api(route, body)).json();
  return { address: found[0], origin, token, printed, api, json, chat, stop };
}

/** The gateway in this process, where a test can choose the time, or how long an approval may wait. */
export async function gatewayFor(scene, options) {
  const approvals = Object.assign(new Approvals(), options);
  const agent = await scene.agent({ use: ["schedule"], approve: (call, run) => approvals.ask(call, run) });
  const conversations = new Conversations(agent, approvals);
  const stop = new AbortController();
  onTestFinished(() => {
    stop.abort();
    return conversations.close();
  });
  const events = [];
  conversations.watch((event) => events.push(event));
  const idle = () => until(() => conversations.running().length === 0);
  return { agent, conversations, events, idle, chats: [], signal: stop.signal };
}

/** A reply of the model's that waits until the test lets it go. */
export function held(reply) {
  const gate = Promise.withResolvers();
  const respond = (response) => gate.promise.then(() => reply(response));
  return Object.assign(respond, { release: gate.resolve });
}

/** Makes each lock fail, and with that each write to AGENT_HOME, as a full disk does. Returns the way to mend it. */
export function breakDisk(scene) {
  const locks = join(scene.home, "locks");
  rmSync(locks, { recursive: true, force: true });
  scene.write(locks, "");
  return () => rmSync(locks);
}

/** `refusals` holds, by method, the answers that its next calls get. With `forgetful`, no update is ever confirmed. */
export async function fakeTelegram({ forgetful = false } = {}) {
  let updates = [];
  let nextId = 5000;
  const calls = [];
  const sent = [];
  const refusals = {};

  async function getUpdates({ offset = 0 }, response) {
    if (!forgetful) updates = updates.filter((update) => update.update_id >= offset);
    const due = () => updates.filter((update) => update.update_id >= offset);
    while (due().length === 0 && !response.destroyed) await Bun.sleep(10);
    return due();
  }

  async function answer(path, body, response) {
    const [, token, method] = /^\/bot(.*)\/(\w+)$/.exec(path);
    if (token !== BOT_TOKEN) return refusal(401, "Unauthorized");
    calls.push({ method, body, time: Date.now() });
    if (refusals[method]?.length) return refusals[method].shift();
    if (method === "getUpdates") return { ok: true, result: await getUpdates(body, response) };
    if (method !== "sendMessage") return { ok: true, result: true };
    if (!body.text.trim() || body.text.length > 4096) return refusal(400, "Bad Request: wrong length");
    sent.push({ ...body, message_id: nextId++ });
    return { ok: true, result: sent.at(-1) };
  }

  const url = await listen(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()));
    const reply = await answer(request.url, body, response);
    if (typeof reply === "string") response.writeHead(502).end(reply);
    else response.writeHead(reply.error_code ?? 200).end(JSON.stringify(reply));
  });

  const textsTo = (user = OWNER) => sent.filter(({ chat_id }) => chat_id === user).map(({ text }) => text);
  return {
    calls,
    sent,
    refusals,
    textsTo,
    env: { TELEGRAM_BOT_TOKEN: BOT_TOKEN, TELEGRAM_API_URL: url, TELEGRAM_ALLOW: `${OWNER}, 77` },
    callsTo: (name) => calls.filter(({ method }) => method === name),
    hears: (words, user = OWNER) => until(() => textsTo(user).some((text) => text.includes(words))),
    startIdsAt(id) {
      nextId = id;
    },
    write(text, { from = OWNER, type = "private", ...more } = {}) {
      updates.push({ update_id: nextId++, message: { from: { id: from }, chat: { id: from, type }, text, ...more } });
    },
    async question(words) {
      const find = () => sent.find(({ text, reply_markup }) => reply_markup && text.includes(words));
      await until(find);
      return find();
    },
    press(question, label, from = OWNER) {
      const button = question.reply_markup.inline_keyboard[0].find(({ text }) => text === label);
      const press = { id: `press-${nextId}`, from: { id: from }, data: button.callback_data };
      updates.push({ update_id: nextId++, callback_query: press });
    },
  };
}

export const refusal = (error_code, description, parameters) => ({ ok: false, error_code, description, parameters });
