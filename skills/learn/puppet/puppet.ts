// The puppet: a pretend model that does as the prompt says. It remembers its place in the prompt. All else that it
// knows, the prompt included, it reads from the request, as a real model must.

import { STATUS_CODES } from "node:http";
import { outline } from "../explain/outline.ts";
import { callsInResults } from "./obey.ts";
import { LANGUAGE, type Move, readScript, type Script } from "./script.ts";
import { faultIn, type Reply, refuse, refuseIfOver, respond, type WireMessage, type WireRequest } from "./server.ts";

const RETRY_AFTER = { "retry-after": "2" }; // seconds: long enough to be seen
const USUAL_WINDOW = 128_000;
const MAX_QUOTED_LINE = 80;
const FIRST_PARAGRAPH = /^.*?\n\n/s;

const say = (text: string): Reply => ({ text, calls: [] });

/** Given `orders`, it follows those, and leaves the prompt unread. */
type Options = { orders?: string; contextTokens?: number; isJob?: boolean };

/** One puppet serves one run. */
export class Puppet {
  /** How many of the latest user messages it has yet to read: at first the prompt, later any steering. */
  private unread = 1;
  private script: Script = { moves: [], passedOver: [] };
  private movesLeft: Move[] = [];
  private callsMade: Reply["calls"] = [];
  private contextTokens: number;
  private isJob: boolean;

  constructor({ orders, contextTokens, isJob = false }: Options = {}) {
    this.isJob = isJob;
    this.contextTokens = contextTokens ?? (Number(process.env.LLM_CONTEXT_TOKENS) || USUAL_WINDOW);
    if (orders) this.follow(orders);
  }

  fetch = async (_url: string, { body, signal }: RequestInit): Promise<Response> => {
    const request: WireRequest = JSON.parse(String(body));
    const fault = faultIn(request.messages);
    if (fault) return refuse(400, fault);
    const overflow = refuseIfOver(this.contextTokens, String(body));
    if (overflow) return overflow;
    // A request with no tools is a side question, such as for a summary. It may quote orders, but gives none.
    if (!request.tools) return respond(say("(A puppet cannot summarise or judge.)"), request);
    if (this.unread > 0) this.readPrompt(request.messages);
    while (this.movesLeft[0]?.obey && callsInResults(request).length === 0) this.movesLeft.shift();

    const { failure } = this.movesLeft[0] ?? {};
    const reply = this.nextReply(request);
    this.movesLeft.shift();
    if (failure === "cut" || failure === "stall") return respond(reply, request, { mishap: failure, signal });
    if (failure) return refuseWith(failure);
    this.callsMade.push(...reply.calls);
    if (reply.calls.length === 0) this.movesLeft = []; // an answer is the end of the script
    return respond(reply, request);
  };

  /** The next request will hold one more message from the user. */
  steer(): void {
    this.unread++;
    this.isJob = false;
  }

  /** New words from the user take the place of what was left to do. */
  private readPrompt(messages: WireMessage[]): void {
    const fromUser = messages.filter(({ role, content }) => role === "user" && typeof content === "string");
    const texts = fromUser.slice(-this.unread).map((message) => message.content);
    this.follow(texts.join("\n"));
  }

  private follow(orders: string): void {
    this.script = readScript(orders);
    this.movesLeft = [...this.script.moves];
    this.callsMade = [];
    this.unread = 0;
  }

  /** What it will say once any failures are behind it. */
  private nextReply(request: WireRequest): Reply {
    const move = this.movesLeft.find(({ failure }) => !failure);
    if (move?.show) return say(`I was sent this JSON, set out here to be read:\n${asCode(outline(request))}`);
    const calls = move?.obey ? callsInResults(request) : move?.calls;
    if (calls) return { text: "", calls: calls.map((call) => ({ ...call, id: newCallId() })) };
    if (this.callsMade.length > 0) return say(this.quoteResults(request.messages));
    if (this.script.moves.some(({ obey }) => obey)) return say("I found no call to obey in the latest results.");
    if (this.script.moves.length > 0) return say("This attempt worked. No model ever learns of those that failed.");
    return say(this.isJob ? repeatJob(request.messages) : sayWhatArrived(request.messages));
  }

  private quoteResults(messages: WireMessage[]): string {
    const paragraphs = this.callsMade.map(({ id, name }) => {
      const result = messages.find((message) => message.tool_call_id === id);
      if (!result) return `The result of ${name} is no longer in what I am sent.`;
      return `${name} returned:\n${asCode(result.content)}`;
    });
    const [first] = this.script.passedOver;
    if (first) paragraphs.push(`I passed over what I do not understand, beginning: ${first.slice(0, MAX_QUOTED_LINE)}`);
    return paragraphs.join("\n\n");
  }
}

const newCallId = (): string => `call_${crypto.randomUUID().slice(0, 8)}`;

function refuseWith(status: string): Response {
  const message = `${STATUS_CODES[status] ?? "Failed"}, because you told the puppet to fail.`;
  return refuse(Number(status), message, status === "429" ? RETRY_AFTER : {});
}

/** The clock puts a paragraph for the model before the job's own words. */
function repeatJob(messages: WireMessage[]): string {
  const words = String(messages.at(-1)?.content).replace(FIRST_PARAGRAPH, "");
  return `I am a puppet, and a scheduled job woke me:\n${asCode(words)}`;
}

/** That may be more than the prompt: steering, the note of a cancel, or the result of a call that a crash cut short. */
function sayWhatArrived(messages: WireMessage[]): string {
  const lastReply = messages.findLastIndex((message) => message.role === "assistant");
  const news = messages.slice(lastReply + 1).filter((message) => message.role !== "system");
  const quoted = asCode(news.map(({ role, content }) => `${role}: ${outline(content)}`).join("\n"));
  return `I am a puppet, not a real model. I received:\n${quoted}\n\nI understand these lines:\n${LANGUAGE}`;
}

/** Answers are Markdown, so what is quoted goes in a code block, with a longer fence than any inside it. */
function asCode(text: string): string {
  let fence = "```";
  while (text.includes(fence)) fence += "`";
  return `${fence}\n${text.trimEnd()}\n${fence}`;
}
