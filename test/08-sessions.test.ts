import { expect } from "bun:test";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { newSessionId, SessionManager } from "../agent-loop-mini.ts";
import { asks, constant, ON_A_FULL_DISK, seeded, until } from "./helpers.ts";
import { hint, NOTHING_THROWN, plainStage, rule, thrownBy } from "./rules.ts";

const HEADER = '{"version":1}\n';
const user = (text) => ({ role: "user", text });
const line = (text) => `${JSON.stringify(user(text))}\n`;
const textsOf = (messages) => messages.map((message) => message.text);

/** A manager, and a run in the session "s", whose file holds `content`. */
async function sessionWith(content) {
  const scene = await plainStage();
  const file = scene.sessionFile("s");
  if (content !== undefined) scene.write(file, content);
  const { run, warnings } = await scene.idleRun();
  const { sessions } = run.agent;
  const read = sessions.read.bind(sessions);
  const reads = []; // the id of each session that was read from disk
  sessions.read = (id, onDamage = run.warn) => reads.push(id) && read(id, onDamage);
  const onDisk = () => (scene.has(file) ? scene.read(file) : "(there is no file)");
  return { scene, file, run, warnings, sessions, reads, onDisk };
}

rule("load begins a missing or empty file with a header", async () => {
  hint("stat(path)?.size is undefined for a missing file, and 0 for an empty one.");
  for (const content of [undefined, ""]) {
    const { sessions, run, scene, onDisk } = await sessionWith(content);
    run.header = { parent: "p" };
    expect(sessions.load(run), "the history").toBeEqual([]);
    expect(onDisk(), "the file").toMatch(/^\{.*\}\n$/);
    expect(JSON.parse(onDisk()), "the header").toBeEqual({ version: 1, workspace: scene.work, parent: "p" });
  }
});

rule("load returns the history, and leaves a file that has begun as it is", async () => {
  hint("Start from [], and hand it to applyEntry with each entry of this.read(run.session, run.warn).");
  const { sessions, run, onDisk } = await sessionWith(HEADER + line("one"));
  expect(sessions.load(run), "the history").toBeEqual([user("one")]);
  expect(onDisk(), "the file").toBeEqual(HEADER + line("one"));
});

rule("a checkpoint replaces the history above it", async () => {
  hint("applyEntry does this for you.");
  const checkpoint = JSON.stringify({ role: "checkpoint", messages: [user("summary")] });
  const { sessions, run } = await sessionWith(`${HEADER}${line("old")}${checkpoint}\n${line("new")}`);
  expect(textsOf(sessions.load(run)), "the texts").toBeEqual(["summary", "new"]);
});

rule("load warns the user of damage", async () => {
  hint("Hand run.warn to this.read.");
  const { sessions, run, warnings } = await sessionWith(`${HEADER}\0\0\0\n`);
  sessions.load(run);
  expect(warnings.length, "the number of warnings").toBeEqual(1);
});

rule("append adds one line, with the time", async () => {
  hint("Write JSON.stringify({ ...entry, timestamp: Date.now() }). This session is not in the cache.");
  const { sessions, run, onDisk } = await sessionWith(HEADER);
  const before = Date.now();
  sessions.append(run, user("one"));
  expect(onDisk(), "the file").toMatch(/^\{"version":1\}\n\{.*\}\n$/);
  const { timestamp, ...entry } = JSON.parse(onDisk().slice(HEADER.length));
  expect(entry, "the line, apart from its time").toBeEqual(user("one"));
  expect(timestamp ?? 0, "its timestamp").toBeGreaterThanOrEqual(before);
});

rule("append applies the entry to the run's messages", async () => {
  hint("Use applyEntry(run.messages, entry), which knows a checkpoint from a message.");
  const { sessions, run } = await sessionWith(HEADER);
  sessions.append(run, user("one"));
  expect(textsOf(run.messages), "after a message").toBeEqual(["one"]);
  sessions.append(run, { role: "checkpoint", messages: [user("summary")] });
  expect(textsOf(run.messages), "after a checkpoint").toBeEqual(["summary"]);
});

rule("what the disk refuses does not enter the history", async () => {
  hint("Write first, and catch nothing.");
  const { sessions, run, file } = await sessionWith();
  mkdirSync(file, { recursive: true });
  expect(() => sessions.append(run, user("one")), "appending to a folder").toThrow();
  expect(run.messages, "run.messages").toBeEqual([]);
});

rule("a new line is not glued onto a torn one", async () => {
  hint("appendLine does this for you. fs.appendFileSync does not.");
  const { sessions, run } = await sessionWith(`${HEADER}{"role":"us`);
  sessions.append(run, user("one"));
  expect(textsOf(sessions.read("s")), "the texts").toBeEqual(["one"]);
});

rule("a session that only we have written to is not read again", async () => {
  hint("In load, put the history in this.cache. In append, apply the entry there too, and note the file's new size.");
  const { sessions, run, reads } = await sessionWith(HEADER + line("one"));
  sessions.load(run);
  sessions.append(run, user("two"));
  expect(textsOf(sessions.load(run)), "the texts").toBeEqual(["one", "two"]);
  expect(reads.length, "the calls of this.read").toBeEqual(1);
});

rule("the caller's array is not the cache's", async () => {
  hint("Return a copy, [...messages], both after a read and from the cache.");
  const { sessions, run } = await sessionWith(HEADER);
  for (const text of ["one", "two"]) {
    run.messages = sessions.load(run);
    sessions.append(run, user(text));
    run.messages.push(user("never saved"));
  }
  expect(textsOf(sessions.load(run)), "the texts").toBeEqual(["one", "two"]);
});

rule("the cache notices that another process has written", async () => {
  hint("Trust the cache only if its size is stat(path)?.size. Otherwise start again from [].");
  const { sessions, run, file } = await sessionWith(HEADER);
  sessions.load(run);
  sessions.append(run, user("ours"));
  appendFileSync(file, line("theirs"));
  expect(textsOf(sessions.load(run)), "the texts").toBeEqual(["ours", "theirs"]);
});

rule("the cache holds CACHED_SESSIONS sessions, and forgets the least recently used", async () => {
  hint("A Map keeps the order of insertion. So delete and set at each load, and the first key is the one to drop.");
  const { sessions, run, reads } = await sessionWith();
  function use(number) {
    run.session = `s${number}`;
    sessions.load(run);
    sessions.append(run, user("Hi."));
  }
  const most = constant("CACHED_SESSIONS");
  for (let number = 1; number <= most; number++) use(number);
  reads.length = 0;
  for (const number of [1, "New", 1, 3, 2]) use(number);
  const readAgain = reads.filter((id) => id !== "sNew");
  expect(readAgain, `read again, when s1 to s${most} were followed by s1 sNew s1 s3 s2`).toBeEqual(["s2"]);
});

/** A manager whose folder of locks has these claims. */
async function locksWith(...names) {
  const scene = await plainStage();
  const folder = join(scene.home, "locks");
  for (const name of names) scene.write(join(folder, name), "");
  const claims = () => (scene.has(folder) ? readdirSync(folder).sort() : []);
  return { sessions: new SessionManager(scene.home), folder, claims };
}

rule("lock makes a claim in a private folder", async () => {
  hint("Make the folder with mode 0o700, and write an empty file. When you look for rivals, pass over that file.");
  const { sessions, claims, folder } = await locksWith();
  sessions.owner = "123";
  await sessions.lock("Mine");
  expect(claims().join(" "), "the claims").toMatch(/^mine@123@\w+$/);
  expect((statSync(folder).mode & 0o777).toString(8), "the folder's mode").toBeEqual("700");
});

rule("the function that lock returns deletes the claim, and may be called twice", async () => {
  hint("fs.rmSync(path, { force: true }) does not mind if the file is gone.");
  const { sessions, claims } = await locksWith();
  const unlock = await sessions.lock("s");
  unlock();
  expect(claims(), "the claims").toBeEqual([]);
  unlock();
});

rule("a session that is held is refused, with the holder's process id", async () => {
  hint("Look through listFolder(folder) for another name that begins with ID@. Only your own claim is no rival.");
  const { sessions } = await locksWith();
  await sessions.lock("s");
  expect(await thrownBy(() => sessions.lock("s")), "the error of a second lock").toContain(String(process.pid));
  expect(await thrownBy(() => sessions.lock("S")), "the same, for the id in capitals").toContain(String(process.pid));
});

rule("a writer that is refused withdraws its claim, and leaves the holder's", async () => {
  hint("Delete your own claim before you throw, or it would block everyone later.");
  const { sessions, claims } = await locksWith(`s@${process.pid}@holder`);
  await thrownBy(() => sessions.lock("s"));
  expect(claims(), "the claims").toBeEqual([`s@${process.pid}@holder`]);
});

rule("a claim to another session is no rival", async () => {
  hint('Compare the start of the file\'s name with the id and its "@".');
  const { sessions, claims } = await locksWith(`s2@${process.pid}@a`, `as@${process.pid}@a`);
  await sessions.lock("s");
  expect(claims().length, "the number of claims").toBeEqual(3);
});

rule("a dead holder blocks no one, and its claim is cleared away", async () => {
  hint('Ask this.isAlive about all that follows "ID@" in the name, and delete the file if the answer is no.');
  const { sessions, claims } = await locksWith("s@111@a", "s@222@time@b");
  const asked = [];
  sessions.isAlive = (owner) => void asked.push(owner);
  (await sessions.lock("s"))();
  expect([...new Set(asked)].sort(), "what isAlive was asked about").toBeEqual(["111@a", "222@time@b"]);
  expect(claims(), "the claims after unlocking").toBeEqual([]);
});

rule("a writer claims first and looks second, so that two cannot both see no rival", async () => {
  hint("If both look before either writes, both go ahead. Write your claim before you list the folder.");
  const { sessions, claims } = await locksWith("s@111@a");
  let count = 0;
  sessions.isAlive = () => {
    count = claims().length;
  };
  await sessions.lock("s");
  expect(count, "the number of claims while the rival was looked at").toBeEqual(2);
});

rule("a run that is already cancelled claims nothing", async () => {
  hint("Begin with signal?.throwIfAborted().");
  const { sessions, claims } = await locksWith();
  expect(await thrownBy(() => sessions.lock("s", AbortSignal.abort())), "the error").not.toBe(NOTHING_THROWN);
  expect(claims(), "the claims").toBeEqual([]);
});

// The rest is about lines that the exercise leaves in place, and about all the parts together.

const VERSION_1 = readFileSync(join(import.meta.dirname, "fixtures/session-v1.jsonl"));
const history = (scene) => scene.requests.at(-1).messages.slice(1);

rule("an id names a file, and one that could name any other is refused", async () => {
  const { sessions, file } = await sessionWith();
  expect(sessions.path("s")).toBe(file);
  expect(sessions.path(newSessionId())).not.toBe(sessions.path(newSessionId()));
  for (const id of ["", "../up", ".hidden", "a b", "x".repeat(65)]) expect(() => sessions.path(id)).toThrow();
});

rule("a version 1 session opens whole", async () => {
  const { scene, sessions, warnings, onDisk } = await sessionWith(VERSION_1);
  expect([sessions.read("s").length, warnings]).toEqual([9, []]);
  await scene.run({ prompt: "tea" });
  expect(history(scene)).toMatchObject([
    { role: "user", content: expect.stringContaining("3 files") },
    { role: "user", content: "Rename the café one" },
    { role: "assistant", tool_calls: [{ id: "a3" }] },
    { role: "tool", tool_call_id: "a3" },
    { role: "user", content: "tea" },
  ]);
  expect(onDisk()).toStartWith(VERSION_1.toString());
});

rule("a session that was cut off at any byte keeps every whole line", async () => {
  const { scene, sessions, file } = await sessionWith();
  const all = VERSION_1.toString().trim().split("\n").slice(1).map(JSON.parse);
  for (let end = 0; end < VERSION_1.length; end += 7) {
    const bytes = VERSION_1.subarray(0, end);
    scene.write(file, bytes);
    const entries = sessions.read("s", () => {});
    expect(entries.length).toBeGreaterThanOrEqual(bytes.toString().split("\n").length - 2);
    expect(entries).toEqual(all.slice(0, entries.length));
  }
});

rule("a run in a session from a newer version fails, and leaves it alone", async () => {
  const { scene, onDisk } = await sessionWith('{"version":2}\n{"torn');
  expect([(await scene.run()).final.status, onDisk()]).toEqual(["failed", '{"version":2}\n{"torn']);
});

rule("a session that was deleted starts afresh", async () => {
  const { scene, run, file } = await sessionWith();
  await scene.run({ agent: run.agent, prompt: "one" });
  rmSync(file);
  await scene.run({ agent: run.agent, prompt: "two" });
  expect(history(scene)).toEqual([{ role: "user", content: "two" }]);
});

rule("when the disk is full, the run stops before the tool does anything, and the session goes on", async () => {
  const scene = await plainStage(asks(["exec", { command: `touch ran # ${"x".repeat(40_000)}` }]));
  const { code, stderr } = await scene.cli(["-y", "-s", "s", "first"], { command: ON_A_FULL_DISK });
  expect([code, scene.has("ran")]).toEqual([1, false]);
  expect(stderr).toContain(scene.home);
  await scene.run({ prompt: "second" });
  expect(history(scene).map((message) => message.content)).toEqual(["first", "second"]);
});

rule("killed at random moments, a session loses no saved message and runs no tool twice", async () => {
  const scene = await plainStage();
  const answer = scene.fallback;
  const random = seeded(4);
  let issued = 0;
  const mark = () => ["exec", { command: `echo ${++issued} | tee -a ran` }];
  scene.fallback = (response) => asks(mark(), mark())(response);
  const observed = [];
  for (let round = 0; round < 3; round++) {
    const { child, printed, ended } = scene.start(["--json", "-y", "--max-steps", "9999", "-s", "s", "go"]);
    await until(() => /"observation"|"final"/.test(printed.stdout));
    await Bun.sleep(random.below(40));
    child.kill("SIGKILL");
    observed.push(...(await ended).of("observation"));
  }
  scene.fallback = answer;
  expect((await scene.run()).final.status).toBe("done");
  const results = new Map(history(scene).map((message) => [message.tool_call_id, message.content]));
  expect(observed.length).toBeGreaterThanOrEqual(3);
  for (const { id, output } of observed) expect(results.get(id)).toBe(output);
  const ran = scene.read("ran").trim().split("\n");
  expect(new Set(ran).size).toBe(ran.length);
  for (const number of ran) expect(scene.sent()).toContain(`echo ${number} |`);
});

rule("read gives a session's entries in order, without the header", async () => {
  const { sessions } = await sessionWith(HEADER + line("one") + line("two"));
  expect(sessions.read("s"), "the entries").toBeEqual([user("one"), user("two")]);
});

rule("a session that has no file has no entries", async () => {
  expect((await sessionWith()).sessions.read("s"), "the entries").toBeEqual([]);
});

rule("a damaged line costs only itself, and is reported with its number and its file", async () => {
  const { sessions, warnings, file } = await sessionWith(`${HEADER}${line("one")}{"role":"us\n${line("two")}`);
  expect(textsOf(sessions.read("s")), "the texts").toBeEqual(["one", "two"]);
  expect(warnings.join(), "what onDamage was told").toContain(file);
  expect(warnings.join().replace(file, "PATH"), "what onDamage was told").toContain("3");
});

rule("damage to the header costs no message", async () => {
  const { sessions } = await sessionWith(`{"vers\n${line("one")}`);
  expect(textsOf(sessions.read("s")), "the texts").toBeEqual(["one"]);
});

rule("a session from a newer version is refused", async () => {
  const { sessions } = await sessionWith(`{"version":2}\n${line("one")}`);
  expect(() => sessions.read("s")).toThrow();
});
