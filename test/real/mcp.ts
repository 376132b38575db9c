// Our MCP client against the reference filesystem server.

import { expect, test } from "bun:test";
import { join } from "node:path";
import { SLOW, stage } from "../helpers.ts";
import { install } from "./outside.ts";

test(
  "the filesystem server writes, reads, and reports its own refusals",
  async () => {
    const scene = await stage();
    const server = join(install("@modelcontextprotocol/server-filesystem", "2026.8.31"), "dist/index.js");
    const files = { command: Bun.which("node") ?? process.execPath, args: [server, "."] };
    scene.write("../home/mcp.json", JSON.stringify({ mcpServers: { files } }));
    const calls = [
      ["files__write_file", { path: "note.txt", content: "héllo\n世界" }],
      ["files__read_text_file", { path: "note.txt" }],
      ["files__read_text_file", { path: scene.write("../outside.txt", "private") }],
    ];
    expect(await scene.results(calls, { use: ["mcp"] })).toMatchObject([
      { ok: true },
      { ok: true, output: "héllo\n世界" },
      { ok: false, output: expect.stringContaining("outside allowed directories") },
    ]);
    expect(scene.read("note.txt")).toBe("héllo\n世界");
  },
  SLOW,
);
