import { expect } from "bun:test";
import { serve } from "../gateway/server-helpers.ts";
import { asks, NO_MODEL, refuses, says, stage, until } from "../helpers.ts";
import { onEachScreen, openPage, openTab, setHidden } from "./browser-helpers.ts";

const remind = (prompt) => asks(["schedule", { action: "add", in: 0.01, prompt }]);
const listed = (page) => page.locator("#conversations option").allTextContents();
const hasTitle = (page, title) => until(async () => (await page.title()) === title);

onEachScreen("with no key, a prompt can be clicked, and its conversation outlives a restart", async (screen) => {
  const scene = await stage();
  scene.write("my-own-file", "");
  const { page, server, project, see, press, photograph } = await openPage(scene, screen, { env: NO_MODEL });
  await see("No real model", "#info");
  await photograph("keyless");
  await press("Run a command");
  await press("Allow");
  await see("my-own-file", ".assistant");
  await server.stop();
  await page.goto((await serve(scene, { project, env: NO_MODEL })).address);
  await page.selectOption("#conversations", { index: 1 });
  await see("my-own-file", ".assistant");
});

onEachScreen("with no key, a reminder appears by itself", async (screen) => {
  const { say, see, press, ended, photograph } = await openPage(await stage(), screen, { env: NO_MODEL });
  await say('schedule {"action":"add","in":1,"prompt":"The tea is ready."}');
  await press("Allow");
  await see("Scheduled job: The tea is ready.");
  await ended(2);
  await photograph("reminder");
});

onEachScreen("a reminder is marked in the list and the title until it is seen", async (screen) => {
  const scene = await stage(remind("Tea"), says("Will do."), says("Your tea!"));
  const { page, server, see, photograph } = await openPage(scene, screen, { args: ["-y"] });
  await server.chat("Remind me");
  await hasTitle(page, "(1) agent-loop-mini");
  await page.reload();
  await hasTitle(page, "(1) agent-loop-mini");
  expect(await listed(page)).toContain("● Reminder: Remind me");
  await photograph("marked");
  await page.click("#elsewhere");
  await see("Your tea!");
  await hasTitle(page, "agent-loop-mini");
  expect(await listed(page)).toContain("Remind me");
});

onEachScreen("a tab out of sight is marked too, and gets the words of a job that failed", async (screen) => {
  const down = refuses(400, { error: { message: "Down for repairs" } });
  const scene = await stage(says("Hello."), remind("Call the dentist"), says("Will do."), down);
  const { page, server, say, see, photograph } = await openPage(scene, screen, { args: ["-y"] });
  await say("Hi");
  await see("Hello.");
  await setHidden(page, true);
  await server.chat("Remind me", /session=([\w-]+)/.exec(page.url())[1]);
  await hasTitle(page, "(1) agent-loop-mini");
  await setHidden(page, false);
  await see(/Call the dentist.*Down for repairs/s, ".problem");
  await photograph("failed-reminder");
  await hasTitle(page, "agent-loop-mini");
});

onEachScreen("an open question is marked until it is answered, whichever kind it is", async (screen) => {
  const scene = await stage(asks(["wait", { question: "Which?" }]), asks(["exec", { command: "true" }]));
  const { page, say, see, press, button } = await openPage(scene, screen);
  await say("Go");
  await see("Which?");
  await hasTitle(page, "(1) agent-loop-mini");
  await say("That one");
  await button("Allow").click({ trial: true });
  await until(async () => (await listed(page)).includes("● Question: Go"));
  await press("Allow");
  await hasTitle(page, "agent-loop-mini");
});

onEachScreen("a draft outlives a reload, and a message that was sent does not come back", async (screen) => {
  const { page, say, see } = await openPage(await stage(), screen);
  await page.fill("#prompt", "Half a\nthought");
  await page.reload();
  expect(await page.inputValue("#prompt")).toBe("Half a\nthought");
  await say("A whole one");
  await see("ok");
  await page.reload();
  expect(await page.inputValue("#prompt")).toBe("");
});

onEachScreen("a draft stays with its conversation", async (screen) => {
  const { page, say, press, ended } = await openPage(await stage(), screen);
  await say("First");
  await ended(1);
  await page.fill("#prompt", "For the first");
  await press("New");
  expect(await page.inputValue("#prompt")).toBe("");
  await page.fill("#prompt", "For a new one");
  await page.selectOption("#conversations", { label: "First" });
  expect(await page.inputValue("#prompt")).toBe("For the first");
  await press("New");
  expect(await page.inputValue("#prompt")).toBe("For a new one");
});

onEachScreen("a deleted conversation leaves the other tabs, those out of sight too", async (screen) => {
  const scene = await stage(says("Hello."));
  const { page, say, see, press } = await openPage(scene, screen);
  await say("Hi");
  const others = [await openTab(scene, screen, page.url()), await openTab(scene, screen, page.url())];
  for (const other of others) await other.see("Hello.");
  await setHidden(others[1].page, true);
  await see("Hello.");
  await press("Delete");
  await until(() => !scene.has(scene.sessionFile(/session=([\w-]+)/.exec(others[1].page.url())[1])));
  await setHidden(others[1].page, false);
  for (const other of others) {
    await until(async () => (await other.page.textContent("#chat")) === "" && (await listed(other.page)).length === 1);
    expect(other.page.url()).toEndWith("session=");
  }
});

onEachScreen("the oldest of 120 conversations can be opened", async (screen) => {
  const scene = await stage();
  for (let at = 0; at < 120; at++) {
    const lines = [
      { version: 1, workspace: scene.work },
      { role: "user", text: `Topic ${at}.`, timestamp: at },
    ];
    scene.write(scene.sessionFile(`s${at}`), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  }
  const { page, see } = await openPage(scene, screen);
  await page.selectOption("#conversations", { label: "Topic 0." });
  await see("Topic 0.");
  expect(await listed(page)).toHaveLength(121);
});
