import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { withoutKeys } from "../../skills/patterns/replay/keys.ts";
import { asks, frame, KEY, NO_MODEL, PROJECT, refuses, SLOW, says, seeded, sse, stage } from "../helpers.ts";

setDefaultTimeout(SLOW);

const FLAGS = ["--json", "--use", "replay"];
const play = (scene, tape, ...flags) => scene.cli([...FLAGS, ...flags], { env: { ...NO_MODEL, AGENT_REPLAY: tape } });

async function recorded() {
  const scene = await stage(refuses(401, `bad ${KEY}`), asks(["read_file", { path: "note" }]), says("añ👋"));
  scene.write("note", "first");
  const env = { AGENT_RECORD: "../tape", LLM_API_KEY: `${KEY},second-key-0123456789` };
  await scene.cli([...FLAGS, "Read the note"], { env });
  return { scene, env, tape: join(scene.root, "tape") };
}

test("a tape has no keys or local paths, and plays elsewhere with no model and no request", async () => {
  const { scene, tape } = await recorded();
  for (const text of [KEY, scene.root, PROJECT]) expect(scene.read(tape)).not.toContain(text);
  const elsewhere = await stage();
  elsewhere.write("note", "first");
  const { final, of, stderr } = await play(elsewhere, tape);
  expect([final.text, of("retry")[0].kind, of("warning"), elsewhere.requests]).toEqual(["añ👋", "auth", [], []]);
  expect(stderr).toContain("Tools run again");
});

test.each(["replay,puppet", "puppet,replay"])("with --use %s, the puppet's run is recorded, and plays", async (use) => {
  const scene = await stage();
  const env = { ...NO_MODEL, AGENT_RECORD: "../tape" };
  const live = await scene.cli(["--json", "--use", use, 'calculator {"expression":"6*7"}'], { env });
  const { final, of } = await play(scene, "../tape");
  expect([live.final.text.includes("42"), final.text, of("warning")]).toEqual([true, live.final.text, []]);
});

test("a key that the model spells out over several frames is not on the tape, and nothing else is lost", async () => {
  const pieces = ["It is ", ...KEY.match(/.{1,5}/g), ", as in sk-"];
  const scene = await stage(sse(pieces.map((content) => frame({ content })).join("") + frame({}, "stop")));
  await scene.cli([...FLAGS, "go"], { env: { AGENT_RECORD: "../tape" } });
  expect(scene.read("../tape")).not.toMatch(/sk-te|st-ke|y-012|34567/);
  expect((await play(scene, "../tape")).final.text).toBe("It is [key hidden], as in sk-");
});

test("however a reply is cut into frames, each of its fields loses the keys and no more", async () => {
  const agent = await (await stage()).agent();
  const random = seeded(5);
  for (let round = 0; round < 300; round++) {
    const text = Array.from({ length: 6 }, () => random.pick([KEY, "sk-test", " and ", '"\n'])).join("");
    const frames = random.split(text, 12).map((piece) => ({ reasoning: piece, details: [{ text: piece }] }));
    const cleaned = JSON.parse(withoutKeys(JSON.stringify(frames), agent));
    const fields = [cleaned.map((one) => one.reasoning), cleaned.map((one) => one.details[0].text)];
    for (const pieces of fields) expect(pieces.join("")).toBe(text.replaceAll(KEY, "[key hidden]"));
  }
});

test("a note that was saved since the recording is no difference, but a new AGENTS.md is", async () => {
  const { scene, tape } = await recorded();
  scene.write("../home/memory/USER.md", "- Likes tea\n");
  expect((await play(scene, tape)).of("warning")).toEqual([]);
  scene.write("AGENTS.md", "Be brief.");
  expect((await play(scene, tape)).of("warning")).toHaveLength(1);
});

test("it says where the requests first differ", async () => {
  const { scene, tape } = await recorded();
  scene.write("note", "changed");
  const { of } = await play(scene, tape);
  expect(of("warning").map((event) => event.message)).toEqual([
    expect.stringMatching(/Request 3.*messages\[3\]\.content.*first.*changed/),
  ]);
});

test("a tape that runs out fails the run; one that is damaged, newer or in the way is refused", async () => {
  const { scene, tape, env } = await recorded();
  const lines = scene.read(tape).split("\n");
  expect((await scene.cli([...FLAGS, "again"], { env })).stderr).toContain("never overwritten");
  expect((await play(scene, scene.write("short", lines.slice(0, 3).join("\n")))).final.text).toContain("tape ended");
  expect((await play(scene, scene.write("torn", `${lines[0]}\n{"req`))).stderr).toContain("torn:2");
  expect((await play(scene, scene.write("newer", '{"version":2}'))).stderr).toContain("newer version");
  expect((await scene.cli(FLAGS)).code).toBe(2);
});

test("a version 1 tape plays", async () => {
  const { final } = await play(await stage(), join(PROJECT, "test/fixtures/tape-v1.jsonl"));
  expect(final).toMatchObject({ status: "done", text: "Olá" });
});

test("a version 1 tape of a real server plays, though the system prompt has changed since", async () => {
  const { final, of } = await play(await stage(), join(PROJECT, "test/fixtures/tape-v1-smollm2.jsonl"));
  expect(of("observation")[0].output).toBe("1338187");
  expect(final).toMatchObject({ status: "done", text: "The answer is 1338187." });
});

test("a run that compacted replays with no settings, and replies left over are mentioned", async () => {
  const scene = await stage(
    asks(...Array(6).fill(["read_file", { path: "long" }])),
    says("a summary"),
    says("the answer"),
  );
  scene.write("long", "word ".repeat(390));
  await scene.cli([...FLAGS, "go"], { env: { AGENT_RECORD: "../tape", LLM_CONTEXT_TOKENS: "4096" } });
  const { final, of } = await play(scene, "../tape");
  expect([final.text, of("warning")]).toEqual(["the answer", []]);
  expect((await play(scene, "../tape", "--max-steps", "1")).stderr).toContain("2 of the tape's 3 replies");
});
