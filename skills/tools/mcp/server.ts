// One server, for as long as the agent lives. Its connection may be lost, and the next call then opens another.
// A call is sent again only if the server has said that it did not run: one that got no answer may have had its effect.

import { type Args, asObject, deadline, describe } from "../../../agent-loop-mini.ts";
import { type Connection, connect, NEW_VERSION, request, shakeHands, WRONG_HEADERS } from "./client.ts";
import { callHeaders, type Marks, marksIn } from "./headers.ts";
import { ForgottenSession } from "./http.ts";
import { Refusal, type Transport } from "./rpc.ts";

const MAX_PAGES = 100;
const MAX_ROUNDS = 20;
const UNKNOWN_OUTCOME = "The call got no answer, but may have had its effect. Check before you repeat it.";
export const CLOSED = new Error("The agent has closed.");

export type Listed = { name: string; description?: unknown; inputSchema?: unknown };
type Call = { name: string; args: Args; signal: AbortSignal; onProgress(): void };
type Options = { openTransport(): Transport; seconds(): number; warn(message: string): void };

export class Server {
  private options: Options;
  private closing = new AbortController();
  private transport?: Transport; // the latest, even while it is starting
  private connection?: Connection;
  private reopening?: Promise<Connection>;
  private marks = new Map<string, Marks>(); // by the tool's name

  constructor(options: Options) {
    this.options = options;
  }

  /** What the server brings: its tools, and perhaps advice to the model on how to use them. */
  start(): Promise<{ tools: Listed[]; instructions: unknown }> {
    return this.withinStartTime(async (signal) => {
      const connection = await this.open(signal);
      const { capabilities, instructions } = connection.welcome;
      const tools = asObject(capabilities).tools ? await this.listTools(connection, signal) : [];
      return { tools, instructions };
    });
  }

  /** The time limit is on silence: it starts again at each report of progress. */
  async call(name: string, args: Args, outer: AbortSignal): Promise<Args> {
    const { signal, timer } = deadline(this.options.seconds(), outer);
    try {
      return await this.deliver({ name, args, signal, onProgress: () => timer.refresh() });
    } finally {
      clearTimeout(timer);
    }
  }

  private async deliver(call: Call): Promise<Args> {
    const connection = await this.liveConnection();
    try {
      return await this.callOn(connection, call);
    } catch (error) {
      // The tool's marks may have changed since we listed it.
      const hasStaleMarks = error instanceof Refusal && error.code === WRONG_HEADERS && usesMarks(connection);
      if (hasStaleMarks) await this.listTools(connection, call.signal);
      else if (!(error instanceof ForgottenSession)) throw error;
      return this.callOn(await this.liveConnection(), call);
    }
  }

  async close(): Promise<void> {
    this.closing.abort(CLOSED);
    await this.transport?.close();
  }

  /** A new server may answer "input_required" with a state, which means: ask again, and bring this. */
  private async callOn(connection: Connection, { name, args, signal, onProgress }: Call): Promise<Args> {
    const sending = { signal, onProgress, headers: callHeaders(name, args, this.marks.get(name)) };
    let requestState: unknown;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const params = { name, arguments: args, requestState };
      const result = await request(connection, { method: "tools/call", params, ...sending }).catch((error) => {
        const isExplained = error instanceof Refusal || error instanceof ForgottenSession || signal.aborted;
        throw isExplained ? error : new Error(`${describe(error)}\n${UNKNOWN_OUTCOME}`);
      });
      if (result.resultType !== "input_required") return result;
      const hasQuestions = Object.keys(asObject(result.inputRequests)).length > 0;
      if (hasQuestions || result.requestState === undefined) {
        throw new Error(`The tool needs input that we cannot give: ${JSON.stringify(result.inputRequests ?? {})}`);
      }
      requestState = result.requestState;
    }
    throw new Error(`The tool was still not done after ${MAX_ROUNDS} rounds.`);
  }

  /** Calls that find the connection lost at the same time share one start. */
  private async liveConnection(): Promise<Connection> {
    if (this.connection && !this.connection.transport.isGone) return this.connection;
    this.reopening ??= this.withinStartTime((signal) => this.open(signal)).finally(() => {
      this.reopening = undefined;
    });
    return this.reopening;
  }

  private async open(signal: AbortSignal): Promise<Connection> {
    const wasOld = this.connection && this.connection.version !== NEW_VERSION;
    this.connection = undefined;
    try {
      const greet = wasOld ? shakeHands : connect;
      this.connection = await greet(this.newTransport(signal), signal);
    } catch (error) {
      // Some old servers exit when the first message is not the handshake.
      if (wasOld || !this.transport?.isGone) throw error;
      this.connection = await shakeHands(this.newTransport(signal), signal);
    }
    return this.connection;
  }

  private newTransport(signal: AbortSignal): Transport {
    signal.throwIfAborted();
    this.transport = this.options.openTransport();
    return this.transport;
  }

  /** A start that fails leaves nothing running. */
  private async withinStartTime<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const seconds = this.options.seconds();
    const { signal, timer } = deadline(seconds, this.closing.signal);
    try {
      return await work(signal);
    } catch (error) {
      this.closing.signal.throwIfAborted();
      const isLate = signal.aborted;
      await this.transport?.close();
      throw isLate ? new Error(`No answer in ${seconds} s (AGENT_TOOL_SECONDS).`) : error;
    } finally {
      clearTimeout(timer);
    }
  }

  /** The list may come in pages. Each page but the last has a "cursor", with which to ask for the next. */
  private async listTools(connection: Connection, signal: AbortSignal): Promise<Listed[]> {
    const pages: Listed[][] = [];
    let cursor: unknown;
    while (pages.length < MAX_PAGES) {
      const { tools, nextCursor } = await request(connection, { method: "tools/list", params: { cursor }, signal });
      if (!Array.isArray(tools)) throw new Error("Its answer to tools/list holds no list of tools.");
      pages.push(tools.filter((tool) => this.admit(tool, connection)));
      if (typeof nextCursor !== "string") return pages.flat();
      cursor = nextCursor;
    }
    throw new Error(`Its list of tools goes on for over ${MAX_PAGES} pages.`);
  }

  /** Notes a tool's marks. A tool that is badly described costs only itself. */
  private admit(tool: unknown, connection: Connection): boolean {
    const { name, inputSchema } = asObject(tool);
    try {
      if (typeof name !== "string") throw new Error("It has no name.");
      if (usesMarks(connection)) this.marks.set(name, marksIn(inputSchema));
      return true;
    } catch (error) {
      this.options.warn(`The tool ${name ?? "?"} is left out. ${describe(error)}`);
      return false;
    }
  }
}

function usesMarks({ transport, version }: Connection): boolean {
  return transport.kind === "http" && version === NEW_VERSION;
}
