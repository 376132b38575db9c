import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { stage } from "../helpers.ts";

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
