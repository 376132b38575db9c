// The page never parses HTML. Elements are made here and text is put in as text, so no model, tool or file can add markup.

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

/** Keeps the end of a growing pane in view, unless the reader has scrolled up. */
export class Follower {
  following = true;
  #pane;
  #lastTop = 0;

  constructor(pane) {
    this.#pane = pane;
    pane.addEventListener("scroll", () => this.#notice());
    new ResizeObserver(() => this.keepUp()).observe(pane);
  }

  /** Call this after the pane has changed. */
  keepUp() {
    this.#notice();
    if (this.following) this.toEnd();
  }

  toEnd() {
    this.following = true;
    this.#pane.scrollTop = this.#pane.scrollHeight;
    this.#lastTop = this.#pane.scrollTop;
  }

  // Growth also moves the end away, so only a move upwards counts as the reader's.
  #notice() {
    const { scrollTop, scrollHeight, clientHeight } = this.#pane;
    if (scrollTop === this.#lastTop) return;
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PIXELS) this.following = true;
    else if (scrollTop < this.#lastTop) this.following = false;
    this.#lastTop = scrollTop;
  }
}
