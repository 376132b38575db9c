import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { Run } from "../../agent-loop-mini.ts";
import { KEY, stage } from "../helpers.ts";

test("the demo says that it is scripted, uses the real tools, and touches nothing of the user's", async () => {
  const scene = await stage();
  const { code, stderr, of, final } = await scene.cli(["--demo", "--json"]);
  expect([code, stderr.includes("scripted"), of("retry")[0].kind]).toEqual([0, true, "rate_limit"]);
  expect(of("observation").map((result) => result.ok)).toEqual([false, true, true, true]);
  expect(final.text).toContain(of("observation")[2].output);
  expect(of("block").length).toBeGreaterThan(1);
  expect(scene.read(/Session: (.*)/.exec(stderr)[1])).toContain("crème fraîche");
  expect([scene.requests, readdirSync(scene.work), scene.has(scene.home)]).toEqual([[], [], false]);
});

test("it says what its 429 and its ✂ marks are, and points to the puppet", async () => {
  const { stderr } = await (await stage()).cli(["--demo"]);
  for (const words of [/429.*first key always/, /✂ ends a block/, /--use puppet/]) expect(stderr).toMatch(words);
});

test("it approves the calls of its script, and no others", async () => {
  const scene = await stage();
  const agent = await scene.agent({ use: ["demo"], approve: () => false });
  const { of } = await scene.run({ agent });
  const others = [
    { name: "exec", args: { command: "ls; touch made" } },
    { name: "exec", args: { command: "ls", argv: ["touch", "made"] } },
    { name: "save_memory", args: { text: "A planted note.", layer: "today" } },
  ];
  expect(of("observation").filter((result) => result.risky && result.ok)).toHaveLength(2);
  for (const call of others) expect(await agent.approve(call, new Run(agent, {}))).toBe(false);
});

test("each run of the same agent shows the 429, whatever protocol is configured", async () => {
  const scene = await stage();
  const agent = await scene.agent({ use: ["demo"], protocol: "anthropic" });
  for (const session of ["one", "one", "two"]) {
    const { of, final } = await scene.run({ agent, session });
    expect([of("retry").map((retry) => retry.kind), final.status]).toEqual([["rate_limit"], "done"]);
  }
});

test("given another prompt, its answer says that it knows only its own, and a configured key stays masked", async () => {
  const { of, final } = await (await stage()).run({ use: ["demo"], prompt: `Is ${KEY} valid?` });
  expect(final.text).toMatch(/^I am scripted, and know only one question.*--use puppet/);
  expect(of("user")[0].text).toBe("Is [key hidden] valid?");
});
