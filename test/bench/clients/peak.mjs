// Loaded into every contender. A child's own "max RSS" starts from its parent's, so Linux's per-program figure is used.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

process.on("exit", () => {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  writeFileSync("peak-kb", /VmHWM:\s*(\d+)/.exec(status)?.[1] ?? `${process.resourceUsage().maxRSS}`);
});
