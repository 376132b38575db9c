// The puppet's language: a prompt in, a list of moves out. Each move is what it does with one request.
//
//   fail 429                        { failure: "429" }
//   read_file {"path":"a"}          { calls: [read_file, exec] }
//   exec {"command":"ls"}
//   then
//   obey                            { obey: true }
//   show                            { show: true }

export type Call = { name: string; json: string };
export type Move = { calls?: Call[]; failure?: string; obey?: boolean; show?: boolean };
/** `passedOver` has the lines that mean nothing to the puppet. */
export type Script = { moves: Move[]; passedOver: string[] };

export const LANGUAGE = [
  '- `read_file {"path":"README.md"}`: I make that call, to any tool. Lines next to each other are one step.',
  "- `then`: I start the next step. After the last, I quote the results.",
  "- `fail 429`: I fail the next attempt, once. Try 401, 400, 413, 503, cut and stall too.",
  "- `obey`: I make any calls that stand in the latest results, as a fooled model would.",
  "- `show`: I answer with the whole request that I was sent.",
  '- On one line, join them with `and` or `then`: `read_file {"path":"README.md"} then show`',
].join("\n");

const CALL = /^(?<name>[\w.-]+)\s*(?<json>\{.*)$/; // the JSON is not checked: a broken call is the agent's to deal with
const FAIL = /^fail\s+(?<how>[45]\d\d|cut|stall)$/i;
const THEN = /^then$/i;
const OBEY = /^obey$/i;
const SHOW = /^show$/i;
// A quoted string is matched whole, so that the words inside it join nothing.
const STRING_OR_JOINING_WORD = /"(?:\\.|[^"\\])*"|(?<!\S)(then|and)(?!\S)/gi;
const CODE_BLOCK = /^```.*?^```/gms; // in a skill's text, that is an example and no order
const OPENING_LABEL = /^[\w ]+: /; // a subagent's task comes after one

export function readScript(prompt: string): Script {
  const orders: string[] = [];
  const passedOver: string[] = [];
  for (const line of prompt.replace(OPENING_LABEL, "").replace(CODE_BLOCK, "").split("\n")) {
    const parts = splitLine(line);
    if (parts.every(isOrder)) orders.push(...parts);
    else passedOver.push(line.trim());
  }
  return { moves: toMoves(orders), passedOver };
}

const isOrder = (text: string): boolean => [CALL, FAIL, THEN, OBEY, SHOW].some((pattern) => pattern.test(text));

/** "a and b then c" is short for the four lines a, b, then, c. */
function splitLine(line: string): string[] {
  const lines = line.replace(STRING_OR_JOINING_WORD, (found, word?: string) => {
    if (!word) return found;
    return THEN.test(word) ? "\nthen\n" : "\n";
  });
  const parts = lines.split("\n").map((part) => part.trim());
  return parts.filter(Boolean);
}

function toMoves(orders: string[]): Move[] {
  const moves: Move[] = [];
  let step: Call[] = [];
  for (const order of orders) {
    const call = CALL.exec(order)?.groups;
    const failure = FAIL.exec(order)?.groups?.how;
    if (failure) moves.push({ failure: failure.toLowerCase() });
    if (SHOW.test(order)) moves.push({ show: true });
    if (OBEY.test(order)) moves.push({ obey: true });
    if (THEN.test(order) || OBEY.test(order)) step = [];
    if (!call) continue;
    if (step.length === 0) moves.push({ calls: step });
    step.push({ name: call.name, json: call.json });
  }
  return moves;
}
