// The page never parses HTML. Text is put into elements as text, so no model, tool or file can add markup.

const NEAR_END_PIXELS = 8;

export const $ = (id) => document.getElementById(id);

/** As in element("p.note", "Hello"). Each child is a node or a string. */
export function element(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children);
  return made;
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

/** Keeps the end of a growing pane in view, unless the reader has scrolled up or selected something in it. */
export class Follower {
  following = true;
  #pane;
  #limit; // an element that is not to be scrolled out at the top
  #lastTop = 0;

  constructor(pane) {
    this.#pane = pane;
    pane.addEventListener("scroll", () => this.#notice());
    new ResizeObserver(() => this.keepUp()).observe(pane);
  }

  /** Call this after the pane has changed. */
  keepUp() {
    this.#notice();
    const selection = getSelection();
    if (!selection.isCollapsed && this.#pane.contains(selection.anchorNode)) this.following = false;
    if (this.following) this.toEnd();
  }

  followUpTo(limit) {
    this.#limit = limit;
    this.#lastTop = this.#pane.scrollTop;
    this.following = true;
  }

  toEnd() {
    this.following = true;
    this.#pane.scrollTop = this.#limit?.offsetTop ?? this.#pane.scrollHeight;
    this.#lastTop = this.#pane.scrollTop;
  }

  // Growth also moves the end away, so only a move that we did not make counts as the reader's.
  #notice() {
    const { scrollTop, scrollHeight, clientHeight } = this.#pane;
    if (scrollTop === this.#lastTop) return;
    this.following = scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS;
    this.#limit = undefined;
    this.#lastTop = scrollTop;
  }
}
