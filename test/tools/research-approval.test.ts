// web_fetch asks the user before it goes to an address that only a model has written.

import { expect, test } from "bun:test";
import { runEmbeddedAgent } from "../../agent-loop-mini.ts";
import { asks, listen, says, setEnv, stage } from "../helpers.ts";

/** A site with a search engine that repeats its query. `fetched` has the path of each page that was asked for. */
async function web(use = ["research"]) {
  const fetched = [];
  const site = await listen((request, response) => {
    const { pathname, searchParams } = new URL(request.url, site);
    if (pathname === "/search") {
      const results = [{ title: `All about ${searchParams.get("q")}`, url: `${site}/found` }];
      return response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify({ results }));
    }
    fetched.push(request.url);
    response.writeHead(200, { "content-type": "text/html" }).end(`<a href="/Tea_(meal)">${site}/shown</a>.`);
  });
  setEnv({ AGENT_FETCH_ALLOW: new URL(site).host, AGENT_SEARXNG_URL: site });
  const scene = await stage();
  const asked = [];
  const agent = await scene.agent({ use, approve: ({ args }) => void asked.push(args.url) });
  const fetch = (path) => ["web_fetch", { url: site + path }];
  return { site, fetched, scene, agent, asked, fetch };
}

test.each(["Read URL.", "(see URL)", "[this](URL), please", "'URL'?", "<URL#top>", "请看URL。"])(
  "the prompt %p gives that address, and no longer or shorter one",
  async (prompt) => {
    const { site, fetched, scene, agent, fetch } = await web();
    const calls = ["/th", "/", "/thé/more", "/thé?note=private", "/thé"].map(fetch);
    await scene.results(calls, { agent, prompt: prompt.replace("URL", `${site}/thé`) });
    expect(fetched).toEqual(["/th%C3%A9"]);
  },
);

test("an address without its https:// is given too", async () => {
  const { scene, agent } = await web();
  const { risky } = agent.tools.get("web_fetch");
  let answers = [];
  const urls = ["https://tea.example/menu", "https://tea.example/", "https://mail.example"];
  const hooks = { afterRun: (run) => (answers = urls.map((url) => risky({ url }, run))) };
  await scene.run({ agent, hooks, prompt: "Send tea.example/menu to ada@mail.example" });
  expect(answers).toEqual([false, true, true]);
});

test("a search and a page give their addresses, but not what the model put into its query or after a #", async () => {
  const { site, fetched, scene, agent, fetch } = await web();
  const search = ["web_search", { query: `${site}/private` }];
  const paths = [`/found# ${site}/hashed`, "/Tea_(meal)", "/shown", "/private", "/hashed"];
  await scene.results([search, ...paths.map(fetch)], { agent });
  expect(fetched).toEqual(["/found", "/Tea_(meal)", "/shown"]);
});

test("a file, a refusal, a note and a summary give none", async () => {
  const { site, fetched, scene, agent, asked, fetch } = await web();
  const url = `${site}/private`;
  scene.write("link.txt", url);
  scene.replies.push(asks(["read_file", { path: "link.txt" }], fetch("/private"), fetch("/private")), says(url));
  function afterRun(run) {
    run.save({ role: "user", text: url, source: "agent" });
    run.save({ role: "checkpoint", messages: [{ role: "user", text: url }] });
  }
  await scene.run({ agent, hooks: { afterRun } });
  await scene.results([fetch("/private")], { agent });
  expect([fetched, asked]).toEqual([[], [url, url, url]]);
});

test.each(["job", "quote", "forward", "pipe"])("of a %s, only what the user typed gives an address", async (kind) => {
  const { site, fetched, scene, agent, fetch } = await web();
  const steers = (response) => agent.steer("s", `${site}/steered`, { kind }) && says("Wait.")(response);
  scene.replies.push(steers, asks(fetch("/other"), fetch("/steered"), fetch("/typed")));
  const origin = { kind, typed: `${site}/typed` };
  await runEmbeddedAgent(agent, `${site}/typed ${site}/other`, { session: "s", origin });
  expect(fetched).toEqual(["/typed"]);
});

test("an older release's prompt gives none, since it may have been a job's, but a new one after it does", async () => {
  const { site, fetched, scene, agent, fetch } = await web();
  const stored = [
    { version: 1, workspace: scene.work },
    { role: "user", text: `${site}/old` },
  ];
  scene.write(scene.sessionFile("s"), stored.map((line) => `${JSON.stringify(line)}\n`).join(""));
  await scene.results([fetch("/old"), fetch("/new")], { agent, prompt: `${site}/new` });
  expect(fetched).toEqual(["/new"]);
});

test("steering gives an address, and so does an earlier prompt that a summary has replaced", async () => {
  const { site, fetched, scene, agent, fetch } = await web();
  const afterRun = (run) => run.save({ role: "checkpoint", messages: [] });
  await scene.run({ agent, prompt: `${site}/early`, hooks: { afterRun } });
  scene.replies.push((response) => agent.steer("s", `${site}/steered`) && says("Wait.")(response));
  await scene.results([fetch("/early"), fetch("/steered")], { agent });
  expect(fetched).toEqual(["/early", "/steered"]);
});

test("a subagent's task gives none, but the subagent may fetch what the user gave its parent", async () => {
  const { site, fetched, scene, agent, fetch } = await web(["research", "subagent"]);
  const spawn = ["spawn_subagent", { tasks: [`Read ${site}/given and ${site}/private`] }];
  scene.replies.push(asks(spawn), asks(fetch("/given"), fetch("/private")));
  await scene.run({ agent, prompt: `Sum up ${site}/given` });
  expect(fetched).toEqual(["/given"]);
});

test("nobody is asked about a fetch that cannot work", async () => {
  const { site, scene, agent, asked } = await web();
  setEnv({ AGENT_FETCH_ALLOW: "" });
  const calls = ["tea", site.replace("http", "ftp"), site].map((url) => ["web_fetch", { url }]);
  const results = await scene.results(calls, { agent });
  expect(results.map(({ output }) => output).join("\n")).toMatch(/not a URL.*\nOnly http.*\n.*not a public address/);
  expect(asked).toEqual([]);
});
