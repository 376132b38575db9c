// The server's page in a real browser, at desktop and phone widths.

import { expect, onTestFinished, test } from "bun:test";
import { join } from "node:path";
import { asks, NO_MODEL, says, stage, until } from "../helpers.ts";
import { install, picturesFolder } from "./outside.ts";

const executablePath =
  process.env.BROWSER ?? ["chromium", "chromium-browser", "google-chrome"].map((name) => Bun.which(name)).find(Boolean);
const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

async function openPage(scene, width, env = {}) {
  const { printed } = scene.start([], { file: join(scene.copyProject(), "../skills/server/serve.ts"), env });
  const { chromium } = await import(join(install("playwright-core", "1.66.1"), "index.mjs"));
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width, height: 800 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message)).on("dialog", (dialog) => dialog.accept());
  await until(() => printed.stdout.includes("\n"));
  await page.goto(printed.stdout.split("\n")[0]);
  await page.locator("#conversations option").first().waitFor({ state: "attached" });
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const see = (text) => page.locator("#chat").getByText(text).first().waitFor();
  return { page, errors, press, see };
}

test.if(Boolean(executablePath)).each([1280, 375])(
  "at %i px: chat, approve after a reload, inspect, upload, stop, delete (needs Chromium)",
  async (width) => {
    const scene = await stage(
      asks(["write_file", { path: "a.html", content: MARKUP }]),
      says(`Written: ${MARKUP}`),
      () => {},
    );
    const { page, errors, press, see } = await openPage(scene, width);
    await page.fill("#prompt", `Write ${MARKUP}`);
    await page.press("#prompt", "Enter");
    await see("needs your approval");
    await page.reload();
    await press("Allow");
    await see(`Written: ${MARKUP}`);
    expect(scene.read("a.html")).toBe(MARKUP);

    await page.locator("#timeline button", { hasText: "tool_call" }).click();
    expect(await page.locator("#source .acting").textContent()).toContain('type: "tool_call"');
    expect(await page.textContent("#data")).toContain("a.html");
    expect(await page.locator("main img, main b").count()).toBe(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    await page.screenshot({ path: join(picturesFolder(scene), `page-${width}.png`), fullPage: true });

    await page.setInputFiles("#file", scene.write("../my notes.txt", "uploaded"));
    await see("is in the workspace");
    expect(scene.read("my notes.txt")).toBe("uploaded");
    await page.fill("#prompt", "Take forever");
    await press("Send");
    await see("Take forever");
    await press("Stop");
    await see("Cancelled.");
    await press("Delete");
    await until(async () => (await page.locator("#conversations option").count()) === 1);
    expect(errors).toEqual([]);
  },
  120_000,
);

test.if(Boolean(executablePath))(
  "with no model, the page runs the demo and says so (needs Chromium)",
  async () => {
    const scene = await stage();
    const { page, errors, press, see } = await openPage(scene, 1280, NO_MODEL);
    await press("Send");
    await see("That comes to 12");
    await page.locator("#timeline button", { hasText: "§4" }).nth(2).click();
    await page.locator("#source .acting").waitFor();
    await page.screenshot({ path: join(picturesFolder(scene), "page-demo.png") });
    expect([(await page.textContent("#info")).includes("scripted"), errors]).toEqual([true, []]);
  },
  120_000,
);
