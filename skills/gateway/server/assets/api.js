// Talking to the server. The token and the conversation on show are kept after the # of the address.

const STOPPED = `The server has stopped, or cannot be reached. Your conversations are saved. \
Start it again with “bun run serve”, and open the address that it prints.`;
const WRONG_TOKEN = `This address has no token, or an old one: the server makes a new one each time it starts. \
Open the address that it printed.`;

const address = () => new URLSearchParams(location.hash.slice(1));

export const sessionInAddress = () => address().get("session");

export function rememberSession(session) {
  const changed = address();
  changed.set("session", session);
  history.replaceState(null, "", `#${changed}`);
}

/** Throws an error that a person can act on. It has a `status` if the server answered. */
export async function api(method, path, body, signal) {
  const headers = { authorization: `Bearer ${address().get("token")}` };
  const options = { method, headers, signal, body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error(STOPPED);
  });
  if (response.ok) return response;
  const message = response.status === 401 ? WRONG_TOKEN : (await response.json()).error;
  throw Object.assign(new Error(message), { status: response.status });
}

export async function get(path) {
  const response = await api("GET", path);
  return response.json();
}

/** Hears the events of every conversation. It ends only by throwing. (EventSource could not send the token.) */
export async function hearEvents(listener, signal) {
  const response = await api("GET", "events", undefined, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (true) {
    const { done, value } = await reader.read().catch(() => ({ done: true }));
    if (done) throw new Error(STOPPED);
    const frames = (unfinished + value).split("\n\n");
    unfinished = frames.pop();
    for (const frame of frames) listener(JSON.parse(frame.slice("data: ".length)));
  }
}
