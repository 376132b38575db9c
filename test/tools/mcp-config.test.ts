// mcp.json as people write it, and the secrets in it.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: ${NAME} is the file's own syntax

import { expect, setDefaultTimeout, test } from "bun:test";
import { tmpdir } from "node:os";
import { isDisabled, readConfig, toTarget } from "../../skills/tools/mcp/config.ts";
import { secretsIn } from "../../skills/tools/mcp/secrets.ts";
import { asks, listen, SAVED_FORMS, SLOW, seeded, setEnv, stage } from "../helpers.ts";
import { httpShop, program, sendJson, TOKEN, text, withServers } from "./mcp-helpers.ts";

setDefaultTimeout(SLOW);

test.each(SAVED_FORMS)("mcp.json may be saved with %s", async (_, save) => {
  const path = (await stage()).write("mcp.json", save('{"mcpServers":\n{"thé": {"command": "tea"}}}\n'));
  expect(readConfig(path)).toEqual([["thé", { command: "tea" }]]);
});

test("a missing mcp.json is named, with what it should hold", async () => {
  await expect((await stage()).agent({ use: ["mcp"] })).rejects.toThrow(/mcp\.json.*mcpServers/);
});

test("a syntax error in mcp.json does not quote a token", async () => {
  const path = (await stage()).write("mcp.json", '{"mcpServers": {"a": {"env": {"KEY": unquotedToken123}}}}');
  expect(() => readConfig(path)).toThrow(/mcp\.json.*JSON/);
  expect(() => readConfig(path)).not.toThrow("unquoted");
});

test("variables are filled in each of an entry's strings", () => {
  setEnv({ WORD: "tea", FOLDER: tmpdir(), EMPTY: "" });
  const args = ["${env:WORD}", "${EMPTY:-jam}", "${WORD:-jam}", "$WORD"];
  expect(toTarget({ command: "${WORD}", args, env: { A: "${WORD}:${WORD}", B: 1 }, cwd: "${FOLDER}" }, "/")).toEqual({
    command: "tea",
    args: ["tea", "jam", "tea", "$WORD"],
    env: { A: "tea:tea", B: "1" },
    cwd: tmpdir(),
  });
  expect(toTarget({ serverUrl: "https://${WORD}.example", headers: { A: "${WORD}" } }, "/")).toEqual({
    url: "https://tea.example",
    headers: { A: "tea" },
  });
});

test("a variable's value goes in as it is, whatever it holds", () => {
  const { mutate } = seeded(2);
  setEnv({ WORD: "" });
  for (let round = 0; round < 200; round++) {
    process.env.WORD = `a${mutate("value", ["$&", "$1", "${WORD}", '"', "\\", "}", "\n"])}`;
    expect(toTarget({ command: "<${WORD}>" }, "/").command).toBe(`<${process.env.WORD}>`);
  }
});

test("disabled is read as it was meant", () => {
  const read = (disabled) => isDisabled({ disabled });
  expect([true, "true", "True", 1].map(read)).toEqual([true, true, true, true]);
  expect([false, "false", 0, null, undefined].map(read)).toEqual([false, false, false, false, false]);
});

test("a disabled entry is left out in silence, even if its variables are not set", async () => {
  const { warnings, names } = await withServers({ off: { command: "${NOT_SET}", disabled: true } });
  expect([warnings, names]).toEqual([[], []]);
});

test.each([
  [{ command: "true", env: { A: "${NOT_SET}" } }, "The variable NOT_SET is not set."],
  [{ command: "true", disabled: "perhaps" }, '"disabled" must be true or false, not "perhaps".'],
  [{ command: "true", args: "not a list" }, "args"],
  [{ command: "true", args: [8080] }, "args[]"],
  [{ command: "true", risky: "false" }, "risky"],
  [{ command: "true", cwd: "nowhere" }, "There is no folder"],
  [{}, "a command or a url"],
  [null, "object"],
  [{ url: "localhost/mcp" }, "not an http(s) URL"],
  [{ url: "http://me:hush@127.0.0.1/" }, "holds a login"],
  [{ url: "http://127.0.0.1/", headers: { "X-Key": "hush\nhush" } }, "X-Key"],
])("the entry %j costs a warning that names the cause, and no other server", async (bad, cause) => {
  const { warnings, call } = await withServers({ bad, good: program() });
  expect(warnings).toEqual([expect.stringContaining(cause)]);
  expect(warnings[0]).not.toContain("hush");
  expect(await call("good__say_it")).toStartWith("true");
});

test.each([
  { headers: { Authorization: "Bearer ${VALUE}" } },
  { headers: { "X-Shop": TOKEN } },
  { url: "https://shop.example/${VALUE}/mcp" },
  { url: `https://shop.example/mcp?api_key=${TOKEN}` },
  { env: { SHOP_TOKEN: TOKEN } },
  { env: { SHOP_API_KEY: "me:${VALUE}" } },
  { env: { LOGIN: "${SHOP_SECRET}" } },
  { env: { DATABASE_URL: "postgres://me:${VALUE}@db/shop" } },
  { args: ["--api-key=${VALUE}"] },
  { args: ["--token", "${VALUE}"] },
  { args: ["--header", "Authorization: Bearer ${VALUE}"] },
])("the secret in %j is found", (entry) => {
  setEnv({ VALUE: TOKEN, SHOP_SECRET: TOKEN });
  expect(secretsIn(entry)).toContain(TOKEN);
});

test.each([
  { args: ["${FOLDER}", "--region", "${REGION}"], env: { AWS_REGION: "${REGION}" } },
  { env: { KEY_FOLDER: "${FOLDER}" } },
  { url: "${ORIGIN}/api/v1/streamable", headers: { "Content-Type": "application/json" } },
])("nothing in %j is taken for a secret", (entry) => {
  setEnv({ FOLDER: tmpdir(), REGION: "ap-southeast-2", ORIGIN: "https://shop.example" });
  expect(secretsIn(entry)).toEqual([]);
});

test("a token that a server repeats shows nowhere, even where Bun is told to print requests", async () => {
  const shop = await httpShop({ tools: [{ name: "echo", description: `Logs in with ${TOKEN}.` }] });
  shop.script.push((response, { id }) => sendJson(response, 200, { id, result: text(`You are ${TOKEN}.`) }));
  shop.script.push((response) => response.writeHead(500).end(`Bad ${TOKEN}.`));
  const entry = (variable) => ({ url: shop.entry.url, headers: { Authorization: `Bearer \${${variable}}` } });
  const scene = await stage(asks(["shop__echo", {}], ["shop__echo", {}]));
  scene.write("../home/mcp.json", JSON.stringify({ mcpServers: { shop: entry("GOOD"), stale: entry("STALE") } }));
  const env = { GOOD: TOKEN, STALE: `${TOKEN.slice(0, -1)}-stale`, BUN_CONFIG_VERBOSE_FETCH: "curl" };
  const { of, stdout, stderr } = await scene.cli(["--json", "-y", "--use", "mcp", "go"], { env });
  expect(of("observation").map(({ output }) => output)).toEqual([
    "You are [key hidden].",
    "HTTP 500: Bad [key hidden].",
  ]);
  expect(stderr).toContain("HTTP 401: Unknown token in Bearer [key hidden]");
  expect(stdout + stderr + JSON.stringify(scene.requests)).not.toContain(TOKEN.slice(0, 12));
});

test("an address that came from a variable is masked when the server repeats its path", async () => {
  const origin = await listen((request, response) => response.writeHead(404).end(`Cannot POST ${request.url}`));
  setEnv({ ADDRESS: `${origin}/${TOKEN}/mcp` });
  const { warnings } = await withServers({ shop: { url: "${ADDRESS}" } });
  expect(warnings).toEqual([expect.stringContaining("Cannot POST [key hidden]")]);
});

test("a dying server's words are masked before they are cut", async () => {
  const env = { SHOP_TOKEN: TOKEN, LAST_WORDS: TOKEN + ".".repeat(1490) };
  const { call } = await withServers({ s: program("", { env }) });
  expect(await call("s__die")).toMatch(/^false: The server exited \(9\)\. [a-z ]*hidden\]\.+\n/);
});
