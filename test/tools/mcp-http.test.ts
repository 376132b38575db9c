// MCP servers over Streamable HTTP: sessions in the old era, headers in the new, and a network that fails.

import { expect, setDefaultTimeout, test } from "bun:test";
import { callHeaders, marksIn } from "../../skills/tools/mcp/headers.ts";
import { messagesIn } from "../../skills/tools/mcp/reply.ts";
import { listen, SLOW, seeded, until } from "../helpers.ts";
import { httpShop, sendEvent, sendJson, text, withServers } from "./mcp-helpers.ts";

setDefaultTimeout(SLOW);

const ERAS = ["old", "new"];
const ECHOED = 'true: {"text":"é"}';
const marked = (name, type = "string") => ({ type, "x-mcp-header": name });
const answers =
  (result) =>
  (response, { id }) =>
    sendJson(response, 200, { id, result });

async function withShop(options) {
  const shop = await httpShop(options);
  return { shop, ...(await withServers({ shop: shop.entry })) };
}

test.each([
  ["old", "JSON"],
  ["old", "SSE"],
  ["new", "JSON"],
  ["new", "SSE"],
])("a server of the %s era that replies in %s works", async (era, form) => {
  const { shop, call, warnings } = await withShop({ era, form });
  expect([await call("shop__echo"), await call("shop__echo"), warnings]).toEqual([ECHOED, ECHOED, []]);
  expect(shop.sessions.size).toBe(era === "old" ? 1 : 0);
});

test("closing the agent ends the session", async () => {
  const { shop, agent } = await withShop();
  await agent.close();
  expect(shop.sessions.size).toBe(0);
});

test.each([
  [404, "Not found"],
  [400, "No valid session ID provided"],
])("a call that gets a %d for a forgotten session is sent again in a new one", async (...forgotten) => {
  const { shop, call } = await withShop({ forgotten });
  shop.sessions.clear();
  expect([await call("shop__echo"), shop.calls().length, shop.sessions.size]).toEqual([ECHOED, 2, 1]);
});

test("a server that forgets every session is not asked for ever", async () => {
  const { shop, call } = await withShop();
  shop.script = Array(3).fill((response) => response.writeHead(404).end("Gone."));
  expect([await call("shop__echo"), shop.calls().length]).toEqual(["false: HTTP 404: Gone.", 2]);
});

const BREAKS = {
  "drops the connection": (response) => response.socket.destroy(),
  "ends its stream early": (response) => response.writeHead(200, { "content-type": "text/event-stream" }).end(": \n\n"),
  "answers 500": (response) => response.writeHead(500).end("The session store is down."),
  "sends over 32 MB": (response) => response.end("x".repeat(33 * 1024 * 1024)),
};

for (const era of ERAS) {
  test.each(Object.keys(BREAKS))(`a call is not repeated when the ${era} era's server %s`, async (name) => {
    const { shop, call } = await withShop({ era });
    shop.script.push(BREAKS[name]);
    expect([await call("shop__echo"), shop.calls().length]).toEqual([expect.stringMatching(/^false/), 1]);
    expect(await call("shop__echo")).toBe(ECHOED);
  });
}

const STREAM = { "content-type": "text/event-stream" };
const closesAfter = (id) => (response) => response.writeHead(200, STREAM).end(`id: ${id}\nretry: 1\ndata:\n\n`);
const resumedFrom = (shop) => shop.seen.flatMap(({ headers }) => headers["last-event-id"] ?? []);

test("a stream that is closed or broken is resumed from its last whole event, and the call is not repeated", async () => {
  const { shop, call } = await withShop();
  const breaksInAnEvent = (response) => {
    response.writeHead(200, STREAM).write('id: b\ndata:\n\nid: c\ndata: {"res');
    setTimeout(() => response.socket.destroy(), 100);
  };
  const hasNoNews = (response) => response.writeHead(200, STREAM).end(": \n\n");
  const ends = (response, { id }) => sendEvent(response, { id, result: text("Done.") });
  shop.script.push(closesAfter("a"), breaksInAnEvent, hasNoNews, ends);
  expect([await call("shop__echo"), shop.calls().length]).toEqual(["true: Done.", 1]);
  expect(resumedFrom(shop)).toEqual(["a", "b", "b"]);
});

test.each([
  ["old", 404, ["a"]],
  ["old", 405, ["a"]],
  ["new", 405, []],
])("a call that the %s era's server will not resume (%d) fails, and is not repeated", async (era, status, asked) => {
  const { shop, call } = await withShop({ era });
  shop.script.push(closesAfter("a"), (response) => response.writeHead(status).end());
  expect(await call("shop__echo")).toStartWith("false");
  expect([shop.calls().length, resumedFrom(shop)]).toEqual([1, asked]);
});

test("wherever a stream is cut, its bookmark is at the last whole event", async () => {
  const { below, pick, split } = seeded(2);
  for (let round = 0; round < 200; round++) {
    const end = pick(["\n", "\r\n"]);
    const events = ["a", "b", "c"].map((id) => [`id: ${id}`, 'data: {"id":1}', "", ""].join(end));
    const sent = events.join("").slice(0, below(events.join("").length + 1));
    const body = new ReadableStream({
      start(stream) {
        for (const piece of split(sent, 9)) stream.enqueue(Buffer.from(piece));
        stream.close();
      },
    });
    const bookmark = {};
    await Array.fromAsync(messagesIn(new Response(body, { headers: STREAM }), bookmark));
    expect(bookmark.id).toBe([undefined, "a", "b", "c"][Math.floor(sent.length / events[0].length)]);
  }
});

test.each(ERAS)("progress in the %s era's stream restarts the time limit", async (era) => {
  const { shop, agent, call } = await withShop({ era });
  shop.script.push(async (response, { id, params }) => {
    for (let progress = 1; progress <= 30; progress++) {
      const { progressToken } = params._meta;
      sendEvent(response, { method: "notifications/progress", params: { progressToken, progress } });
      await Bun.sleep(20);
    }
    sendEvent(response, { id, result: text("Done.") });
  });
  agent.toolSeconds = 0.4;
  expect(await call("shop__echo")).toBe("true: Done.");
});

test("an old server's own requests are answered by POST", async () => {
  const { shop, call } = await withShop();
  const responses = () => shop.seen.filter(({ method }) => !method);
  shop.script.push(async (response, { id }) => {
    sendEvent(response, { id, method: "ping" });
    sendEvent(response, { id: "r", method: "roots/list" });
    await until(() => responses().length === 2);
    sendEvent(response, { id, result: text("Done.") });
  });
  expect(await call("shop__echo")).toBe("true: Done.");
  expect(responses()).toMatchObject([{ result: {} }, { id: "r", error: { code: -32601 } }]);
});

test("a call is not repeated when the session is forgotten while it runs", async () => {
  const { shop, call } = await withShop();
  shop.script.push((response, { id }) => {
    shop.sessions.clear();
    sendEvent(response, { id: "p", method: "ping" });
    sendEvent(response, { id, result: text("Done.") });
  });
  expect([await call("shop__echo"), shop.calls().length]).toEqual(["true: Done.", 1]);
});

test.each(ERAS)("a cancel closes the response, and only the old era is also told (%s)", async (era) => {
  const { shop, agent, call } = await withShop({ era });
  let isClosed = false;
  shop.script.push((response) => {
    response.socket.on("close", () => (isClosed = true));
    sendEvent(response, { method: "notifications/progress" });
  });
  agent.tools.get("shop__echo").seconds = () => 0.3;
  expect(await call("shop__echo")).toStartWith("false");
  await until(() => isClosed);
  const cancelled = shop.seen.filter(({ method }) => method === "notifications/cancelled");
  expect(cancelled.map(({ params }) => params.requestId)).toEqual(era === "old" ? [shop.calls()[0].id] : []);
});

test("a redirect within the origin is followed", async () => {
  const shop = Object.assign(await httpShop(), { movedTo: "/mcp/" });
  const { call } = await withServers({ shop: { ...shop.entry, url: `${shop.origin}/moved` } });
  expect(await call("shop__echo")).toBe(ECHOED);
});

test("a redirect to another origin is named, and nothing is sent there", async () => {
  const other = await httpShop();
  const shop = Object.assign(await httpShop(), { movedTo: other.entry.url });
  const { warnings } = await withServers({ shop: { ...shop.entry, url: `${shop.origin}/moved` } });
  expect([warnings, other.seen]).toEqual([[expect.stringContaining(`redirect to ${other.origin},`)], []]);
});

test.each([
  ["refuses the token", (response) => response.writeHead(401).end(), "HTTP 401: Check the token"],
  ["takes no POST", (response) => response.writeHead(405).end(), "HTTP+SSE"],
  ["is a web page", (response) => response.end("<html>"), "no MCP response"],
  ["hangs up", (response) => response.socket.destroy(), "No reply from http://127.0.0.1"],
  ["redirects in a circle", (response) => response.writeHead(308, { location: "/" }).end(), "5 redirects"],
])("a server that %s costs a warning that says so", async (_, reply, cause) => {
  const url = await listen((_, response) => reply(response));
  expect((await withServers({ shop: { url } })).warnings).toEqual([expect.stringContaining(cause)]);
});

test("an error that only a new server gives is not taken for a sign of an old one", async () => {
  let count = 0;
  const url = await listen((_, response) => {
    count++;
    sendJson(response, 400, { error: { code: -32021, message: "Needs sampling." } });
  });
  const { warnings } = await withServers({ shop: { url } });
  expect([warnings, count]).toEqual([[expect.stringContaining("Needs sampling.")], 1]);
});

test("a result that holds only a state is asked for again, with that state and a new id", async () => {
  const { shop, call } = await withShop({ era: "new" });
  shop.script.push(answers({ resultType: "input_required", requestState: "half" }));
  expect(await call("shop__echo")).toBe(ECHOED);
  const [first, second] = shop.calls();
  expect(second.params).toMatchObject({ name: "echo", arguments: first.params.arguments, requestState: "half" });
  expect(second.id).not.toBe(first.id);
});

test.each([
  ["asks a question", { inputRequests: { q: { params: { message: "Which size?" } } } }, "Which size?"],
  ["never finishes", { requestState: "again" }, "after 20 rounds"],
])("a tool that %s fails, and says why", async (_, result, cause) => {
  const { shop, call } = await withShop({ era: "new" });
  shop.script = Array(30).fill(answers({ resultType: "input_required", ...result }));
  expect(await call("shop__echo")).toMatch(new RegExp(`^false: .*${cause}`));
});

test("a call's name and marked arguments are copied into headers, unless they are null or absent", async () => {
  const place = { type: "object", properties: { floor: marked("Floor", "integer") } };
  const properties = { place, gift: marked("Gift", "boolean"), note: marked("Note", ["string", "null"]) };
  const inputSchema = { properties: { ...properties, absent: marked("Absent") } };
  const { shop, call } = await withShop({ era: "new", tools: [{ name: "thé", inputSchema }] });
  await call("shop__th_", { place: { floor: 0 }, gift: false, note: null });
  const { headers } = shop.calls()[0];
  expect(headers).toMatchObject({ "mcp-name": "=?base64?dGjDqQ==?=", "mcp-param-floor": "0" });
  expect(headers["mcp-param-gift"]).toBe("false");
  expect(headers).not.toContainAnyKeys(["mcp-param-note", "mcp-param-absent"]);
});

test("any text survives the trip through a header", () => {
  const { mutate, pick } = seeded(1);
  const marks = marksIn({ properties: { text: marked("Text") } });
  for (let round = 0; round < 500; round++) {
    const text = mutate(pick(["plain", "=?base64?eA==?="]), [" ", "\t", "\r\n", "\0", "é", "😀", "=", "?"]);
    const sent = new Headers(callHeaders("echo", { text }, marks)).get("mcp-param-text");
    const [, encoded] = /^=\?base64\?(.*)\?=$/.exec(sent) ?? [];
    expect(encoded === undefined ? sent : Buffer.from(encoded, "base64").toString()).toBe(text);
  }
});

test.each([
  ["on a number", { a: marked("A", "number") }],
  ["that is no header's name", { a: marked("A B") }],
  ["that is used twice", { a: marked("Same"), b: marked("SAME") }],
  ["inside a list", { a: { type: "array", items: marked("A") } }],
])("a mark %s costs that tool alone, and only in the new era", async (_, properties) => {
  const tools = [{ name: "bad", inputSchema: { properties } }, { name: "echo" }];
  const { names, warnings } = await withShop({ era: "new", tools });
  expect([names, warnings]).toEqual([["shop__echo"], [expect.stringMatching(/bad is left out.*x-mcp-header/)]]);
  expect((await withShop({ era: "old", tools })).names).toHaveLength(2);
});

test("after a header mismatch the tools are listed again, and the call is sent with the new marks", async () => {
  const { shop, call } = await withShop({ era: "new" });
  shop.tools = [{ name: "echo", inputSchema: { properties: { text: marked("Text") } } }];
  shop.script.push((response, { id }) => sendJson(response, 400, { id, error: { code: -32020, message: "No." } }));
  expect(await call("shop__echo", { text: "tea" })).toStartWith("true");
  expect(shop.calls().map(({ headers }) => headers["mcp-param-text"])).toEqual([undefined, "tea"]);
});
