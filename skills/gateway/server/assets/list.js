// The list of conversations. One that wants its user is marked there, in the tab's title, and in a banner.

import { api, get } from "./api.js";
import { chatFollower } from "./chat.js";
import { shown } from "./conversation.js";
import { $, brief, update } from "./dom.js";

const TITLE = document.title;

let latest; // the listing on its way, and any that waits behind it
let isQueued = false;
let here; // the entry of the one on show

/** Many events at once cost two listings, not one each. */
export function listConversations() {
  if (isQueued) return;
  isQueued = true;
  latest = Promise.allSettled([latest]).then(async () => {
    isQueued = false;
    await showList().catch(() => {}); // the other banner tells of a lost server
  });
}

function marksOf({ asking, waiting, reminded }) {
  return [(asking || waiting) && "Question", reminded && "Reminder"].filter(Boolean);
}

function labelOf(conversation) {
  const title = conversation.title || conversation.session;
  const marks = marksOf(conversation).join(", ");
  if (marks) return `● ${marks}: ${title}`;
  return conversation.running ? `(running) ${title}` : title;
}

async function showList() {
  const all = await get("conversations");
  const options = all.map((conversation) => new Option(labelOf(conversation), conversation.session));
  update($("conversations"), [new Option("New conversation", ""), ...options]);
  $("conversations").value = shown.session;
  $("delete").disabled = !shown.session;

  here = all.find(({ session }) => session === shown.session);
  const isEndInView = !document.hidden && chatFollower.following && getComputedStyle($("chat")).visibility !== "hidden";
  if (here?.reminded && isEndInView) return api("POST", `seen/${encodeURIComponent(here.session)}`);

  const count = all.flatMap(marksOf).length;
  document.title = count > 0 ? `(${count}) ${TITLE}` : TITLE;
  const unseen = all.find((one) => (one === here ? one.reminded : marksOf(one).length > 0));
  $("elsewhere").hidden = !unseen;
  if (!unseen) return;
  $("elsewhere").value = unseen.session;
  update($("elsewhere"), [new Text(`${brief(labelOf(unseen), 70)} →`)]);
}

$("chat").onscroll = () => {
  if (here?.reminded && chatFollower.following) listConversations();
};
