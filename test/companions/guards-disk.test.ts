import { expect, setDefaultTimeout, test } from "bun:test";
import { chmodSync, chownSync, linkSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../../agent-loop-mini.ts";
import { asks, SLOW, stage } from "../helpers.ts";
import { use } from "./guards-helpers.ts";

setDefaultTimeout(SLOW);

const isRoot = process.getuid() === 0;
const modeAndOwner = (path) => [statSync(path).mode, statSync(path).uid];

test.each([
  ["write_file", { content: "port = 2\n" }],
  ["edit_file", { old: "1", new: "2" }],
])("%s keeps a file's hard links, mode and owner, and leaves nothing behind", async (tool, args) => {
  const scene = await stage();
  const path = scene.write("a", "port = 1\n");
  linkSync(path, join(scene.work, "b"));
  if (isRoot) chownSync(path, 1234, 1234);
  chmodSync(path, 0o775);
  const before = modeAndOwner(path);
  await use(scene, "read_file", { path });
  await use(scene, tool, { path, ...args });
  expect([scene.read("b"), modeAndOwner(path)]).toEqual(["port = 2\n", before]);
  expect(readdirSync(scene.work).sort()).toEqual(["a", "b"]);
});

test("a disk that fills in the middle of an edit costs nothing, and the next edit works", async () => {
  const edit = (text) => ["edit_file", { path: "a", old: ",", new: text, replace_all: true }];
  const scene = await stage(asks(edit(" ".repeat(500)), edit(";")));
  scene.write("a", "1,2\n".repeat(1000));
  // A limit on file size fails a write halfway, as a full disk does.
  const command = ["sh", "-c", 'trap "" XFSZ; ulimit -f 200; exec "$@"', "sh", process.execPath];
  const [failed, next] = (await scene.cli(["--json", "-y", "go"], { command })).of("observation");
  expect([failed.output, next.ok]).toEqual([expect.stringMatching(/EFBIG/), true]);
  expect([scene.read("a"), readdirSync(scene.work)]).toEqual(["1;2\n".repeat(1000), ["a"]]);
});

const hasSandbox = Bun.which("bwrap") && Bun.spawnSync(["bwrap", "--bind", "/", "/", "true"]).success;
/** Runs the agent with a disk of 64 KB at `folder`, between two shell commands. */
function onSmallDisk(folder, before, after) {
  const mount = ["bwrap", "--dev-bind", "/", "/", "--size", "65536", "--tmpfs", folder, "--chdir", folder];
  return [...mount, "sh", "-c", `${before}; "$@"; ${after}`, "sh", process.execPath];
}

test.if(hasSandbox)("a write that fills the disk leaves the old file whole, and no half of a new one", async () => {
  const write = (path) => ["write_file", { path, content: "x".repeat(100_000) }];
  const scene = await stage(asks(["read_file", { path: "a" }]), asks(write("a"), write("b")));
  const command = onSmallDisk(scene.work, "echo old > a", "ls -A; cat a");
  const { stdout, stderr } = await scene.cli(["-y", "go"], { command });
  expect([stdout, stderr.match(/ENOSPC/g).length]).toEqual(["ok\na\nold\n", 2]);
});

test.if(hasSandbox)("a home that is full fails the run, and leaves no lock on its session", async () => {
  const scene = await stage();
  const command = onSmallDisk(scene.home, "cat /dev/zero > ballast", 'ls locks; rm ballast; "$@"');
  const { stdout, stderr, code } = await scene.cli(["-s", "s", "go"], { command });
  expect([stderr, stdout, code]).toEqual([expect.stringMatching(/ENOSPC.*AGENT_HOME/), "ok\n", 0]);
});

test("replaceFile keeps a file's mode, owner and links", async () => {
  const scene = await stage();
  const path = scene.write("a", "old");
  if (isRoot) chownSync(path, 1234, 1234);
  chmodSync(path, 0o666);
  const before = modeAndOwner(path);
  symlinkSync(path, join(scene.work, "soft"));
  replaceFile(join(scene.work, "soft"), "one");
  expect([scene.read("a"), modeAndOwner(path)]).toEqual(["one", before]);
  linkSync(path, join(scene.work, "hard"));
  replaceFile(path, "two");
  expect(scene.read("hard")).toBe("two");
});
