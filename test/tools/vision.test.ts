import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { stage } from "../helpers.ts";

const use = ["vision"];
const STARTS = { png: "\x89PNG\r\n\x1a\n", jpeg: "\xff\xd8\xff\xe0", gif: "GIF89a", webp: "RIFF\0\0\0\0WEBP" };
const image = (type, rest = "pixels".repeat(20)) => Buffer.from(STARTS[type] + rest, "latin1");

test.each(Object.keys(STARTS))(
  "a %s follows the results as an image part, now and later, and stays out of the session",
  async (type) => {
    const scene = await stage();
    scene.write("picture.dat", image(type));
    await scene.results(
      [
        ["read_image", { path: "picture.dat" }],
        ["exec", { command: "rm picture.dat" }],
      ],
      { use },
    );
    await scene.run({ use });
    const base64 = image(type).toString("base64");
    for (const { messages } of scene.requests.slice(1)) {
      expect(messages[5].content[1]).toEqual({
        type: "image_url",
        image_url: { url: `data:image/${type};base64,${base64}` },
      });
    }
    expect(scene.read(scene.sessionFile("s")) + scene.read("../home/traces/s.jsonl")).not.toContain(base64);
  },
);

test("what is not an image, too large or outside the workspace is refused", async () => {
  const scene = await stage();
  const paths = [
    scene.write("a.png", "text"),
    scene.write("b.png", image("png", "x".repeat(6e6))),
    scene.write("../c.png", image("png")),
  ];
  const results = await scene.results(
    paths.map((path) => ["read_image", { path }]),
    { use },
  );
  expect(results.map((result) => result.ok)).toEqual([false, false, false]);
});

test("a picture among secrets needs approval, and a macOS screenshot is found by the name that it seems to have", async () => {
  const scene = await stage();
  symlinkSync(scene.write(".ssh/backup.png", image("png")), join(scene.work, "cat.png"));
  scene.write("Shot 9.41\u202fAM.png", image("png"));
  const calls = ["cat.png", "Shot 9.41 AM.png"].map((path) => ["read_image", { path }]);
  expect(await scene.results(calls, { use, approve: () => false })).toMatchObject([{ ok: false }, { ok: true }]);
});
