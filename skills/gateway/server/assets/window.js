// A picture of what fills the model's window in one request. Every request holds all of it again.

import { element } from "./dom.js";

const PARTS = { instructions: "Instructions", tools: "Tools", history: "History", fresh: "What is new" };

export const tokensIn = ({ instructions, tools, history, fresh }) => instructions + tools + history + fresh;
export const count = (tokens) => tokens.toLocaleString("en");

/** The whole width is the window, so what stays empty is the room that is left. */
export function windowBar(window) {
  const bar = element("div.bar");
  for (const part of Object.keys(PARTS).filter((part) => window[part] > 0)) {
    const piece = bar.appendChild(element(`span.${part}`));
    piece.style.width = `${(window[part] / window.limit) * 100}%`;
  }
  return bar;
}

export function windowPicture(window) {
  const share = ((tokensIn(window) / window.limit) * 100).toFixed(1);
  const caption = `About ${count(tokensIn(window))} tokens: ${share}% of the ${count(window.limit)} that fit.`;
  const legend = Object.entries(PARTS).map(([part, name]) => {
    return element("span", element(`span.swatch.${part}`), `${name} ${count(window[part])}`);
  });
  return element("div.window", windowBar(window), element("p.legend", ...legend), element("p", caption));
}
