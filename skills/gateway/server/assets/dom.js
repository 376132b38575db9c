// The page never parses HTML. Text is put into elements as text, so no model, tool or file can add markup.

const NEAR_END_PIXELS = 4;

export const $ = (id) => document.getElementById(id);

/** As in element("p.note", "Hello"). Each child is a node or a string. */
export function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
}

/** Its label is drawn by the style sheet, so that it is no part of a selection. */
export function copyButton(text) {
  const button = Object.assign(element("button.copy"), { value: text, ariaLabel: "Copy" });
  const say = (label) => () => button.setAttribute("aria-label", label);
  button.onclick = () => navigator.clipboard.writeText(text).then(say("Copied"), say("Not copied"));
  button.onblur = say("Copy");
  return button;
}

/** The button that had the focus is about to go. On a touch screen, focusing the message box would raise a keyboard. */
export function keepFocus() {
  const isTouch = matchMedia("(pointer: coarse)").matches;
  $(isTouch ? "chat" : "prompt").focus();
}

export function brief(text, length) {
  const start = text.slice(0, length).replace(/\s+/g, " ").trim();
  return text.length > length ? `${start}…` : start;
}

/** Makes `parent` hold `wanted`, but leaves in place what is there already, and with that the reader's selection. */
export function update(parent, wanted) {
  const old = [...parent.childNodes];
  for (const [at, node] of wanted.entries()) {
    const have = old[at];
    if (!have) parent.append(node);
    else if (have instanceof Text && node instanceof Text) updateText(have, node.data);
    else if (have.cloneNode().isEqualNode(node.cloneNode())) update(have, [...node.childNodes]);
    else have.replaceWith(node);
  }
  for (const extra of old.slice(wanted.length)) extra.remove();
}

function updateText(node, text) {
  if (text.startsWith(node.data)) node.appendData(text.slice(node.length));
  else if (node.data.startsWith(text)) node.deleteData(text.length, node.length);
  else node.data = text;
}

// Keeps the end of a growing pane in view, unless the reader has scrolled away or selected something in it. We scroll
// after each change, before the browser reports a move. So a move to any other place is the reader's.
export class Follower {
  #pane;
  #limit; // an element that is not to be scrolled out at the top
  #ourTop = 0;
  following = true;

  constructor(pane) {
    this.#pane = pane;
    const changes = { childList: true, characterData: true, subtree: true };
    new MutationObserver(() => this.#keepUp()).observe(pane.parentNode, changes);
    new ResizeObserver(() => this.#keepUp()).observe(pane);
    pane.addEventListener("scroll", () => {
      if (pane.scrollTop === this.#ourTop) return;
      this.following = pane.scrollHeight - pane.scrollTop - pane.clientHeight < NEAR_END_PIXELS;
      this.#limit = undefined;
      this.#ourTop = pane.scrollTop;
    });
  }

  follow(limit) {
    this.#limit = limit;
    this.following = true;
    requestAnimationFrame(() => this.#keepUp());
  }

  #keepUp() {
    const selection = getSelection();
    if (!selection.isCollapsed && this.#pane.contains(selection.anchorNode)) this.following = false;
    if (!this.following) return;
    this.#pane.scrollTop = this.#limit?.offsetTop ?? this.#pane.scrollHeight;
    this.#ourTop = this.#pane.scrollTop;
  }
}
