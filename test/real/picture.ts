// Draws the server's picture, skills/gateway/server/timeline.png: one run of the puppet in the page.
//
//   bun test ./test/real/picture.ts

import { expect, test } from "bun:test";
import { join } from "node:path";
import { NO_MODEL, PROJECT, stage } from "../helpers.ts";
import { openPage } from "./browser-helpers.ts";

const PICTURE = join(PROJECT, "skills/gateway/server/timeline.png");
const MAX_BYTES = 150_000;
const PROMPT = 'fail 429\nexec {"command":"cat list.txt"}';

test("the picture of the timeline is small, and shows no path of this machine", async () => {
  const scene = await stage();
  scene.write("list.txt", "bread 2\ncoffee 7\n");
  // A small window, as a local model has, so that the parts of a request can be told apart.
  const { page, say, press, row, choose } = await openPage(scene, "desktop", {
    env: { ...NO_MODEL, LLM_CONTEXT_TOKENS: "8192" },
  });
  await page.setViewportSize({ width: 1280, height: 658 }); // tall enough for the first step
  await say(PROMPT);
  await press("Allow");
  await row("Finished").waitFor();
  await choose("Sent about");
  await page.locator("#timeline").evaluate((list) => list.scrollTo(0, 0));
  await page.evaluate(() => document.activeElement.blur());
  expect(await page.innerText("body")).not.toContain(scene.root);
  const panes = await page.locator("#timeline-pane").boundingBox();
  const clip = { ...panes, width: page.viewportSize().width - panes.x }; // the timeline, and the row's facts beside it
  expect((await page.screenshot({ path: PICTURE, clip })).length).toBeLessThan(MAX_BYTES);
}, 120_000);
