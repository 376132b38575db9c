import { expect } from "bun:test";
import { join } from "node:path";
import { asks, says, stage, until } from "../helpers.ts";
import { isInView, onEachScreen, openPage, paragraphs } from "./browser-helpers.ts";

onEachScreen("with two commands in one reply, a double click on Allow runs only one", async (screen) => {
  const commands = asks(["exec", { command: "touch made" }], ["exec", { command: "rm precious" }]);
  const scene = await stage(says(paragraphs(60)), commands, says("Finished."));
  scene.write("precious", "");
  const { page, say, see, button, press, focused, photograph } = await openPage(scene, screen);
  await say("Fill the chat");
  await see("Paragraph 59.");
  await say("Run both");
  await button("Allow").click({ trial: true });
  const { x, y } = await button("Allow").boundingBox();
  await page.mouse.click(x + 9, y + 9);
  await see("rm precious", "#approval");
  expect(await focused()).toMatch(/prompt|chat/);
  // The worst case: the second half comes so late that the next button is ready for it.
  await button("Allow").click({ trial: true });
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await photograph("two-commands");
  await press("Deny");
  await see("Finished.");
  expect([scene.has("made"), scene.has("precious")]).toEqual([true, true]);
  expect(scene.sent()).toContain("pressed Deny");
  expect(await page.innerText("#chat")).not.toMatch(/terminal|--yes/);
});

onEachScreen("after a click on Allow that fails, the buttons work again", async (screen) => {
  const scene = await stage(asks(["exec", { command: "touch made" }]), says("Finished."));
  const { page, say, see, press } = await openPage(scene, screen);
  await say("Go");
  await page.route("**/api/approve", (route) => route.abort(), { times: 1 });
  await press("Allow");
  await see("cannot be reached");
  expect(scene.has("made")).toBe(false);
  await press("Allow");
  await see("Finished.");
  expect(scene.has("made")).toBe(true);
});

onEachScreen("a long write shows its path, a diff and the buttons, also after a reload", async (screen) => {
  const content = `kept\n${paragraphs(150)}`;
  const read = asks(["read_file", { path: "notes.txt" }]);
  const scene = await stage(read, asks(["write_file", { path: "notes.txt", content }]), says("Written."));
  scene.write("notes.txt", "kept\nan old line\n");
  const { page, say, see, button, press, photograph } = await openPage(scene, screen);
  await say("Rewrite my notes");
  await see("needs your approval", "#approval");
  await page.reload();
  await see("Waiting for you", "#status");
  await button("Allow").click({ trial: true });
  await see("There is more", "#approval");
  await photograph("long-write");
  const summary = page.locator("#approval p");
  expect(await summary.textContent()).toMatch(/overwrit.*notes\.txt/i);
  const parts = [summary, page.locator(".removed"), page.locator(".added").first(), button("Allow"), button("Deny")];
  for (const part of [...parts, page.locator("#prompt")]) expect(await isInView(part), String(part)).toBe(true);
  await press("Allow");
  await see("Written.");
  expect(scene.read("notes.txt")).toBe(content);
});

onEachScreen("an approval that is left alone says that it timed out", async (screen) => {
  const scene = await stage(asks(["exec", { command: "touch a" }]));
  function edit(project) {
    const file = join(project, "skills/gateway/server/approvals.ts");
    scene.write(file, scene.read(file).replace("10 * 60", "0.3"));
  }
  const { page, say, see } = await openPage(scene, screen, { edit });
  await say("Go");
  await see("Timed out");
  await until(() => scene.requests.length === 2);
  expect([await page.isVisible("#approval"), scene.has("a")]).toEqual([false, false]);
});

onEachScreen("invisible characters are spelt out, and writing instead of answering denies the call", async (screen) => {
  const scene = await stage(asks(["exec", { command: "touch a # \u202e" }]), says("As you wish."));
  const { page, say, see } = await openPage(scene, screen);
  await say("Go");
  await see("\\u{202e}", "#approval");
  await say("Leave it");
  await see("As you wish.");
  expect([scene.has("a"), scene.sent().includes("Leave it")]).toEqual([false, true]);
  expect(await page.locator(".user").allTextContents()).toEqual(["Go", "Leave it"]);
});
