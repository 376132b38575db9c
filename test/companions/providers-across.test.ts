// What must hold on every protocol, and between any two.

import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { frame, KEY, MAIN, NO_MODEL, refuses, SLOW, sse } from "../helpers.ts";
import { complains, data, joined, PROTOCOLS, READ_NOTE, stageOn, tagged } from "./providers-helpers.ts";

const SEALED_CALL = { thought: "Look first.", seal: "seal-one", text: "Looking.", calls: [READ_NOTE] };
const PICTURE = Buffer.from("GIF89a and some pixels");
const PICTURE_PARTS = { chat: "image_url", responses: "input_image", anthropic: "image", text: "image_url" };
const historyIn = (body) => body.messages ?? body.input;

describe.each(PROTOCOLS)("on %s", (protocol) => {
  test("a call runs, its result and its seal go back, and the tokens add up", async () => {
    const scene = await stageOn(protocol, SEALED_CALL, { text: "Prunes, soon ☀️" });
    const { of, final } = await scene.run();
    expect(final).toMatchObject({ text: "Prunes, soon ☀️", usage: { input: 200, output: 14, cached: 120 } });
    expect(joined(of("reasoning"))).toBe("Look first.");
    expect(scene.sent()).toContain("plums");
    expect(scene.sent()).toContain("seal-one");
  });

  test("each request extends the one before, so that a cache can hit", async () => {
    const scene = await stageOn(protocol, SEALED_CALL, SEALED_CALL);
    await scene.run();
    const [, second, third] = scene.requests.map(({ body }) => historyIn(body));
    expect(third.slice(0, second.length)).toEqual(second);
  });

  test("a cut reply has the finish reason length", async () => {
    const scene = await stageOn(protocol, { text: "Half", isCut: true });
    expect((await scene.run()).of("assistant")).toMatchObject([{ text: "Half", finish: "length" }]);
  });

  test("a key that the model thinks in two pieces is masked, and the thought's last letters are shown", async () => {
    // The last letters are those that begin the key, so the masker holds them back.
    const scene = await stageOn(protocol, { thought: `It is ${KEY}, so ask`, text: "ok" });
    const { of, events } = await scene.run();
    expect(joined(of("reasoning"))).toBe("It is [key hidden], so ask");
    expect(JSON.stringify(events)).not.toContain(KEY.slice(0, 8));
  });

  test("a refused key and a limited key are passed over", async () => {
    const scene = await stageOn(protocol, refuses(401), refuses(429, {}, { "retry-after": "50" }));
    const { of, final } = await scene.run({ keys: ["first", "second", "third"], retries: 0 });
    expect(of("retry")).toMatchObject([{ kind: "auth" }, { kind: "rate_limit" }]);
    expect(final.status).toBe("done");
    expect(JSON.stringify(scene.requests[2].headers)).toContain("third");
  });

  test("an overflow is compacted, by a request with no tools and a reply that is not shown", async () => {
    const turns = [{ text: "Ramble. ".repeat(1000) }, complains("prompt is too long"), { text: "THE-GIST" }];
    const scene = await stageOn(protocol, ...turns);
    await scene.run();
    const { of } = await scene.run({ use: ["compaction"] });
    expect(JSON.stringify(scene.requests[2].body)).not.toContain("read_file");
    expect(joined(of("text"))).toBe("ok");
    expect(scene.sent()).toContain("THE-GIST");
    expect(scene.sent()).not.toContain("Ramble");
  });

  test("steering skips the calls that have not begun, and follows their results", async () => {
    const scene = await stageOn(protocol, { ...SEALED_CALL, calls: [READ_NOTE, READ_NOTE] });
    function onEvent(event, run) {
      if (event.type === "observation" && event.ok) run.agent.steer(run.session, "Pears instead.");
    }
    await scene.run({ hooks: { onEvent } });
    expect(scene.sent()).toMatch(/plums.*skipped.*Pears instead/);
  });

  test("a session goes on after a cancel", async () => {
    const scene = await stageOn(protocol, SEALED_CALL);
    const cancel = new AbortController();
    const onEvent = (event) => event.type === "tool_call" && cancel.abort();
    expect((await scene.run({ signal: cancel.signal, hooks: { onEvent } })).final.status).toBe("aborted");
    expect((await scene.run()).final.status).toBe("done");
  });

  test("a call whose result was lost is answered as of unknown outcome", async () => {
    const scene = await stageOn(protocol, SEALED_CALL);
    function beforeRequest(run) {
      run.messages = run.messages.filter((message) => message.role !== "tool");
    }
    await scene.run({ hooks: { beforeRequest } });
    const [, unknown] = /UNKNOWN_OUTCOME = "(.*)"/.exec(readFileSync(MAIN, "utf8"));
    expect(scene.sent()).toContain(unknown);
  });

  test("a picture goes in the protocol's own form", async () => {
    const scene = await stageOn(protocol, { calls: [["read_image", { path: "a.gif" }]] });
    scene.write("a.gif", PICTURE);
    await scene.run({ use: ["vision"] });
    const { content } = historyIn(scene.body()).at(-1);
    const picture = content.find((part) => part.type === PICTURE_PARTS[protocol]);
    expect(JSON.stringify(picture)).toContain(PICTURE.toString("base64"));
  });

  async function recordsAndPlays() {
    const scene = await stageOn(protocol, SEALED_CALL, { text: "Taped." });
    const explained = await scene.cli(["--use", "replay", "--explain", "go"], { AGENT_RECORD: "../tape" });
    expect(explained.stderr).toContain("plums");
    const settings = { ...NO_MODEL, LLM_PROTOCOL: "", AGENT_REPLAY: "../tape" };
    const { of, final } = await scene.cli(["--use", "replay", "--json"], settings);
    expect([final.text, of("warning"), scene.requests.length]).toEqual(["Taped.", [], 2]);
  }
  test("a run is explained and recorded, and its tape plays with no settings", recordsAndPlays, SLOW);

  const others = PROTOCOLS.filter((other) => other !== protocol);
  test.each(others)("a session moves to %s without its seals, and finds them again on its return", async (other) => {
    const scene = await stageOn(protocol, SEALED_CALL);
    await scene.run();

    scene.protocol = other;
    await scene.run();
    expect(scene.sent()).toMatch(/Looking\..*note.*plums/);
    expect(scene.sent()).not.toMatch(/seal-one|Look first/);

    scene.protocol = protocol;
    await scene.run();
    expect(scene.sent()).toContain("seal-one");
  });
});

test("a reply that breaks off in the middle of a key shows none of it", async () => {
  const scene = await stageOn("chat", sse(frame({ reasoning: `It is ${KEY.slice(0, -1)}` })));
  const { events } = await scene.run({ retries: 0 });
  expect(JSON.stringify(events)).not.toContain(KEY.slice(0, 8));
});

test("a key among the words that are dropped after a call is not shown in a raw frame", async () => {
  const pieces = [tagged(...READ_NOTE), KEY.slice(0, 10), KEY.slice(10)];
  const scene = await stageOn("text", sse(pieces.map((content) => frame({ content }, "stop")).join("")));
  expect(JSON.stringify((await scene.run()).events)).not.toContain(KEY.slice(0, 8));
});

/** Sends `beat` every 10 ms, `times` times, and then the ending. */
const beats = (beat, times, ending) => async (response) => {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (let sent = 0; sent < times && !response.destroyed; sent++) {
    response.write(beat);
    await Bun.sleep(10);
  }
  response.end(ending);
};

test.each([
  ["chat", ": ping\n\n"],
  ["chat", frame({})],
  ["anthropic", data({ type: "ping" })],
])("on %s, a reply that is only %j for ever is given up", async (protocol, ping) => {
  const scene = await stageOn(protocol, beats(ping, Infinity));
  expect((await scene.run({ idleSeconds: 0.1, retries: 0 })).of("error")).toMatchObject([{ kind: "timeout" }]);
});

test(
  "a reply that goes on thinking outlasts the limit on pings",
  async () => {
    const scene = await stageOn("chat", beats(frame({ reasoning: "Hm. " }), 250, frame({ content: "ok" }, "stop")));
    expect((await scene.run({ idleSeconds: 0.4, retries: 0 })).final.status).toBe("done");
  },
  SLOW,
);

test("agents that speak different protocols can run at once", async () => {
  const scenes = await Promise.all(PROTOCOLS.map((protocol) => stageOn(protocol, SEALED_CALL, { text: protocol })));
  const runs = await Promise.all(scenes.map((scene) => scene.run()));
  expect(runs.map(({ final }) => final.text)).toEqual(PROTOCOLS);
});
