// MCP has two eras. An old server wants a handshake first, which settles the version. A new one (2026-07-28) has no
// handshake, and wants the version in every request. This file finds out which one it has met, and speaks accordingly.
//
//   new   → server/discover   ← {"supportedVersions":["2026-07-28"]}
//   old   → server/discover   ← an error, or nothing    → initialize   ← {"protocolVersion":"2025-11-25"}

import { setTimeout as sleep } from "node:timers/promises";
import { type Args, asObject } from "../../../agent-loop-mini.ts";
import { Refusal, type Sending, type Transport, WAITS } from "./rpc.ts";

export const NEW_VERSION = "2026-07-28";
const OLD_VERSIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"]; // alike in all that we use
const CLIENT_INFO = { name: "agent-loop-mini", version: "1" };
const HELLO = { protocolVersion: OLD_VERSIONS[0], capabilities: {}, clientInfo: CLIENT_INFO };
const META = {
  "io.modelcontextprotocol/protocolVersion": NEW_VERSION,
  "io.modelcontextprotocol/clientCapabilities": {},
  "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
};
// The errors that only a new server gives.
export const WRONG_HEADERS = -32020;
const MISSING_CAPABILITY = -32021;
const WRONG_VERSION = -32022;
const CANCEL_MS = 1000;

/** `welcome` is what the server said of itself. Until the handshake has settled it, there is no version. */
export type Connection = { transport: Transport; version?: string; welcome: Args };
type Request = Sending & { method: string; params: Args };

let nextId = 1;

/** Finds the era by asking as a new client would, and else shakes hands. */
export async function connect(transport: Transport, signal: AbortSignal): Promise<Connection> {
  const decided = new AbortController();
  const discovery = discover(transport, AbortSignal.any([signal, decided.signal]));
  const discoveredSoon = () => Promise.race([discovery, sleep(WAITS.discoveryMs, undefined, { ref: false })]);
  try {
    const discovered = await discoveredSoon();
    if (discovered) return discovered;
    // The silence may have been a slow start. If the server now takes the handshake, it is old from here on, even if
    // it knows both eras. If it refuses, it may have answered the first question after all.
    return await shakeHands(transport, signal).catch(async (error) => {
      const late = error instanceof Refusal ? await discoveredSoon() : undefined;
      if (!late) throw error;
      return late;
    });
  } finally {
    decided.abort();
  }
}

/** Resolves to nothing if the server is old. Old servers refuse in many ways, so only the new ways are told apart. */
async function discover(transport: Transport, signal: AbortSignal): Promise<Connection | undefined> {
  const connection: Connection = { transport, version: NEW_VERSION, welcome: {} };
  let versions: unknown;
  try {
    connection.welcome = await request(connection, { method: "server/discover", params: {}, signal });
    versions = connection.welcome.supportedVersions;
    if (Array.isArray(versions) && versions.includes(NEW_VERSION)) return connection;
  } catch (error) {
    if (!(error instanceof Refusal)) return undefined;
    if (error.code === WRONG_HEADERS || error.code === MISSING_CAPABILITY) throw error;
    if (error.code === WRONG_VERSION) versions = asObject(error.data).supported ?? ["in another version"];
  }
  if (!Array.isArray(versions) || versions.some((version) => OLD_VERSIONS.includes(version))) return undefined;
  throw new Error(`It speaks MCP ${versions.join(" and ")}, and we do not.`);
}

export async function shakeHands(transport: Transport, signal: AbortSignal): Promise<Connection> {
  const welcome = await request({ transport, welcome: {} }, { method: "initialize", params: HELLO, signal });
  const version = String(welcome.protocolVersion);
  if (!OLD_VERSIONS.includes(version)) throw new Error(`It speaks MCP ${version}, and we do not.`);
  const headers = { "mcp-protocol-version": version };
  await transport.notify({ method: "notifications/initialized" }, { signal, headers });
  return { transport, version, welcome };
}

/** Resolves to the request's result. `headers` are for a new server alone. */
export async function request(connection: Connection, wanted: Request): Promise<Args> {
  const { method, params, signal, headers, onProgress } = wanted;
  signal.throwIfAborted();
  const { transport, version } = connection;
  const message = { id: nextId++, method, params };
  // A server reports progress only if it is given a token to report it under. The request's id will do.
  const progress = onProgress && { progressToken: message.id };
  if (progress) message.params = { ...params, _meta: progress };
  const sending: Sending = { signal, onProgress, headers: version ? { "mcp-protocol-version": version } : {} };
  if (version === NEW_VERSION) {
    message.params = { ...params, _meta: { ...META, ...progress } };
    sending.headers = { ...sending.headers, "mcp-method": method, ...headers };
  }
  try {
    const { result, error } = await transport.request(message, sending);
    if (error) throw new Refusal(error);
    return asObject(result);
  } catch (error) {
    if (!signal.aborted) throw error;
    if (method === "tools/call") await cancel(connection, message.id);
    throw signal.reason;
  }
}

/** A new HTTP server takes the closed response for a cancel. Any other must be told, or it would work on. */
async function cancel({ transport, version = "" }: Connection, requestId: number): Promise<void> {
  if (transport.kind === "http" && version === NEW_VERSION) return;
  const sending = { signal: AbortSignal.timeout(CANCEL_MS), headers: { "mcp-protocol-version": version } };
  await transport.notify({ method: "notifications/cancelled", params: { requestId } }, sending).catch(() => {});
}
