// A channel is a chat app, cut down to what differs from one app to the next: carrying text and two buttons. All that
// concerns an agent is written once, for every app, in chats.ts and replies.ts. telegram.ts is the one to copy.
//
//   app ── Channel.listen ──▶ chats.ts ──▶ conversations.ts ──▶ the agent
//   app ◀── Channel.send ──── replies.ts ◀───── its events ◀────────┘

/** Only private chats are served, so a user's id is also the address of their chat. */
export type Channel = {
  name: string; // its sessions are named NAME-USER, and the setting that lists its users is NAME_ALLOW
  limit: number; // the longest message that the app takes
  token: string; // it is masked as a model's key is
  allowed: string[]; // user ids
  listen(inbox: Inbox, signal: AbortSignal): Promise<void>; // until the signal fires; rejecting ends the server
  send(user: string, text: string): Promise<void>;
  ask(user: string, text: string, question: string): Promise<void>; // sends the text with Allow and Deny buttons
  withdraw(user: string, question: string): Promise<void>; // takes those buttons away
  showTyping(user: string): Promise<void>;
  close(): void; // gives up on whatever is still being sent
};

export type Incoming = {
  id: string; // the same each time that the app delivers this message
  user: string;
  text: string; // empty for a sticker, say
  quote?: string; // what it replies to
  forwardedFrom?: string; // who wrote it, if the user only passed it on
};

/** What a channel calls when something arrives. Neither waits for a run. */
export type Inbox = {
  receive(message: Incoming): Promise<void>;
  press(user: string, question: string, allow: boolean): string; // returns a few words to show them
};
