// The list of conversations. One that wants its user is marked there and in the tab's title, and named in a banner,
// which does not pull the reader away from the one on show.

import { api, get } from "./api.js";
import { shown } from "./conversation.js";
import { $, brief, update } from "./dom.js";

const TITLE = document.title;

let latest; // the listing on its way, and any that waits behind it
let isQueued = false;

/** Many events at once cost two listings, not one each. */
export function listConversations() {
  if (isQueued) return;
  isQueued = true;
  latest = Promise.allSettled([latest]).then(async () => {
    isQueued = false;
    await showList().catch(() => {}); // the other banner tells of a lost server
  });
}

function markOf({ asking, waiting, reminded }) {
  if (asking || waiting) return "Question";
  return reminded ? "Reminder" : "";
}

function labelOf(conversation) {
  const title = conversation.title || conversation.session;
  if (markOf(conversation)) return `● ${markOf(conversation)}: ${title}`;
  return conversation.running ? `(running) ${title}` : title;
}

async function showList() {
  const all = await get("conversations");
  const options = all.map((conversation) => new Option(labelOf(conversation), conversation.session));
  update($("conversations"), [new Option("New conversation", ""), ...options]);
  $("conversations").value = shown.session;
  $("delete").disabled = !shown.session;

  const marked = all.filter(markOf);
  document.title = marked.length > 0 ? `(${marked.length}) ${TITLE}` : TITLE;
  const other = marked.find(({ session }) => session !== shown.session);
  $("elsewhere").hidden = !other;
  if (other) $("elsewhere").value = other.session;
  if (other) update($("elsewhere"), [new Text(`${markOf(other)} in “${brief(other.title, 50)}”. Open it →`)]);

  const isBeingRead = !document.hidden && marked.some(({ session, reminded }) => reminded && session === shown.session);
  if (isBeingRead) await api("POST", `seen/${encodeURIComponent(shown.session)}`);
}
