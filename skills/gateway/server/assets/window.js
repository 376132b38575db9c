// A picture of what fills the model's window in one request. Every request holds all of it again.

import { element } from "./dom.js";

const PARTS = { instructions: "Instructions", tools: "Tools", summary: "Summary", history: "History", fresh: "New" };

export const tokensIn = (window) => Object.keys(PARTS).reduce((sum, part) => sum + window[part], 0);
export const count = (tokens) => tokens.toLocaleString("en");

/** The whole width is the window, so what stays empty is the room that is left. */
export function windowBar(window) {
  const bar = element("div.bar");
  const share = (tokens) => `${(tokens / window.limit) * 100}%`;
  for (const part of Object.keys(PARTS).filter((part) => window[part] > 0)) {
    bar.appendChild(element(`span.${part}`)).style.width = share(window[part]);
  }
  if (window.compactAt) bar.appendChild(element("b")).style.left = share(window.compactAt);
  return bar;
}

export function windowPicture(window) {
  const share = ((tokensIn(window) / window.limit) * 100).toFixed(1);
  const caption = `About ${count(tokensIn(window))} tokens: ${share}% of the ${count(window.limit)} that fit.`;
  const mark = window.compactAt ? ` At the mark, ${count(window.compactAt)}, older messages are summarised.` : "";
  const legend = Object.entries(PARTS).map(([part, name]) => {
    return element("span", element(`span.swatch.${part}`), `${name} ${count(window[part])}`);
  });
  return element("div.window", windowBar(window), element("p.legend", ...legend), element("p", caption, mark));
}
