// What goes out to a chat app. A chat cannot stream or scroll through tool calls, so of a run's events it gets only
// the model's words, the questions, and any ending that needs explaining. A job can come and go without a sound.

import { setTimeout as sleep } from "node:timers/promises";
import { BlockChunker, describe } from "../../../agent-loop-mini.ts";
import type { Approval } from "./approvals.ts";
import type { Channel } from "./channel.ts";
import type { GatewayEvent } from "./events.ts";

const TYPING_MS = 4000; // apps show it for about five seconds
const LAST_WORDS_MS = 2000;
const MAX_QUESTION_BLOCKS = 4;
const TIMED_OUT = "That request for approval timed out, so the call was denied.";
const TOO_LONG = "It is too long to show here. Answer it in the server's page, or write what to do instead.";

export class Replies {
  private channel: Channel;
  private log: (line: string) => void;
  private outboxes = new Map<string, Promise<void>>(); // by user
  private typing = new Map<string, NodeJS.Timeout>(); // by session
  private closed = false;

  constructor(channel: Channel, log: (line: string) => void) {
    this.channel = channel;
    this.log = log;
  }

  show(user: string, event: GatewayEvent): void {
    if (["user", "steer", "decision"].includes(event.type) && !event.job) this.startTyping(user, event.session);
    if (["approval", "final"].includes(event.type)) this.stopTyping(event.session);
    switch (event.type) {
      case "assistant":
        // A sent message cannot be recalled, so we wait for a whole reply: an attempt may yet fail and be made again.
        if (event.noReply && !event.job) this.say(user, "(The model had nothing to say.)");
        if (!event.job || event.calls.length === 0) this.say(user, event.answer ?? event.text);
        break;
      case "approval":
        this.ask(user, event);
        break;
      case "decision":
        this.inTurn(user, () => this.channel.withdraw(user, event.id));
        if (event.outcome === "timed out") this.say(user, TIMED_OUT);
        break;
      case "final":
        // Why a job's run ended is told in the reminder that follows.
        if (event.status === "waiting") this.say(user, event.text);
        else if (event.status !== "done" && !event.job) this.say(user, event.fault ?? event.text);
        break;
      case "reminder":
        this.say(user, event.text);
        break;
    }
  }

  say(user: string, text: string): void {
    for (const block of this.blocksOf(text)) this.inTurn(user, () => this.channel.send(user, block));
  }

  /** The buttons go below all that they approve, and only if all of it has arrived. */
  private ask(user: string, { id, call, text, job }: Approval & { job?: boolean }): void {
    const subject = job ? `A scheduled job's ${call.name}` : call.name;
    const blocks = this.blocksOf(`${subject} needs your approval:\n${text}`);
    this.inTurn(user, async () => {
      if (blocks.length > MAX_QUESTION_BLOCKS) return this.channel.send(user, `${subject} needs approval. ${TOO_LONG}`);
      for (const block of blocks.slice(0, -1)) await this.channel.send(user, block);
      await this.channel.ask(user, blocks[blocks.length - 1], id);
    });
  }

  private blocksOf(text: string): string[] {
    return new BlockChunker(this.channel.limit).push(text.toWellFormed(), true);
  }

  private startTyping(user: string, session: string): void {
    const show = (): Promise<void> => this.channel.showTyping(user).catch(() => {}); // not worth a report
    this.stopTyping(session);
    this.typing.set(session, setInterval(show, TYPING_MS).unref());
    show();
  }

  private stopTyping(session: string): void {
    clearInterval(this.typing.get(session));
    this.typing.delete(session);
  }

  /** One thing at a time for each user, so that blocks arrive in order even if the app makes one of them wait. */
  inTurn(user: string, action: () => Promise<void>): void {
    const before = this.outboxes.get(user) ?? Promise.resolve();
    const done = before.then(async () => {
      try {
        if (!this.closed) await action();
      } catch (error) {
        if (!this.closed) this.log(`In the chat with ${this.channel.name} user ${user}: ${describe(error)}`);
      }
      if (this.outboxes.get(user) === done) this.outboxes.delete(user);
    });
    this.outboxes.set(user, done);
  }

  /** Waits a little for what is still to be sent, and drops the rest. */
  async close(): Promise<void> {
    const allSent = Promise.all(this.outboxes.values());
    await Promise.race([allSent, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
    this.closed = true;
  }
}
