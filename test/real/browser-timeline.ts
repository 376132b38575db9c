import { expect } from "bun:test";
import { serve } from "../gateway/server-helpers.ts";
import { NO_MODEL, refuses, says, stage, until } from "../helpers.ts";
import { isInView, onEachScreen, openPage } from "./browser-helpers.ts";

const SCRIPT = 'fail 429\nread_file {"path":"absent"}\nthen\nexec {"command":"echo hello"}';
const WINDOW = 16_000;

async function runPuppet(screen) {
  const scene = await stage();
  const tab = await openPage(scene, screen, { args: ["-y"], env: { ...NO_MODEL, LLM_CONTEXT_TOKENS: String(WINDOW) } });
  await tab.say(SCRIPT);
  await tab.row("Finished").waitFor({ state: "attached" });
  await tab.showPane("timeline");
  return { ...tab, scene, labels: () => tab.page.locator(".row").allTextContents() };
}

onEachScreen("rows are in plain words, with a request's step and a retry's status", async (screen) => {
  const { page, row, labels, photograph } = await runPuppet(screen);
  await photograph("timeline");
  expect(await isInView(row("Took your message"))).toBe(true);
  const all = (await labels()).join("\n");
  expect(all).toMatch(/Step 1: asked the model§5.*429: Key 0 is rate-limited.*Step 2: asked.*Ran exec§2/s);
  expect(all).not.toMatch(/detail|Noted/);
  expect(await page.getByRole("group", { name: "Step 2" }).textContent()).toContain("Ran exec");
});

onEachScreen("bookkeeping weighs less than the story, and the controls have the page's look", async (screen) => {
  const { page, row, button, photograph } = await runPuppet(screen);
  const styleOf = (locator, name) => locator.evaluate((node, name) => getComputedStyle(node)[name], name);
  const sizeOf = async (label) => Number.parseFloat(await styleOf(row(label).locator("span").first(), "fontSize"));
  expect(await sizeOf("Saved the reply")).toBeLessThan(await sizeOf("Ran exec"));
  const papers = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    await photograph(colorScheme);
    papers.push(await styleOf(page.locator("body"), "backgroundColor"));
    for (const control of [button("New"), page.locator("select"), page.locator("textarea")]) {
      expect(await styleOf(control, "backgroundColor")).toBe(papers.at(-1));
    }
  }
  expect(papers[0]).not.toBe(papers[1]);
});

onEachScreen("a row shows why, its data, and its line in sight, in a pane that scrolls as one", async (screen) => {
  const { page, choose, photograph } = await runPuppet(screen);
  await choose("Took up the call to exec");
  expect(await page.textContent(".acting")).toContain('type: "tool_call"');
  expect(await isInView(page.locator(".acting"))).toBe(true);
  expect(await page.textContent(".explanation")).toMatch(/^[A-Z].*model/);
  expect(await page.textContent(".data")).toContain("command: echo hello");
  expect(await page.textContent(".source h3")).toMatch(/agent-loop-mini\.ts:\d+ · §2/);
  await photograph("row");

  await page.getByText("The whole section").click();
  await page.locator("details .acting").waitFor();
  const scrollers = await page.locator("#facts *").evaluateAll((nodes) => {
    return nodes.filter((node) => /auto|scroll/.test(getComputedStyle(node).overflow)).length;
  });
  expect(scrollers).toBe(0);
});

onEachScreen("a request is drawn against the window, and reads whole with real line breaks", async (screen) => {
  const { page, choose, see, photograph } = await runPuppet(screen);
  await choose("Step 3: asked the model");
  const picture = await page.innerText(".window");
  expect(picture).toMatch(/Instructions [1-9].*Tools [1-9].*History [1-9].*What is new [1-9]/s);
  const tokens = Number(/About ([\d,]+)/.exec(picture)[1].replace(",", ""));
  for (const bar of [page.locator(".window .bar"), page.locator(".row .bar").last()]) {
    const filled = await bar.evaluate((bar) => {
      const whole = bar.getBoundingClientRect();
      return (bar.lastChild.getBoundingClientRect().right - whole.left) / whole.width;
    });
    expect(filled).toBeCloseTo(tokens / WINDOW, 1.5);
  }
  await page.getByText("The whole request").click();
  await see("messages:", "#facts details");
  await photograph("window");
  const request = await page.locator("details[open] pre").innerText();
  expect(request).toContain(SCRIPT);
  expect(request).not.toContain("\\n");
});

onEachScreen("a compaction's row shows the request for the summary", async (screen) => {
  const long = says("word ".repeat(2000));
  const scene = await stage(long, long, refuses(413), says("A summary."));
  const { page, say, see, row, choose, showPane } = await openPage(scene, screen);
  for (const [at, prompt] of ["first", "second", "third"].entries()) {
    await say(prompt);
    await until(async () => (await page.locator(".row", { hasText: "Finished" }).count()) > at);
  }
  await showPane("timeline");
  await row("Summarised").waitFor();
  await choose("asked a side question");
  expect(await page.innerText(".legend")).toContain("Tools 0");
  await page.getByText("The whole request").click();
  await see("Summarise", "#facts details");
});

onEachScreen("an older run says what it lacks, and cites true lines of a file that was edited", async (screen) => {
  const { page, scene, server, project, choose, see, showPane } = await runPuppet(screen);
  const file = `${project}/agent-loop-mini.ts`;
  async function expectTrueLine() {
    const line = Number(/:(\d+)/.exec(await page.textContent(".source h3"))[1]);
    expect(await page.textContent(".acting")).toBe(line + scene.read(file).split("\n")[line - 1]);
  }
  await choose("Ran exec");
  await expectTrueLine();
  expect(await page.textContent("#timeline")).not.toContain("lacks");

  scene.write(file, scene.read(file).replace("\n", "\n".repeat(38)));
  await choose("Ran exec");
  await see("has been edited", "#facts");
  await server.stop();
  await page.goto((await serve(scene, { project, args: ["--port", new URL(server.origin).port] })).address);
  await showPane("timeline");
  await see("lacks the rows for memory", "#timeline");
  await choose("Ran exec");
  await expectTrueLine();
});

onEachScreen("the arrow keys and buttons step through the list, which is one Tab stop", async (screen) => {
  const { page, focused, press } = await runPuppet(screen);
  await page.focus("#timeline");
  const after = async (key) => {
    await page.keyboard.press(key);
    expect(await isInView(page.locator("[aria-selected]"))).toBe(true);
    return page.textContent("#heading");
  };
  expect(await after("ArrowDown")).toBe("Took your message");
  expect(await after("ArrowRight")).toBe("Saved the message");
  expect(await after("End")).toBe("Finished");
  expect(await after("Home")).toBe("Took your message");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  expect(await focused()).not.toMatch(/^(timeline|row)/);
  await press("Next row");
  expect(await page.textContent("#heading")).toBe("Saved the message");
});

onEachScreen("a reload or a switch keeps the rows and their lines, and the panes clear", async (screen) => {
  const { page, row, choose, labels, press, focused, showPane } = await runPuppet(screen);
  async function rowsAndPlace() {
    await choose("Saved the reply");
    return [await labels(), await page.textContent(".source h3")];
  }
  const panes = () => page.locator("#chat, #timeline, .data, .source").allTextContents();
  const before = await rowsAndPlace();
  await page.reload();
  await showPane("timeline");
  await row("Finished").waitFor();
  expect(await rowsAndPlace()).toEqual(before);

  const reread = page.waitForResponse(/api\/conversations\/./);
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await (await reread).finished();
  expect(await page.textContent("#heading"), "coming back to the tab keeps the chosen row").toBe("Saved the reply");

  await page.selectOption("#conversations", "");
  expect(await panes()).toEqual(["", ""]);
  await page.selectOption("#conversations", { index: 1 });
  expect(await rowsAndPlace()).toEqual(before);

  await press("Delete");
  await until(async () => (await page.locator("#conversations option").count()) === 1);
  expect([await panes(), await focused()]).toEqual([["", ""], expect.stringMatching(/prompt|chat/)]);
});
