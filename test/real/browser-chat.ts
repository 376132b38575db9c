import { expect } from "bun:test";
import { rmSync } from "node:fs";
import { serve } from "../gateway/server-helpers.ts";
import { asks, refuses, says, stage, until } from "../helpers.ts";
import { dictated, isInView, onEachScreen, openPage, openTab, paragraphs } from "./browser-helpers.ts";

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';
const MARKDOWN = `## A title
Some **strong**, *slanted* and \`coded\` words, a snake_case_name, and 2 * 3 * 4. ${MARKUP}

1. [A link](https://example.com/a_(b))
   - [Not a link](javascript:alert(1)) and ![a picture](https://example.com/p.png)
2. See https://example.com/bare.

\`\`\`js
const kept = "**as it is**";
\`\`\`

> A quote

| Item | Price |
|---|--:|
| Bread | 2 |`;

onEachScreen("Markdown is formatted, markup stays text, and streamed thinking is folded", async (screen) => {
  const answer = dictated();
  const { page, say, see, photograph } = await openPage(
    await stage(answer, says("<think>In tags.</think>Bare.")),
    screen,
  );
  await say(MARKUP);
  await answer.write({ reasoning_content: "Let me ponder." });
  await see("Thinking…", "#status");
  expect(await page.getByText("Let me ponder.").isVisible()).toBe(false);
  await page.click(".thinking summary");
  await see("Let me ponder.");
  await answer.write({ content: MARKDOWN });
  await answer.end();
  await page.locator("#cancel").waitFor({ state: "hidden" });
  await photograph("markdown");

  const texts = (selector) => page.locator(`.assistant :is(${selector})`).allTextContents();
  expect(await texts("h3, strong, em, blockquote, td")).toEqual(["A title", "strong", "A quote", "Bread", "2"]);
  expect(await texts("code")).toEqual(["coded", 'const kept = "**as it is**";']);
  expect(await texts("ol ul a")).toEqual(["a picture"]);
  const links = await page.locator("#chat a").evaluateAll((all) => all.map((link) => link.href));
  expect(links).toEqual(["https://example.com/a_(b)", "https://example.com/p.png", "https://example.com/bare"]);
  expect(await page.locator("main img, #chat b").count()).toBe(0);

  await say("Again");
  await see("Bare.");
  await page.reload();
  await see("Bare.");
  expect(await page.locator(".thinking div").allTextContents()).toEqual(["Let me ponder.", "<think>In tags.</think>"]);
  expect(await page.innerText("#chat")).not.toContain("In tags.");
});

onEachScreen("streaming keeps a selection, and does not move it", async (screen) => {
  const answer = dictated();
  const { page, say, see } = await openPage(await stage(answer), screen);
  await say("Go on and on");
  await answer.write({ content: `${paragraphs(40)}Keep these words **and` });
  await see("Keep these words");
  await page.getByText("Keep these words").evaluate(({ firstChild }) => {
    getSelection().setBaseAndExtent(firstChild, 5, firstChild, 16);
  });
  const selected = () => page.evaluate(() => [`${getSelection()}`, getSelection().getRangeAt(0).getClientRects()[0].y]);
  const before = await selected();
  await answer.write({ content: ` more**.\n\n${paragraphs(30)}The end.` });
  await see("The end.");
  await answer.end();
  await page.locator("#cancel").waitFor({ state: "hidden" });
  expect(await selected()).toEqual(["these words", before[1]]);
});

onEachScreen("a stopped answer and the steer that followed it keep their places", async (screen) => {
  const answer = dictated();
  const scene = await stage(answer);
  const { page, server, project, say, see, press } = await openPage(scene, screen);
  const expectOrder = async () => {
    await see("Cancelled.");
    expect(await page.innerText("#chat")).toMatch(/^Go\s+So far\s+Stopped here\s+Change of plan\s+Cancelled\.$/);
  };
  await say("Go");
  await answer.write({ content: "So far" });
  await see("So far");
  await say("Change of plan");
  await press("Stop");
  await expectOrder();
  await page.reload();
  await expectOrder();
  await server.stop();
  await page.goto((await serve(scene, { project })).address);
  await page.selectOption("#conversations", { index: 1 });
  await expectOrder();
});

onEachScreen("an error, a cut answer and a stopped one stay marked after a reload and a restart", async (screen) => {
  const answer = dictated();
  const scene = await stage(refuses(400, { error: { message: "No such model" } }), says("Half an", "length"), answer);
  const { page, server, project, say, see, press, focused, photograph } = await openPage(scene, screen);
  await say("Fail");
  await see("No such model");
  await say("Be cut");
  await see("Cut off here");
  await say("Be stopped");
  await answer.write({ content: "So far, so" });
  await see("So far, so");
  await page.reload();
  await see("So far, so");
  await press("Stop");
  await see("Cancelled.");
  expect(await focused()).toMatch(/prompt|chat/);
  const shown = await page.innerText("#chat");
  expect(shown).toMatch(/No such model.*Half an\s+Cut off here.*So far, so\s+Stopped here\s+Cancelled/s);
  await photograph("endings");
  await page.reload();
  await see("Cancelled.");
  expect(await page.innerText("#chat")).toBe(shown);

  await server.stop();
  await see("The server has stopped", "#offline");
  const restarted = await serve(scene, { project, args: ["--port", new URL(server.origin).port] });
  await see("an old one", "#offline");
  await page.goto(restarted.address);
  await page.locator("#offline").waitFor({ state: "hidden" });
  await until(async () => (await page.locator(".row .bar").count()) === 0);
  expect(await page.innerText("#chat")).toBe(shown);
  expect(await page.locator("#conversations option").allTextContents()).toEqual(["New conversation", "Fail"]);
});

onEachScreen("when the server dies, the page says what to do, and keeps what was typed", async (screen) => {
  const scene = await stage(() => {});
  const { page, server, project, say, see, press, photograph } = await openPage(scene, screen);
  await say("Take forever");
  await see("Waiting for the model", "#status");
  await server.stop("SIGKILL");
  await see("bun run serve", "#offline");
  expect([await page.textContent("#status"), await page.isVisible("#cancel")]).toEqual(["", false]);
  await page.fill("#prompt", "Anyone there?");
  await press("Send");
  await see("The server has stopped");
  await photograph("offline");
  await page.goto((await serve(scene, { project, args: ["--port", new URL(server.origin).port] })).address);
  await see("no recorded end");
  expect(await page.inputValue("#prompt")).toBe("Anyone there?");
});

onEachScreen("the chat follows an answer, stays put once scrolled up, and shows what you send", async (screen) => {
  const answer = dictated();
  const { page, say, see, scroll } = await openPage(await stage(answer), screen);
  const inChat = (text) => page.locator("#chat").getByText(text);
  await say("Go on and on");
  await answer.write({ content: paragraphs(60) });
  await see("Paragraph 59.");
  expect(await isInView(inChat("Paragraph 59."))).toBe(true);
  await scroll("#chat", 100);
  await answer.write({ content: `${paragraphs(20)}The end.` });
  await see("The end.");
  await answer.end();
  await page.locator("#cancel").waitFor({ state: "hidden" });
  expect(await page.locator("#chat").evaluate((chat) => chat.scrollTop)).toBe(100);
  await say("My own message");
  await see("My own message");
  expect([await isInView(inChat("My own message")), await isInView(page.locator("#prompt"))]).toEqual([true, true]);
});

onEachScreen("a skill's command stays in your own words, and an unknown one stays in the box", async (screen) => {
  const scene = await stage();
  scene.write(".agents/skills/greet/SKILL.md", "---\ndescription: Greets.\n---\nThe skill's whole text.");
  const { page, say, see, press } = await openPage(scene, screen);
  await page.fill("#prompt", "/absent");
  await press("Send");
  await see("/absent", ".problem");
  expect(await page.inputValue("#prompt")).toBe("/absent");
  await say("/greet please");
  await see("ok");
  await page.reload();
  await see("/greet please");
  await page.locator("option", { hasText: "/greet please" }).waitFor({ state: "attached" });
  expect(scene.sent()).toContain("whole text");
  expect(await page.innerText("#chat")).not.toContain("whole text");
});

onEachScreen("/help is answered by the page, and a path is a prompt", async (screen) => {
  const scene = await stage();
  scene.write(".agents/skills/greet/SKILL.md", "---\ndescription: Greets.\n---\nSay hello.");
  const { say, see, ended, photograph } = await openPage(scene, screen);
  await say("/help");
  await see("/greet");
  await photograph("help");
  expect(scene.requests).toEqual([]);
  await say("/tmp is full, why?");
  await ended(1);
  expect(scene.sent()).toContain("/tmp is full, why?");
});

onEachScreen("a server's page of errors is shown once, however often it is tried", async (screen) => {
  const scene = await stage();
  scene.fallback = refuses(502, "<html><body>Bad Gateway</body></html>");
  const { page, say, ended, photograph } = await openPage(scene, screen, { env: { LLM_RETRIES: "2" } });
  await say("Go");
  await ended(1);
  await photograph("bad-gateway");
  expect([scene.requests.length, (await page.innerText("#chat")).match(/Bad Gateway/g).length]).toEqual([3, 1]);
});

onEachScreen("a message steers the run, and a new conversation can begin meanwhile", async (screen) => {
  const answer = dictated();
  const scene = await stage(answer, says("Second answer."), says("Steered answer."));
  const { page, say, see, press, photograph } = await openPage(scene, screen);
  await say("First task");
  await answer.write({ content: "Starting." });
  await see("Starting.");
  await say("Change of plan");
  await see("hears this after");
  await photograph("steering");
  await page.reload();
  await see("Change of plan");
  await press("New");
  await say("Second task");
  await see("Second answer.");
  expect((await page.innerText("#chat")) + (await page.textContent("#timeline"))).not.toContain("First task");
  await answer.end();
  await until(() => scene.requests.length === 3);
  await page.selectOption("#conversations", { label: "First task" });
  await see("Steered answer.");
  expect(await page.innerText("#chat")).toMatch(/^First task\s+Starting\.\s+Change of plan\s+Steered answer\.$/);
});

onEachScreen(
  "a run from another tab appears by itself, and a job with nothing to say is not shown saying it",
  async (screen) => {
    const add = asks(["schedule", { action: "add", in: 0.01, prompt: "Anything new?" }]);
    const scene = await stage(says("Hello."), add, says("Will do."), says("NO_REPLY"));
    const { page, say, see } = await openPage(scene, screen, { args: ["-y"] });
    await say("From the first tab");
    await see("Hello.");
    const other = await openTab(scene, screen, page.url());
    await other.say("From the second tab");
    await see("From the second tab");
    await see("nothing to report");
    expect(await page.innerText("#chat")).not.toContain("NO_REPLY");
  },
);

onEachScreen("a message that begins like a job's is shown as your own", async (screen) => {
  const { page, say, see } = await openPage(await stage(), screen);
  await say("[Scheduled maintenance] on Friday\n\nWhat now?");
  await see("ok");
  await page.reload();
  await see("[Scheduled maintenance] on Friday", ".user");
  expect(await page.innerText("#chat")).not.toContain("Scheduled job");
});

onEachScreen("a file can be uploaded, and a session that has lost its trace is still shown", async (screen) => {
  const scene = await stage(says("An answer."));
  const { page, server, say, see } = await openPage(scene, screen);
  await page.setInputFiles("#file", scene.write("../my notes.txt", "uploaded"));
  await see("is in the workspace");
  expect(scene.read("my notes.txt")).toBe("uploaded");
  await scene.cli(["-s", "old", "From a terminal"]);
  rmSync(`${scene.home}/traces/old.jsonl`);
  await page.goto(`${server.address}&session=old`);
  await see("An answer.");
  await say("And now");
  await see("ok");
  await page.reload();
  await see("ok");
  expect(await page.innerText("#chat")).toMatch(/^From a terminal\s+An answer\.\s+And now\s+ok$/);
});
