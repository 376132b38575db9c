// The tests of §2 to §10 are also the checks of `bun run rebuild`, so they meet code that is half written. Each is a
// "rule": a test that has a hint, and that fails under its own name even if the code never ends.

import { expect, onTestFinished, setSystemTime, spyOn, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import * as timers from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { Run } from "../agent-loop-mini.ts";
import { stage } from "./helpers.ts";

const LIMIT_MS = Number(process.env.REBUILD_LIMIT_MS ?? 10_000); // for one rule
const NEVER_ENDED = `Expected: an end\nReceived: none in ${LIMIT_MS / 1000} s. Something loops or waits for ever.`;
const REPORT = process.env.REBUILD_REPORT; // the file from which `bun run rebuild check` learns how far we got

let total = 0;
let current = {};
let watchdog: Worker | undefined;

function report(news) {
  Object.assign(current, news);
  if (REPORT) fs.writeFileSync(REPORT, JSON.stringify(current));
}

/** What to tell a learner if the rule fails from here on. */
export const hint = (text) => report({ hint: text });

export function rule(name, body) {
  const number = ++total;
  async function attempt() {
    current = {};
    report({ name, number, total });
    if (REPORT) console.log("\f"); // parts what this rule prints from what the last one did
    watchdog ??= new Worker(join(import.meta.dirname, "watchdog.ts"));
    watchdog.unref();
    watchdog.postMessage({ name, limitMs: LIMIT_MS * 1.2 });
    const late = Promise.withResolvers();
    const timer = setTimeout(late.reject, LIMIT_MS, new Error(NEVER_ENDED));
    try {
      await Promise.race([body(), late.promise]);
      report({ passed: true });
    } catch (error) {
      report({ failure: String(error?.message ?? error), stack: error?.stack });
      throw error;
    } finally {
      clearTimeout(timer);
      watchdog.postMessage({});
    }
  }
  test(name, attempt, 2 * LIMIT_MS);
}

expect.extend({
  /** Like toEqual, but it shows each value on one line, where a stray space or line break can be seen. */
  toBeEqual(received, expected) {
    const message = () => `Expected: ${JSON.stringify(expected)}\nReceived: ${JSON.stringify(received)}`;
    return { pass: Bun.deepEquals(received, expected), message };
  },
});

/** A stage for the file by itself: no companion, no retry unless one is asked for, and no skill but the workspace's. */
export async function plainStage(...replies) {
  const scene = await stage(...replies);
  const { agent: build, start } = scene;
  // The protocol is given so that another one in your .env, which would need a companion, does not apply.
  scene.start = (args, options) => start(["--plain", ...args], { env: { LLM_PROTOCOL: "chat" }, ...options });
  scene.agent = async (options) => {
    const agent = await build({ plain: true, retries: 0, ...options });
    agent.skillFolders.length = 1;
    // A run turns whatever was thrown into an event. If the rule then fails, that is often why.
    agent.hooks.push({ onEvent: ({ type, message }) => type === "error" && report({ runError: message }) });
    return agent;
  };
  /** A run that has not begun, to hand to one function. Its warnings are kept. */
  scene.idleRun = async ({ agent, ...fields } = {}) => {
    const run = new Run(agent ?? (await scene.agent()), { session: "s", ...fields });
    const warnings = [];
    run.hooks.push({ onEvent: ({ type, message }) => type === "warning" && warnings.push(message) });
    return { run, warnings };
  };
  return scene;
}

export const NOTHING_THROWN = "(nothing was thrown)";

/** The message of what `action` throws or rejects with. */
export async function thrownBy(action) {
  try {
    await action();
    return NOTHING_THROWN;
  } catch (error) {
    return error.message;
  }
}

/** Returns a function that gives what a file held when it was last flushed to the device. */
export function watchFlushes() {
  const flushed = new Map();
  const write = fs.writeFileSync;
  const spy = spyOn(fs, "writeFileSync").mockImplementation((path, content, options) => {
    write(path, content, options);
    if (options?.flush) flushed.set(path, fs.readFileSync(path, "utf8"));
  });
  onTestFinished(() => spy.mockRestore());
  return (path) => flushed.get(path) ?? "(never flushed)";
}

/** Stops the clock. The agent's `sleep` then moves it on at once, and its ms join the list that this returns. */
export function skipWaits() {
  const waits = [];
  setSystemTime(Date.now());
  const spy = spyOn(timers, "setTimeout").mockImplementation(async (ms, _value, options) => {
    options?.signal?.throwIfAborted();
    if (ms > 0) waits.push(ms);
    setSystemTime(Date.now() + ms);
  });
  onTestFinished(() => {
    spy.mockRestore();
    setSystemTime();
  });
  return waits;
}
