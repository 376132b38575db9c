import { expect, setDefaultTimeout, test } from "bun:test";
import { spawn } from "node:child_process";
import { MAIN, SAVED_FORMS, SLOW, stage, until } from "../helpers.ts";

setDefaultTimeout(SLOW);

test("piped input joins the prompt", async () => {
  const scene = await stage();
  await scene.cli(["sum", "up"], { input: "this\n" });
  expect(scene.requests[0].messages[1].content).toBe("sum up\n\nthis");
});

test("binary input is refused, with the cause", async () => {
  const scene = await stage();
  const { code, stderr } = await scene.cli(["go"], { input: Buffer.from([1, 0, 2]) });
  expect([code, stderr.length > 0, scene.requests]).toEqual([2, true, []]);
});

test.each(SAVED_FORMS)("piped input saved with %s is read as a file is", async (_, save) => {
  const scene = await stage();
  await scene.cli([], { input: save("café\n茶") });
  expect(scene.requests[0].messages[1].content).toMatch(/^café *\n茶$/);
});

test("endless piped input is refused, and nothing is sent", async () => {
  const scene = await stage();
  const command = ["sh", "-c", 'yes | "$@"', "sh", process.execPath];
  const { code, stderr } = await scene.cli(["go"], { command });
  expect([code, stderr, scene.requests]).toEqual([2, expect.stringContaining("10 MB"), []]);
});

test("a silent pipe gets a hint, and Ctrl-C still ends the wait", async () => {
  const scene = await stage();
  const hurry =
    "const wait = setTimeout; globalThis.setTimeout = (work, ms, ...rest) => wait(work, ms / 100, ...rest);";
  const child = spawn(process.execPath, ["--preload", scene.write("hurry.js", hurry), MAIN, "go"], {
    cwd: scene.work,
    env: scene.env(),
  });
  scene.children.push(child);
  let stderr = "";
  child.stderr.on("data", (text) => (stderr += text));
  await until(() => stderr.includes("/dev/null"));
  child.kill("SIGINT");
  await until(() => child.exitCode !== null);
  expect(child.exitCode).toBe(130);
});
