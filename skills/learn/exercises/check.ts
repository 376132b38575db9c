// Runs a section's test until a rule fails, and says which. test/rules.ts keeps a report of the rule that it is at.

import { type SpawnSyncReturns, spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";

const LIMIT_MS = 90_000; // a last resort, since each rule has its own limit
const MAX_PRINTED_BYTES = 64 * 1024 * 1024;
const MAX_LINES = 8;
const MAX_LINE_LENGTH = 500;
const NEVER_ENDED = "Expected: an end\nReceived: none. Your code never ends, or it fills the memory.";
const USUAL_HINT = "This rule is about lines that were left in place. Look at what your code hands to them.";
const SLIPS =
  "If that is not it, look for a slip nearby: a missing await, a > for a >=, or a loop that makes no progress.";
const BRACES = "If the line that it names is not yours, look for a brace or bracket that you left open above it.";

type Report = {
  name: string;
  number: number;
  total: number;
  passed?: boolean;
  hint?: string;
  failure?: string;
  stack?: string;
  runError?: string;
};

export function check(test: string, reportFile: string): { passed: boolean; text: string } {
  rmSync(reportFile, { force: true });
  const child = spawnSync(process.execPath, ["test", "--bail", `./${test}`], {
    env: { ...process.env, REBUILD_REPORT: reportFile },
    encoding: "utf8",
    timeout: LIMIT_MS,
    killSignal: "SIGKILL",
    maxBuffer: MAX_PRINTED_BYTES,
  });
  if (!existsSync(reportFile)) {
    return { passed: false, text: `No rule could be checked.\n\n${crashOf(child)}\n\n${BRACES}` };
  }
  const report: Report = JSON.parse(readFileSync(reportFile, "utf8"));
  rmSync(reportFile);
  const passed = child.status === 0 && report.passed === true && report.number === report.total;
  return { passed, text: passed ? `All ${report.total} rules pass.` : describeFailure(report, child) };
}

function describeFailure(report: Report, child: SpawnSyncReturns<string>): string {
  const { name, number, total, failure, stack = "", runError, hint = USUAL_HINT } = report;
  const printed = child.stdout.split("\f").at(-1)?.trim();
  const thrownAt = /agent-loop-mini\.ts:\d+/.exec(stack);
  const testedAt = /test\/\d+-[\w-]+\.test\.ts:\d+/.exec(stack);
  const paragraphs = [
    `${number - 1} of ${total} rules pass so far. The next one fails:`,
    `Rule: ${name}`,
    failure === undefined ? crashOf(child) : excerpt(failure),
    thrownAt && `That was thrown at ${thrownAt}.`,
    runError && `A run in this test ended with the error:\n${excerpt(runError)}`,
    printed && `Your code printed:\n${excerpt(printed)}`,
    `Hint: ${hint}\n${SLIPS}`,
    testedAt && `The test is at ${testedAt}.`,
  ];
  return paragraphs.filter(Boolean).join("\n\n");
}

/** For what no rule could catch: an endless loop, a syntax error, or a promise that nobody awaited. */
function crashOf({ signal, stderr }: SpawnSyncReturns<string>): string {
  if (signal === "SIGKILL") return excerpt(NEVER_ENDED);
  const [error] = /^\w*error\b.*\n(\s+at .*)?/im.exec(stripVTControlCharacters(stderr)) ?? [];
  return excerpt(error ?? "The tests stopped before their end. Does your code call process.exit?");
}

function excerpt(text: string): string {
  const lines = stripVTControlCharacters(text).split("\n").filter(Boolean);
  const shown = lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES - 1), "…"] : lines;
  const shorten = (line: string) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line);
  return shown.map((line) => `    ${shorten(line)}`).join("\n");
}
