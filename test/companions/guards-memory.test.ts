import { expect, test } from "bun:test";
import { readText } from "../../agent-loop-mini.ts";
import { KEY, SAVED_FORMS, stage } from "../helpers.ts";
import { systemPrompt } from "./skill-helpers.ts";

const USER = "../home/memory/USER.md";
const remember = (text, replaces) => ["save_memory", { text, layer: "user", replaces }];

test.each(SAVED_FORMS)("a memory file saved with %s is added to, but gets no fact twice", async (_, save) => {
  const scene = await stage();
  const file = scene.write(USER, save("* Zoë likes figs\n- 茶"));
  await scene.results(["zoe\u0308  likes figs.", "naïve", "Naïve", "figs"].map((text) => remember(text)));
  expect(readText(file).replace(/ +$/gm, "")).toBe("* Zoë likes figs\n- 茶\n- naïve\n- figs\n");
});

test("two facts that differ in a capital are both kept", async () => {
  const scene = await stage();
  await scene.results([remember("Uses -v"), remember("Uses -V")]);
  expect(scene.read(USER)).toBe("- Uses -v\n- Uses -V\n");
});

test("a correction does not make a known fact stand twice", async () => {
  const scene = await stage();
  scene.write(USER, "- Lives in Berlin\n- Lives in Lisbon\n");
  await scene.results([remember("Lives in Lisbon", "Berlin")]);
  expect(scene.read(USER)).toBe("- Lives in Lisbon\n");
});

test("a key in a note is neither found by guessing, nor replaced by its mask", async () => {
  const scene = await stage();
  scene.write(USER, `- The token is ${KEY}\n`);
  const results = await scene.results([remember("", "sk-test"), remember("The old token is [key hidden]", "token")]);
  expect([results.some((result) => result.ok), scene.read(USER)]).toEqual([false, `- The token is ${KEY}\n`]);
});

test("a long memory file loses its middle, with a warning", async () => {
  const scene = await stage();
  scene.write("../home/memory/MEMORY.md", `oldest ${"filler ".repeat(9000)} newest`);
  expect((await scene.run()).of("warning")[0].message).toContain("MEMORY.md");
  expect([/oldest.*newest/s.test(systemPrompt(scene)), systemPrompt(scene).length < 35_000]).toEqual([true, true]);
});

test.each(SAVED_FORMS.slice(0, 4))(
  "in a memory file saved with %s, a fact is corrected or forgotten",
  async (_, save) => {
    const scene = await stage();
    const file = scene.write(
      "../home/memory/USER.md",
      save("# Me\n- Lives in Berlin\n- Door code 4471\n- Likes figs\n"),
    );
    await scene.results([
      ["save_memory", { text: "Lives in Lisbon", layer: "user", replaces: "berlin" }],
      ["save_memory", { text: "", layer: "user", replaces: "Door code" }],
    ]);
    expect(await Bun.file(file).bytes()).toEqual(Buffer.from(save("# Me\n- Lives in Lisbon\n- Likes figs\n")));
  },
);

test("words that are in no line, or in several, change nothing", async () => {
  const scene = await stage();
  const file = scene.write("../home/memory/2020-01-01.md", "- Tea at four\n- Tea at five\n");
  const forget = (replaces) => ["save_memory", { text: "", layer: "today", replaces }];
  const results = await scene.results([forget("coffee"), forget("Tea"), forget("at five")]);
  expect([results.map((result) => result.ok), scene.read(file)]).toEqual([[false, false, true], "- Tea at four\n"]);
});
