// What just happened is in sight, and a reader who is elsewhere keeps their place.

import { expect } from "bun:test";
import { asks, NO_MODEL, says, stage, until } from "../helpers.ts";
import { dictated, isInView, onEachScreen, onScreens, openPage, paragraphs, setHidden } from "./browser-helpers.ts";

const ALL_SCREENS = ["desktop", "phone", "sideways"];
const endOfChat = (page) => page.locator(".assistant > .copy").last();
const sessionOf = (page) => /session=([\w-]+)/.exec(page.url())[1];

onScreens(ALL_SCREENS, "in a full chat, the end of the answer is in view after Allow", async (screen) => {
  const numbers = Array.from({ length: 30 }, (_, at) => at + 1).join("\n");
  const scene = await stage(says(paragraphs(60)), asks(["exec", { command: "seq 1 30" }]), says(numbers));
  const { page, say, press, ended, photograph } = await openPage(scene, screen);
  await say("Fill the chat");
  await ended(1);
  await say("Count");
  await press("Allow");
  await ended(2);
  await photograph("after-allow");
  expect(await isInView(endOfChat(page))).toBe(true);
});

onScreens(ALL_SCREENS, "with no model, each example's answer is in view", async (screen) => {
  const { page, press, ended, photograph } = await openPage(await stage(), screen, { env: NO_MODEL });
  for (const [at, example] of ["Show the request", "Hit a rate limit", "Show the request"].entries()) {
    await press(example);
    await ended(at + 1);
    await photograph(`example-${at}`);
    expect(await isInView(endOfChat(page))).toBe(true);
  }
});

onEachScreen("the timeline shows a new run, though a row was chosen", async (screen) => {
  const { page, say, ended, choose, showPane } = await openPage(await stage(), screen);
  for (const run of [1, 2, 3]) {
    await say(`Prompt ${run}`);
    await ended(run);
  }
  await showPane("timeline");
  await choose("Took your message");
  await showPane("chat");
  await say("The newest");
  await ended(4);
  await showPane("timeline");
  expect(await isInView(page.locator("#timeline h3").last())).toBe(true);
});

onEachScreen("coming back to the tab adds what was missed, and moves nothing", async (screen) => {
  const answer = dictated();
  const scene = await stage(says(paragraphs(60)), answer);
  await scene.cli(["-s", "s", "From a terminal"]);
  const { page, server, see, ended, choose, scroll, showPane } = await openPage(scene, screen);
  await page.selectOption("#conversations", "s");
  await page.setInputFiles("#file", scene.write("taken.txt", ""));
  await see("taken.txt", ".problem");
  await showPane("timeline");
  await choose("The model answered");
  await showPane("chat");
  await scroll("#chat", 100);

  await setHidden(page, true);
  const running = server.chat("Meanwhile");
  await answer.write({ content: "One," });
  await setHidden(page, false);
  await see("One,");
  await setHidden(page, true);
  await answer.write({ content: " two," });
  await setHidden(page, false);
  await see("One, two,");
  await answer.end();
  await running;
  await ended(2);
  expect(await page.locator("#chat").evaluate((chat) => chat.scrollTop)).toBe(100);
  expect(await page.textContent("[aria-selected]")).toContain("The model answered");
  expect(await page.locator(".problem").textContent()).toContain("taken.txt");
  expect(await page.locator(".user").allTextContents()).toEqual(["From a terminal", "Meanwhile"]);
  expect(await page.locator(".assistant").last().textContent()).toBe("One, two,");
});

onEachScreen("a reminder is marked beside an open question, until it has been in view", async (screen) => {
  const tea = dictated();
  const add = ["schedule", { action: "add", in: 0.01, prompt: "Tea" }];
  const scene = await stage(says(paragraphs(60)), asks(add, ["wait", { question: "Which?" }]), tea);
  const { page, server, say, see, ended, scroll, photograph } = await openPage(scene, screen, { args: ["-y"] });
  await say("Fill the chat");
  await ended(1);
  await server.chat("Remind me", sessionOf(page));
  await see("Which?", ".assistant");
  await scroll("#chat", 0);
  await tea.write({ content: "Your tea!" });
  await tea.end();
  await see("Question, Reminder", "#elsewhere");
  await photograph("reminder-below");
  expect(await page.title()).toStartWith("(2)");
  expect(await server.json("GET conversations")).toMatchObject([{ waiting: true, reminded: true }]);
  await (screen === "phone" ? page.click("#elsewhere") : scroll("#chat", 1e6));
  await until(async () => (await page.title()).startsWith("(1)"));
  expect([await isInView(page.getByText("Your tea!").first()), await page.isVisible("#elsewhere")]).toEqual([
    true,
    false,
  ]);
});

onScreens(["phone"], "a reminder behind the timeline is not seen until the chat is shown", async (screen) => {
  const tea = dictated();
  const scene = await stage(asks(["schedule", { action: "add", in: 0.01, prompt: "Tea" }]), says("Will do."), tea);
  const { page, say, see, showPane } = await openPage(scene, screen, { args: ["-y"] });
  await say("Remind me");
  await showPane("timeline");
  await tea.write({ content: "Your tea!" });
  await tea.end();
  await see("Reminder", "#elsewhere");
  await showPane("chat");
  await page.locator("#elsewhere").waitFor({ state: "hidden" });
  expect(await page.title()).toBe("agent-loop-mini");
});

onScreens(["sideways"], "a command and a long write can be read and answered", async (screen) => {
  const calls = asks(["exec", { command: "touch made" }], ["write_file", { path: "a", content: paragraphs(30) }]);
  const scene = await stage(says(paragraphs(20)), calls);
  const { page, say, see, button, press, ended, photograph } = await openPage(scene, screen);
  await say("Fill the chat");
  await ended(1);
  await say("Go");
  for (const [at, words] of ["touch made", "Paragraph 0."].entries()) {
    await see(words, "#approval");
    await photograph(`approval-${at}`);
    const parts = [page.locator("#approval").getByText(words), button("Allow"), button("Deny"), button("Stop")];
    for (const part of parts) expect(await isInView(part), String(part)).toBe(true);
    await press("Allow");
  }
  await ended(2);
  expect([scene.has("made"), scene.has("a")]).toEqual([true, true]);
});
