// bun run bench [--no-peers] [--only TEXT]
// Times whole processes, from start to exit, taking turns, and refuses any run that did not do the work.

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { setUpClients } from "./clients.ts";
import * as model from "./model.ts";

const { values: flags } = parseArgs({
  options: { "no-peers": { type: "boolean" }, only: { type: "string", default: "" } },
});
const CLIENTS = ["floor", "ours", ...(flags["no-peers"] ? [] : ["openai", "ai-sdk", "pi"])];
const chunked = (workload) => ({ ...workload, flags: ["--chunk", "1000"] });

const COMPARISONS = [
  ["One-shot answer", model.oneShot, 31],
  ["200 steps", model.steps(200), 11],
  ["2,000 steps", model.steps(2000), 3],
  ["100,000 deltas", model.deltas(100_000), 11],
  ["100,000 deltas, --chunk 1000", chunked(model.deltas(100_000)), 11],
  ["A 1 MB argument in 20-byte pieces", model.bigArgument(1e6), 11],
  ["Resuming 10,000 messages", model.resume(10_000), 7],
];
const GROWTH = [
  ["Deltas", 35_000, model.deltas],
  ["Bytes in one SSE line", 2e6, model.giantLine],
  ["Bytes through the chunker", 2e6, (size) => chunked(model.giantLine(size))],
  ["Messages in a session", 10_000, model.resume],
  ["Skills", 100, model.skills],
  ["Bytes that a command prints", 2e8, model.flood],
];

const scratch = mkdtempSync(join(tmpdir(), "bench-"));
const { state, url, stop } = model.startModel();

async function runOnce(prepare, client, workload) {
  const { args, tool, cwd, env } = prepare(client, workload);
  Object.assign(state, { workload, tool, made: 0 });
  const [stdout, stderr] = ["stdout", "stderr"].map((name) => join(cwd, name));
  const began = performance.now();
  const child = Bun.spawn([process.execPath, ...args], {
    cwd,
    env,
    stdio: ["ignore", Bun.file(stdout), Bun.file(stderr)],
  });
  const code = await child.exited;
  const ms = performance.now() - began;
  if (code !== 0 || !workload.check(readFileSync(stdout, "utf8"), Buffer.from(state.last).toString(), state.made)) {
    throw new Error(`${client} did not do the work: ${readFileSync(stderr, "utf8").slice(-1000)}`);
  }
  return { ms, mb: Number(readFileSync(join(cwd, "peak-kb"), "utf8")) / 1024, bytes: state.last.byteLength };
}

/** The medians for each [client, workload]. The first round only warms the caches. */
async function measure(prepare, entries, rounds) {
  const samples = entries.map(() => []);
  for (let round = 0; round <= rounds; round++) {
    for (const [at, [client, workload]] of entries.entries())
      samples[at].push(await runOnce(prepare, client, workload));
  }
  const median = (runs, field) =>
    runs
      .slice(1)
      .map((run) => run[field])
      .sort((a, b) => a - b)[rounds >> 1];
  return samples.map((runs) => ({ ms: median(runs, "ms"), mb: median(runs, "mb"), bytes: median(runs, "bytes") }));
}

const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const wanted = ([name]) => name.includes(flags.only);
const absolute = ({ ms, mb }) => `${ms.toFixed(0)} ms, ${mb.toFixed(0)} MB`;
const ratio = (result, base) => `${(result.ms / base.ms).toFixed(2)} / ${(result.mb / base.mb).toFixed(2)}`;

try {
  const prepare = setUpClients(scratch, url, { withPeers: !flags["no-peers"] });
  console.log(`Bun ${Bun.version}, ${cpus().length} × ${cpus()[0].model}. Ratios are time / peak memory.\n`);
  row("Workload", ...CLIENTS);
  row("---", ...CLIENTS.map(() => "--:"));
  for (const [name, workload, rounds] of COMPARISONS.filter(wanted)) {
    // Only ours and pi have sessions, so there the figures are absolute.
    const clients = CLIENTS.filter((client) => !workload.history || client === "ours" || client === "pi");
    const results = await measure(
      prepare,
      clients.map((client) => [client, workload]),
      rounds,
    );
    const cells = (show) =>
      CLIENTS.map((client) => (clients.includes(client) ? show(results[clients.indexOf(client)]) : ""));
    row(
      name,
      ...cells((result) => (workload.history || result === results[0] ? absolute(result) : ratio(result, results[0]))),
    );
    if (workload === model.oneShot) row("Its request, in bytes", ...cells((result) => result.bytes));
  }
  console.log();
  row("Ours, as the work grows", "Size", "At that size", "At ten times", "Ratio");
  row("---", "--:", "--:", "--:", "--:");
  for (const [name, size, make] of GROWTH.filter(wanted)) {
    const [small, large] = await measure(
      prepare,
      [size, size * 10].map((size) => ["ours", make(size)]),
      3,
    );
    row(name, size.toLocaleString("en"), absolute(small), absolute(large), ratio(large, small));
  }
} finally {
  stop();
  rmSync(scratch, { recursive: true, force: true });
}
