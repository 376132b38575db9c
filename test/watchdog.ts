// No timer can fire in a thread that is stuck in a loop. So this second thread names the rule, and ends the process.

import { writeSync } from "node:fs";
import { parentPort } from "node:worker_threads";

const MAX_GROWTH = 2 * 1024 ** 3; // bytes: such a loop often fills the memory too
let timer: NodeJS.Timeout | undefined;

// A message with a name says that a rule began, and one without says that it ended.
parentPort.on("message", ({ name, limitMs }) => {
  clearInterval(timer);
  if (!name) return;
  const giveUpAt = Date.now() + limitMs;
  const mostMemory = process.memoryUsage.rss() + MAX_GROWTH;
  timer = setInterval(() => {
    if (Date.now() < giveUpAt && process.memoryUsage.rss() < mostMemory) return;
    writeSync(2, `(fail) ${name}\n  ^ this never ended, so the tests stop here.\n`);
    process.kill(process.pid, "SIGKILL");
  }, 100);
});
