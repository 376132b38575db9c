// An address can carry whatever the model has read, as in https://evil.example/?note=THE-PASSWORD. So the model fetches
// unasked only an address that it was given: by the user, by a search, or by a page. What a model wrote gives none.

import { type Hooks, type Message, type Run, readJsonLines } from "../../../agent-loop-mini.ts";

const START = /https?:\/\/|(?<![\w/.@-])(?=[\w-]+\.[a-z])/.source; // people often leave out the https://
const CHARACTER = /(?!\]\()[^\s<>"`()\u3000-\u303f\uff00-\uffef]/.source; // not the ]( of a link, nor CJK punctuation
const IN_BRACKETS = /\([^\s()]{0,200}\)/.source;
const ADDRESS = new RegExp(`(?<scheme>${START})(?:${CHARACTER}|${IN_BRACKETS}){1,8000}`, "gi");
const PUNCTUATION_AFTER = /[.,;:!?'’”»*\]]{1,5}$/;

/** Without the part after #, which no server is sent. */
export function toUrl(address: string): URL {
  if (!URL.canParse(address)) throw new Error(`"${address}" is not a URL. It should start with https://`);
  return new URL(address.split("#")[0]);
}

// An older release stored a job's prompt, or a quote, just as it stored what the user typed. So a session that we see
// begin is marked, and in any other, only the latest prompt and its steering are known to be what they seem.
export const markNewSessions: Hooks = {
  beforeRun(run) {
    run.header = { ...run.header, hasOrigins: true };
  },
};

/** It goes by the session's file, which also has the messages that a summary has replaced. */
export function wasGiven(url: URL, run: Run, session = run.session): boolean {
  const entries = readJsonLines(run.agent.sessions.path(session));
  const parent = entries[0]?.parent; // only a subagent has one, and a model wrote its prompt
  const trustedFrom = entries[0]?.hasOrigins
    ? 0
    : entries.findLastIndex(({ role, source }) => role === "user" && !source);
  let wasSearchedFor = false; // a search may just repeat its query
  for (const [at, message] of (entries as Message[]).entries()) {
    if (message.role === "user") {
      const isFromUser = message.source ? message.source === "steer" : !parent;
      const typed = message.origin ? (message.origin.typed ?? "") : message.text;
      if (isFromUser && at >= trustedFrom && names(typed, url)) return true;
    } else if (message.role === "assistant") {
      wasSearchedFor ||= message.calls.some(({ name, args }) => name === "web_search" && names(`${args?.query}`, url));
    } else if (message.role === "tool") {
      const givers = wasSearchedFor ? ["web_fetch"] : ["web_fetch", "web_search"];
      if (message.toolResults.some(({ name, ok, output }) => ok && givers.includes(name) && names(output, url)))
        return true;
    }
  }
  return typeof parent === "string" && wasGiven(url, run, parent);
}

/** Whether the text holds that very address: no part of one, and nothing more. */
function names(text: string, url: URL): boolean {
  const isIt = (address: string): boolean => URL.canParse(address) && toUrl(address).href === url.href;
  for (const match of text.matchAll(ADDRESS)) {
    const address = match.groups?.scheme ? match[0] : `https://${match[0]}`;
    if (isIt(address) || isIt(address.replace(PUNCTUATION_AFTER, ""))) return true;
  }
  return false;
}
