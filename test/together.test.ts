import { expect, test } from "bun:test";
import { join } from "node:path";
import { asks, PROJECT, SLOW, says, stage } from "./helpers.ts";

const hasSandbox =
  Bun.which("bwrap") && Bun.spawnSync(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]).success;
const ALL = `coding,plan,subagent,evaluator,script-tools,replay,mcp,research,office,daily,wiki,vision,explain${hasSandbox ? ",sandbox" : ""}`;

test(
  "all the extensions work together, and the run replays",
  async () => {
    const calls = [
      ["plan", { action: "create", steps: ["Do it"] }],
      ["spawn_subagent", { tasks: ["Make the proof"] }],
      ["glob", { pattern: "proof" }],
      ["m__say_it", { text: "hi" }],
      ["office_artifact", { action: "create", path: "a.docx", content: "x" }],
      ["tasks", { action: "list" }],
      ["wiki", { action: "index" }],
      ["read_image", { path: "a.gif" }],
    ];
    const scene = await stage(asks(...calls), asks(["prove", {}]), says("made"), says("All done."));
    scene.write("a.gif", "GIF89a");
    scene.write("../home/tools/prove.sh", "# Make the proof.\ntouch proof\n");
    const server = { command: process.execPath, args: [join(PROJECT, "test/fixtures/mcp-server.ts")] };
    scene.write("../home/mcp.json", JSON.stringify({ mcpServers: { m: server } }));
    for (const tape of [{ AGENT_RECORD: "../tape" }, { AGENT_REPLAY: "../tape" }]) {
      const { of, final } = await scene.cli(["--json", "-y", "--use", ALL, "go"], {
        env: { ...tape, AGENT_VERIFY: "rm proof a.docx" },
      });
      expect(of("observation").map((result) => result.ok)).toEqual(calls.map(() => true));
      expect([final.text, of("warning"), of("notice")[0].message]).toEqual([
        "All done.",
        [],
        expect.stringContaining("passed"),
      ]);
    }
    expect(scene.requests).toHaveLength(4);
  },
  SLOW,
);
