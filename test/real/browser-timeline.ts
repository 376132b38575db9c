import { expect } from "bun:test";
import { serve } from "../gateway/server-helpers.ts";
import { asks, NO_MODEL, refuses, says, stage, until } from "../helpers.ts";
import { isInView, onEachScreen, onScreens, openPage } from "./browser-helpers.ts";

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
  expect(all).toMatch(/Step 1: asked the model§5.*rate-limited[^\n]*429.*Step 2: asked.*Ran exec§2/s);
  expect(await page.getByRole("group", { name: "Step 2" }).textContent()).toContain("Ran exec");
});

onEachScreen("bookkeeping weighs less than the story, and the controls have the page's look", async (screen) => {
  const { page, row, button, photograph } = await runPuppet(screen);
  const styleOf = (locator, name) => locator.evaluate((node, name) => getComputedStyle(node)[name], name);
  const sizeOf = async (label) => Number.parseFloat(await styleOf(row(label).locator("span").first(), "fontSize"));
  expect(await sizeOf("Sent about")).toBeLessThan(await sizeOf("Ran exec"));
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
  expect(await isInView(page.locator("details .acting"))).toBe(true);
  const scrollers = await page.locator("#facts *").evaluateAll((nodes) => {
    return nodes.filter((node) => /auto|scroll/.test(getComputedStyle(node).overflow)).length;
  });
  expect(scrollers).toBe(0);
});

onEachScreen("a request is drawn against the window, and reads whole with real line breaks", async (screen) => {
  const { page, choose, see, photograph } = await runPuppet(screen);
  await choose("Step 3: asked the model");
  const picture = await page.innerText(".window");
  expect(picture).toMatch(/Instructions [1-9].*Tools [1-9].*History [1-9].*New [1-9]/s);
  const tokens = Number(/About ([\d,]+)/.exec(picture)[1].replace(",", ""));
  for (const bar of [page.locator(".window .bar"), page.locator(".row .bar").last()]) {
    const filled = await bar.evaluate((bar) => {
      const whole = bar.getBoundingClientRect();
      return (bar.querySelector("span:last-of-type").getBoundingClientRect().right - whole.left) / whole.width;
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

onEachScreen("a refusal comes before the summary that it caused, which the bar then shows", async (screen) => {
  const long = says("word ".repeat(2000));
  const scene = await stage(long, long, refuses(413), says("A summary."));
  const { page, say, see, ended, choose, showPane, photograph } = await openPage(scene, screen);
  for (const [at, prompt] of ["first", "second", "third"].entries()) {
    await say(prompt);
    await ended(at + 1);
  }
  await showPane("timeline");
  expect(await page.textContent("#timeline")).toMatch(/too long.*413.*side question.*Summarised the history/s);
  await choose("asked a side question");
  expect(await page.innerText(".legend")).toContain("Tools 0");
  await page.getByText("The whole request").click();
  await see("first", "#facts details");
  await showPane("timeline");
  await page.locator(".row:has(.bar)").last().click();
  await photograph("summary");
  expect(await page.innerText(".legend")).toMatch(/Summary [1-9]/);
});

onEachScreen("the bar counts base64 as text, and a summary is made once it would pass its mark", async (screen) => {
  const scene = await stage();
  const { page, say, ended, row } = await openPage(scene, screen, { env: { LLM_CONTEXT_TOKENS: String(WINDOW) } });
  const lastBar = () =>
    page
      .locator(".row .bar")
      .last()
      .evaluate((bar) => {
        const { left, width } = bar.getBoundingClientRect();
        const share = (selector) => (bar.querySelector(selector).getBoundingClientRect().right - left) / width;
        return { filled: share("span:last-of-type"), mark: share("b") };
      });
  const pasteShare = 3000 / WINDOW;
  let before = { filled: 0, mark: 1 };
  for (let run = 1; ; run++) {
    await say("QUJD".repeat(3000));
    await ended(run);
    const isDue = before.filled + pasteShare > before.mark;
    expect(await row("Summarised").count()).toBe(Number(isDue));
    if (isDue) break;
    const now = await lastBar();
    expect(now.filled - before.filled).toBeGreaterThan(pasteShare * 0.95);
    before = now;
  }
});

onEachScreen("every row of a run opens, and cites its code", async (screen) => {
  const { page, say, press, ended, showPane } = await openPage(await stage(), screen, { env: NO_MODEL });
  await say(SCRIPT);
  await press("Allow");
  await ended(1);
  await showPane("timeline");
  await page.locator(".row").first().click();
  for (const row of await page.locator(".row").all()) {
    expect(await row.getAttribute("aria-selected")).toBe("true");
    await page.locator(".acting").waitFor();
    if ((await row.textContent()).startsWith("Asked you")) {
      expect(await page.textContent(".acting")).toContain('type: "approval"');
    }
    await press("Next row");
  }
});

onEachScreen("whether a call ran is not taken from its output", async (screen) => {
  const calls = asks(["exec", { command: "echo Skipped 3 tests; exit 1" }], ["read_file", { path: 7, other: true }]);
  const { page, say, ended } = await openPage(await stage(calls), screen, { args: ["-y"] });
  await say("Go");
  await ended(1);
  const labels = await page.locator(".row.trouble > span").allTextContents();
  expect(labels).toEqual(["The call to exec failed", "Did not run read_file"]);
});

onScreens(["phone"], "the focus follows the keyboard into a row, and back", async (screen) => {
  const { page, focused } = await runPuppet(screen);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  expect(await focused()).toBe("back");
  await page.keyboard.press("Enter");
  expect(await focused()).toBe("timeline");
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
  const second = await page.locator(".row > span").nth(1).textContent();
  expect(await after("ArrowRight")).toBe(second);
  expect(await after("End")).toBe("Finished");
  expect(await after("Home")).toBe("Took your message");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Tab");
  expect(await focused()).not.toMatch(/^(timeline|row)/);
  await press("Next row");
  expect(await page.textContent("#heading")).toBe(second);
});

onEachScreen("a reload or a switch keeps the rows and their lines, and the panes clear", async (screen) => {
  const { page, row, choose, labels, press, focused, showPane } = await runPuppet(screen);
  async function rowsAndPlace() {
    await choose("Sent about");
    return [await labels(), await page.textContent(".source h3")];
  }
  const panes = () => page.locator("#chat, #timeline, .data, .source").allTextContents();
  const before = await rowsAndPlace();
  await page.reload();
  await showPane("timeline");
  await row("Finished").waitFor();
  expect(await rowsAndPlace()).toEqual(before);

  await page.selectOption("#conversations", "");
  expect(await panes()).toEqual(["", ""]);
  await page.selectOption("#conversations", { index: 1 });
  expect(await rowsAndPlace()).toEqual(before);

  await press("Delete");
  await until(async () => (await page.locator("#conversations option").count()) === 1);
  expect([await panes(), await focused()]).toEqual([["", ""], expect.stringMatching(/prompt|chat/)]);
});
