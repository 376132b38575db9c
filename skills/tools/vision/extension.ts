// read_image. A tool's result can only be text, and a picture as base64 would bloat the session. So the result is a
// short reference, and the picture is added to each request on its way out, as a user message after the results.
//
//   in the session    tool: [image 3fa9….png] chart.png
//   to the protocol   the same, and then  user: [attached image 3fa9….png]
//   on the wire       that message, with the picture after the label, in the form that the protocol has for one

import { existsSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import type { Agent, Args, Message } from "../../../agent-loop-mini.ts";
import { fields, holdsSecrets, readBytes, replaceFile } from "../../../agent-loop-mini.ts";
import { fingerprintOf } from "../../shared/fingerprint.ts";
import { ENDPOINT } from "../../shared/model.ts";
import { fileNamedIn } from "../shared/files.ts";

const MAX_IMAGE_BYTES = 5 * 1024 * 1024;
const REFERENCE = /^\[image (?<file>[\da-f]{32}\.(png|jpeg|gif|webp))\]/;
const AFTER_LABEL = /(?<=\[attached image [\da-f]{32}\.\w{3,4}\])/;
const ENDING_LABEL = /\[attached image (?<file>[\da-f]{32}\.(png|jpeg|gif|webp))\]$/;
// A file's first bytes say what it is. Its name may not.
const SIGNATURES = {
  png: /^89504e470d0a1a0a/,
  jpeg: /^ffd8ff/,
  gif: /^474946383[79]61/,
  webp: /^52494646.{8}57454250/,
};

/** How a protocol, known by the end of its address, writes the two kinds of part in a message. `data` is base64. */
type Form = { text: string; image(mediaType: string, data: string): Args };
const dataUrl = (mediaType: string, data: string): string => `data:${mediaType};base64,${data}`;
const FORMS: Record<string, Form> = {
  "chat/completions": {
    text: "text",
    image: (type, data) => ({ type: "image_url", image_url: { url: dataUrl(type, data) } }),
  },
  responses: {
    text: "input_text",
    image: (type, data) => ({ type: "input_image", image_url: dataUrl(type, data), detail: "auto" }),
  },
  messages: {
    text: "text",
    image: (media_type, data) => ({ type: "image", source: { type: "base64", media_type, data } }),
  },
};

export default function (agent: Agent): void {
  const folder = join(agent.home, "images");
  agent.tools.set("read_image", {
    description: "Look at a PNG, JPEG, GIF or WebP image in the workspace.",
    parameters: fields({ path: { type: "string" } }),
    risky: (args, run) => holdsSecrets(fileNamedIn(args, run), run.agent),
    execute({ path }: { path: string }, run) {
      const bytes = readBytes(fileNamedIn({ path }, run), MAX_IMAGE_BYTES);
      const start = bytes.toString("hex", 0, 12);
      const [type] = Object.entries(SIGNATURES).find(([, signature]) => signature.test(start)) ?? [];
      if (!type) throw new Error(`${path} is not a PNG, JPEG, GIF or WebP image.`);
      // We keep a copy, named by its content, so that the history stays the same when the file changes.
      const file = `${fingerprintOf(bytes).slice(0, 32)}.${type}`;
      replaceFile(join(folder, file), bytes, 0o600);
      return `[image ${file}] ${path}`;
    },
  });

  const inner = agent.protocol;
  agent.protocol = async (question, key, run) => {
    // The labels go in first, so that the protocol can order and join them like any other message.
    const exchange = await inner({ ...question, messages: withLabels(question.messages) }, key, run);
    const form = FORMS[ENDPOINT.exec(exchange.url)?.[1] ?? "chat/completions"];
    const sent = (exchange.body.messages ?? exchange.body.input ?? []) as Args[];
    for (const message of sent) {
      if (message.role === "user") attachPictures(message, form, folder);
    }
    return exchange;
  };
}

/** Adds a user message that names the pictures, after the last result of each reply that read any. */
function withLabels(messages: Message[]): Message[] {
  const labelled: Message[] = [];
  let labels: string[] = [];
  for (const [at, message] of messages.entries()) {
    labelled.push(message);
    for (const { output } of message.role === "tool" ? message.toolResults : []) {
      const file = REFERENCE.exec(output)?.groups?.file;
      if (file) labels.push(`[attached image ${file}]`);
    }
    if (labels.length === 0 || messages[at + 1]?.role === "tool") continue;
    labelled.push({ role: "user", text: labels.join("\n"), source: "agent" });
    labels = [];
  }
  return labelled;
}

/** A message's content is a string, or a list of parts. If it holds labels, it becomes a list with their pictures. */
function attachPictures(message: Args, form: Form, folder: string): void {
  const { content } = message;
  const parts = (typeof content === "string" ? [{ type: form.text, text: content }] : content) as Args[];
  const expanded = parts.flatMap((part) => (typeof part.text === "string" ? expand(part, form, folder) : part));
  if (expanded.length > parts.length) message.content = expanded;
}

/** Cuts a part's text after each label, and puts that label's picture there. */
function expand(part: Args, form: Form, folder: string): Args[] {
  const texts = String(part.text).split(AFTER_LABEL);
  return texts.flatMap((text) => {
    const file = ENDING_LABEL.exec(text)?.groups?.file;
    if (!file) return text.trim() ? { ...part, text } : [];
    const path = join(folder, file);
    const gone = { ...part, text: "That picture is no longer stored." };
    const picture = existsSync(path)
      ? form.image(`image/${extname(file).slice(1)}`, readFileSync(path, "base64"))
      : gone;
    return [{ ...part, text }, picture];
  });
}
