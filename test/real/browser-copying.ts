// Whoever copies a command from an answer gets what the model wrote.

import { expect } from "bun:test";
import { says, seeded, stage } from "../helpers.ts";
import { dictated, onEachScreen, openPage } from "./browser-helpers.ts";

onEachScreen("a command keeps its stars and backslashes, and a link its brackets", async (screen) => {
  const commands = [
    "rm build/*.o dist/*.o",
    'rm -rf *cache* _tmp_ and find . -name "*test*"',
    "rm *.o *.a; ls **/*.ts **/*.js src/** lib/**",
    "cp *test*.js a* b* _build/x_ __init__.py",
    String.raw`grep my\_name\* C:\\dir\[1\] 2**3 + 4**2`,
  ];
  const links = "[RFC [draft]](https://example.com/?a[]=1) and (https://example.com/A_(b)). **Note:** 这是**重点**内容";
  const { page, say, see } = await openPage(await stage(says([...commands, links].join("\n\n"))), screen);
  await say("Go");
  await see("RFC [draft]", "#chat a");
  expect((await page.locator(".assistant p").allTextContents()).slice(0, -1)).toEqual(commands);
  const addresses = await page.locator("#chat a").evaluateAll((all) => all.map((link) => link.href));
  expect(addresses).toEqual(["https://example.com/?a[]=1", "https://example.com/A_(b)"]);
  expect(await page.locator("#chat strong").allTextContents()).toEqual(["Note:", "重点"]);
});

onEachScreen("whatever marks an answer holds, its words are all shown, in order", async (screen) => {
  const { mutate } = seeded(7);
  const marks = ["*", "**", "_", "\\", "[", "]", "(", "~~", "> ", "- ", "\n", " "];
  const texts = Array.from({ length: 300 }, () => mutate("Go **a b** and *c* or `d`.\n\n- one\n  - two\n> end", marks));
  const { page } = await openPage(await stage(), screen);
  const shown = await page.evaluate(async (texts) => {
    const { markdown } = await import("/markdown.js");
    return texts.map((text) => markdown(text).map((node) => node.textContent));
  }, texts);
  const lettersOf = (text) => String(text).replace(/[^a-z\\]/gi, "");
  const isFenced = (at) => /~~~/.test(texts[at]); // what follows a fence on its line names a language
  expect(shown.filter((nodes, at) => !isFenced(at) && lettersOf(nodes) !== lettersOf(texts[at]))).toEqual([]);
});

onEachScreen(
  "indented code and a table's commands are exact, and bold works on a dot and in a link",
  async (screen) => {
    const answer = String.raw`Edit **.env**, as [**the docs**](https://example.com/) say:

    rm -rf **cache** *.o
      - not an item

| Command | Does |
|---|---|
| ls \| wc -l | Counts |
| 'ps aux | grep  node' | Finds |
| du | sort | Sorts |`.replaceAll("'", "`");
    const { page, say, ended, photograph } = await openPage(await stage(says(answer)), screen);
    await say("Go");
    await ended(1);
    await photograph("commands");
    const texts = (selector) => page.locator(`.assistant ${selector}`).allInnerTexts();
    expect(await texts("strong")).toEqual([".env", "the docs"]);
    expect(await texts("pre code")).toEqual(["rm -rf **cache** *.o\n  - not an item"]);
    expect(await texts("td:first-child")).toEqual(["ls | wc -l", "ps aux | grep  node", "| du | sort | Sorts |"]);
  },
);

onEachScreen("Copy gives the model's own text, of an answer or a block that came in pieces", async (screen) => {
  const answer = dictated();
  const pieces = ["Run **this**:\n\n```sh\nrm -rf", " *cache*\n\tls \\| wc\n```\n\n- Done"];
  const { page, say, see, button, ended } = await openPage(await stage(answer), screen);
  await say("Go");
  await answer.write({ content: pieces[0] });
  await see("rm -rf");
  await answer.write({ content: pieces[1] });
  await answer.end();
  await ended(1);
  async function copied(selector) {
    await page.click(selector);
    await button("Copied").waitFor();
    return page.evaluate(() => navigator.clipboard.readText());
  }
  expect(await copied("pre .copy")).toBe("rm -rf *cache*\n\tls \\| wc");
  expect(await copied(".assistant > .copy")).toBe(pieces.join(""));
});
