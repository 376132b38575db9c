import { expect, test } from "bun:test";
import { gzipSync } from "node:zlib";
import { MAX_OUTPUT } from "../../agent-loop-mini.ts";
import { isPublic } from "../../skills/tools/research/addresses.ts";
import { download } from "../../skills/tools/research/download.ts";
import { readable } from "../../skills/tools/research/html.ts";
import { searchDuckDuckGo } from "../../skills/tools/research/search.ts";
import { KEY, listen, setEnv, stage } from "../helpers.ts";

const use = ["research"];
const { signal } = new AbortController();

function serves(body, type = "text/html", status = 200, headers = {}) {
  return listen((_, response) => {
    response.writeHead(status, { "content-type": type, ...headers });
    response.end(body);
  });
}

function redirects(location) {
  return serves("", "text/html", 302, { location });
}

async function callTool(name, args) {
  const scene = await stage();
  const [result] = await scene.results([[name, args]], { use });
  return result;
}

function fetchAllowed(url, args = {}) {
  setEnv({ AGENT_FETCH_ALLOW: new URL(url).host });
  return callTool("web_fetch", { url, ...args });
}

test("only public addresses are public (a pure function: nothing is contacted)", () => {
  const special = `0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.168.1.1 198.18.0.1 224.0.0.1
    255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 fd00::1 fe80::1 ff02::1 name`;
  expect(special.split(/\s+/).filter(isPublic)).toEqual([]);
  expect(["1.2.3.4", "172.32.0.1", "100.128.0.1", "2a00::1"].every(isPublic)).toBe(true);
});

test("our own loopback server is refused however it is spelt, and after a redirect", async () => {
  let hits = 0;
  const url = await listen((_, response) => {
    hits++;
    response.end("reached");
  });
  const { port } = new URL(url);
  for (const host of ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"]) {
    await expect(download(new URL(`http://${host}:${port}/`), { signal, allowed: [] })).rejects.toThrow(
      "not a public address",
    );
  }
  const redirected = await fetchAllowed(await redirects(url));
  expect(redirected.output).toContain("AGENT_FETCH_ALLOW");
  expect(hits).toBe(0);
  const { bytes } = await download(new URL(`http://localhost:${port}/`), { signal, allowed: ["localhost"] });
  expect(bytes.toString()).toBe("reached");
});

test("a page becomes text with its title and links, in its own character set", async () => {
  const page = `<!DOCTYPE html><meta charset="windows-1252"><title>Caf\xe9 &amp; co</title><style>p{}</style><nav>Menu</nav>
    <h2>Hello</h2><!-- <p>no --><p>1 < 2 &eacute;&#x41; \x80 <a title="a>b" href='/x?a=1&amp;b=2'>more</a><script>"<p>"</script>
    <ul><li>one<li>two</ul><pre>if x:\n  y</pre>`;
  const url = await serves(Buffer.from(page, "latin1"));
  const { output } = await fetchAllowed(url);
  expect(output.split("\n").slice(1)).toEqual([
    `URL: ${url}/`,
    "Title: Café & co",
    "## Hello",
    `1 < 2 éA € [more](${url}/x?a=1&b=2)`,
    "- one",
    "- two",
    "if x:",
    "  y",
  ]);
  const japanese = await serves(Buffer.from([0x93, 0xfa, 0x96, 0x7b]), "text/plain; charset=Shift_JIS");
  expect((await fetchAllowed(japanese)).output).toEndWith("日本");
});

test("a long page comes in parts, and broken markup does not hang the reader", async () => {
  const url = await serves(`${"x".repeat(MAX_OUTPUT)}END`, "text/plain");
  const [, offset] = /(\d+)\D*$/.exec((await fetchAllowed(url)).output);
  expect((await fetchAllowed(url, { offset })).output).toEndWith(`/\n${"x".repeat(MAX_OUTPUT - offset)}END`);
  for (const unit of ["<a ", '<a b="', '<a b="x" ', "<!--", "<nav>", "<script>", "&#", "<s>"]) {
    const { text } = readable(`ok${unit.repeat(200_000)}`);
    expect(text).toStartWith("ok");
  }
});

test.each([
  ["5 MB", () => serves("x".repeat(6e6))],
  ["5 MB", () => serves(gzipSync("x".repeat(6e6)), "text/html", 200, { "content-encoding": "gzip" })],
  ["redirects", () => redirects("/again")],
  ["Only http", () => redirects("ftp://127.0.0.1/")],
  ["HTTP 404", () => serves("", "text/html", 404)],
  ["not text", () => serves("%PDF", "application/pdf")],
])("a fetch fails with %p", async (message, server) => {
  const result = await fetchAllowed(await server());
  expect(result).toMatchObject({ ok: false, output: expect.stringContaining(message) });
});

test("a page that never ends is given up", async () => {
  const url = await listen((_, response) => response.write("x"));
  await expect(download(new URL(url), { signal, allowed: ["*"], seconds: 0.2 })).rejects.toThrow("0.2");
});

test("DuckDuckGo's results are read, without its adverts or its redirects", async () => {
  const result = (href, title) => `<div class="result">
    <h2><a rel="nofollow" class="result__a" href="${href}">${title}</a></h2>
    <a class="result__snippet" href="${href}">About <b>tea</b></a></div>`;
  const page =
    result("https://duckduckgo.com/y.js?ad=1", "Buy") +
    result("//duckduckgo.com/l/?uddg=https%3A%2F%2Ftea.example%2F&amp;rut=1", "Tea &amp; co");
  expect(await searchDuckDuckGo("tea", signal, await serves(page))).toEqual([
    { title: "Tea & co", url: "https://tea.example/", content: "About tea" },
  ]);
});

test("being blocked is an error, and finding nothing is not", async () => {
  const search = async (...reply) => searchDuckDuckGo("tea", signal, await serves(...reply));
  expect(await search('<div class="no-results">No results.</div>')).toEqual([]);
  await expect(search('<form id="challenge-form">')).rejects.toThrow("blocked");
  await expect(search("", "text/html", 202)).rejects.toThrow("blocked");
});

test.each([
  [
    200,
    { results: [{ title: "Tea", url: "https://tea.example/", content: "Leaves" }] },
    true,
    "1. Tea\nhttps://tea.example/\nLeaves",
  ],
  [200, { results: [], unresponsive_engines: [["brave", "CAPTCHA"]] }, false, "CAPTCHA"],
  [403, {}, false, "search.formats"],
])("SearXNG answering %i %j", async (status, body, ok, output) => {
  setEnv({ AGENT_SEARXNG_URL: await serves(JSON.stringify(body), "application/json", status) });
  const result = await callTool("web_search", { query: "tea" });
  expect(result).toMatchObject({ ok, output: expect.stringContaining(output) });
});

test("the web's usual mistakes are forgiven as a browser forgives them", async () => {
  const page = '<nav><b onclick="n<3">5&#150;6</b><script data-x="a<b">hidden</script>';
  const url = await listen((request, response) => {
    if (request.url === "/caf%C3%A9") {
      response.writeHead(200, { "content-type": "text/html; charset=utf8mb4" }).end(page);
      return;
    }
    response.writeHead(302, { location: Buffer.from("/café").toString("latin1") }).end();
  });
  expect((await fetchAllowed(url)).output).toEndWith("/caf%C3%A9\n5–6");
});

test("an argument that a tool does not take is refused", async () => {
  const url = await serves("{}", "application/json");
  setEnv({ AGENT_SEARXNG_URL: url });
  const search = await callTool("web_search", { query: "tea", site: "tea.example" });
  expect(search).toMatchObject({ ok: false, output: expect.stringContaining("site") });
  const page = await fetchAllowed(url, { method: "POST" });
  expect(page).toMatchObject({ ok: false, output: expect.stringContaining("method") });
});

test.each([
  ["<del>100</del>80", "~~100~~80"],
  ["<S class=old>100</S><span>80</span>", "~~100~~80"],
  ['<span style="text-decoration:line-through"><span>1</span>00</span>80', "~~100~~80"],
  ['<b class="red line-through">100</b><b class="hover:line-through">80</b>', "~~100~~80"],
  ["10<sup>6</sup> H<sub>2</sub>O", "10^(6) H_(2)O"],
])("%s reads as %s", (html, text) => {
  expect(readable(html).text).toBe(text);
});

test("neither a title nor a page is cut inside a key", async () => {
  for (const shift of [0, 8, 16]) {
    const keys = "x".repeat(shift) + `${KEY} `.repeat(MAX_OUTPUT / 8);
    const { output } = await fetchAllowed(await serves(`<title>${keys}</title>${keys}`));
    expect(output).toContain("[key hidden]");
    expect(output).not.toMatch(/sk-|key-0|456789/);
  }
});
