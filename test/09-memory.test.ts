import { expect } from "bun:test";
import { join } from "node:path";
import { KEY_MASK, localDate, MemoryStore } from "../agent-loop-mini.ts";
import { KEY, SAVED_FORMS } from "./helpers.ts";
import { hint, plainStage, rule, watchFlushes } from "./rules.ts";

/** A store whose folder holds these files. */
async function storeWith(files = {}) {
  const scene = await plainStage();
  const path = (name) => join(scene.home, "memory", name);
  for (const [name, content] of Object.entries(files)) scene.write(path(name), content);
  const read = (name) => (scene.has(path(name)) ? scene.read(path(name)) : "(there is no such file)");
  return { scene, path, read, memory: new MemoryStore(scene.home), ...(await scene.idleRun()) };
}

rule("recall gives the user's facts, the lasting ones, yesterday's and today's, in that order", async () => {
  hint("run.agent.quoteFile takes a full path. Yesterday's date is localDate(-1).");
  const days = { [`${localDate()}.md`]: "note-4", [`${localDate(-1)}.md`]: "note-3" };
  const { memory, run } = await storeWith({ ...days, "MEMORY.md": "note-2", "USER.md": "note-1" });
  expect(memory.recall(run), "what recall returned").toMatch(/note-1.*note-2.*note-3.*note-4/s);
});

rule("older notes fade", async () => {
  hint("Read the four files by name. Do not list the folder.");
  const { memory, run } = await storeWith({ "USER.md": "fresh", [`${localDate(-2)}.md`]: "stale" });
  expect(memory.recall(run), "what recall returned").not.toContain("stale");
});

rule("a missing file leaves no trace, and with none at all recall gives nothing", async () => {
  hint('Filter out what is undefined. With nothing left, return "", and no heading of your own.');
  const some = await storeWith({ "USER.md": "- Likes tea" });
  expect(some.memory.recall(some.run), "with one file").not.toContain("undefined");
  const none = await storeWith();
  expect(none.memory.recall(none.run), "with no file").toBeEqual("");
});

rule("recall reads through agent.quoteFile, so that an extension can wrap it", async () => {
  hint("Call run.agent.quoteFile, and not the function quoteFile itself.");
  const { memory, run } = await storeWith({ "USER.md": "- Likes tea" });
  run.agent.quoteFile = () => "from the wrapper";
  expect(memory.recall(run), "what recall returned").toContain("from the wrapper");
});

rule("save writes a note as one line of a list", async () => {
  hint("Look at what is handed to appendLine.");
  const { memory, read } = await storeWith();
  memory.save("Likes tea", "user");
  expect(read("USER.md"), "USER.md").toBeEqual("- Likes tea\n");
});

rule("each layer has its own file", async () => {
  hint("this.path(layer) knows which file is meant.");
  const { memory, read } = await storeWith();
  memory.save("Uses Postgres", "long_term");
  memory.save("Deployed", "today");
  expect(read("MEMORY.md"), "MEMORY.md").toBeEqual("- Uses Postgres\n");
  expect(read(`${localDate()}.md`), "today's file").toBeEqual("- Deployed\n");
});

rule("save tells the model the name of the file", async () => {
  hint("What save returns is the tool's result. basename(path) is the file's name.");
  const { memory } = await storeWith();
  expect(String(memory.save("Likes tea", "user")), "what save returned").toContain("USER.md");
});

rule("save keeps what the user wrote by hand, even if it lacks a last line break", async () => {
  hint("Add to the file with appendLine. Do not write it anew.");
  const { memory, read } = await storeWith({ "USER.md": "# Me\n\nMy own  words" });
  memory.save("Likes tea", "user");
  expect(read("USER.md"), "USER.md").toBeEqual("# Me\n\nMy own  words\n- Likes tea\n");
});

rule("a note of several lines becomes one", async () => {
  hint("/\\s+/g matches each stretch of white space. Trim the ends too.");
  const { memory, read } = await storeWith();
  memory.save(" Likes\n\ntea\tand  cake\n", "user");
  expect(read("USER.md"), "USER.md").toBeEqual("- Likes tea and cake\n");
});

rule("a blank note is refused, and nothing is written", async () => {
  hint("Look at text.trim() before you write, and throw an Error if it is empty.");
  const { memory, read } = await storeWith({ "USER.md": "" });
  expect(() => memory.save(" \n", "user"), "saving a blank note").toThrow();
  expect(read("USER.md"), "USER.md").toBeEqual("");
});

rule("what the model saves in one session is in the system prompt of the next", async () => {
  hint("This is save and recall together, in a real run.");
  const scene = await plainStage();
  await scene.results([["save_memory", { text: "Likes tea", layer: "user" }]]);
  await scene.run({ session: "new" });
  expect(scene.requests.at(-1).messages[0].content, "the system prompt").toContain("- Likes tea");
});

// The rest is about lines that the exercise leaves in place.

rule("a file that is not UTF-8 is refused, and left as it is", async () => {
  const { memory, read } = await storeWith({ "USER.md": Buffer.from("\ufeff- Zoë\n", "utf16le") });
  expect(() => memory.save("Likes tea", "user")).toThrow();
  expect(read("USER.md"), "USER.md").not.toContain("Likes tea");
});

rule("a note is flushed to the device as it is saved", async () => {
  const { memory, path } = await storeWith();
  const flushed = watchFlushes();
  memory.save("Likes tea", "user");
  expect(flushed(path("USER.md")), "what a power cut would leave").toContain("Likes tea");
});

rule("quoteFile puts a file's name above its text", async () => {
  const { run, path } = await storeWith({ "USER.md": "- Likes tea" });
  expect(run.agent.quoteFile(path("USER.md"), run)?.trimEnd(), "the quote").toBeEqual("# USER.md\n- Likes tea");
});

rule("quoteFile reads a file however an editor saved it", async () => {
  for (const [form, save] of SAVED_FORMS) {
    const { run, path } = await storeWith({ "USER.md": save("- Zoë\n- 茶") });
    expect(run.agent.quoteFile(path("USER.md"), run), `a file with ${form}`).toMatch(/\n- Zoë *\n- 茶/);
  }
});

rule("a file that is missing is no news", async () => {
  const { run, path, warnings } = await storeWith();
  expect(run.agent.quoteFile(path("USER.md"), run), "the quote").toBeUndefined();
  expect(warnings, "the warnings").toBeEqual([]);
});

rule("a file that cannot be read costs a warning that names it, and no more", async () => {
  const { run, path, warnings } = await storeWith({ "USER.md": Buffer.from("café", "latin1") });
  expect(run.agent.quoteFile(path("USER.md"), run), "the quote").toBeUndefined();
  expect(warnings.join(), "the warnings").toContain("USER.md");
});

rule("a key in a file is hidden", async () => {
  const { run, path } = await storeWith({ "USER.md": KEY });
  expect(run.agent.quoteFile(path("USER.md"), run)).toEndWith(KEY_MASK);
});
