// What arrives from a chat app: who may talk, which session is theirs, and the rule that no message runs twice.

import { type Agent, describe, validate } from "../../../agent-loop-mini.ts";
import { isLocked, SharedFile } from "../schedule/shared.ts";
import type { Channel, Inbox, Incoming } from "./channel.ts";
import { type Conversations, demoPromptOf, type GatewayEvent } from "./conversations.ts";
import { Replies } from "./replies.ts";

const REMEMBERED_MESSAGES = 200; // more than an app delivers at once
const COMMAND = /^\/(?<name>start|new|stop)(@\w+)?(\s|$)/i;
const WELCOME = `Send me a task. A message sent while I work steers me.
/new starts a new conversation, and /stop cancels what I am doing.`;
const INTERRUPTED = `The server was restarted while I was working, so that run was interrupted. Nothing has been \
repeated. Ask again if you still want it.`;

/** What must outlive a restart: the messages already taken, each user's session, and the runs not yet answered. */
type State = { version: number; seen: string[]; sessions: Record<string, string>; unfinished: string[] };
const TEXTS = { type: "array", items: { type: "string" } };
const STATE_SCHEMA = {
  type: "object",
  properties: { version: { enum: [1] }, seen: TEXTS, sessions: { type: "object" }, unfinished: TEXTS },
  required: ["version", "seen", "sessions", "unfinished"],
};

export class Chats implements Inbox {
  private agent: Agent;
  private conversations: Conversations;
  private channel: Channel;
  private replies: Replies;
  private state: SharedFile<State>;

  constructor(agent: Agent, conversations: Conversations, channel: Channel) {
    this.agent = agent;
    this.conversations = conversations;
    this.channel = channel;
    this.replies = new Replies(channel, agent.log);
    this.state = new SharedFile<State>(agent, {
      name: `${channel.name}.json`,
      empty: { version: 1, seen: [], sessions: {}, unfinished: [] },
      check: (state) => validate(state, STATE_SCHEMA, "file"),
    });
  }

  async serve(signal: AbortSignal): Promise<void> {
    const stopWatching = this.conversations.watch((event) => this.deliver(event));
    // A run that the shutdown cancels stays unfinished, and its chat is told at the next start.
    signal.addEventListener("abort", stopWatching);
    try {
      await this.reportInterrupted();
      await this.channel.listen(this, signal);
    } finally {
      await this.replies.close();
      this.channel.close();
    }
  }

  /** Whose chat a session lives in. The name says so, which is why a job's answer finds its way after a restart. */
  userOf(session: string): string | undefined {
    return this.channel.allowed.find((user) => `${session}.`.startsWith(`${this.firstSessionOf(user)}.`));
  }

  /** Whether its user has moved on with /new. */
  wasLeft(session: string): boolean {
    const user = this.userOf(session);
    return user !== undefined && this.sessionOf(user) !== session;
  }

  private firstSessionOf(user: string): string {
    return `${this.channel.name}-${user}`;
  }

  private sessionOf(user: string): string {
    return this.state.read().sessions[user] ?? this.firstSessionOf(user);
  }

  async receive({ id, user, text }: Incoming): Promise<void> {
    const reply = (words: string): void => this.replies.say(user, words);
    // Anyone can find a bot, and this one runs commands on your machine. So it is closed to all but a list.
    if (!this.channel.allowed.includes(user)) {
      const setting = `${this.channel.name.toUpperCase()}_ALLOW`;
      return reply(`This bot is private. Your id is ${user}. If it is yours, add that to ${setting} and restart it.`);
    }
    if (!(await this.takeOnce(id))) return;
    if (!text?.trim()) return reply("I can read only text.");

    const command = COMMAND.exec(text)?.groups?.name.toLowerCase();
    if (command === "start") return reply(WELCOME);
    if (command === "stop") return this.stop(user);
    if (command === "new") return this.startAfresh(user);
    const demoPrompt = demoPromptOf(this.agent);
    if (demoPrompt) reply(`No model is configured, so this is the demo. Its script knows one question: ${demoPrompt}`);
    // The run is not awaited: it may need a button pressed, and only the loop that called us can hear that.
    this.conversations.send(this.sessionOf(user), demoPrompt ?? text).catch((error) => reply(describe(error)));
  }

  /** An app delivers a message again if we died before confirming it. So it is noted on disk before it has effects. */
  private takeOnce(id: string): Promise<boolean> {
    return this.state.change((state) => {
      if (state.seen.includes(id)) return false;
      state.seen = [...state.seen, id].slice(-REMEMBERED_MESSAGES);
      return true;
    });
  }

  /** A job may be running in a conversation that the user has left, so all of theirs are stopped. */
  private stop(user: string): void {
    const running = this.conversations.running().filter((session) => this.userOf(session) === user);
    for (const session of running) this.conversations.cancel(session);
    if (running.length === 0) this.replies.say(user, "Nothing is running.");
  }

  private async startAfresh(user: string): Promise<void> {
    this.conversations.cancel(this.sessionOf(user));
    await this.state.change((state) => {
      state.sessions[user] = `${this.firstSessionOf(user)}.${crypto.randomUUID().slice(0, 8)}`;
    });
    this.replies.say(user, "This is a new conversation.");
  }

  press(user: string, question: string, allow: boolean): string {
    const approval = this.conversations.questions().find(({ id }) => id === question);
    if (!approval) return "That question is no longer open.";
    if (this.userOf(approval.session) !== user) return "That question is not yours to answer.";
    this.conversations.answer(question, allow);
    return allow ? "Allowed." : "Denied.";
  }

  /** A run is unfinished from its first event until its last message has gone out. */
  private deliver(event: GatewayEvent): void {
    const user = this.userOf(event.session);
    if (!user) return;
    if (event.type === "user") this.replies.inTurn(user, () => this.mark(event.session, "unfinished"));
    this.replies.show(user, event);
    if (event.type === "final") this.replies.inTurn(user, () => this.mark(event.session, "finished"));
  }

  private mark(session: string, as: "finished" | "unfinished"): Promise<void> {
    return this.state.change((state) => {
      state.unfinished = state.unfinished.filter((other) => other !== session);
      if (as === "unfinished") state.unfinished.push(session);
    });
  }

  private async reportInterrupted(): Promise<void> {
    for (const session of this.state.read().unfinished) {
      const user = this.userOf(session);
      if (!user || (await isLocked(this.agent, session))) continue; // if locked, another server is still at it
      this.replies.say(user, INTERRUPTED);
      this.replies.inTurn(user, () => this.mark(session, "finished"));
    }
  }
}
