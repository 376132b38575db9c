// Reading an HTTP reply, which is one JSON message or an SSE stream of them. A server may close a stream before the
// answer, once it has given an event an id. It then keeps the rest until we ask for what came after that id.
//
//   POST                       ← id: 7 ⏎ retry: 500 ⏎ data: ⏎⏎        and the stream ends
//   GET, Last-Event-ID: 7      ← id: 8 ⏎ data: {"id":2,"result":…}    500 ms later

import { text as wholeText } from "node:stream/consumers";
import { asObject, parseJson, SSEParser } from "../../../agent-loop-mini.ts";
import { MAX_MESSAGE, type Message } from "./rpc.ts";

const USUAL_RETRY_MS = 1000;
const MIN_RETRY_MS = 50;
const ID_LINE = /^id: ?(?<id>.*)/;
const RETRY_LINE = /^retry: ?(?<ms>\d{1,9})$/; // any longer would overflow a timer
const TOO_LARGE = new Error("The server sent a message of over 32 MB.");

/** Where a stream has got to, and how long the server wants us to wait before we go on from there. */
export type Bookmark = { id?: string; retryMs?: number };

export const pauseFor = ({ retryMs = USUAL_RETRY_MS }: Bookmark): number => Math.max(retryMs, MIN_RETRY_MS);
export const isStream = ({ headers }: Response): boolean =>
  /text\/event-stream/.test(headers.get("content-type") ?? "");
export const bodyOf = (response: Response): Promise<string> => wholeText(piecesOf(response));

/** Moves the bookmark as it reads. A stream that breaks after a bookmark has merely ended. */
export async function* messagesIn(response: Response, bookmark: Bookmark): AsyncGenerator<Message> {
  const toMessage = (json: string): Message => asObject(parseJson(json));
  if (!isStream(response)) {
    yield toMessage(await bodyOf(response));
    return;
  }
  const parser = new SSEParser();
  const moveBookmark = follower(bookmark);
  try {
    for await (const text of piecesOf(response)) {
      moveBookmark(text);
      for (const { data } of parser.push(text)) yield toMessage(data);
    }
  } catch (error) {
    if (!bookmark.id || error === TOO_LARGE) throw error;
  }
  for (const { data } of parser.push("\n\n")) yield toMessage(data);
}

/** Reads the two fields that SSEParser passes over. An id counts only when its event is whole, or we would skip that. */
function follower(bookmark: Bookmark): (text: string) => void {
  let unfinished = "";
  let { id } = bookmark;
  return (text) => {
    const lines = text.replaceAll("\r", "").split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      id = ID_LINE.exec(line)?.groups?.id ?? id;
      const ms = RETRY_LINE.exec(line)?.groups?.ms;
      if (ms) bookmark.retryMs = Number(ms);
      if (line === "") bookmark.id = id;
    }
  };
}

async function* piecesOf(response: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let size = 0;
  for await (const bytes of response.body ?? []) {
    size += bytes.length;
    if (size > MAX_MESSAGE) throw TOO_LARGE;
    yield decoder.decode(bytes, { stream: true });
  }
}
