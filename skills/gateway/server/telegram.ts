// Telegram, by "long polling": we ask for news, and Telegram holds the request open until it has some. So the bot
// needs no public address. Each call is a POST of JSON to https://api.telegram.org/botTOKEN/METHOD.
//
//   getUpdates {"timeout":30}   →   [{"update_id":5000,"message":{"from":{"id":7},"text":"Hello",…}}]
//   getUpdates {"offset":5001}      confirms all before 5001; until then, they are delivered again

import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { type Args, deadline, describe } from "../../../agent-loop-mini.ts";
import type { Channel, Inbox } from "./channel.ts";
import { authorOf, type Source, textOf, type Words } from "./telegram-text.ts";

const POLL_SECONDS = 30;
const ANSWER_SECONDS = POLL_SECONDS + 15; // a connection can die without a word
export const BACKOFF = { firstMs: 500, mostMs: 30_000 };
const TOKEN = /^\d+:[\w-]+$/;
const USER_ID = /^\d+$/;
const TOKEN_ADVICE =
  "Ask @BotFather in Telegram for your bot's token, which is like 123456:ABC-def, and put it in .env.";

type Message = Words & {
  from?: { id: number }; // of a forwarded message, the user who forwarded it
  chat: { type: string };
  forward_origin?: Source;
  reply_to_message?: Words;
  quote?: Words;
};
export type Update = {
  update_id: number;
  message?: Message;
  callback_query?: { id: string; from: { id: number }; data?: string };
};
type Refusal = { ok: false; error_code: number; description: string; parameters?: { retry_after?: number } };
export type Answer<Result> = { ok: true; result: Result } | Refusal;
type Settings = { token: string; url: string; allowed: string[] };

/** Undefined if Telegram is off. */
export function readTelegramSettings(env = process.env): Settings | undefined {
  const token = env.TELEGRAM_BOT_TOKEN?.trim();
  if (!token) return undefined;
  env.TELEGRAM_BOT_TOKEN = ""; // so that no program we start inherits it
  if (!TOKEN.test(token)) throw new Error(`TELEGRAM_BOT_TOKEN is not a bot's token. ${TOKEN_ADVICE}`);
  const url = env.TELEGRAM_API_URL?.trim().replace(/\/+$/, "") || "https://api.telegram.org";
  if (!url.startsWith("http") || !URL.canParse(url)) throw new Error("TELEGRAM_API_URL is not an http(s) URL.");
  const allowed = (env.TELEGRAM_ALLOW ?? "").split(/[\s,]+/).filter(Boolean);
  if (!allowed.every((id) => USER_ID.test(id))) {
    throw new Error("TELEGRAM_ALLOW takes numeric user ids, with commas. Empty it, and the bot will tell you yours.");
  }
  return { token, url, allowed };
}

export class Telegram implements Channel {
  name = "telegram";
  limit = 4096;
  token: string;
  allowed: string[];
  private url: string;
  private log: (line: string) => void;
  private closing = new AbortController();
  private messageIds = new Map<string, number>(); // by question: the message that has its buttons

  constructor({ token, allowed, url }: Settings, log: (line: string) => void) {
    this.token = token;
    this.allowed = allowed;
    this.url = url;
    this.log = log;
  }

  async listen(inbox: Inbox, signal: AbortSignal): Promise<void> {
    const wanted = { timeout: POLL_SECONDS, allowed_updates: ["message", "callback_query"] };
    let offset: number | undefined;
    while (!signal.aborted) {
      const updates = await this.call<Update[]>("getUpdates", { ...wanted, offset }, signal);
      offset = undefined; // it is sent only once, because after a quiet week Telegram's ids start again anywhere
      for (const update of updates) {
        if (signal.aborted) return;
        await this.pass(update, inbox);
        offset = update.update_id + 1;
      }
    }
  }

  private async pass(update: Update, inbox: Inbox): Promise<void> {
    const { message, callback_query: press } = update;
    if (message?.from && message.chat.type === "private") {
      const id = createHash("sha256").update(JSON.stringify(update)).digest("hex").slice(0, 16); // update_id may recur
      const quoted = message.quote ?? message.reply_to_message; // the part that the user picked out, or else all
      const quote = quoted && textOf(quoted);
      const forwardedFrom = message.forward_origin && authorOf(message.forward_origin);
      await inbox.receive({ id, user: String(message.from.id), text: textOf(message), quote, forwardedFrom });
    }
    if (press) {
      const [choice, question] = (press.data ?? "").split(":");
      const text = inbox.press(String(press.from.id), question, choice === "allow");
      // The button spins until it is answered. A late answer is refused, which does no harm.
      this.call("answerCallbackQuery", { callback_query_id: press.id, text }).catch(() => {});
    }
  }

  async send(user: string, text: string): Promise<void> {
    await this.sendMessage(user, { text });
  }

  async ask(user: string, text: string, question: string): Promise<void> {
    const buttons = [
      { text: "Allow", callback_data: `allow:${question}` },
      { text: "Deny", callback_data: `deny:${question}` },
    ];
    const sent = await this.sendMessage(user, { text, reply_markup: { inline_keyboard: [buttons] } });
    this.messageIds.set(question, sent.message_id);
  }

  async withdraw(user: string, question: string): Promise<void> {
    const messageId = this.messageIds.get(question);
    this.messageIds.delete(question);
    if (messageId) await this.call("editMessageReplyMarkup", { chat_id: Number(user), message_id: messageId });
  }

  async showTyping(user: string): Promise<void> {
    await this.attempt("sendChatAction", { chat_id: Number(user), action: "typing" }, this.closing.signal);
  }

  close(): void {
    this.closing.abort();
  }

  // With no parse_mode, text is shown as it is. With no preview, Telegram does not visit a link that a model wrote,
  // which could carry your data to a stranger.
  private sendMessage(user: string, content: Args): Promise<{ message_id: number }> {
    return this.call("sendMessage", { chat_id: Number(user), link_preview_options: { is_disabled: true }, ...content });
  }

  /** Tries until Telegram agrees, or refuses for good. */
  private async call<Result>(method: string, body: Args, signal = this.closing.signal): Promise<Result> {
    let lastProblem = "";
    for (let failures = 0; ; failures++) {
      const answer = await this.attempt<Result>(method, body, signal);
      if (answer.ok) return answer.result;
      signal.throwIfAborted();
      const { error_code: code, description, parameters } = answer;
      const problem = `Telegram's ${method} failed: ${description.replaceAll(this.token, "TOKEN")}.`;
      if (code === 401 || code === 404) throw new Error(`${problem} TELEGRAM_BOT_TOKEN is wrong. ${TOKEN_ADVICE}`);
      const mayPass = method === "getUpdates" || code === 429 || code >= 500;
      if (!mayPass) throw new Error(problem);

      // A 409 means that the bot's messages go elsewhere: to a webhook, which we can remove, or to a second poller.
      let cure = code === 409 ? "Another program is polling for this bot: stop one of the two." : "Trying again.";
      if (code === 409 && description.includes("webhook")) {
        cure = "Removing the webhook.";
        await this.attempt("deleteWebhook", {}, signal);
      }
      if (problem !== lastProblem) this.log(`${problem} ${cure}`);
      lastProblem = problem;
      const backoffMs = Math.min(BACKOFF.firstMs * 2 ** failures, BACKOFF.mostMs);
      await sleep(parameters?.retry_after ? parameters.retry_after * 1000 : backoffMs, undefined, { signal });
    }
  }

  /** Never throws. Whatever is not Telegram's own answer, such as a proxy's page, counts as a server's error. */
  private async attempt<Result>(method: string, body: Args, signal: AbortSignal): Promise<Answer<Result>> {
    const limit = deadline(ANSWER_SECONDS, signal);
    try {
      const response = await fetch(`${this.url}/bot${this.token}/${method}`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(body),
        signal: limit.signal,
        verbose: false, // or a setting could make Bun print the address, token and all
      });
      const answer = (await response.json().catch(() => undefined)) as Answer<Result> | undefined;
      if (typeof answer?.ok !== "boolean") throw new Error(`HTTP ${response.status}, but not from the Bot API`);
      return answer.ok ? answer : { ...answer, description: answer.description ?? response.statusText };
    } catch (error) {
      return { ok: false, error_code: 500, description: describe(error) };
    } finally {
      clearTimeout(limit.timer);
    }
  }
}
