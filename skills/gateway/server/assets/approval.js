// The request for approval. It sits above the message box, so that it is in view wherever the chat is scrolled to.

import { api } from "./api.js";
import { chatFollower, tell } from "./chat.js";
import { $, element, keepFocus } from "./dom.js";

const ARMING_MS = 700;
const FILE_TOOLS = ["write_file", "edit_file"]; // their preview is a line about the path, and then a diff
const DIFF_CLASSES = { "+": "div.added", "-": "div.removed" };

let shown;

/** Shows this question, or none. */
export function showApproval(approval) {
  if (approval?.id === shown) return;
  shown = approval?.id;
  if ($("approval").contains(document.activeElement)) keepFocus();
  $("approval").hidden = !approval;
  $("approval").replaceChildren();
  if (!approval) return;

  const allow = element("button.primary", "Allow");
  const deny = element("button", "Deny");
  const buttons = element("fieldset", allow, deny, element("small", "Or write what to do instead."));
  // The next question can appear under the pointer between the two halves of a double click. So the buttons are dead
  // for a moment, and the second click of a pair never counts.
  buttons.disabled = true;
  setTimeout(() => {
    buttons.disabled = false;
  }, ARMING_MS);
  for (const button of [allow, deny]) {
    button.onclick = (click) => {
      if (click.detail > 1) return;
      keepFocus();
      chatFollower.follow();
      buttons.disabled = true;
      api("POST", "approve", { id: approval.id, allow: button === allow }).catch((error) => {
        tell(error.message);
        buttons.disabled = false;
      });
    };
  }
  $("approval").append(element("strong", `${approval.call.name} needs your approval`), ...account(approval), buttons);
  // Many browsers hide their scroll bars, and what is out of sight is approved too.
  const text = $("approval").querySelector("pre");
  const more = element("span.mark", "There is more: scroll to see it all.");
  const fitMark = () => (text.scrollHeight > text.clientHeight ? text.after(more) : more.remove());
  new ResizeObserver(fitMark).observe(text);
}

function account({ call, text }) {
  if (!call.preview || !FILE_TOOLS.includes(call.name)) return [element("pre", text)];
  const [summary, ...diff] = text.split("\n");
  const lines = element("pre");
  for (const line of diff) lines.append(element(DIFF_CLASSES[line[0]] ?? "div", line));
  return [element("p", summary), lines];
}
