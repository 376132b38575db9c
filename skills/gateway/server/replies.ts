// What goes out to a chat app. A chat cannot stream or scroll through tool calls, so of a run's events it gets only
// the model's words, the questions, and any ending that needs explaining.

import { setTimeout as sleep } from "node:timers/promises";
import { BlockChunker, clip, describe } from "../../../agent-loop-mini.ts";
import { isJobPrompt, isNoReply } from "../schedule/jobs.ts";
import type { Approval } from "./approvals.ts";
import type { Channel } from "./channel.ts";
import type { GatewayEvent } from "./conversations.ts";

const TYPING_MS = 4000; // apps show it for about five seconds
const LAST_WORDS_MS = 2000;
const THINKING = /^\s*<(think|thinking|reasoning)>.*?(<\/\1>|$)/s;
const UNOPENED_THINKING = /^[^<]*\n<\/think>/; // some servers put the opening tag in the prompt
const TIMED_OUT = "That request for approval timed out, so the call was denied.";

/** A job is `unasked`: it must be able to come and go without a sound. */
type RunState = { unasked: boolean; hasReplied?: boolean; typing?: NodeJS.Timeout };

export class Replies {
  private channel: Channel;
  private log: (line: string) => void;
  private outboxes = new Map<string, Promise<void>>(); // by user
  private runs = new Map<string, RunState>(); // by session
  private closed = false;

  constructor(channel: Channel, log: (line: string) => void) {
    this.channel = channel;
    this.log = log;
  }

  show(user: string, event: GatewayEvent): void {
    if (event.type === "user") this.runs.set(event.session, { unasked: isJobPrompt(event.text) });
    const run = this.runs.get(event.session);
    if (!run) return;
    switch (event.type) {
      case "user":
        this.startTyping(user, run);
        break;
      case "steer":
        run.unasked = false;
        this.startTyping(user, run);
        break;
      case "assistant": {
        // A sent message cannot be recalled, so we wait for a whole reply: an attempt may yet fail and be made again.
        const text = withoutThinking(event.text);
        const isSilent = run.unasked && (event.calls.length > 0 || isNoReply(text));
        if (!isSilent) this.say(user, text);
        run.hasReplied = !isSilent;
        break;
      }
      case "warning":
        // Such as a cut answer. Those that come earlier are about the set-up, and would be repeated at each message.
        if (run.hasReplied && !run.unasked) this.say(user, event.message);
        break;
      case "approval":
        clearInterval(run.typing);
        this.ask(user, event, run);
        break;
      case "decision":
        this.inTurn(user, () => this.channel.withdraw(user, event.id));
        if (event.outcome === "timed out") this.say(user, TIMED_OUT);
        this.startTyping(user, run);
        break;
      case "final":
        clearInterval(run.typing);
        this.runs.delete(event.session);
        if (event.status !== "done") this.say(user, event.text); // a question, or why the run ended
        break;
    }
  }

  say(user: string, text: string): void {
    for (const block of this.blocksOf(text)) this.inTurn(user, () => this.channel.send(user, block));
  }

  /** The buttons go on the last block, below all that they approve. */
  private ask(user: string, { id, call, text }: Approval, run: RunState): void {
    const subject = run.unasked ? `A scheduled job's ${call.name}` : call.name;
    const blocks = this.blocksOf(`${subject} needs your approval:\n${clip(text)}`);
    const last = blocks.pop() ?? "";
    for (const block of blocks) this.inTurn(user, () => this.channel.send(user, block));
    this.inTurn(user, () => this.channel.ask(user, last, id));
  }

  private blocksOf(text: string): string[] {
    const chunker = new BlockChunker(this.channel.limit);
    return chunker.push(text.toWellFormed(), true);
  }

  private startTyping(user: string, run: RunState): void {
    clearInterval(run.typing);
    if (run.unasked) return;
    const show = (): Promise<void> => this.channel.showTyping(user).catch(() => {}); // not worth a report
    show();
    run.typing = setInterval(show, TYPING_MS).unref();
  }

  /** One thing at a time for each user, so that blocks arrive in order even if the app makes one of them wait. */
  inTurn(user: string, action: () => Promise<void>): void {
    const before = this.outboxes.get(user) ?? Promise.resolve();
    const done = before.then(async () => {
      try {
        if (!this.closed) await action();
      } catch (error) {
        if (!this.closed) this.log(`Could not reach ${this.channel.name} user ${user}: ${describe(error)}`);
      }
      if (this.outboxes.get(user) === done) this.outboxes.delete(user);
    });
    this.outboxes.set(user, done);
  }

  /** Waits a little for what is still to be sent, and drops the rest. */
  async close(): Promise<void> {
    for (const run of this.runs.values()) clearInterval(run.typing);
    const allSent = Promise.all(this.outboxes.values());
    await Promise.race([allSent, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
    this.closed = true;
  }
}

export const withoutThinking = (text: string): string => text.replace(THINKING, "").replace(UNOPENED_THINKING, "");
