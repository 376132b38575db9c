// What the layers share: the attempt in hand, what has been found out about the model, and the shape of a chat request.

import type { Agent, Args, Exchange, Question, Reply, Run } from "../../../agent-loop-mini.ts";

/** Takes an exchange, and returns one that does a little more. */
export type Layer = (inner: Exchange, attempt: Attempt) => Exchange;
export type Attempt = {
  question: Question;
  key: string;
  run: Run;
  protocol: string;
  owner: string; // the model and protocol whose echoes these are
  echoes: Echo[]; // those that this request sends back
  findings: Findings;
  heeded: Set<RegExp>; // the complaints that this request is mended for
  onThought?(words: string): void; // inner layers tell watch.ts what the model thinks
  onNews?(): void; // and that a frame was more than a ping
  written?: Reply; // the reply before any of it was dropped
};
/** Kept with a reply (echoes.ts). `fields` go back on its message, and `signatures` on its calls, by id. */
export type Echo = { model: string; fields: Args; signatures?: Args };

/** What an agent has found out about one model on one server. It is kept until the process ends. */
type Findings = {
  protocol?: string; // the one that the server asked for
  sessionsOnText: Set<string>; // those in which the model wrote a call as text
  complaints: Set<RegExp>; // those of mends.ts that the server has made
  staleEchoes: WeakSet<Echo>; // those that it has refused
  omitsOpeningTag?: boolean; // its thoughts have only a closing one
  window?: number; // the one that Ollama gives it
  toldWindow?: number; // the one that the user has heard of, or 0 if they have heard that it is unknown
};
const allFindings = new WeakMap<Agent, Record<string, Findings>>();

export function findingsOf(agent: Agent): Findings {
  const byModel = allFindings.get(agent) ?? {};
  allFindings.set(agent, byModel);
  const id = `${agent.model} ${agent.baseUrl}`;
  byModel[id] ??= { sessionsOnText: new Set(), complaints: new Set(), staleEchoes: new WeakSet() };
  return byModel[id];
}

/** A message of a chat request, as the file's toWire makes it. An echo adds further fields. */
export type WireMessage = { role: string; content: string; tool_calls?: WireCall[]; tool_call_id?: string } & Args;
type WireCall = { id: string; function: { name: string; arguments: string } } & Args;
type WireTool = { function: { name: string; description: string; parameters: Args } };
export const messagesOf = ({ body }: Exchange): WireMessage[] => body.messages as WireMessage[];
export const toolsOf = ({ body }: Exchange) => ((body.tools ?? []) as WireTool[]).map((tool) => tool.function);

/** The fields that a protocol passes on as they are: the model, LLM_EXTRA_BODY, and any that you add in the file. */
export function settingsOf({ body }: Exchange): Args {
  const { messages, tools, stream_options, ...settings } = body;
  return settings;
}

/** A chat request does not say which calls failed. Ids may repeat, so a result is known by its id and its output. */
export function failedResults(wire: WireMessage[], { messages }: Question): Set<WireMessage> {
  const results = messages.flatMap((message) => (message.role === "tool" ? message.toolResults : []));
  const failed = new Set(results.filter(({ ok }) => !ok).map(({ id, output }) => `${id} ${output}`));
  return new Set(wire.filter(({ tool_call_id: id, content }) => id && failed.has(`${id} ${content}`)));
}

/** A frame of chat completions, for a layer that translates another protocol's. */
export const asFrame = (delta: Args, finish_reason?: string): Args => ({ choices: [{ delta, finish_reason }] });
