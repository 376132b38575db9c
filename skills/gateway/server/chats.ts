// What arrives from a chat app: who may talk, which session is theirs, and the rule that each message runs once.

import { setTimeout as sleep } from "node:timers/promises";
import { type Agent, type Args, describe } from "../../../agent-loop-mini.ts";
import { Store } from "../../shared/store.ts";
import { isLocked } from "../schedule/locks.ts";
import type { Channel, Inbox, Incoming } from "./channel.ts";
import type { Conversations } from "./conversations.ts";
import { helpFor } from "./help.ts";
import { promptFrom } from "./prompt.ts";
import { Replies } from "./replies.ts";

const REMEMBERED_MESSAGES = 200; // more than an app delivers at once
const PART_SHARE = 0.45; // an app that splits a paste looks for a break from about half of its limit on
export const WAITS = { nextPartMs: 1500, nextMessageMs: 300 };
const COMMAND = /^\/(?<name>start|help|new|stop)(@\w+)?(\s|$)/i;
const HELP = `Send me a task. A message sent while I work steers me.
/stop cancels what I am doing.
/new starts a new conversation.
/help shows this.`;
const INTERRUPTED = `The server was restarted while I was working, so that run was interrupted. Nothing has been \
repeated. Ask again if you still want it.`;
const PLAIN_TEXT = "The user reads your answers in a chat app that shows plain text. Write no Markdown, and be brief.";

/** What must outlive a restart: the messages taken, each user's session, and the session of each unanswered message. */
type State = { version: number; seen: string[]; sessions: Record<string, string>; unfinished: string[] };
const TEXTS = { type: "array", items: { type: "string" } };

export class Chats implements Inbox {
  header: Args; // marks a new session as a chat's
  private agent: Agent;
  private conversations: Conversations;
  private channel: Channel;
  private replies: Replies;
  private state: Store<State>;
  private pastes = new Map<string, Incoming[]>(); // by user: the parts that have come so far
  private isOpen = true;

  constructor(agent: Agent, conversations: Conversations, channel: Channel) {
    this.agent = agent;
    this.conversations = conversations;
    this.channel = channel;
    this.header = { channel: channel.name };
    this.replies = new Replies(channel, agent.log);
    this.state = new Store<State>(agent, {
      name: `${channel.name}.json`,
      empty: { version: 1, seen: [], sessions: {}, unfinished: [] },
      properties: { seen: TEXTS, sessions: { type: "object" }, unfinished: TEXTS },
    });
    agent.secrets.hide(channel.token);
    agent.hooks.push({
      systemPrompt: (run) => (this.userOf(run.session) && !run.header.parent ? PLAIN_TEXT : undefined),
    });
  }

  async serve(signal: AbortSignal): Promise<void> {
    // A run that the shutdown cancels stays unfinished, and its chat is told at the next start.
    signal.addEventListener("abort", () => {
      this.isOpen = false;
    });
    this.conversations.watch((event) => {
      const user = this.userOf(event.session);
      if (user && this.isOpen) this.replies.show(user, event);
    });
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
    return this.channel.allowed.find((user) => `${session}.`.startsWith(`${this.channel.name}-${user}.`));
  }

  /** The session that the user's chat is on, which /new changes. */
  sessionOf(user: string, state = this.state.read()): string {
    return state.sessions[user] ?? `${this.channel.name}-${user}`;
  }

  /** Acts when all that was said in that session has gone out, and not at all if the server stops first. */
  onceSent(session: string, action: () => Promise<void>): void {
    const user = this.userOf(session);
    if (user && this.isOpen) this.replies.inTurn(user, action);
  }

  async receive(message: Incoming): Promise<void> {
    const { user, text, forwardedFrom } = message;
    const reply = (words: string): void => this.replies.say(user, words);
    // Anyone can find a bot, and this one runs commands on your machine. So it is closed to all but a list.
    if (!this.channel.allowed.includes(user)) {
      const setting = `${this.channel.name.toUpperCase()}_ALLOW`;
      return reply(`This bot is private. Your id is ${user}. If it is yours, add that to ${setting} and restart it.`);
    }
    const command = forwardedFrom === undefined ? COMMAND.exec(text)?.groups?.name.toLowerCase() : undefined;
    try {
      const session = await this.takeOnce(message, command === "new");
      if (!session) return;
      // The run is not awaited: it may need a button pressed, and only the loop that called us can hear that.
      this.answer(session, message, command)
        .catch((error) => reply(describe(error)))
        .then(() => this.strikeOff(session));
    } catch (error) {
      if (command === "stop")
        this.stop(user); // even on a full disk
      else reply(`That message could not be stored, so it was not run: ${describe(error)}`);
    }
  }

  // An app delivers a message again if we died before confirming it. So one write, before the message has any effect,
  // notes both that it was taken and that it is owed an answer. Returns its session, unless it was taken before.
  private takeOnce({ id, user }: Incoming, startsAfresh: boolean): Promise<string | undefined> {
    return this.state.change((state) => {
      if (state.seen.includes(id)) return undefined;
      const session = this.sessionOf(user, state);
      state.seen = [...state.seen, id].slice(-REMEMBERED_MESSAGES);
      state.unfinished.push(session);
      if (startsAfresh) state.sessions[user] = `${this.channel.name}-${user}.${crypto.randomUUID().slice(0, 8)}`;
      return session;
    });
  }

  private strikeOff(session: string): void {
    const removeOne = ({ unfinished }: State): void => {
      if (unfinished.includes(session)) unfinished.splice(unfinished.indexOf(session), 1);
    };
    this.onceSent(session, () => this.state.change(removeOne));
  }

  private async answer(session: string, message: Incoming, command?: string): Promise<void> {
    const { user } = message;
    if (command === "start" || command === "help") return this.replies.say(user, helpFor(this.agent, HELP));
    if (command === "stop") return this.stop(user);
    if (command === "new") {
      if (this.pastes.delete(user)) this.replies.say(user, "Cancelled.");
      this.conversations.cancel(session);
      this.replies.say(user, "This is a new conversation.");
      const text = message.text.replace(COMMAND, "");
      if (text.trim()) await this.passOn(this.sessionOf(user), { ...message, text });
      return;
    }
    await this.passOn(session, message);
  }

  private async passOn(session: string, message: Incoming): Promise<void> {
    const { user } = message;
    const parts = [...(this.pastes.get(user) ?? []), message];
    this.pastes.set(user, parts);
    const waitMs = this.waitAfter(message, session);
    if (waitMs > 0) await sleep(waitMs);
    if (this.pastes.get(user) !== parts || !this.isOpen) return; // a later part has taken over, or a command
    this.pastes.delete(user);
    if (!parts.some(({ text }) => text.trim())) return this.replies.say(user, "I can read only text.");
    const { text, note, origin } = promptFrom(parts, this.channel.limit);
    await this.conversations.send(session, text, { header: this.header, note, origin });
  }

  // Nothing marks the parts of a long paste as one, nor a comment as belonging to the forward that follows it. So a
  // message may wait for the next. A short one does not keep a run waiting, which may be about to do what it forbids.
  private waitAfter({ text }: Incoming, session: string): number {
    if (text.length > this.channel.limit * PART_SHARE) return WAITS.nextPartMs;
    return this.conversations.running().includes(session) ? 0 : WAITS.nextMessageMs;
  }

  /** A job may be running in a conversation that the user has left, so all of theirs are stopped. */
  private stop(user: string): void {
    const hadPaste = this.pastes.delete(user);
    const running = this.conversations.running().filter((session) => this.userOf(session) === user);
    for (const session of running) this.conversations.cancel(session);
    if (running.length === 0) this.replies.say(user, hadPaste ? "Cancelled." : "Nothing is running.");
  }

  press(user: string, question: string, allow: boolean): string {
    const { approvals } = this.conversations;
    const approval = approvals.list().find(({ id }) => id === question);
    if (!approval) return "That question is no longer open.";
    if (this.userOf(approval.session) !== user) return "That question is not yours to answer.";
    approvals.settle(question, allow ? "allowed" : "denied");
    return allow ? "Allowed." : "Denied.";
  }

  private async reportInterrupted(): Promise<void> {
    const { unfinished } = this.state.read();
    for (const session of new Set(unfinished)) {
      const user = this.userOf(session);
      const hasOtherServer = await isLocked(this.agent, session).catch(() => false);
      if (!user || hasOtherServer) continue;
      this.replies.say(user, INTERRUPTED);
      for (const other of unfinished) if (other === session) this.strikeOff(session);
    }
  }
}
