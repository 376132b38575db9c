import { expect, setDefaultTimeout, test } from "bun:test";
import { once } from "node:events";
import { request } from "node:http";
import { join } from "node:path";
import { createRoutes } from "../../skills/gateway/server/routes.ts";
import { asks, NO_MODEL, PROJECT, SLOW, says, stage, until } from "../helpers.ts";
import { held, serve } from "./server-helpers.ts";

setDefaultTimeout(SLOW);

test("a run's events stream with their source, and wait works across a restart", async () => {
  const scene = await stage(asks(["wait", { question: "Which?" }]));
  const first = await serve(scene);
  const events = await first.chat("go");
  expect(events.at(-1)).toMatchObject({ type: "final", status: "waiting" });
  const { section, line } = events.find((event) => event.type === "tool_call").source;
  const { firstLine, lines } = await first.json(`GET source/${encodeURIComponent(section)}`);
  expect([lines[0], lines[line - firstLine]]).toEqual([
    expect.stringContaining("§2"),
    expect.stringContaining('"tool_call"'),
  ]);
  expect((await first.stop()).code).toBe(0);
  expect((await (await serve(scene)).chat("This one")).at(-1).status).toBe("done");
  expect(scene.sent()).toMatch(/Which\?.*This one/);
});

test("stored version 1 conversations are listed, read and deleted", async () => {
  const scene = await stage();
  const fixture = (name) => scene.read(join(PROJECT, `test/fixtures/${name}-v1.jsonl`));
  scene.write(scene.sessionFile("s"), fixture("session").replace("/home/ada/project", scene.work));
  scene.write("../home/traces/s.jsonl", `${fixture("trace")}{"torn`);
  scene.write(scene.sessionFile("elsewhere"), fixture("session"));
  const { json, api } = await serve(scene);
  expect((await api("DELETE conversations/elsewhere")).status).toBe(404);
  expect(await json("GET conversations")).toEqual([{ session: "s", title: "Count the files", running: false }]);
  const { messages, events } = await json("GET conversations/s");
  expect([messages.length, events.map((event) => event.source.section.split(" ")[0])]).toEqual([
    8,
    ["§3", "§5", "§2", "§3"],
  ]);
  await api("DELETE conversations/s");
  expect([(await api("GET conversations/s")).status, scene.has("../home/traces/s.jsonl")]).toEqual([404, false]);
});

test("a client that disconnects loses nothing, and can answer an approval when it is back", async () => {
  const scene = await stage(
    asks(["exec", { command: "touch no" }], ["exec", { command: "touch yes" }]),
    says("finished"),
  );
  const { api, json } = await serve(scene);
  const leave = new AbortController();
  await api("POST chat", { prompt: "go", session: "s" }, { signal: leave.signal });
  leave.abort();
  for (const allow of [false, true]) {
    await until(async () => (await json("GET conversations/s")).approvals?.length);
    const [{ id }] = (await json("GET conversations/s")).approvals;
    expect([
      (await api("POST approve", { id, allow })).status,
      (await api("POST approve", { id, allow })).status,
    ]).toEqual([200, 404]);
  }
  await until(async () => (await json("GET conversations/s")).messages.at(-1).text === "finished");
  expect([scene.has("no"), scene.has("yes")]).toEqual([false, true]);
});

test("different conversations run at once, one takes turns, and a run can be cancelled", async () => {
  const first = held(says("first"));
  const scene = await stage(first);
  const { chat, api } = await serve(scene);
  const one = chat("one");
  await until(() => scene.requests.length);
  const two = chat("two");
  expect((await chat("elsewhere", "other")).at(-1).status).toBe("done");
  expect([scene.requests.length, (await api("DELETE conversations/s")).status]).toEqual([2, 409]);
  scene.replies.push(() => api("POST cancel", { session: "s" }));
  first.release();
  expect([(await one).at(-1).text, (await two).at(-1).status]).toEqual(["first", "aborted"]);
  expect((await chat("three")).at(-1).status).toBe("done");
});

test("every route needs the token, and other hosts and origins are refused", async () => {
  const { api, origin, token } = await serve(await stage());
  const routes = Object.keys(createRoutes());
  expect(routes).toContain("POST chat");
  for (const route of routes) {
    expect((await api(route, undefined, { headers: { authorization: "Bearer x" } })).status).toBe(401);
  }
  for (const foreign of [{ host: "other.example" }, { origin: "http://other.example" }, { origin: "null" }]) {
    const sent = request(`${origin}/api/info`, { headers: { authorization: `Bearer ${token}`, ...foreign } }).end();
    expect((await once(sent, "response"))[0].statusCode).toBe(403);
  }
  const page = await fetch(origin);
  expect([page.status, (await page.text()).includes(token)]).toEqual([200, false]);
});

test("uploads land in the workspace and replace nothing, and bad bodies are refused", async () => {
  const scene = await stage();
  const { api } = await serve(scene);
  for (const [route, body, status] of [
    ["PUT files/dir/caf%C3%A9.txt", "one", 200],
    ["PUT files/dir/caf%C3%A9.txt", "two", 409],
    ["PUT files/..%2Fout", "x", 400],
    ["PUT files/big", "x".repeat(11e6), 413],
    ["POST chat", { prompt: "x".repeat(2e6) }, 413],
    ["POST chat", "{", 400],
    ["POST chat", { prompt: 7 }, 400],
    ["POST chat", { prompt: "x", session: "../up" }, 400],
    ["POST chat", { prompt: "/absent" }, 400],
  ]) {
    expect((await api(route, body)).status, route).toBe(status);
  }
  expect([scene.read("dir/café.txt"), scene.has("../out"), scene.has("big"), scene.requests]).toEqual([
    "one",
    false,
    false,
    [],
  ]);
});

test("with no model it runs the demo, and does not pretend to answer the prompt", async () => {
  const scene = await stage();
  const { chat } = await serve(scene, { env: NO_MODEL, project: join(scene.copyProject(), "..") });
  const events = await chat("Fix my bug");
  expect([events[0].text, events.at(-1).status]).toEqual([expect.stringContaining("shopping"), "done"]);
});

test("a steer joins the run in progress, and is refused when there is none", async () => {
  const first = held(says("first"));
  const scene = await stage(first);
  const { api, chat } = await serve(scene);
  const steer = async (text) => (await api("POST steer", { session: "s", text })).status;
  expect(await steer("too early")).toBe(404);
  const running = chat("go");
  await until(() => scene.requests.length);
  expect([await steer(" "), await steer("change of plan")]).toEqual([400, 200]);
  first.release();
  const events = await running;
  expect(events.filter(({ type }) => type === "steer")).toMatchObject([{ text: "change of plan" }]);
  expect(scene.sent()).toMatch(/first.*change of plan/);
});

test("the stream of events tells of runs that were started elsewhere", async () => {
  const { api, chat, stop } = await serve(await stage());
  const stream = await api("GET events");
  await chat("from another tab");
  let heard = "";
  for await (const bytes of stream.body) {
    heard += Buffer.from(bytes);
    if (heard.includes('"final"')) break;
  }
  expect(heard).toMatch(/"connected".*from another tab/s);
  expect((await stop()).code).toBe(0);
});
