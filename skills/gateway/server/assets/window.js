// A picture of what fills the model's window in one request. Every request holds all of it again.

import { element } from "./dom.js";
import { tokensIn } from "./labels.js";

const PARTS = { instructions: "Instructions", tools: "Tools", history: "History", fresh: "What is new" };

export function windowBar(window) {
  const bar = element("div.bar");
  bar.style.setProperty("--tokens", tokensIn(window));
  for (const part of Object.keys(PARTS)) {
    const piece = element(`span.${part}`);
    piece.style.flexGrow = window[part];
    if (window[part] > 0) bar.append(piece);
  }
  return bar;
}

export function windowPicture(window) {
  const count = (tokens) => tokens.toLocaleString("en");
  const share = ((tokensIn(window) / window.limit) * 100).toFixed(1);
  const caption = `About ${count(tokensIn(window))} tokens: ${share}% of the ${count(window.limit)} that fit.`;
  const legend = Object.entries(PARTS).map(([part, name]) => {
    return element("li", element(`span.${part}`), `${name} ${count(window[part])}`);
  });
  return element("figure", windowBar(window), element("ul.legend", ...legend), element("figcaption", caption));
}
