import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { asks, frame, NO_MODEL, refuses, SLOW, says, stage, until } from "../helpers.ts";
import { serve } from "./server-helpers.ts";

setDefaultTimeout(SLOW);

test("reading a conversation gives the events that were streamed, with a terminal's runs in their places", async () => {
  const scene = await stage(asks(["read_file", { path: "absent" }]));
  const { chat, json } = await serve(scene);
  const streamed = (await chat("first")).filter(({ type }) => type !== "text");
  expect((await json("GET conversations/s")).events).toEqual(streamed);
  await scene.cli(["-s", "s", "second"]);
  await chat("third");
  const { events } = await json("GET conversations/s");
  expect(events.filter(({ type }) => type === "user").map(({ text }) => text)).toEqual(["first", "second", "third"]);
});

test("after a restart, each event cites the line that it cited before", async () => {
  const scene = await stage(refuses(500), asks(["read_file", { path: "absent" }]), refuses(400));
  const first = await serve(scene);
  const streamed = (await first.chat("go")).filter(({ type }) => type !== "detail");
  await first.stop();
  const { events } = await (await serve(scene)).json("GET conversations/s");
  expect(events.map(({ source }) => source)).toEqual(streamed.map(({ source }) => source));
});

test("each request says what fills the window, and can be read whole", async () => {
  const scene = await stage(says("An answer."), asks(["read_file", { path: "big" }]));
  scene.write("big", "word ".repeat(800));
  const { chat, json, api } = await serve(scene);
  await chat("first");
  const [before, after] = (await chat("second")).filter((event) => event.window);
  expect(after.window).toMatchObject({ instructions: before.window.instructions, tools: before.window.tools });
  expect(after.window.history).toBeGreaterThan(before.window.history);
  expect(after.window.fresh).toBeWithin(1000, 1200);
  const { key: _key, ...sent } = scene.requests.at(-1);
  expect(await json(`GET requests/${after.number}`)).toEqual(sent);
  await api("DELETE conversations/s");
  expect((await api(`GET requests/${after.number}`)).status).toBe(404);
});

test("an answer can be read while it arrives, and what a cancel cut short is kept across a restart", async () => {
  const scene = await stage((response) => response.writeHead(200).write(frame({ content: "So far" })));
  const first = await serve(scene);
  const running = first.chat("go");
  await until(async () => (await first.json("GET conversations/s")).draft?.text === "So far");
  await first.api("POST cancel", { session: "s" });
  expect((await running).at(-1)).toMatchObject({ status: "aborted", partial: "So far" });
  await first.stop();
  const { events } = await (await serve(scene)).json("GET conversations/s");
  expect(events.at(-1)).toMatchObject({ status: "aborted", partial: "So far" });
});

test("a conversation's title is the user's own words, not the skill that they called", async () => {
  const scene = await stage();
  scene.write(".agents/skills/greet/SKILL.md", "---\ndescription: Greets.\n---\nSay hello.");
  const { chat, json } = await serve(scene);
  await chat("/greet please");
  expect(await json("GET conversations")).toMatchObject([{ title: "/greet please" }]);
});

test("the puppet can take the demo's place, and asks for approval, but a configured model cannot be swapped", async () => {
  const scene = await stage();
  const { api, json, chat } = await serve(scene, { env: NO_MODEL, project: join(scene.copyProject(), "..") });
  expect((await api("POST model", { name: "../elsewhere" })).status).toBe(400);
  await api("POST model", { name: "puppet" });
  await until(async () => (await json("GET info").catch(() => ({}))).keyless === "puppet");
  const running = chat('exec {"command":"touch a"}');
  await until(async () => (await json("GET conversations"))[0]?.asking === "exec");
  await api("POST cancel", { session: "s" });
  await running;
  expect([(await json("GET info")).workspace, scene.has("a")]).toEqual([scene.work, false]);
  expect((await (await serve(scene)).api("POST model", { name: "puppet" })).status).toBe(409);
});
