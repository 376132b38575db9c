// read_image. A tool's result can only be text, and a picture as base64 would bloat the session. So the result is a
// short reference, and the picture is added to each request on its way out, as a user message after the results.
//
//   in the session   tool: [image 3fa9….png] chart.png
//   on the wire      the same, and then  user: [{"type":"image_url","image_url":{"url":"data:image/png;base64,…"}}]

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Agent, type Args, locate, readBytes, writeWhole } from "../../agent-loop-mini.ts";

const MAX_IMAGE_BYTES = 5 * 1024 * 1024;
const REFERENCE = /^\[image ([\da-f]{32}\.(png|jpeg|gif|webp))\]/;
// A file's first bytes say what it is. Its name may not.
const SIGNATURES = {
  png: /^89504e470d0a1a0a/,
  jpeg: /^ffd8ff/,
  gif: /^474946383[79]61/,
  webp: /^52494646.{8}57454250/,
};

type WireMessage = { role: string; content: unknown };

function withImages(messages: WireMessage[], folder: string): WireMessage[] {
  let parts: Args[] = [];
  return messages.flatMap((message, at) => {
    const [reference, file, type] = (message.role === "tool" && REFERENCE.exec(String(message.content))) || [];
    if (reference && existsSync(join(folder, file))) {
      const url = `data:image/${type};base64,${readFileSync(join(folder, file), "base64")}`;
      parts.push({ type: "text", text: reference }, { type: "image_url", image_url: { url } });
    } else if (reference) parts.push({ type: "text", text: `${reference} is no longer stored.` });
    // Nothing may come between a reply's results, so pictures wait for the last of them.
    if (parts.length === 0 || messages[at + 1]?.role === "tool") return [message];
    const content = parts;
    parts = [];
    return [message, { role: "user", content }];
  });
}

export default function (agent: Agent): void {
  const folder = join(agent.home, "images");
  agent.tools.set("read_image", {
    description: "Look at a PNG, JPEG, GIF or WebP image in the workspace.",
    parameters: { type: "object", properties: { path: { type: "string" } }, required: ["path"] },
    execute({ path }: { path: string }, run) {
      const bytes = readBytes(locate(path, [run.agent.workspace]), MAX_IMAGE_BYTES);
      const [type] = Object.entries(SIGNATURES).find(([, start]) => start.test(bytes.toString("hex", 0, 12))) ?? [];
      if (!type) throw new Error(`${path} is not a PNG, JPEG, GIF or WebP image.`);
      // We keep a copy, named by its content, so that the history stays the same when the file changes.
      const file = `${createHash("sha256").update(bytes).digest("hex").slice(0, 32)}.${type}`;
      writeWhole(join(folder, file), bytes, 0o600);
      return `[image ${file}] ${path}`;
    },
  });

  const send = agent.fetch;
  agent.fetch = (url, init) => {
    if (!String(init.body).includes("[image ")) return send(url, init);
    const request = JSON.parse(String(init.body));
    return send(url, { ...init, body: JSON.stringify({ ...request, messages: withImages(request.messages, folder) }) });
  };
}
