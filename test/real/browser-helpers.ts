// What the page's checks share: one Chromium, and a tab on a server of the check's own.

import { afterAll, expect, onTestFinished, test } from "bun:test";
import { join } from "node:path";
import { serve } from "../gateway/server-helpers.ts";
import { frame, until } from "../helpers.ts";
import { install, picturesFolder } from "./outside.ts";

const SCREENS = {
  desktop: { viewport: { width: 1280, height: 800 } },
  phone: { viewport: { width: 375, height: 667 }, hasTouch: true, isMobile: true },
  sideways: { viewport: { width: 844, height: 340 }, hasTouch: true, isMobile: true },
};
const installed = ["chromium", "chromium-browser", "google-chrome"].map((name) => Bun.which(name));
const executablePath = process.env.BROWSER ?? installed.find(Boolean);

const cleanUps = [];
let browser = null;
afterAll(async () => {
  await browser?.close();
  for (const cleanUp of cleanUps) cleanUp();
});

async function launch() {
  const folder = install("playwright-core", "1.66.1", (cleanUp) => cleanUps.push(cleanUp));
  const { chromium } = await import(join(folder, "index.mjs"));
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-lcd-text"] });
}

/** A test that is run on each of these screens, and is given its name. */
export function onScreens(screens, name, check) {
  test.if(Boolean(executablePath)).each(screens)(`%s: ${name} (needs Chromium)`, check, 120_000);
}
export const onEachScreen = (name, check) => onScreens(["desktop", "phone"], name, check);

/** Runs a copy of the project, which has no .env of yours beside it. `edit` may change that copy first. */
export async function openPage(scene, screen, { edit, ...options } = {}) {
  const project = join(scene.copyProject(), "..");
  edit?.(project);
  const server = await serve(scene, { ...options, project });
  return { server, project, ...(await openTab(scene, screen, server.address)) };
}

export async function openTab(scene, screen, address) {
  browser ??= await launch();
  const page = await browser.newPage({ ...SCREENS[screen], permissions: ["clipboard-read", "clipboard-write"] });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => dialog.accept());
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(address);
  await page.locator("#conversations option").first().waitFor({ state: "attached" });

  const button = (name) => page.getByRole("button", { name, exact: true });
  const row = (label) => page.locator(".row", { hasText: label }).first();
  return {
    page,
    button,
    row,
    async choose(label) {
      if (await button("Back").isVisible()) await button("Back").click();
      await row(label).click();
      await page.locator(".acting").waitFor();
    },
    press: (name) => button(name).click(),
    see: (text, where = "#chat") => page.locator(where).getByText(text).first().waitFor(),
    focused: () => page.evaluate(() => document.activeElement.id),
    async say(text) {
      await page.fill("#prompt", text);
      await page.press("#prompt", "Enter");
      await page.waitForFunction(() => document.getElementById("prompt").value === "");
    },
    ended: (runs) =>
      until(async () => (await page.getByRole("group", { name: "The end", includeHidden: true }).count()) >= runs),
    /** Scrolls as a reader does, and waits until the page has heard of it. */
    scroll: (pane, top) =>
      page.locator(pane).evaluate((node, top) => {
        node.scrollTo(0, top);
        return new Promise(requestAnimationFrame);
      }, top),
    async showPane(name) {
      if (screen !== "desktop") await page.click(`#show-${name}`);
    },
    async photograph(name) {
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(SCREENS[screen].viewport.width);
      await page.screenshot({ path: join(picturesFolder(scene), `${name}-${screen}.png`) });
    },
  };
}

/** Whether its middle is on the screen, with nothing over it. */
export function isInView(locator) {
  return locator.evaluate((node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
}

export function setHidden(page, value) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, value);
}

/** A reply of the model's that the test writes piece by piece. */
export function dictated() {
  const opened = Promise.withResolvers();
  return Object.assign((response) => opened.resolve(response.writeHead(200)), {
    write: async (delta) => (await opened.promise).write(frame(delta)),
    end: async () => (await opened.promise).end(frame({}, "stop")),
  });
}

export const paragraphs = (count) => Array.from({ length: count }, (_, at) => `Paragraph ${at}.\n\n`).join("");
