import { expect, test } from "bun:test";
import { toWire } from "../../agent-loop-mini.ts";
import { translateOnlyNew } from "../../skills/companions/providers/history.ts";
import { seeded } from "../helpers.ts";

const prompt = (text) => ({ role: "user", text });
const result = (id, output) => ({ role: "tool", toolResults: [{ id, name: "exec", ok: true, output }] });
const echo = { model: "first", fields: { reasoning: "hm" }, signatures: {} };
const reply = (id) => ({ role: "assistant", text: "", calls: [{ id, name: "exec", args: {} }], echo });
const steps = (count) => Array.from({ length: count }, (_, at) => [reply(`s${at}`), result(`s${at}`, "ok")]).flat();

test("a long history is sent as the file would send it, however it grows, shrinks or changes model", () => {
  const { below, pick } = seeded(7);
  const translate = translateOnlyNew(toWire);
  const messages = [prompt("go"), ...steps(30)];
  let model = "first";
  const changes = [
    (id) => messages.push(reply(id), result(id, "ok")),
    (id) => messages.push(reply(id)),
    () => messages.push(result(messages.findLast((message) => message.calls).calls[0].id, "late")),
    (id) => messages.push(prompt(id)),
    (id) => messages.splice(1 + below(messages.length - 1), 1, prompt(id)),
    () => messages.pop(),
    () => (model = pick(["first", "second"])),
  ];
  for (let round = 0; round < 500; round++) {
    pick(changes)(`r${round}`);
    expect(translate(messages, model)).toEqual(toWire(messages, model));
  }
});

test("only the new steps are translated, and what an extension adds to a request's end is not kept", () => {
  let translated = 0;
  const translate = translateOnlyNew((messages, model) => {
    translated += messages.length;
    return toWire(messages, model);
  });
  const messages = [prompt("go"), ...steps(100)];
  translate(messages, "first").at(-1).content += " A reminder.";
  translated = 0;
  messages.push(reply("new"), result("new", "ok"));
  expect(JSON.stringify(translate(messages, "first"))).not.toContain("A reminder.");
  expect(translated).toBe(4);
});
